pmuvet_folder(pool DEPS engine)
pmuvet_runs_program(pool_test pool_bench)

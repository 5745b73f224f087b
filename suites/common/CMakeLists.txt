pmuvet_folder(suite_common DEPS measure workloads)

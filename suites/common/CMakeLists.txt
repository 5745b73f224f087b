pmuvet_folder(suite_common DEPS check expectations perf workloads lib_gtest)

pmuvet_folder(suite_guest CHECKS DEPS suite_common workloads)

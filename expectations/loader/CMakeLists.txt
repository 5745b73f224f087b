pmuvet_folder(expectations DEPS expectation_files machine lib_yaml)

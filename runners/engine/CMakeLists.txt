get_property(suites GLOBAL PROPERTY PMUVET_SUITES)
list(JOIN suites "," suites)
pmuvet_folder(engine DEPS suite_common reports "$<LINK_LIBRARY:WHOLE_ARCHIVE,${suites}>")
target_compile_definitions(engine PUBLIC PMUVET_VERSION="${PROJECT_VERSION}")

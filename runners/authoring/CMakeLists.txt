pmuvet_folder(authoring DEPS engine)
# It runs once, for a moment, and takes several times as long to compile with optimization.
set_source_files_properties(json_schema.cc PROPERTIES COMPILE_OPTIONS -O0)

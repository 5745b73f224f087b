# Runs the worked examples of the manual.
if(NOT BUILD_TESTING OR NOT PMUVET_X86)
  return()
endif()

add_executable(manual_test transcript_test.cc quotation_test.cc)
target_compile_options(manual_test PRIVATE -O0)
target_link_libraries(manual_test PRIVATE support lib_gmock_main lib_gmock lib_gtest)
pmuvet_runs_program(manual_test)
pmuvet_test(manual COMMAND manual_test)

pmuvet_test(check_reference COMMAND sh -c
  "runners/tests/manual/check-reference.sh \"$0\" | diff docs/checks.md - || ! echo 'run ./dev docs'"
  $<TARGET_FILE:pmuvet>)

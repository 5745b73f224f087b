# Runs the worked examples of the manual.
if(NOT BUILD_TESTING OR NOT PMUVET_X86)
  return()
endif()

set(page ${PROJECT_SOURCE_DIR}/docs/writing-checks.md)
add_custom_command(OUTPUT writing_checks.cc DEPENDS ${page} code-of-page.sh VERBATIM
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/code-of-page.sh ${page} writing_checks.cc)

add_executable(manual_test transcript_test.cc writing_checks.cc)
target_compile_options(manual_test PRIVATE -O0)
target_link_libraries(manual_test PRIVATE suite_common workloads lib_gmock_main lib_gmock lib_gtest)
pmuvet_runs_program(manual_test)
pmuvet_test(manual COMMAND manual_test)

pmuvet_test(check_reference COMMAND sh -c
  "runners/tests/manual/check-reference.sh \"$0\" | diff docs/checks.md - || ! echo 'run ./dev docs'"
  $<TARGET_FILE:pmuvet>)

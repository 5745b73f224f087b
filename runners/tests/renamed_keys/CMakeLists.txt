# Keys are built in, so this test has a binary of its own, with the keys of keys/ added.
if(NOT BUILD_TESTING)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
add_executable(renamed_keys_test renamed_keys_test.cc)
pmuvet_embed(renamed_keys_test BuiltinKeyFiles ../../../expectations/keys keys)
target_compile_options(renamed_keys_test PRIVATE -O0)
target_link_libraries(renamed_keys_test PRIVATE cli lib_gmock_main lib_gmock lib_gtest)
pmuvet_test(renamed_keys COMMAND renamed_keys_test)

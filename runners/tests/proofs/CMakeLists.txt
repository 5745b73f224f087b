# Guests take only static programs.
if(PMUVET_SANITIZE OR NOT (BUILD_TESTING OR CMAKE_CROSSCOMPILING))
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(pmuvet_faulty ${sources})
target_compile_options(pmuvet_faulty PRIVATE -O1)
target_link_libraries(pmuvet_faulty PRIVATE cli_main)
set_target_properties(pmuvet_faulty PROPERTIES
  OUTPUT_NAME pmuvet-faulty RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernel_fault.cc)
file(STRINGS kernel_fault.cc symbols REGEX "^(PMUVET_WRAP\\(| +)\"[A-Za-z0-9_]+\",")
list(TRANSFORM symbols REPLACE "^[^\"]*\"([^\"]+)\".*" "LINKER:--wrap=\\1")
target_link_options(pmuvet_faulty PRIVATE ${symbols})

if(BUILD_TESTING)
  add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/proofs.yaml DEPENDS pmuvet proofs.jq VERBATIM
    COMMAND sh -c "\"$0\" list --json | jq --arg build \"$1\" -f \"$2\" >\"$1/proofs.new\""
      $<TARGET_FILE:pmuvet> ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/proofs.jq
    COMMAND ${CMAKE_COMMAND} -E rename ${PROJECT_BINARY_DIR}/proofs.new ${PROJECT_BINARY_DIR}/proofs.yaml)
  add_custom_target(proofs ALL DEPENDS ${PROJECT_BINARY_DIR}/proofs.yaml pmuvet_faulty)
  pmuvet_test(proofs_declared COMMAND sh -c
    "\"$0\" list --json | jq -e 'map(select(.caught == []).id) | debug | . == []'" $<TARGET_FILE:pmuvet>)
endif()

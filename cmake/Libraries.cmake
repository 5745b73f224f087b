# Everything that pmuvet links is an archive or header-only, so that it can be one static file.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  set(PMUVET_X86 ON)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/Fetch.cmake)
if(CMAKE_CROSSCOMPILING)
  pmuvet_fetch(CMAKE_FIND_ROOT_PATH ppc64le-libraries)
  include_directories(SYSTEM ${CMAKE_FIND_ROOT_PATH}/usr/include)
endif()

function(pmuvet_archive target name)
  find_library(${target}_archive lib${name}.a REQUIRED)
  add_library(${target} STATIC IMPORTED GLOBAL)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${${target}_archive})
endfunction()

pmuvet_archive(lib_gtest gtest)
pmuvet_archive(lib_gmock gmock)
target_link_libraries(lib_gmock INTERFACE lib_gtest)
pmuvet_archive(lib_yaml yaml-cpp)
pmuvet_archive(lib_pugixml pugixml)
if(PMUVET_X86)
  pmuvet_archive(lib_cpuid cpuid)
  pmuvet_fetch(libipt libipt)
  add_library(lib_ipt STATIC IMPORTED GLOBAL)
  set_target_properties(lib_ipt PROPERTIES
    IMPORTED_LOCATION ${libipt}/lib/libipt.a INTERFACE_INCLUDE_DIRECTORIES ${libipt}/include)
endif()

if(BUILD_TESTING)
  pmuvet_archive(lib_gmock_main gmock_main)
  pmuvet_archive(lib_rapidcheck rapidcheck)
endif()

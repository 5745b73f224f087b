# Debian ships Google Benchmark only as a shared library. Built in, pmuvet-bench runs on any host.
pmuvet_fetch(source benchmark-source)
file(GLOB sources ${source}/src/*.cc)
list(FILTER sources EXCLUDE REGEX "benchmark_main\\.cc$")
file(STRINGS ${source}/versions version)
string(REGEX REPLACE ".*\t" "" version "${version}")
add_library(lib_benchmark STATIC ${sources})
set_target_properties(lib_benchmark PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(lib_benchmark SYSTEM PUBLIC ${source}/include)
target_compile_definitions(lib_benchmark PUBLIC BENCHMARK_STATIC_DEFINE
  PRIVATE NDEBUG HAVE_POSIX_REGEX BENCHMARK_VERSION="v${version}")
# The timed loop is in its header. The rest needs no speed, and compiles three times as fast so.
target_compile_options(lib_benchmark PRIVATE -O0)

pmuvet_folder(cost DEPS measure lib_benchmark)

add_executable(pmuvet_bench bench_main.cc)
target_compile_definitions(pmuvet_bench PRIVATE PMUVET_VERSION="${PROJECT_VERSION}")
target_link_libraries(pmuvet_bench PRIVATE cost pmuvet_static)
set_target_properties(pmuvet_bench PROPERTIES
  OUTPUT_NAME pmuvet-bench RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(BUILD_TESTING)
  pmuvet_test(cost COMMAND runners/bench/bench_test.sh $<TARGET_FILE:pmuvet_bench>)
endif()

find_package(benchmark REQUIRED)
find_package(absl REQUIRED)
find_package(SQLite3 REQUIRED)
find_library(BOOST_CONTEXT_LIBRARY boost_context REQUIRED)

# A canary would change the frames' sizes. Alignment keeps an edit to one function
# from moving the figures of another.
add_compile_options(-fno-stack-protector -falign-functions=64)

add_subdirectory(placed)

file(GLOB frameless_sources CONFIGURE_DEPENDS no_frame_pointers/*.cc)
set_source_files_properties(${frameless_sources} PROPERTIES COMPILE_OPTIONS -fomit-frame-pointer)

file(GLOB probes CONFIGURE_DEPENDS strategies/*.cc)
# The probes share their names. And the analyzer, if it could follow a case into main.cc, would take
# its registration for a leak.
set_source_files_properties(${probes} harness/main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB sources CONFIGURE_DEPENDS cases/*.cc harness/*.cc)
add_executable(sigwalk_bench ${sources} ${probes} ${frameless_sources})
lint_as_one_unit(sigwalk_bench)
target_link_libraries(sigwalk_bench PRIVATE sigwalk::sigwalk sigwalk_bench_placed
  absl::stacktrace benchmark::benchmark SQLite::SQLite3 ${BOOST_CONTEXT_LIBRARY}
  Threads::Threads ${CMAKE_DL_LIBS})

add_library(malloc_tracer MODULE programs/malloc_tracer.cc)
target_link_libraries(malloc_tracer PRIVATE sigwalk::core ${CMAKE_DL_LIBS})
include(${PROJECT_SOURCE_DIR}/cmake/llvm.cmake)
add_executable(llvm_client programs/llvm_client.cc)
target_link_libraries(llvm_client PRIVATE sigwalk::core llvm_library ${CMAKE_DL_LIBS})
add_library(name_client_object OBJECT programs/name_client.cc)
target_link_libraries(name_client_object PUBLIC sigwalk::sigwalk absl::symbolize ${CMAKE_DL_LIBS})
add_executable(name_client_program)
target_link_libraries(name_client_program PRIVATE name_client_object)
add_executable(name_client_llvm)
target_link_libraries(name_client_llvm PRIVATE name_client_object -Wl,--no-as-needed llvm_library)
add_executable(asan_client ${PROJECT_SOURCE_DIR}/tests/backtrace/sqlite_client.cc)
target_compile_options(asan_client PRIVATE -fsanitize=address)
target_link_libraries(asan_client PRIVATE SQLite::SQLite3 -fsanitize=address)
add_executable(table_client programs/table_client.cc)
target_link_libraries(table_client PRIVATE sigwalk::core absl::flat_hash_map Threads::Threads)
foreach(program IN ITEMS profile_client heaptrack_to_pprof)
  add_executable(${program} programs/${program}.cc)
  target_link_libraries(${program} PRIVATE sigwalk::profile)
endforeach()
add_library(bench_heap_profiler MODULE ${PROJECT_SOURCE_DIR}/docs/examples/preloaded/heap_profiler.cc)
target_link_libraries(bench_heap_profiler PRIVATE sigwalk::profile)
set_target_properties(bench_heap_profiler PROPERTIES OUTPUT_NAME heap_profiler)

# tools/measure.py builds its own copy. This one is for the compilers' warnings and the linters.
add_library(sigwalk_bench_empty_handler OBJECT record/empty_handler.cc)
target_link_libraries(sigwalk_bench_empty_handler PRIVATE sigwalk::core)

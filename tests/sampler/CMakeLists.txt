# qemu-user has neither perf events nor seccomp, and Valgrind delays signals. Clang's
# view comes from the ThreadSanitizer build, and a static program cannot load a plugin.
if(CMAKE_CROSSCOMPILING OR NOT SIGWALK_TEST_WITH_RUNTIME
    OR (SIGWALK_TEST_AS_USER AND NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU
        AND NOT "bench" IN_LIST SIGWALK_DEVELOP))
  return()
endif()

add_library(sampler_plugin MODULE plugin.cc)
target_compile_options(sampler_plugin PRIVATE -fno-sanitize=all -fomit-frame-pointer)

add_executable(sampler_scenarios host.cc leaving.cc samples.cc stacks.cc surroundings.cc watcher.cc)
compile_as_one_unit(sampler_scenarios)
target_compile_options(sampler_scenarios PRIVATE -O1)
target_link_libraries(sampler_scenarios test_support sigwalk::sigwalk)
add_dependencies(sampler_scenarios sampler_plugin)
add_test(NAME sampler_scenarios COMMAND ${SIGWALK_TEST_RUNNER} $<TARGET_FILE:sampler_scenarios>)

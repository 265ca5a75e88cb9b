if(NOT SIGWALK_TEST_AS_USER OR NOT TARGET sigwalk_tool)
  return()
endif()

# Like the programs that people have: optimised, and without frame pointers.
add_compile_options(-g -fomit-frame-pointer)
add_executable(record_workload workload.cc)
add_library(record_plugin MODULE plugin.cc)

add_test(NAME record COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/record_test.py)
set(environment SIGWALK=$<TARGET_FILE:sigwalk_tool> WORKLOAD=$<TARGET_FILE:record_workload>
  PLUGIN=$<TARGET_FILE:record_plugin>)
# On an overloaded machine, ticks can miss a thread that has only its backup timer.
set_tests_properties(record PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300 RUN_SERIAL ON)

if(NOT SIGWALK_TEST_AS_USER OR NOT TARGET sigwalk_tool)
  return()
endif()

# Like the programs that people have: optimised, and without frame pointers.
add_compile_options(-g -fomit-frame-pointer)
add_executable(record_workload workload.cc)
add_library(record_early SHARED early.cc)
target_link_libraries(record_workload record_early)
foreach(sanitizer address thread)
  add_executable(record_${sanitizer}_workload workload.cc)
  target_compile_options(record_${sanitizer}_workload PRIVATE -fsanitize=${sanitizer})
  target_link_libraries(record_${sanitizer}_workload record_early -fsanitize=${sanitizer})
endforeach()

add_executable(record_awkward awkward.c)
target_link_options(record_awkward PRIVATE LINKER:-z,now)  # Binding takes more stack than it has.
add_executable(record_thread_wrapper thread_wrapper.cc)
add_library(record_plugin MODULE plugin.cc)
add_library(record_prelinked_plugin MODULE plugin.cc)
target_link_options(record_prelinked_plugin PRIVATE LINKER:-Ttext-segment=0xffffffffff700000)
set_target_properties(record_workload PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

set(environment SIGWALK=$<TARGET_FILE:sigwalk_tool> WORKLOAD=$<TARGET_FILE:record_workload>
  PLUGIN=$<TARGET_FILE:record_plugin> GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/../go/cache)
foreach(part command coverage guest names real_programs)
  add_test(NAME record_${part} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.py)
  set_tests_properties(record_${part} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
endforeach()
# On an overloaded machine, ticks can miss a thread that has only its backup timer.
set_tests_properties(record_coverage record_guest PROPERTIES RUN_SERIAL ON)

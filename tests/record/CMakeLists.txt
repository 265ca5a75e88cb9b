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

add_library(record_rare_calls OBJECT rare_calls.cc)
target_compile_options(record_rare_calls PRIVATE -ffunction-sections)
foreach(program c11_thread notification_thread sandbox)
  add_executable(record_${program} $<TARGET_OBJECTS:record_rare_calls>)
  target_link_options(record_${program} PRIVATE LINKER:--gc-sections,--defsym=main=${program})
endforeach()
add_executable(record_thread_wrapper thread_wrapper.cc)

add_library(record_plugin MODULE plugin.cc)
add_library(record_startless_plugin MODULE plugin.cc)
target_link_options(record_startless_plugin PRIVATE -nostartfiles)
add_library(record_prelinked_plugin MODULE plugin.cc)
target_link_options(record_prelinked_plugin PRIVATE LINKER:-Ttext-segment=0xffffffffff700000)
add_library(record_forking_handler MODULE forking_handler.cc)
add_library(record_wrapper_plugin MODULE thread_wrapper.cc)
add_library(record_gprof_hook MODULE gprof_hook.cc)
set_target_properties(record_workload PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

add_test(NAME record COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/record_test.py)
set(environment SIGWALK=$<TARGET_FILE:sigwalk_tool> WORKLOAD=$<TARGET_FILE:record_workload>
  PLUGIN=$<TARGET_FILE:record_plugin>)
# On an overloaded machine, ticks can miss a thread that has only its backup timer.
set_tests_properties(record PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300 RUN_SERIAL ON)

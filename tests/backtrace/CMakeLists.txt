if(NOT SIGWALK_TEST_WITH_RUNTIME)
  return()
endif()

add_executable(backtrace_scenarios scenarios.cc)
target_link_libraries(backtrace_scenarios test_support sigwalk::backtrace)
add_test(NAME backtrace_scenarios
  COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${SIGWALK_TEST_RUNNER} $<TARGET_FILE:backtrace_scenarios>)

if(NOT SIGWALK_TEST_SHIPPED_LIBRARY AND NOT "bench" IN_LIST SIGWALK_DEVELOP)
  return()  # Once is enough, but clang-tidy needs the compile commands.
endif()

add_compile_options(-fomit-frame-pointer)
add_library(backtrace_plugin MODULE plugin.cc)
add_library(backtrace_client_object OBJECT client.cc)
foreach(kind IN ITEMS plain linked)
  add_executable(backtrace_${kind}_client $<TARGET_OBJECTS:backtrace_client_object>)
  target_link_options(backtrace_${kind}_client PRIVATE LINKER:--export-dynamic-symbol=on_load)
endforeach()
target_link_libraries(backtrace_linked_client sigwalk::backtrace)

add_library(backtrace_sqlite_object OBJECT sqlite_client.cc)
target_compile_options(backtrace_sqlite_object PRIVATE -fsanitize=address)
foreach(kind IN ITEMS plain linked)
  add_executable(backtrace_${kind}_sqlite $<TARGET_OBJECTS:backtrace_sqlite_object>)
  target_link_libraries(backtrace_${kind}_sqlite sqlite3 -fsanitize=address)
endforeach()
target_link_libraries(backtrace_linked_sqlite sigwalk::backtrace)

add_test(NAME backtrace COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/backtrace_test.py)
set_tests_properties(backtrace PROPERTIES ENVIRONMENT LIBRARY=$<TARGET_FILE:sigwalk_backtrace_shared>)

foreach(name IN ITEMS abseil jemalloc)
  add_executable(adapter_${name} ${PROJECT_SOURCE_DIR}/docs/examples/adapters/${name}.cc)
  add_test(NAME adapter_${name} COMMAND adapter_${name})
endforeach()
target_link_libraries(adapter_abseil absl_stacktrace)
target_link_libraries(adapter_jemalloc jemalloc)
set_tests_properties(adapter_jemalloc PROPERTIES ENVIRONMENT MALLOC_CONF=prof:true)

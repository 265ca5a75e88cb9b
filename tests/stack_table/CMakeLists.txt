add_executable(stack_table_scenarios scenarios.cc)
target_compile_options(stack_table_scenarios PRIVATE -O1)
target_link_libraries(stack_table_scenarios test_support ${SIGWALK_TEST_LINK})
add_test(NAME stack_table_scenarios
  COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${SIGWALK_TEST_RUNNER} $<TARGET_FILE:stack_table_scenarios>)

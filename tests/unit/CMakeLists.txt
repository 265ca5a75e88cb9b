file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
add_executable(unit_tests ${sources})
compile_as_one_unit(unit_tests)
if(NOT SIGWALK_TEST_SHIPPED_LIBRARY AND NOT CMAKE_CROSSCOMPILING)
  target_compile_options(unit_tests PRIVATE -O0)  # It compiles in a third of the time.
endif()
target_link_libraries(unit_tests PRIVATE sigwalk::sigwalk GTest::gtest_main Threads::Threads)
add_test(NAME unit_tests COMMAND unit_tests)

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE sigwalk::sigwalk GTest::gtest_main Threads::Threads)
add_test(NAME unit_tests COMMAND unit_tests)

if(NOT SIGWALK_TEST_SHIPPED_LIBRARY AND NOT "bench" IN_LIST SIGWALK_DEVELOP)
  return()  # Once is enough, but clang-tidy needs the compile commands.
endif()

add_custom_command(OUTPUT libgo_library.so DEPENDS library.go
  COMMAND ${CMAKE_COMMAND} -E env GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/cache
    go build -buildmode=c-shared -o libgo_library.so ${CMAKE_CURRENT_SOURCE_DIR}/library.go)
add_executable(go_scenarios scenarios.cc libgo_library.so)
target_compile_options(go_scenarios PRIVATE -O1)
target_link_libraries(go_scenarios test_support sigwalk::sigwalk)
add_test(NAME go_scenarios COMMAND go_scenarios)

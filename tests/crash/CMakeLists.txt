if(NOT SIGWALK_TEST_WITH_RUNTIME)
  return()
endif()

add_executable(crash_scenarios scenarios.cc)
target_link_libraries(crash_scenarios test_support sigwalk::sigwalk)
add_test(NAME crash_scenarios
  COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${SIGWALK_TEST_RUNNER} $<TARGET_FILE:crash_scenarios>)

if(NOT SIGWALK_TEST_SHIPPED_LIBRARY AND NOT "bench" IN_LIST SIGWALK_DEVELOP)
  return()  # Once is enough, but clang-tidy needs the compile commands.
endif()

add_compile_options(-g1 -fomit-frame-pointer -fno-optimize-sibling-calls)
add_library(crash_plugin MODULE plugin.cc)
add_library(crash_installer MODULE installer.cc)
target_link_libraries(crash_installer sigwalk::shared)
add_executable(crash_victim deaths.cc handlers.cc threads.cc victim.cc)
compile_as_one_unit(crash_victim)
target_link_libraries(crash_victim sigwalk::sigwalk boost_context)
add_dependencies(crash_victim crash_plugin crash_installer)
add_test(NAME crash COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/crash_test.py)
set_property(TEST crash PROPERTY ENVIRONMENT VICTIM=$<TARGET_FILE:crash_victim>
  PLUGIN=$<TARGET_FILE:crash_plugin> INSTALLER=$<TARGET_FILE:crash_installer>)

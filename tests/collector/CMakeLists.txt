# The protocols run natively and under the sanitizers, the collectors natively only.
if(CMAKE_CROSSCOMPILING OR NOT SIGWALK_TEST_WITH_RUNTIME)
  return()
endif()
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize AND NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(unless_asked EXCLUDE_FROM_ALL)  # clang-tidy still needs the compile commands.
endif()

add_executable(collector_protocols ${unless_asked} deferral.cc handshake.cc predicates.cc)
compile_as_one_unit(collector_protocols)
set(programs collector_protocols)
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  add_executable(collector_recipes ${unless_asked} recipes.cc)
  target_link_libraries(collector_recipes gc)
  list(APPEND programs collector_recipes)
endif()

foreach(program IN LISTS programs)
  target_compile_options(${program} PRIVATE -O1)
  target_link_libraries(${program} test_support sigwalk::sigwalk)
  if(NOT unless_asked)
    add_test(NAME ${program} COMMAND ${SIGWALK_TEST_RUNNER} $<TARGET_FILE:${program}>)
  endif()
endforeach()

if(NOT SIGWALK_TEST_WITH_RUNTIME)
  return()
endif()

add_library(abi_layout OBJECT layout.cc)
add_library(abi_client OBJECT EXCLUDE_FROM_ALL client.cc)  # For clang-tidy.
if(SIGWALK_TEST_SHIPPED_LIBRARY)
  add_test(NAME abi WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND tests/abi/check.sh
    ${CMAKE_CXX_COMPILER} $<TARGET_FILE:sigwalk_shared> $<TARGET_FILE:sigwalk>)
endif()

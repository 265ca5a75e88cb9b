# Settings for sigwalk's own tests, benchmark and fuzzers. Consumers never see them.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD 17)
endif()

# A newer compiler's new warning should not stop a user's first benchmark.
if(DEFINED ENV{CI})
  add_compile_options(-Werror)
endif()
set(SIGWALK_OPTIMIZE -O2 CACHE STRING "How to optimise")
add_compile_options(${SIGWALK_OPTIMIZE} -fno-omit-frame-pointer -Wall -Wextra -Wpedantic -Wshadow -Wconversion)
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
enable_testing()

# Most of a file's time goes on headers and on walks that its neighbours compile too.
function(compile_as_one_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# The same for the linter alone, where one unit would change what is built or measured.
function(lint_as_one_unit target)
  if(SIGWALK_LINT)
    compile_as_one_unit(${target})
  endif()
endfunction()

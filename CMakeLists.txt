cmake_minimum_required(VERSION 3.16)
project(sigwalk VERSION 0.1.0 LANGUAGES CXX)

option(SIGWALK_HEADER_ONLY "Leave out the compiled parts" OFF)
option(SIGWALK_BUILD_TOOL "Build the sigwalk command, which needs tools/packages.txt" OFF)
set(SIGWALK_DEVELOP "" CACHE STRING "Folders to build besides the library: tests;bench;fuzz")
if(SIGWALK_DEVELOP)
  include(cmake/develop.cmake)
endif()

add_library(sigwalk_core INTERFACE)
add_library(sigwalk::core ALIAS sigwalk_core)
target_compile_features(sigwalk_core INTERFACE cxx_std_17)
target_include_directories(sigwalk_core INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)

if(NOT SIGWALK_HEADER_ONLY)
  include(cmake/library.cmake)
  if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    include(cmake/install.cmake)
  endif()
endif()

if(SIGWALK_BUILD_TOOL)
  add_subdirectory(tools)
endif()
foreach(folder IN LISTS SIGWALK_DEVELOP)
  add_subdirectory(${folder})
endforeach()

cmake_minimum_required(VERSION 3.16)
project(sigwalk VERSION 0.1.0 LANGUAGES CXX)

add_library(sigwalk INTERFACE)
add_library(sigwalk::sigwalk ALIAS sigwalk)
target_compile_features(sigwalk INTERFACE cxx_std_17)
target_include_directories(sigwalk INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)

include(cmake/install.cmake)

set(SIGWALK_DEVELOP "" CACHE STRING "Folders to build besides the library: tests;bench;fuzz")
if(SIGWALK_DEVELOP)
  include(cmake/develop.cmake)
endif()

# A new file in scenarios/ or support/ needs no edit here.
set(SIGWALK_TEST_RUNNER "" CACHE STRING "Command that runs each test, such as valgrind")
set(SIGWALK_TEST_LINK "" CACHE STRING "Flags for linking test programs, such as -static")
option(SIGWALK_TEST_WITH_RUNTIME "Build the tests that need the C++ runtime" ON)
option(SIGWALK_TEST_WITH_MALLOC "Build the tests that replace glibc's malloc" ON)

link_libraries(sigwalk::sigwalk Threads::Threads ${CMAKE_DL_LIBS})
add_link_options(LINKER:-z,lazy)

add_library(walker MODULE modules/walker.cc)
add_library(shared_walker MODULE modules/walker.cc)
target_compile_definitions(shared_walker PRIVATE SIGWALK_SHARED_STATE=1)
add_library(tls_hog MODULE modules/tls_hog.cc)

file(GLOB sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${sources})

# scenarios(NAME GLOB): one program for each kind of TLS.
function(scenarios name glob)
  file(GLOB sources CONFIGURE_DEPENDS ${glob})
  foreach(kind IN ITEMS static table)
    set(program ${name}_${kind}_tls)
    add_executable(${program} ${sources})
    target_compile_definitions(${program} PRIVATE SIGWALK_STATIC_TLS=$<STREQUAL:${kind},static>)
    target_link_libraries(${program} test_support ${ARGN} ${SIGWALK_TEST_LINK})
    add_test(NAME ${program}
      COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${SIGWALK_TEST_RUNNER} $<TARGET_FILE:${program}>)
  endforeach()
endfunction()

scenarios(scenarios scenarios/*.cc)
if(SIGWALK_TEST_WITH_MALLOC)
  scenarios(malloc interposed/*.cc)
endif()
if(SIGWALK_TEST_WITH_RUNTIME)
  scenarios(boost boost/*.cc boost_context)
  find_package(GTest REQUIRED)
  foreach(folder IN ITEMS unit soak)
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
      add_subdirectory(${folder})
    endif()
  endforeach()
endif()

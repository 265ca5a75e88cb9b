# Walks by `exact`, from the header alone, so that they run on musl and under Valgrind too.

frame_libraries(exact)

add_library(exact_objects OBJECT generated_code.cc libraries.cc odd_rules.cc trace_cache.cc walks.cc)
compile_as_one_unit(exact_objects)
target_compile_options(exact_objects PRIVATE -O1 -fomit-frame-pointer -fasynchronous-unwind-tables)
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_compile_options(exact_objects PRIVATE -O0)  # It compiles in a third of the time.
endif()

function(exact_program name)
  add_executable(${name} $<TARGET_OBJECTS:exact_objects>)
  target_link_libraries(${name} test_support ${ARGN})
  add_dependencies(${name} exact_frame_libraries)
  add_test(NAME ${name}
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${SIGWALK_TEST_RUNNER} $<TARGET_FILE:${name}>)
endfunction()

exact_program(exact ${SIGWALK_TEST_LINK})
if(SIGWALK_TEST_SHIPPED_LIBRARY)
  exact_program(exact_static_lld -static -fuse-ld=lld -Wl,--no-eh-frame-hdr)
  exact_program(exact_static_pie -static-pie)
  exact_program(exact_no_pie -no-pie)
endif()

add_library(cache_user OBJECT EXCLUDE_FROM_ALL ../modules/cache_user.cc)
target_compile_options(cache_user PRIVATE -O0 -fPIC)
foreach(size IN ITEMS 16 32)
  add_library(cache_user_${size} MODULE EXCLUDE_FROM_ALL ../modules/bare_rule.cc $<TARGET_OBJECTS:cache_user>)
  target_compile_definitions(cache_user_${size} PRIVATE SIGWALK_TEST_FRAME=${size})
  target_compile_options(cache_user_${size} PRIVATE -fomit-frame-pointer)
  if(SIGWALK_TEST_SHIPPED_LIBRARY)
    add_dependencies(exact cache_user_${size})
  endif()
endforeach()

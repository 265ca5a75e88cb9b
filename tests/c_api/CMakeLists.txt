if(NOT SIGWALK_TEST_AS_USER)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/docs/examples/*.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_link_libraries(${name} sigwalk::shared)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_test(NAME exports COMMAND tests/c_api/check_exports.sh $<TARGET_FILE:sigwalk_shared>
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

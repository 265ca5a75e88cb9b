# sigwalk::profile. It needs the packages in lib/profile/packages.txt, so unless it is asked for, it
# is built only if something links it.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/profile/*.cc)
add_library(sigwalk_profile STATIC ${sources} ${PROJECT_SOURCE_DIR}/lib/c_api/profile.cc)
add_library(sigwalk::profile ALIAS sigwalk_profile)
target_link_libraries(sigwalk_profile PUBLIC sigwalk PRIVATE dw elf iberty z zstd)
# libiberty is static. A preloaded library must not put its copy in place of the host's.
target_link_options(sigwalk_profile INTERFACE LINKER:--exclude-libs,libiberty.a)
target_include_directories(sigwalk_profile PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(sigwalk_profile PRIVATE $<$<CONFIG:>:-O2>)
set_target_properties(sigwalk_profile PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0  # Every user needs nearly all of it.
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
if(NOT SIGWALK_BUILD_PROFILE)
  set_target_properties(sigwalk_profile PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# lib/, compiled once for both sigwalk::sigwalk, which is static, and sigwalk::shared.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/*.cc)
add_library(sigwalk_objects OBJECT ${sources})
target_link_libraries(sigwalk_objects PRIVATE sigwalk_core)
target_include_directories(sigwalk_objects PRIVATE ${PROJECT_SOURCE_DIR})
# Binding a call lazily takes more stack than the whole handler, so -fno-plt binds all at load time.
target_compile_options(sigwalk_objects PRIVATE -fno-omit-frame-pointer -fno-plt $<$<CONFIG:>:-O2>)
set_target_properties(sigwalk_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

add_library(sigwalk STATIC $<TARGET_OBJECTS:sigwalk_objects>)
add_library(sigwalk::sigwalk ALIAS sigwalk)
target_link_libraries(sigwalk PUBLIC sigwalk_core pthread)

add_library(sigwalk_shared SHARED $<TARGET_OBJECTS:sigwalk_objects>)
add_library(sigwalk::shared ALIAS sigwalk_shared)
target_link_libraries(sigwalk_shared PUBLIC sigwalk_core INTERFACE -Wl,-z,now PRIVATE pthread)
# Handlers call into it, so nothing in it may bind lazily, and it is never unloaded.
target_link_options(sigwalk_shared PRIVATE
  LINKER:-z,now,-z,nodelete,--version-script=${PROJECT_SOURCE_DIR}/lib/exports.map)
set_target_properties(sigwalk_shared PROPERTIES OUTPUT_NAME sigwalk SOVERSION 1 VERSION 1.${PROJECT_VERSION})

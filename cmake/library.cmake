# lib/, compiled once for both sigwalk::sigwalk, which is static, and sigwalk::shared.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/*.cc)
list(FILTER sources EXCLUDE REGEX "/lib/((backtrace|profile)/[^/]*|c_api/profile.cc)$")
add_library(sigwalk_objects OBJECT ${sources})
target_link_libraries(sigwalk_objects PRIVATE sigwalk_core)
target_include_directories(sigwalk_objects PRIVATE ${PROJECT_SOURCE_DIR})
# Binding a call lazily takes more stack than the whole handler, so -fno-plt binds all at load time.
target_compile_options(sigwalk_objects PRIVATE -fno-omit-frame-pointer -fno-plt $<$<CONFIG:>:-O2>)
set_target_properties(sigwalk_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

add_library(sigwalk STATIC $<TARGET_OBJECTS:sigwalk_objects>)
add_library(sigwalk::sigwalk ALIAS sigwalk)
target_link_libraries(sigwalk PUBLIC sigwalk_core pthread ${CMAKE_DL_LIBS})

add_library(sigwalk_shared SHARED $<TARGET_OBJECTS:sigwalk_objects>)
add_library(sigwalk::shared ALIAS sigwalk_shared)
target_link_libraries(sigwalk_shared PUBLIC sigwalk_core INTERFACE -Wl,-z,now PRIVATE pthread ${CMAKE_DL_LIBS})
# Handlers call into it, so nothing in it may bind lazily, and it is never unloaded.
target_link_options(sigwalk_shared PRIVATE
  LINKER:-z,now,-z,nodelete,--version-script=${PROJECT_SOURCE_DIR}/lib/exports.map)
set_target_properties(sigwalk_shared PROPERTIES OUTPUT_NAME sigwalk SOVERSION 1 VERSION 1.${PROJECT_VERSION})

# The replacement for backtrace(), which no one gets unasked. Exceptions and cancellation pass through
# its walks from the callbacks of _Unwind_Backtrace, and with -fexceptions a noexcept would end them.
# It makes a tail call, and so is always optimised.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/backtrace/*.cc)
add_library(sigwalk_backtrace_objects OBJECT ${sources})
target_link_libraries(sigwalk_backtrace_objects PRIVATE sigwalk_core)
target_include_directories(sigwalk_backtrace_objects PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(sigwalk_backtrace_objects PRIVATE
  -fno-exceptions -fasynchronous-unwind-tables -fno-plt -fno-sanitize=all -O2 -foptimize-sibling-calls)
set_target_properties(sigwalk_backtrace_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

add_library(sigwalk_backtrace STATIC $<TARGET_OBJECTS:sigwalk_backtrace_objects>)
add_library(sigwalk::backtrace ALIAS sigwalk_backtrace)
# The program itself may call neither function, while its libraries do.
target_link_libraries(sigwalk_backtrace INTERFACE -Wl,-u,sigwalk_backtrace_is_linked ${CMAKE_DL_LIBS})

add_library(sigwalk_backtrace_shared SHARED $<TARGET_OBJECTS:sigwalk_backtrace_objects>)
target_link_libraries(sigwalk_backtrace_shared PRIVATE pthread ${CMAKE_DL_LIBS})
target_link_options(sigwalk_backtrace_shared PRIVATE LINKER:-z,now,-z,nodelete,--as-needed)
set_target_properties(sigwalk_backtrace_shared PROPERTIES OUTPUT_NAME sigwalk_backtrace)

# The sigwalk command, and the agent that it preloads. The build tree is laid out like a prefix.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(_dl_find_object dlfcn.h SIGWALK_HAS_DL_FIND_OBJECT)
if(NOT SIGWALK_HAS_DL_FIND_OBJECT)
  message(WARNING "Leaving out the sigwalk command, which needs glibc 2.35 or later")
  return()
endif()
include_directories(${PROJECT_SOURCE_DIR})

file(GLOB sources CONFIGURE_DEPENDS agent/*.cc)
add_library(sigwalk_agent MODULE ${sources})
target_link_libraries(sigwalk_agent PRIVATE sigwalk::core)
# It needs tail calls, and may use nothing that musl lacks: no C++ library and no checked functions.
target_compile_options(sigwalk_agent PRIVATE -O2 -foptimize-sibling-calls -fno-exceptions
  -U_FORTIFY_SOURCE -DSIGWALK_STATIC_TLS=1 -DSIGWALK_INTERNAL_MODEL_SCALE=64)
target_link_options(sigwalk_agent PRIVATE -static-libstdc++ -static-libgcc
  LINKER:-z,now,--gc-sections "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/agent/exports.lds")
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sigwalk_agent PROPERTIES LIBRARY_OUTPUT_DIRECTORY bin/${libdir_from_bindir}/sigwalk)

file(GLOB sources CONFIGURE_DEPENDS record/*.cc)
add_executable(sigwalk_tool main.cc ${sources})
target_link_libraries(sigwalk_tool PRIVATE sigwalk::profile)
target_compile_definitions(sigwalk_tool PRIVATE SIGWALK_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
set_target_properties(sigwalk_tool PROPERTIES OUTPUT_NAME sigwalk RUNTIME_OUTPUT_DIRECTORY bin)
# Optimising CLI11 takes long and gains nothing.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(sigwalk_tool sigwalk_agent)

# Most of a file's time goes on the headers that its neighbours compile too.
set_target_properties(sigwalk_agent sigwalk_tool PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

install(TARGETS sigwalk_tool)
install(TARGETS sigwalk_agent DESTINATION ${CMAKE_INSTALL_LIBDIR}/sigwalk)

# The headers, the libraries, the CMake package and sigwalk.pc. All of it can be moved once installed.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/sigwalk TYPE INCLUDE FILES_MATCHING PATTERN "*.h")
set_target_properties(sigwalk_core PROPERTIES EXPORT_NAME core)
install(TARGETS sigwalk_core EXPORT sigwalk INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(NOT SIGWALK_HEADER_ONLY)
  set_target_properties(sigwalk_shared PROPERTIES EXPORT_NAME shared)
  set_target_properties(sigwalk_backtrace PROPERTIES EXPORT_NAME backtrace)
  install(TARGETS sigwalk sigwalk_shared sigwalk_backtrace EXPORT sigwalk)
  install(TARGETS sigwalk_backtrace_shared)
  set(sigwalk_pc_libs [[-L${libdir} -Wl,-rpath,${libdir} -Wl,-z,now -lsigwalk]])
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/sigwalk)
install(EXPORT sigwalk NAMESPACE sigwalk:: FILE sigwalk-config.cmake DESTINATION ${package})
write_basic_package_version_file(sigwalk-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/sigwalk-config-version.cmake DESTINATION ${package})

file(RELATIVE_PATH sigwalk_pc_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX}/.)
file(RELATIVE_PATH sigwalk_pc_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/sigwalk.pc.in sigwalk.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sigwalk.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

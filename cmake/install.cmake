# The headers, the libraries, the CMake package and sigwalk.pc. All of it can be moved once installed.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/sigwalk DESTINATION include FILES_MATCHING PATTERN "*.h")
set_target_properties(sigwalk_core PROPERTIES EXPORT_NAME core)
set_target_properties(sigwalk_shared PROPERTIES EXPORT_NAME shared)
install(TARGETS sigwalk sigwalk_core sigwalk_shared EXPORT sigwalk DESTINATION lib)
install(EXPORT sigwalk NAMESPACE sigwalk:: FILE sigwalk-config.cmake DESTINATION lib/cmake/sigwalk)

write_basic_package_version_file(sigwalk-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/sigwalk-config-version.cmake DESTINATION lib/cmake/sigwalk)

configure_file(cmake/sigwalk.pc.in sigwalk.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sigwalk.pc DESTINATION lib/pkgconfig)

# What `cmake --install` copies. The build directory gets the same CMake package, so it can stand
# in for a prefix.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY TINE_LIBRARIES)
install(TARGETS ${libraries} EXPORT Tine INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(library IN LISTS libraries)
  get_target_property(folder ${library} SOURCE_DIR)
  install(DIRECTORY ${folder}/include/ TYPE INCLUDE)
endforeach()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tine)
set(built_package ${PROJECT_BINARY_DIR}/lib/cmake/Tine)
configure_file(cmake/TineConfig.cmake.in ${built_package}/TineConfig.cmake @ONLY)
configure_file(cmake/Dependencies.cmake ${built_package} COPYONLY)
write_basic_package_version_file(${built_package}/TineConfigVersion.cmake
    COMPATIBILITY SameMajorVersion)
export(EXPORT Tine NAMESPACE Tine:: FILE ${built_package}/TineTargets.cmake)
install(EXPORT Tine NAMESPACE Tine:: FILE TineTargets.cmake DESTINATION ${package})
install(FILES ${built_package}/TineConfig.cmake ${built_package}/TineConfigVersion.cmake
    cmake/Dependencies.cmake DESTINATION ${package})

# The command finds its scripts by this layout.
set_target_properties(tine PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS tine DESTINATION bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/libexec DESTINATION . USE_SOURCE_PERMISSIONS)

install(FILES thrift/tine.thrift DESTINATION ${CMAKE_INSTALL_DATADIR}/tine)
set(manual ${CMAKE_INSTALL_DATADIR}/doc/tine)
install(FILES README.md LICENSE DESTINATION ${manual})
install(DIRECTORY docs deploy examples DESTINATION ${manual}
    PATTERN tests EXCLUDE PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

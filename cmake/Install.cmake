# What `cmake --install` copies. The build directory gets the same CMake package, so it can stand
# in for a prefix.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY TINE_LIBRARIES)
install(TARGETS ${libraries} EXPORT Tine INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# Installs a header with those that it includes. `homes` are the directories that may have it.
function(install_header name)
  get_property(installed GLOBAL PROPERTY TINE_HEADERS)
  if(name IN_LIST installed)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY TINE_HEADERS ${name})
  unset(path)
  find_file(path ${name} PATHS ${homes} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED)
  cmake_path(GET name PARENT_PATH directory)
  install(FILES ${path} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${directory})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(STRINGS ${path} includes REGEX "^#include \"tine/")
  list(TRANSFORM includes REPLACE "#include \"(.*)\".*" "\\1")
  foreach(included IN LISTS includes)
    install_header(${included})
  endforeach()
endfunction()

# Jobs need the headers outside detail/, and what those include.
set(homes "")
foreach(library IN LISTS libraries)
  get_target_property(folder ${library} SOURCE_DIR)
  list(APPEND homes ${folder}/include)
endforeach()
foreach(home IN LISTS homes)
  file(GLOB public RELATIVE ${home} ${home}/tine/*.hpp ${home}/tine/formats/*.hpp)
  foreach(name IN LISTS public)
    install_header(${name})
  endforeach()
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
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE DESTINATION ${manual})
install(FILES clients/python/README.md DESTINATION ${manual}/clients/python)
install(DIRECTORY docs deploy examples DESTINATION ${manual}
    PATTERN tests EXCLUDE PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

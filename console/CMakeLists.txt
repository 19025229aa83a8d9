pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)

tine_library(console PUBLIC tine_thrift PRIVATE PkgConfig::httplib)

file(GLOB page CONFIGURE_DEPENDS web/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} -DFROM=${CMAKE_CURRENT_SOURCE_DIR}/web -DTO=${embedded}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
    DEPENDS ${page} embed.cmake)
target_sources(tine_console PRIVATE ${embedded})
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(tine_console PRIVATE src)

tine_tests(console LINK tine_console)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_executable(tine ${sources})
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
target_link_libraries(tine PRIVATE
    tine_node tine_runtime tine_s3 tine_sql_jobs tine_query tine_thrift fmt::fmt PkgConfig::libedit)
tine_embed(tine template template_files.hpp tine::cli::kTemplateFiles)
set_source_files_properties(src/parse_command.cpp
    PROPERTIES COMPILE_DEFINITIONS TINE_VERSION="${PROJECT_VERSION}")

# `tine node --dev` runs these from ../libexec/tine, in the build directory as in a prefix.
foreach(server IN ITEMS kafka zookeeper server.sh)
  configure_file(${PROJECT_SOURCE_DIR}/scripts/${server} ${PROJECT_BINARY_DIR}/libexec/tine/${server}
      COPYONLY)
endforeach()

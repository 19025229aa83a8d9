find_program(TINE_THRIFT_COMPILER thrift REQUIRED)

tine_library(thrift PUBLIC tine_formats tine_coordinator PRIVATE PkgConfig::thrift OpenSSL::SSL)
set_source_files_properties(src/channel.cpp src/stream_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
tine_public_name(tine_thrift client)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
target_include_directories(tine_thrift SYSTEM PRIVATE ${generated})

# tine_idl(FILE parts...) compiles FILE.thrift, which gives PART.cpp and PART.h for each part.
function(tine_idl file)
  list(TRANSFORM ARGN PREPEND ${generated}/)
  list(TRANSFORM ARGN APPEND .cpp OUTPUT_VARIABLE sources)
  list(TRANSFORM ARGN APPEND .h OUTPUT_VARIABLE headers)
  add_custom_command(
      OUTPUT ${sources} ${headers}
      COMMAND ${TINE_THRIFT_COMPILER} --gen cpp:no_skeleton -out ${generated}
              ${CMAKE_CURRENT_SOURCE_DIR}/${file}.thrift
      DEPENDS ${file}.thrift)
  target_sources(tine_thrift PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

tine_idl(tine Job Node tine_types)
tine_idl(peer Peer peer_types peer_constants)

tine_tests(thrift LINK tine_thrift PkgConfig::thrift OpenSSL::SSL)

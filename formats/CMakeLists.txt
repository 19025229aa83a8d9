find_package(date CONFIG REQUIRED)

tine_library(formats
    PUBLIC tine_core
    PRIVATE Boost::json simdjson::simdjson System::csv
    HEADER_ONLY date::date)
tine_tests(formats LINK tine_formats Boost::json)

# Only this test needs Protobuf: the format calls whatever class a job's protoc generated.
if(TINE_TESTS)
  find_package(Protobuf REQUIRED)
  protobuf_generate_cpp(proto_sources proto_headers tests/protobuf/orders.proto)
  tine_tests(protobuf DIRECTORY tests/protobuf LINK tine_formats protobuf::libprotobuf-lite)
  target_sources(protobuf-tests PRIVATE ${proto_sources} ${proto_headers})
  set_source_files_properties(${proto_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(protobuf-tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endif()

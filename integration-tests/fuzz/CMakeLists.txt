# The targets are built twice: into an ordinary test, and by scripts/fuzz into tine-fuzz.
option(TINE_FUZZ "Build tine-fuzz, which needs Clang" OFF)
file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
set(libraries tine_storm tine_console tine_kafka tine_file tine_postgres tine_zookeeper
    tine_registry tine_s3 tine_sql_jobs RocksDB::rocksdb-shared)

if(NOT TINE_FUZZ)
  tine_tests(fuzz LINK ${libraries} PkgConfig::rdkafka)
  target_sources(fuzz-tests PRIVATE ${targets} libfuzzer_entry.cpp
      ${PROJECT_SOURCE_DIR}/node/src/records.cpp)
  target_include_directories(fuzz-tests PRIVATE . ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/node/include)
  return()
endif()

find_package(Protobuf REQUIRED)
add_executable(tine-fuzz ${targets} libfuzzer_entry.cpp)
set_source_files_properties(${targets} libfuzzer_entry.cpp PROPERTIES UNITY_GROUP fuzz)

# fuzzed(FOLDER patterns...) compiles only those sources of a folder. The rest stay unresolved, so a
# target that does reach one crashes on its seeds. Each call makes one unity group.
function(fuzzed folder)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/${folder}/src/\\0.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  string(MAKE_C_IDENTIFIER ${folder}/${ARGV1} group)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  target_sources(tine-fuzz PRIVATE ${sources})
  target_include_directories(tine-fuzz PRIVATE ${PROJECT_SOURCE_DIR}/${folder}/include)
endfunction()

fuzzed(core abridgement conversion decimal in_quotes key_codec local_path plan progress quantity
    schema* shard state_spec time_zone wording)
fuzzed(formats avro_* change_decoder connect_json csv_* json_* protobuf registration schema_* shape*
    text time_text)
fuzzed(coordinator cluster_record member slot_log)
fuzzed(state catalog* change_index changes database directory files log_segment long_keys
    object_store savepoint shard_changes snapshot stored_files table_files zstd_frame)
fuzzed(operators [a-l]*)
fuzzed(operators [m-z]*)
fuzzed(worker inputs shared_batch tables_first)
fuzzed(query cluster_view kept_views)
fuzzed(trident exact_sum percentiles sketch tally topology)
fuzzed(sql [a-b]*)
fuzzed(sql [c-o]*)
fuzzed(sql [p-r]*)
fuzzed(sql [s-z]*)
fuzzed(sql/jobs *)
fuzzed(storm message_buffer multilang tuple*)
fuzzed(connectors/file avro_container csv_header file_sink input_progress open_file unpacker)
fuzzed(connectors/kafka address cursor identity)
fuzzed(connectors/postgres address)
fuzzed(connectors/zookeeper target)
fuzzed(connectors/registry registry_client)
fuzzed(connectors/s3 aws_credentials aws_http aws_xml bucket)
fuzzed(thrift endpoint)
fuzzed(console http)
fuzzed(node records)

set_target_properties(tine-fuzz PROPERTIES UNITY_BUILD_MODE GROUP)
target_include_directories(tine-fuzz PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/job/include)
target_link_libraries(tine-fuzz PRIVATE fmt::fmt Boost::json simdjson::simdjson System::csv
    RocksDB::rocksdb-shared PostgreSQL::PostgreSQL PkgConfig::xxhash Boost::url
    PkgConfig::libzstd PkgConfig::libz System::snappy System::cctz System::pg_query PkgConfig::re2
    OpenSSL::Crypto protobuf::libprotobuf)
# Only GCC defines the first by itself. It turns off deliberate reads past the end of a buffer.
target_compile_definitions(tine-fuzz PRIVATE __SANITIZE_ADDRESS__ _GLIBCXX_ASSERTIONS
    FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION TINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(tine-fuzz PRIVATE -fsanitize=fuzzer,address -O1 -g1 -fno-omit-frame-pointer)
target_link_options(tine-fuzz PRIVATE -fsanitize=fuzzer,address -no-pie
    LINKER:--unresolved-symbols=ignore-all)

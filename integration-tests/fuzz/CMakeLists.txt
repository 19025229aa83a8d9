# The targets are built twice: into an ordinary test, and by scripts/fuzz into tine-fuzz.
option(TINE_FUZZ "Build tine-fuzz, which needs Clang" OFF)
file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
set(libraries tine_storm tine_console tine_kafka tine_file tine_postgres tine_zookeeper
    RocksDB::rocksdb-shared)

if(NOT TINE_FUZZ)
  tine_tests(fuzz LINK ${libraries} PkgConfig::rdkafka)
  target_sources(fuzz-tests PRIVATE ${targets} libfuzzer_entry.cpp
      ${PROJECT_SOURCE_DIR}/node/src/records.cpp)
  target_include_directories(fuzz-tests PRIVATE . ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/node/include)
  return()
endif()

add_executable(tine-fuzz ${targets} libfuzzer_entry.cpp)
set_source_files_properties(${targets} libfuzzer_entry.cpp PROPERTIES UNITY_GROUP fuzz)

# fuzzed(FOLDER patterns...) compiles only those sources of a folder. The rest stay unresolved, so a
# target that does reach one crashes on its seeds.
function(fuzzed folder)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/${folder}/src/\\0.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  target_sources(tine-fuzz PRIVATE ${sources})
  target_include_directories(tine-fuzz PRIVATE ${PROJECT_SOURCE_DIR}/${folder}/include)
endfunction()

fuzzed(core abridgement conversion decimal in_quotes key_codec local_path progress quantity schema*
    shard state_spec wording)
fuzzed(formats avro_* change_decoder connect_json csv_* json_* protobuf registration schema_* shape*
    text time_text)
fuzzed(coordinator cluster_record member slot_log)
fuzzed(state catalog* change_index changes database directory files ingestion log_segment long_keys
    object_store savepoint shard_changes snapshot stored_files)
fuzzed(operators aggregates chunk context functions operator outbox panes shuffle)
fuzzed(worker inputs shared_batch tables_first)
fuzzed(query cluster_view kept_views)
fuzzed(trident exact_sum sketch tally)
fuzzed(storm message_buffer multilang tuple)
fuzzed(connectors/file csv_header file_sink input_progress open_file)
fuzzed(connectors/kafka address cursor identity)
fuzzed(connectors/postgres address)
fuzzed(connectors/zookeeper target)
fuzzed(thrift endpoint)
fuzzed(console http)
fuzzed(node records)

set_target_properties(tine-fuzz PROPERTIES UNITY_BUILD_MODE GROUP)
target_include_directories(tine-fuzz PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/job/include)
target_link_libraries(tine-fuzz PRIVATE fmt::fmt Boost::json simdjson::simdjson System::csv
    RocksDB::rocksdb-shared PostgreSQL::PostgreSQL PkgConfig::xxhash Boost::url
    PkgConfig::libzstd)
# Only GCC defines the first by itself. It turns off deliberate reads past the end of a buffer.
target_compile_definitions(tine-fuzz PRIVATE __SANITIZE_ADDRESS__ _GLIBCXX_ASSERTIONS)
target_compile_options(tine-fuzz PRIVATE -fsanitize=fuzzer,address -O1 -g1 -fno-omit-frame-pointer)
target_link_options(tine-fuzz PRIVATE -fsanitize=fuzzer,address -no-pie
    LINKER:--unresolved-symbols=ignore-all)

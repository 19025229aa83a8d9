find_package(CLI11 CONFIG REQUIRED)

tine_library(runtime
    PUBLIC tine_trident tine_storm
    PRIVATE tine_job tine_thrift tine_console tine_kafka tine_file tine_postgres tine_zookeeper
        tine_registry tine_s3 tine_sql
    HEADER_ONLY CLI11::CLI11)
tine_public_name(tine_runtime tine)

set_source_files_properties(src/run.cpp PROPERTIES
    COMPILE_DEFINITIONS TINE_VERSION="${PROJECT_VERSION}")

if(TINE_MIMALLOC)
  target_link_libraries(tine_runtime PRIVATE mimalloc)
  set_source_files_properties(src/allocator.cpp PROPERTIES COMPILE_DEFINITIONS TINE_MIMALLOC)
endif()

tine_tests(runtime LINK tine_runtime tine_thrift tine_job)

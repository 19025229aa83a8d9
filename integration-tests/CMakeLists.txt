# Tests that run the real executables, by the servers that they need.
if(NOT TINE_TESTS)
  return()
endif()

# Debian's Python modules are only for its own interpreter.
find_program(TINE_PYTHON python3 HINTS /usr/bin REQUIRED)

add_subdirectory(simulator)

add_executable(test-job jobs/test_job.cpp)
target_link_libraries(test-job PRIVATE Tine::tine)

add_executable(orders jobs/orders.cpp)
target_link_libraries(orders PRIVATE Tine::tine)
target_compile_options(orders PRIVATE -O0)

add_library(full-disk MODULE jobs/full_disk.c)
set_target_properties(full-disk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(tine_process_testing STATIC ${support})
target_include_directories(tine_process_testing PUBLIC support)
target_link_libraries(tine_process_testing
    PUBLIC tine_thrift tine_kafka_testing GTest::gmock PRIVATE Boost::json fmt::fmt)
target_compile_definitions(tine_process_testing PRIVATE TINE_BIN_DIR="${PROJECT_BINARY_DIR}/bin")
target_compile_options(tine_process_testing PRIVATE -O0)
add_dependencies(tine_process_testing full-disk test-job orders tine word-count spend relay)

tine_tests(process DIRECTORY process LABEL process LINK tine_process_testing)
add_dependencies(process-tests auctions)
tine_tests(kafka-jobs DIRECTORY kafka LABEL kafka LINK tine_process_testing)
# These need Kafka too.
tine_tests(postgres-jobs DIRECTORY postgres LABEL postgres
    LINK tine_process_testing tine_postgres_testing)

add_executable(every-operator jobs/every_operator.cpp)
target_link_libraries(every-operator PRIVATE Tine::tine)
target_compile_options(every-operator PRIVATE -O0)
tine_tests(cluster DIRECTORY cluster LABEL cluster
    LINK tine_process_testing tine_postgres_testing tine_zookeeper_testing tine_traffic_testing
         Boost::json)
add_dependencies(cluster-tests every-operator hot-items ohlc-bars fraud-velocity ad-attribution cdc-revenue)

# These run the engine inside the test.
tine_tests(engine DIRECTORY engine LINK tine_trident RocksDB::rocksdb-shared)

add_subdirectory(install)
add_subdirectory(node)
add_subdirectory(chaos)
add_subdirectory(storm)
add_subdirectory(frozen)
add_subdirectory(docs)
add_subdirectory(compatibility)
add_subdirectory(data)
add_subdirectory(sql)
add_subdirectory(storage)
add_subdirectory(browser)
add_subdirectory(deploy)
add_subdirectory(fuzz)
add_subdirectory(limits)
add_subdirectory(soak)

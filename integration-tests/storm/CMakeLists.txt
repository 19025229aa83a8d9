add_executable(storm-job job.cpp)
target_link_libraries(storm-job PRIVATE Tine::tine)
target_compile_options(storm-job PRIVATE -O0)

add_library(tine_storm_testing STATIC ../support/process.cpp)
target_include_directories(tine_storm_testing
    PUBLIC . ../support ${PROJECT_SOURCE_DIR}/core/tests/support)
target_link_libraries(tine_storm_testing PUBLIC tine_storm)
target_compile_definitions(tine_storm_testing PRIVATE TINE_BIN_DIR="${PROJECT_BINARY_DIR}/bin")
target_compile_options(tine_storm_testing PRIVATE -O0)
add_dependencies(tine_storm_testing tine storm-job)

tine_tests(storm-process DIRECTORY process LABEL process LINK tine_storm_testing)
tine_tests(storm-cluster DIRECTORY cluster LABEL cluster
    LINK tine_storm_testing tine_kafka_testing tine_zookeeper_testing)

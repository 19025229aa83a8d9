tine_library(kafka PUBLIC tine_coordinator PRIVATE PkgConfig::rdkafka Boost::json)
if(TINE_SANITIZE MATCHES thread)
  target_sources(tine_kafka INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/testing/tsan_threads.c)
endif()

if(TINE_TESTS)
  add_library(tine_kafka_testing STATIC testing/kafka_testing.cpp)
  target_include_directories(tine_kafka_testing
      PUBLIC testing ${PROJECT_SOURCE_DIR}/core/tests/support PRIVATE src)
  target_link_libraries(tine_kafka_testing PUBLIC tine_kafka PRIVATE PkgConfig::rdkafka fmt::fmt)
  target_compile_definitions(tine_kafka_testing PUBLIC TINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endif()

tine_tests(kafka LINK tine_kafka_testing PkgConfig::rdkafka LABEL kafka PRECOMPILE <filesystem>)

if(TINE_TESTS)
  add_executable(kafka-replicated-tests replicated_tests/replicas_test.cpp)
  set_target_properties(kafka-replicated-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(kafka-replicated-tests PRIVATE tests)
  target_link_libraries(kafka-replicated-tests PRIVATE tine_kafka_testing GTest::gmock GTest::gtest_main)
  target_compile_options(kafka-replicated-tests PRIVATE -O0)
  # It needs three brokers, so only `ctest -C full` runs it.
  add_test(NAME Kafka.replicated COMMAND kafka-replicated-tests CONFIGURATIONS full)
  set_tests_properties(Kafka.replicated PROPERTIES LABELS kafka TIMEOUT 900 RUN_SERIAL ON)
endif()

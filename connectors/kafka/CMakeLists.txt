tine_library(kafka PUBLIC tine_coordinator PRIVATE PkgConfig::rdkafka)
if(TINE_SANITIZE MATCHES thread)
  target_sources(tine_kafka INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/testing/tsan_threads.c)
endif()

if(TINE_TESTS)
  add_library(tine_kafka_testing STATIC testing/kafka_testing.cpp)
  target_include_directories(tine_kafka_testing
      PUBLIC testing ${PROJECT_SOURCE_DIR}/core/tests/support PRIVATE src)
  target_link_libraries(tine_kafka_testing PUBLIC tine_kafka PRIVATE PkgConfig::rdkafka fmt::fmt)
  target_compile_definitions(tine_kafka_testing PRIVATE TINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endif()

tine_tests(kafka LINK tine_kafka_testing LABEL kafka PRECOMPILE <filesystem>)

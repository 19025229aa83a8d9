# scripts/bench builds tine-bench and runs it. It shares the tests' helpers for Kafka.
if(NOT TINE_TESTS)
  return()
endif()

find_package(benchmark CONFIG REQUIRED)

add_library(nexmark_queries STATIC nexmark/queries.cpp)
target_include_directories(nexmark_queries PUBLIC nexmark)
target_link_libraries(nexmark_queries PUBLIC tine_trident)
tine_tests(nexmark LINK nexmark_queries)

add_executable(nexmark nexmark/main.cpp)
target_link_libraries(nexmark PRIVATE nexmark_queries Tine::tine)

add_executable(hot-paths hot_paths.cpp)
target_include_directories(hot-paths PRIVATE
    ${PROJECT_SOURCE_DIR}/core/tests/support ${PROJECT_SOURCE_DIR}/trident/src)
target_link_libraries(hot-paths PRIVATE Tine::tine benchmark::benchmark fmt::fmt)

add_executable(metrics-cost metrics_cost.cpp)
target_include_directories(metrics-cost PRIVATE ${PROJECT_SOURCE_DIR}/core/tests/support)
target_link_libraries(metrics-cost PRIVATE Tine::tine fmt::fmt)

foreach(bare IN ITEMS reader job relay)
  add_executable(bare-${bare} bare_${bare}.cpp)
  target_link_libraries(bare-${bare} PRIVATE PkgConfig::rdkafka Threads::Threads)
endforeach()
target_link_libraries(bare-job PRIVATE simdjson::simdjson PkgConfig::xxhash)
target_link_libraries(bare-relay PRIVATE simdjson::simdjson)

file(GLOB driver CONFIGURE_DEPENDS driver/*.cpp)
add_executable(tine-bench ${driver})
target_include_directories(tine-bench PRIVATE nexmark)
pkg_check_modules(lz4frame REQUIRED IMPORTED_TARGET liblz4)
target_link_libraries(tine-bench PRIVATE tine_zookeeper_testing tine_traffic_testing PkgConfig::lz4frame)
target_link_libraries(tine-bench PRIVATE tine_kafka_testing tine_thrift PkgConfig::rdkafka fmt::fmt)
target_link_libraries(tine-bench PRIVATE tine_worker PkgConfig::xxhash)
# What is compared with jobs gets their allocator.
if(TINE_MIMALLOC)
  foreach(program IN ITEMS bare-reader bare-job bare-relay tine-bench)
    target_link_libraries(${program} PRIVATE mimalloc)
    target_link_options(${program} PRIVATE LINKER:--no-as-needed)
  endforeach()
  target_compile_definitions(tine-bench PRIVATE TINE_MIMALLOC)
endif()
target_compile_definitions(tine-bench PRIVATE TINE_BIN_DIR="${PROJECT_BINARY_DIR}/bin"
    TINE_SQL_DIR="${PROJECT_SOURCE_DIR}/examples/sql")
add_dependencies(tine-bench
    bare-reader bare-job bare-relay hot-paths metrics-cost nexmark tine word-count spend hot-items relay
    fraud-velocity ohlc-bars ad-attribution cdc-revenue)

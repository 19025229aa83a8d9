tine_library(zookeeper PUBLIC tine_coordinator PRIVATE System::zookeeper_mt)
target_compile_definitions(tine_zookeeper PRIVATE THREADED)

if(TINE_TESTS)
  add_library(tine_zookeeper_testing STATIC testing/zookeeper_testing.cpp)
  target_include_directories(tine_zookeeper_testing
      PUBLIC testing ${PROJECT_SOURCE_DIR}/core/tests/support)
  target_link_libraries(tine_zookeeper_testing PUBLIC tine_zookeeper PRIVATE fmt::fmt)
  target_compile_definitions(tine_zookeeper_testing
      PUBLIC THREADED TINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endif()

tine_tests(zookeeper LINK tine_zookeeper_testing LABEL zookeeper)

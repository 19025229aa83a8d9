# A user's project, which scripts/test-install builds outside the checkout.
cmake_minimum_required(VERSION 3.25)
project(Outside LANGUAGES CXX)

if(TINE_URL)
  include(FetchContent)
  FetchContent_Declare(Tine GIT_REPOSITORY ${TINE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Tine)
else()
  find_package(Tine 0.1 REQUIRED)
  # As another part of a larger project would.
  find_package(Tine REQUIRED)
endif()

add_executable(word-count word_count.cpp)
target_link_libraries(word-count PRIVATE Tine::tine)

add_executable(ask ask.cpp)
target_link_libraries(ask PRIVATE Tine::client)

find_package(GTest CONFIG REQUIRED)
find_package(Protobuf REQUIRED)
add_executable(parts-test parts_test.cpp orders.proto)
protobuf_generate(TARGET parts-test)
target_include_directories(parts-test PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(parts-test PRIVATE Tine::tine GTest::gtest_main protobuf::libprotobuf-lite)

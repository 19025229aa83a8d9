cmake_minimum_required(VERSION 3.25)
project(my-job LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

find_package(Tine 0.2 REQUIRED)
find_package(GTest CONFIG REQUIRED)

# The job and its test share the topology.
add_library(topology STATIC job.cpp)
target_link_libraries(topology PUBLIC Tine::tine)

add_executable(job main.cpp)
target_link_libraries(job PRIVATE topology)
set_target_properties(job PROPERTIES OUTPUT_NAME ${PROJECT_NAME} RUNTIME_OUTPUT_DIRECTORY bin)

enable_testing()
add_executable(job-test job_test.cpp)
target_link_libraries(job-test PRIVATE topology GTest::gtest_main)
add_test(NAME job-test COMMAND job-test)

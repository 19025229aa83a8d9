cmake_minimum_required(VERSION 3.25)
project(Tine VERSION 0.1.0 LANGUAGES C CXX)

option(TINE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
set(TINE_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

# A folder depends only on the folders before it.
foreach(folder IN ITEMS
    core coordinator state worker trident storm
    connectors/kafka connectors/file connectors/postgres connectors/zookeeper
    thrift console runtime cli examples integration-tests bench)
  add_subdirectory(${folder})
endforeach()

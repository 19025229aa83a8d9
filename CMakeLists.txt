cmake_minimum_required(VERSION 3.25)
project(Tine VERSION 0.2.0 LANGUAGES C CXX
    DESCRIPTION "Stateful, exactly-once stream processing over Kafka")

option(TINE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
set(TINE_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# A folder depends only on the folders before it.
set(folders
    core formats coordinator state operators worker query job trident sql storm
    connectors/kafka connectors/file connectors/postgres connectors/zookeeper connectors/registry
    connectors/s3 thrift console runtime node cli)
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()

# A project that has Tine inside it builds only the libraries that it links.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT TINE_TESTS)
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

# These may use any of the folders above, and each other.
add_subdirectory(examples)
add_subdirectory(integration-tests)
add_subdirectory(bench)

include(cmake/FolderOrder.cmake)
tine_check_folder_order(${folders})

if(PROJECT_IS_TOP_LEVEL AND NOT TINE_SANITIZE)
  include(cmake/Install.cmake)
  include(cmake/Package.cmake)
endif()

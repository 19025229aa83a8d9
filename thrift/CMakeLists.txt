pkg_check_modules(thrift REQUIRED IMPORTED_TARGET GLOBAL thrift)
find_program(TINE_THRIFT_COMPILER thrift REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(generated_sources ${generated}/Query.cpp ${generated}/query_types.cpp)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
    OUTPUT ${generated_sources} ${generated}/Query.h ${generated}/query_types.h
    COMMAND ${TINE_THRIFT_COMPILER} --gen cpp:no_skeleton -out ${generated}
            ${CMAKE_CURRENT_SOURCE_DIR}/query.thrift
    DEPENDS query.thrift)

tine_library(thrift PUBLIC tine_core PRIVATE PkgConfig::thrift)
target_sources(tine_thrift PRIVATE ${generated_sources})
target_include_directories(tine_thrift SYSTEM PRIVATE ${generated})
tine_tests(thrift LINK tine_thrift PkgConfig::thrift)

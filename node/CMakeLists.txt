find_package(CLI11 CONFIG REQUIRED)

# Only the `tine` command links it, so it is not installed.
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tine_node STATIC ${sources})
target_include_directories(tine_node PUBLIC include)
target_link_libraries(tine_node
    PUBLIC tine_runtime tine_thrift
    PRIVATE tine_job tine_console tine_kafka tine_s3 tine_zookeeper CLI11::CLI11 OpenSSL::Crypto fmt::fmt)

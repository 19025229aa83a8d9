find_package(CLI11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_executable(tine ${sources})
target_link_libraries(tine PRIVATE tine_worker tine_thrift CLI11::CLI11 fmt::fmt)

# It runs once, and CLI11 takes long to optimise.
set_source_files_properties(src/parse_command.cpp PROPERTIES COMPILE_OPTIONS -O0)

tine_library(storm PUBLIC tine_trident PRIVATE simdjson::simdjson yaml-cpp)
tine_tests(storm LINK tine_storm)

# These run once, as a job starts.
set_source_files_properties(src/graph.cpp src/topology_file.cpp src/yaml_entry.cpp
    PROPERTIES COMPILE_OPTIONS -O0)

tine_library(storm PUBLIC tine_trident PRIVATE simdjson::simdjson yaml-cpp)
tine_tests(storm LINK tine_storm)

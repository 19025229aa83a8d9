find_package(spdlog CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

tine_library(core
    PUBLIC Boost::headers Threads::Threads PkgConfig::xxhash
    PRIVATE Boost::json simdjson::simdjson spdlog::spdlog)
tine_tests(core LINK tine_core Boost::json)

tine_library(core
    PUBLIC Boost::headers Threads::Threads PkgConfig::xxhash
    PRIVATE spdlog::spdlog System::cctz)
tine_tests(core LINK tine_core)

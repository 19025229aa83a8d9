tine_library(core
    PUBLIC Boost::headers Threads::Threads PkgConfig::xxhash
    PRIVATE OpenSSL::Crypto spdlog::spdlog System::cctz)
tine_tests(core LINK tine_core)

if(TINE_TESTS)
  add_library(tine_traffic_testing STATIC tests/support/tcp_traffic.cpp)
  target_include_directories(tine_traffic_testing PUBLIC tests/support)
endif()

tine_library(file PUBLIC tine_formats tine_state PRIVATE PkgConfig::libz PkgConfig::libzstd System::snappy)
tine_tests(file LINK tine_file PkgConfig::libz PkgConfig::libzstd)

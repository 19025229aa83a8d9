tine_library(file PUBLIC tine_core PRIVATE PkgConfig::libz PkgConfig::libzstd)
tine_tests(file LINK tine_file PkgConfig::libz PkgConfig::libzstd)

tine_library(file PUBLIC tine_formats PRIVATE PkgConfig::libz PkgConfig::libzstd)
tine_tests(file LINK tine_file PkgConfig::libz PkgConfig::libzstd)

tine_library(registry PUBLIC tine_core PRIVATE Boost::json Boost::url PkgConfig::libcurl)

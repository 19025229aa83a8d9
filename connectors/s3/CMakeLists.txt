tine_library(s3 PUBLIC tine_state PRIVATE Boost::json Boost::url OpenSSL::Crypto PkgConfig::libcurl)

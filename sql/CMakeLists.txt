tine_library(sql
    PUBLIC tine_trident
    PRIVATE Boost::json OpenSSL::Crypto PkgConfig::re2 System::pg_query)

add_subdirectory(jobs)

tine_library(console PUBLIC tine_thrift PRIVATE PkgConfig::httplib)
tine_embed(tine_console web page_files.hpp tine::detail::kPageFiles)

tine_tests(console LINK tine_console)

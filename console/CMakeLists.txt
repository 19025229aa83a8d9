tine_library(console PUBLIC tine_thrift PRIVATE Boost::url)
set_source_files_properties(src/http.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
tine_embed(tine_console web page_files.hpp tine::detail::kPageFiles)

tine_tests(console LINK tine_console)

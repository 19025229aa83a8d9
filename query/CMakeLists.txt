tine_library(query PUBLIC tine_worker)
tine_tests(query LINK tine_query)

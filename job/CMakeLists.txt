tine_library(job PUBLIC tine_query)
tine_tests(job LINK tine_job)

tine_library(worker PUBLIC tine_state PRIVATE Boost::json)
tine_tests(worker LINK tine_worker)

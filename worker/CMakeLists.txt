tine_library(worker PUBLIC tine_operators PRIVATE Boost::json)

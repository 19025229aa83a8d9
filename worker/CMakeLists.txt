tine_library(worker PUBLIC tine_state tine_formats PRIVATE Boost::json)

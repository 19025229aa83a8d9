tine_library(coordinator PUBLIC tine_core)
tine_tests(coordinator LINK tine_coordinator)

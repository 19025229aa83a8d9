tine_library(trident PUBLIC tine_worker)
tine_tests(trident LINK tine_trident PRECOMPILE <tine/test_driver.hpp>)

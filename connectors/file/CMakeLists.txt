tine_library(file PUBLIC tine_core)
tine_tests(file LINK tine_file)

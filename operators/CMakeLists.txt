tine_library(operators PUBLIC tine_state tine_formats PRIVATE System::cctz)

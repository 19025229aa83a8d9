# The console's page, in Chromium.
foreach(module IN ITEMS findings forms access)
  tine_python_test(Browser.${module} ${module}_test LABEL browser NEEDS_CLIENT
      PATH ${CMAKE_CURRENT_SOURCE_DIR}/../node:${CMAKE_CURRENT_SOURCE_DIR}/../storage)
endforeach()

tine_library(postgres PUBLIC tine_formats PRIVATE PostgreSQL::PostgreSQL simdjson::simdjson)

if(TINE_TESTS)
  add_library(tine_postgres_testing STATIC testing/postgres_testing.cpp)
  target_include_directories(tine_postgres_testing PUBLIC testing PRIVATE src)
  target_link_libraries(tine_postgres_testing PRIVATE tine_postgres PostgreSQL::PostgreSQL)
endif()
tine_tests(postgres LINK tine_postgres tine_postgres_testing PostgreSQL::PostgreSQL LABEL postgres)

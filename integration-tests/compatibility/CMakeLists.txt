# What each release has stored must open, and its IDL must still be served.
add_executable(every-state job.cpp)
add_executable(edges edges_job.cpp)
add_executable(more-state more_state_job.cpp)
foreach(job IN ITEMS every-state edges more-state)
  target_link_libraries(${job} PRIVATE Tine::tine)
  target_compile_options(${job} PRIVATE -O0)
endforeach()

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.py)
list(TRANSFORM modules REPLACE "_test\\.py$" "")
foreach(module IN LISTS modules)
  tine_python_test(Compatibility.${module} ${module}_test LABEL compatibility)
endforeach()
# A fixture's topics have fixed names.
set_tests_properties(Compatibility.carry_on Compatibility.damage PROPERTIES RESOURCE_LOCK fixtures)

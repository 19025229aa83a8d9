# Input at and past docs/limits.md, and clients that misbehave. They share the harness of ../node.
add_executable(oversized-job oversized_job.cpp)
target_link_libraries(oversized-job PRIVATE Tine::tine)
target_compile_options(oversized-job PRIVATE -O0)

# limits_test(MODULE [add_test options...])
function(limits_test module)
  add_test(NAME Limits.${module} ${ARGN} COMMAND ${TINE_PYTHON} -B -m unittest -v ${module}_test
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(modules ${PROJECT_BINARY_DIR}/tests/python:${CMAKE_CURRENT_SOURCE_DIR}/../node)
  set_tests_properties(Limits.${module} PROPERTIES
      LABELS node TIMEOUT 900 FIXTURES_REQUIRED python-client
      ENVIRONMENT "PYTHONPATH=${modules};TINE_BIN_DIR=${PROJECT_BINARY_DIR}/bin")
endfunction()

limits_test(input)
limits_test(clients)
# It needs up to 5 GiB of memory, so only `ctest -C full` runs it.
limits_test(gigabytes CONFIGURATIONS full)

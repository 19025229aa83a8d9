# Tests of `tine node`, in Python. Debian's Python modules are only for its own interpreter.
find_program(TINE_PYTHON python3 HINTS /usr/bin REQUIRED)
set(site ${PROJECT_BINARY_DIR}/tests/python)

add_test(NAME Node.PipInstallsThePythonClient
    COMMAND ${TINE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/install_client.py ${site})
set_tests_properties(Node.PipInstallsThePythonClient
    PROPERTIES LABELS node FIXTURES_SETUP python-client)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.py)
list(TRANSFORM modules REPLACE "_test\\.py$" "")
foreach(module IN LISTS modules)
  add_test(NAME Node.${module} COMMAND ${TINE_PYTHON} -B -m unittest -v ${module}_test
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(Node.${module} PROPERTIES
      LABELS node TIMEOUT 900 FIXTURES_REQUIRED python-client
      ENVIRONMENT "PYTHONPATH=${site};TINE_BIN_DIR=${PROJECT_BINARY_DIR}/bin")
endforeach()

# Tests of `tine node`, in Python.
add_test(NAME Node.PipInstallsThePythonClient
    COMMAND ${TINE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/install_client.py ${PROJECT_BINARY_DIR}/tests/python)
set_tests_properties(Node.PipInstallsThePythonClient
    PROPERTIES LABELS node FIXTURES_SETUP python-client)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.py)
list(TRANSFORM modules REPLACE "_test\\.py$" "")
foreach(module IN LISTS modules)
  tine_python_test(Node.${module} ${module}_test LABEL node NEEDS_CLIENT)
endforeach()

# Tests that take their code from the manual's pages. pages.py says how a block is marked.
find_program(TINE_PYTHON python3 HINTS /usr/bin REQUIRED)
find_package(Protobuf REQUIRED)

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
set(blocks ${CMAKE_CURRENT_BINARY_DIR}/blocks)
execute_process(COMMAND ${TINE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/pages.py ${blocks}
    COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY
    CMAKE_CONFIGURE_DEPENDS ${pages} ${PROJECT_SOURCE_DIR}/README.md pages.py)

tine_tests(docs DIRECTORY . LABEL process LINK Tine::tine Tine::client protobuf::libprotobuf)
target_sources(docs-tests PRIVATE ../support/process.cpp)
target_include_directories(docs-tests PRIVATE ../support ${blocks})
add_dependencies(docs-tests word-count)
# A snippet shows a call, and need not use its result.
target_compile_options(docs-tests PRIVATE -Wno-unused-variable -Wno-unused-but-set-variable)

foreach(test IN ITEMS pages reference commands.Embedded commands.Tutorial commands.Cluster commands.Nodes)
  string(REGEX REPLACE "^([a-z]+)" "\\1_test" module ${test})
  add_test(NAME Docs.${test} COMMAND ${TINE_PYTHON} -B -m unittest -v ${module}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(Docs.${test} PROPERTIES LABELS docs TIMEOUT 900
      ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/tests/python;TINE_BIN_DIR=${PROJECT_BINARY_DIR}/bin")
endforeach()
set_tests_properties(Docs.commands.Nodes PROPERTIES FIXTURES_REQUIRED python-client)

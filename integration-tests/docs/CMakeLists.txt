# Tests that take their code from the manual's pages. pages.py says how a block is marked.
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

foreach(test IN ITEMS pages reference commands.Embedded commands.Tutorial commands.Cluster)
  string(REGEX REPLACE "^([a-z]+)" "\\1_test" module ${test})
  tine_python_test(Docs.${test} ${module} LABEL docs)
endforeach()
tine_python_test(Docs.commands.Nodes commands_test.Nodes LABEL docs NEEDS_CLIENT)

# Input at and past docs/limits.md, and clients that misbehave. They share the harness of ../node.
add_executable(oversized-job oversized_job.cpp)
target_link_libraries(oversized-job PRIVATE Tine::tine)
target_compile_options(oversized-job PRIVATE -O0)

set(shared LABEL node NEEDS_CLIENT PATH ${CMAKE_CURRENT_SOURCE_DIR}/../node)
tine_python_test(Limits.input input_test ${shared})
tine_python_test(Limits.clients clients_test ${shared})
# It needs gigabytes of memory, so only `ctest -C full` runs it.
tine_python_test(Limits.gigabytes gigabytes_test ${shared} CONFIGURATIONS full)

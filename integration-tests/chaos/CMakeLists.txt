# scripts/chaos builds tine-chaos and runs it. It starts servers of its own.
add_executable(chaos-job job.cpp)
target_link_libraries(chaos-job PRIVATE Tine::tine)
target_compile_options(chaos-job PRIVATE -O1)

add_executable(tine-chaos auditor.cpp faults.cpp machine.cpp main.cpp model.cpp proxy.cpp site.cpp)
target_link_libraries(tine-chaos
    PRIVATE tine_process_testing tine_zookeeper_testing Boost::json fmt::fmt)
target_compile_options(tine-chaos PRIVATE -O0)
add_dependencies(tine-chaos chaos-job)

add_test(NAME Chaos.EveryKindOfFaultLeavesTheJobExact
    COMMAND tine-chaos 1 1 1 ${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(Chaos.EveryKindOfFaultLeavesTheJobExact
    PROPERTIES LABELS chaos TIMEOUT 900 RUN_SERIAL ON)

add_test(NAME Chaos.replicated CONFIGURATIONS full COMMAND tine-chaos 1 1 3 ${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(Chaos.replicated PROPERTIES LABELS chaos TIMEOUT 1800 RUN_SERIAL ON)

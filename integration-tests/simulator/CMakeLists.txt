file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulator ${sources})
set_target_properties(simulator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(simulator PRIVATE tine_coordinator fmt::fmt)

add_dependencies(label-engine simulator)
add_test(NAME Simulator.KeepsThePromisesThroughFaults COMMAND simulator 1 2000)
set_tests_properties(Simulator.KeepsThePromisesThroughFaults PROPERTIES LABELS engine TIMEOUT 600)

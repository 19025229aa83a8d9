# scripts/test-install builds project/, and runs the tests of the tarball and the wheel.
add_test(NAME FolderOrder.AFolderCannotUseALaterOne COMMAND ${CMAKE_COMMAND}
    -DMODULE=${PROJECT_SOURCE_DIR}/cmake/FolderOrder.cmake -DWORK=${CMAKE_CURRENT_BINARY_DIR}/order
    -P ${CMAKE_CURRENT_SOURCE_DIR}/folder_order_test.cmake)
set_tests_properties(FolderOrder.AFolderCannotUseALaterOne PROPERTIES LABELS build)
tine_python_test(Build.optimised optimised_test LABEL process)

# scripts/soak runs soak.py. This shows that its judgement can fail.
add_test(NAME Soak.level COMMAND ${TINE_PYTHON} -B -m unittest -v level_test
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Soak.level PROPERTIES LABELS process)

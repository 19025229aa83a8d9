tine_library(trident PUBLIC tine_job)
tine_tests(trident LINK tine_trident PRECOMPILE <tine/test_driver.hpp>)

if(TINE_TESTS)
  # Templates, not headers, take the time here.
  set_target_properties(trident-tests PROPERTIES UNITY_BUILD OFF)
endif()

# Each of these files makes a typical mistake, and must not compile.
if(TINE_TESTS)
  file(GLOB mistakes CONFIGURE_DEPENDS tests/mistakes/*.cpp)
  foreach(snippet ${mistakes})
    cmake_path(GET snippet STEM name)
    add_test(NAME Mistakes.${name} COMMAND ${CMAKE_COMMAND}
        -DCOMPILER=${CMAKE_CXX_COMPILER} -DSNIPPET=${snippet}
        "-DINCLUDES=$<TARGET_PROPERTY:tine_trident,INCLUDE_DIRECTORIES>"
        -P ${CMAKE_CURRENT_SOURCE_DIR}/tests/mistakes/first_error.cmake)
    set_tests_properties(Mistakes.${name} PROPERTIES LABELS engine)
  endforeach()
endif()

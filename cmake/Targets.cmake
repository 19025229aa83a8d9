# The shape that every folder shares: include/, src/ and tests/.

if(TINE_TESTS)
  enable_testing()
  find_package(GTest CONFIG REQUIRED)
  include(GoogleTest)
endif()

# tine_library(NAME PUBLIC targets... PRIVATE targets... HEADER_ONLY targets...) builds src/ into
# tine_NAME. A job needs no HEADER_ONLY target, so those are not exported, and nor is a library
# that is NOT_INSTALLED.
function(tine_library name)
  cmake_parse_arguments(arg "NOT_INSTALLED" "" "PUBLIC;PRIVATE;HEADER_ONLY" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(tine_${name} STATIC ${sources})
  target_include_directories(tine_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(tine_${name} PUBLIC cxx_std_20)
  target_link_libraries(tine_${name} PUBLIC ${arg_PUBLIC} PRIVATE fmt::fmt ${arg_PRIVATE})
  set_property(TARGET tine_${name} APPEND PROPERTY LINK_LIBRARIES ${arg_HEADER_ONLY})
  set_target_properties(tine_${name} PROPERTIES EXPORT_NAME detail_${name})
  # Link-time optimisation makes no job faster, and its objects' symbols cannot be renamed.
  set_target_properties(tine_${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  add_custom_command(TARGET tine_${name} POST_BUILD
      COMMAND ${CMAKE_COMMAND} -DARCHIVE=$<TARGET_FILE:tine_${name}> -DNM=${CMAKE_NM}
              -DOBJCOPY=${CMAKE_OBJCOPY} -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/make_private.cmake)
  if(NOT arg_NOT_INSTALLED)
    set_property(GLOBAL APPEND PROPERTY TINE_LIBRARIES tine_${name})
  endif()
endfunction()

# tine_public_name(TARGET NAME) lets users link the library as Tine::NAME, however they got it.
function(tine_public_name target name)
  add_library(Tine::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
endfunction()

# tine_embed(TARGET DIRECTORY HEADER VARIABLE) compiles the directory's text files into the target.
# src/HEADER declares VARIABLE, a map from their names to their contents.
function(tine_embed target directory header variable)
  file(GLOB files CONFIGURE_DEPENDS ${directory}/*)
  cmake_path(GET header STEM stem)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${stem}.cpp)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.cmake)
  add_custom_command(
      OUTPUT ${source}
      COMMAND ${CMAKE_COMMAND} -DFROM=${CMAKE_CURRENT_SOURCE_DIR}/${directory} -DTO=${source}
              -DHEADER=${header} -DVARIABLE=${variable} -P ${script}
      DEPENDS ${files} ${script})
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(${target} PRIVATE src)
endfunction()

# tine_tests(NAME [DIRECTORY tests] LINK targets... [LABEL label] [PRECOMPILE headers...]) builds
# the directory into NAME-tests, a part of the target label-LABEL. Tests may include the folder's src/.
function(tine_tests name)
  cmake_parse_arguments(arg "" "DIRECTORY;LABEL" "LINK;PRECOMPILE" ${ARGN})
  if(NOT arg_DIRECTORY)
    set(arg_DIRECTORY tests)
  endif()
  if(NOT arg_LABEL)
    set(arg_LABEL engine)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${arg_DIRECTORY}/*.cpp)
  if(NOT TINE_TESTS OR NOT sources)
    return()
  endif()
  set(target ${name}-tests)
  add_executable(${target} ${sources})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${target} PRIVATE src ${PROJECT_SOURCE_DIR}/core/tests/support)
  target_link_libraries(${target} PRIVATE ${arg_LINK} fmt::fmt GTest::gmock GTest::gtest_main)
  # Test code is compiled far more often than it runs.
  target_compile_options(${target} PRIVATE -O0)
  target_compile_definitions(${target} PRIVATE
      TINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TINE_BIN_DIR="${PROJECT_BINARY_DIR}/bin")
  if(NOT TARGET label-${arg_LABEL})
    add_custom_target(label-${arg_LABEL})
  endif()
  add_dependencies(label-${arg_LABEL} ${target})
  if(arg_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE <gmock/gmock.h> ${arg_PRECOMPILE})
  endif()
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
      PROPERTIES LABELS ${arg_LABEL} TIMEOUT 600)
endfunction()

# Adds a module or class of Python tests from the current directory. PATH is searched for imports
# besides the Python client, which Node.PipInstallsThePythonClient installs. Other options are
# those of add_test.
function(tine_python_test name module)
  cmake_parse_arguments(arg "NEEDS_CLIENT" "LABEL;PATH" "" ${ARGN})
  add_test(NAME ${name} ${arg_UNPARSED_ARGUMENTS}
      COMMAND ${TINE_PYTHON} -B -m unittest -v ${module}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(shared ${PROJECT_BINARY_DIR}/tests/python:${PROJECT_SOURCE_DIR}/integration-tests/support)
  set_tests_properties(${name} PROPERTIES LABELS ${arg_LABEL} TIMEOUT 900 ENVIRONMENT
      "PYTHONPATH=${shared}:${arg_PATH};TINE_BIN_DIR=${PROJECT_BINARY_DIR}/bin")
  if(arg_NEEDS_CLIENT)
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED python-client)
  endif()
endfunction()

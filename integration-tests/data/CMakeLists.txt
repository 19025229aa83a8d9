# Avro, a schema registry, Debezium and the shop, against fastavro, real servers and models.
find_package(Protobuf REQUIRED)
protobuf_generate_cpp(proto_sources proto_headers money.proto receipt.proto)
set_source_files_properties(${proto_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(data-job job.cpp ${proto_sources} ${proto_headers})
target_include_directories(data-job SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(data-job PRIVATE Tine::tine protobuf::libprotobuf)
add_executable(avro-echo avro_echo.cpp)
target_link_libraries(avro-echo PRIVATE tine_formats Boost::json)
foreach(program IN ITEMS data-job avro-echo)
  target_compile_options(${program} PRIVATE -O0)
endforeach()

# Debian does not have it.
set(fastavro ${PROJECT_BINARY_DIR}/tests/fastavro)
add_test(NAME Data.PipInstallsFastavro COMMAND ${TINE_PYTHON} -m pip install --quiet --upgrade
    --disable-pip-version-check --target ${fastavro} fastavro==1.15.0 backports.zstd==1.9.0)
set_tests_properties(Data.PipInstallsFastavro PROPERTIES LABELS data FIXTURES_SETUP python-client)

set(shared LABEL data NEEDS_CLIENT PATH ${fastavro}:${CMAKE_CURRENT_SOURCE_DIR}/../compatibility)
foreach(module IN ITEMS avro registry sql types)
  tine_python_test(Data.${module} ${module}_test ${shared})
endforeach()
# These need five servers, so only `ctest -C full` runs them.
foreach(module IN ITEMS debezium shop)
  tine_python_test(Data.${module} ${module}_test ${shared} CONFIGURATIONS full)
endforeach()

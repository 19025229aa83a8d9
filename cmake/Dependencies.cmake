# What a job links. Tine's own build includes this file, and so does find_package(Tine).

find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url)
find_package(fmt CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(RocksDB ${TINE_ROCKSDB_VERSION} CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

# Linking mimalloc makes it the process's allocator. A sanitizer brings its own. Debian 13's
# mimalloc 3.0.1 lets a job grow to several times its --memory, so there jobs keep libc's.
if(NOT DEFINED TINE_MIMALLOC AND NOT TINE_SANITIZE)
  find_package(mimalloc CONFIG QUIET)
  if(mimalloc_FOUND AND mimalloc_VERSION VERSION_LESS 3)
    set(TINE_MIMALLOC ON)
  endif()
elseif(TINE_MIMALLOC)
  find_package(mimalloc CONFIG REQUIRED)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.0.2)
pkg_check_modules(thrift REQUIRED IMPORTED_TARGET thrift)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(libz REQUIRED IMPORTED_TARGET zlib)
set_property(TARGET PkgConfig::libz PROPERTY INTERFACE_COMPILE_DEFINITIONS ZLIB_CONST)
pkg_check_modules(libcurl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

# Not every system describes these to CMake or pkg-config.
foreach(library IN ITEMS cctz csv pg_query snappy zookeeper_mt)
  find_library(TINE_LIBRARY_${library} ${library} REQUIRED)
  if(NOT TARGET System::${library})
    add_library(System::${library} UNKNOWN IMPORTED)
    set_target_properties(System::${library} PROPERTIES IMPORTED_LOCATION ${TINE_LIBRARY_${library}})
  endif()
endforeach()

tine_library(state PUBLIC tine_coordinator PRIVATE PkgConfig::libzstd RocksDB::rocksdb-shared)
tine_tests(state LINK tine_state tine_formats RocksDB::rocksdb-shared)

find_package(Protobuf REQUIRED)

# Only the `tine` command reads a job from a file, so jobs in C++ are free to link any Protobuf.
tine_library(sql_jobs NOT_INSTALLED PUBLIC tine_sql PRIVATE protobuf::libprotobuf)

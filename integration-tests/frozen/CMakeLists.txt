# A program of the first release that uses what its user docs show. It sees only what a user's would.
find_package(Protobuf REQUIRED)
tine_tests(frozen DIRECTORY . LABEL process LINK Tine::tine Tine::client protobuf::libprotobuf)

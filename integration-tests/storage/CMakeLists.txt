# Snapshots and savepoints in S3 and on a schedule, and changes to a job that has state.
foreach(module IN ITEMS fill rewind rolling s3 schedule)
  tine_python_test(Storage.${module} ${module}_test LABEL storage NEEDS_CLIENT
      PATH ${CMAKE_CURRENT_SOURCE_DIR}/../node:${CMAKE_CURRENT_SOURCE_DIR}/../compatibility)
endforeach()

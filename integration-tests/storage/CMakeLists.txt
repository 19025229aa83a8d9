# Snapshots and savepoints in S3, and savepoints on a schedule.
foreach(module IN ITEMS s3 schedule)
  tine_python_test(Storage.${module} ${module}_test LABEL storage NEEDS_CLIENT
      PATH ${CMAKE_CURRENT_SOURCE_DIR}/../node)
endforeach()

# Renames the inline functions and variables that ARCHIVE has from simdjson, Asio and Beast. A job
# may use those libraries too, with flags that change their layouts, and the linker would otherwise
# keep one copy of each for both.
execute_process(COMMAND ${NM} --defined-only --format=posix ${ARCHIVE}
    OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
# An `n` is the name of a group of constructors or destructors.
string(REGEX MATCHALL "_Z[A-Za-z0-9_]*(8simdjson|5boost4asio|5boost5beast)[A-Za-z0-9_]* [WVun] "
    shared "${symbols}")
if(shared)
  list(TRANSFORM shared REPLACE "^([^ ]+) . $" "\\1 \\1.tine")
  list(REMOVE_DUPLICATES shared)
  list(JOIN shared "\n" renames)
  file(WRITE ${ARCHIVE}.renames "${renames}\n")
  execute_process(COMMAND ${OBJCOPY} --redefine-syms=${ARCHIVE}.renames ${ARCHIVE}
      COMMAND_ERROR_IS_FATAL ANY)
endif()

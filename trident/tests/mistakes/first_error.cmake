# Compiles SNIPPET, and fails unless the first error has the words that its first line gives.
file(STRINGS ${SNIPPET} expected LIMIT_COUNT 1)
string(REGEX REPLACE "^// First error: " "" expected "${expected}")

list(FILTER INCLUDES EXCLUDE REGEX "^(/usr/include)?$")
list(TRANSFORM INCLUDES PREPEND -I)
set(ENV{LC_ALL} C)
execute_process(COMMAND ${COMPILER} -std=c++20 -fsyntax-only -Wfatal-errors ${INCLUDES} ${SNIPPET}
    ERROR_VARIABLE output)

string(REGEX MATCH "error: [^\n]*" first "${output}")
# GCC escapes the quotes in an assertion's message.
string(REPLACE "\\" "" first "${first}")
string(FIND "${first}" "${expected}" position)
if(position EQUAL -1)
  message(FATAL_ERROR "the first error does not say \"${expected}\":\n${output}")
endif()

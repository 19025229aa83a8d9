# Compiler, linker and sanitizer settings shared by every folder.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
# A newer compiler's warnings about Tine must not stop a project that has it inside.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
endif()

# Parsing headers is most of the work, so sources are compiled in groups. Names in unnamed
# namespaces must therefore differ across a target.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)

# Options are plain structs that callers fill in part, with designated initialisers.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# GCC 12 reports overlapping copies and unset optionals inside libstdc++ that cannot happen.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()

find_program(TINE_CCACHE ccache)
if(TINE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${TINE_CCACHE})
endif()

find_program(TINE_MOLD mold)
if(TINE_MOLD AND NOT TINE_SANITIZE)
  add_link_options(-fuse-ld=mold)
endif()

if(TINE_SANITIZE)
  add_compile_options(-fsanitize=${TINE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TINE_SANITIZE})
endif()

# Configures a project of a few folders in WORK, with one line added to the middle one, and checks
# what MODULE says of it.

# expect(FILE LINE REFUSAL), where an empty REFUSAL means that the line is allowed.
function(expect file line refusal)
  file(REMOVE_RECURSE ${WORK}/source)
  file(WRITE ${WORK}/source/CMakeLists.txt "
      cmake_minimum_required(VERSION 3.25)
      project(Order CXX)
      foreach(folder IN ITEMS early middle late unlisted)
        add_subdirectory(\${folder})
      endforeach()
      include([[${MODULE}]])
      tine_check_folder_order(early middle late)")
  foreach(folder IN ITEMS early middle late unlisted)
    file(WRITE ${WORK}/source/${folder}/src/code.cpp "")
    file(WRITE ${WORK}/source/${folder}/include/${folder}.hpp "")
    file(WRITE ${WORK}/source/${folder}/CMakeLists.txt "
        add_library(${folder} STATIC src/code.cpp)
        add_library(Order::${folder} ALIAS ${folder})
        target_include_directories(${folder} PUBLIC include)\n")
  endforeach()
  file(APPEND ${WORK}/source/middle/${file} "${line}\n")

  execute_process(COMMAND ${CMAKE_COMMAND} -S ${WORK}/source -B ${WORK}/build
      RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE said)
  string(REGEX REPLACE "[ \n]+" " " said "${said}")
  if(refusal STREQUAL "")
    if(failed)
      message(SEND_ERROR "${line} was refused: ${said}")
    endif()
  elseif(NOT failed OR NOT said MATCHES "${refusal}.*, but middle may use only the folders before")
    message(SEND_ERROR "${line} was not refused with \"${refusal}\": ${said}")
  endif()
endfunction()

file(REMOVE_RECURSE ${WORK})

expect(CMakeLists.txt "target_link_libraries(middle PUBLIC early m)" "")
expect(CMakeLists.txt "target_include_directories(middle PRIVATE ../early/src /usr/include)" "")
expect(src/code.cpp [[#include "../include/middle.hpp"]] "")

expect(CMakeLists.txt "target_link_libraries(middle PRIVATE late)" "middle has late in its LINK")
expect(CMakeLists.txt "target_link_libraries(middle INTERFACE Order::late)" "has Order::late")
expect(CMakeLists.txt "target_link_libraries(middle PUBLIC $<BUILD_INTERFACE:late>)" "has late")
expect(CMakeLists.txt "target_link_libraries(middle PRIVATE unlisted)" "has unlisted")
expect(CMakeLists.txt "add_executable(tests src/code.cpp)\ntarget_link_libraries(tests late)"
    "tests has late")
expect(CMakeLists.txt "target_include_directories(middle PRIVATE ../late/include)" "late/include")
expect(CMakeLists.txt "target_include_directories(middle PRIVATE ..)" "INCLUDE_DIRECTORIES")
expect(CMakeLists.txt [[target_include_directories(middle PRIVATE ${PROJECT_BINARY_DIR}/late)]]
    "build/late")
expect(CMakeLists.txt "target_sources(middle PRIVATE ../late/src/code.cpp)" "late/src/code.cpp")
expect(src/code.cpp [[#include "../../late/include/late.hpp"]] "code.cpp includes ../../late")
expect(src/deep/code.hpp "#include <../../late/include/late.hpp>" "climbs out of the search path")

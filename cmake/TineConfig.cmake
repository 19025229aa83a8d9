# find_package(Tine) gives Tine::tine for a job, and Tine::client for a program that queries one.

if(CMAKE_VERSION VERSION_LESS 3.25)
  set(Tine_FOUND FALSE)
  set(Tine_NOT_FOUND_MESSAGE "Tine needs CMake 3.25 or later, and this is ${CMAKE_VERSION}.")
  return()
endif()

block()
  include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
endblock()
include(${CMAKE_CURRENT_LIST_DIR}/TineTargets.cmake)

# The Debian package that `cpack` makes of an install.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Tine maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_PACKAGE_DESCRIPTION "The tine command, and the libraries and headers that jobs are built with.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)

# The shared libraries of the command, and then all that it takes to compile and test a job.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
execute_process(
    COMMAND bash -c [[source scripts/packages.sh && IFS=, && printf %s "${job_packages[*]}"]]
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE CPACK_DEBIAN_PACKAGE_DEPENDS
    COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scripts/packages.sh)
# For `tine node --dev`.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "default-jre-headless, maven, zookeeper")

include(CPack)

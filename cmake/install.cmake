# What is installed, and the packages of it. No file holds the prefix: dwell finds the agent at
# ../lib/dwell from itself, so the folders are fixed and the whole tree may be moved.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

install(TARGETS dwell RUNTIME DESTINATION bin)
install(FILES README.md LICENSE DESTINATION share/doc/dwell)
install(DIRECTORY docs examples DESTINATION share/doc/dwell)

install(FILES include/dwell.h DESTINATION include)
add_library(dwell_header INTERFACE)
set_target_properties(dwell_header PROPERTIES EXPORT_NAME dwell)
install(TARGETS dwell_header EXPORT dwell-config INCLUDES DESTINATION include)
install(EXPORT dwell-config NAMESPACE dwell:: DESTINATION share/cmake/dwell)
write_basic_package_version_file(dwell-config-version.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/dwell-config-version.cmake DESTINATION share/cmake/dwell)
configure_file(cmake/dwell.pc.in dwell.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/dwell.pc DESTINATION share/pkgconfig)

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "No man pages or completions: dwell writes them itself, and cannot run here")
  add_custom_target(manuals)
else()
  set(MANUALS ${PROJECT_BINARY_DIR}/generated/manuals)
  add_custom_command(OUTPUT ${MANUALS}/dwell.fish
                     COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:dwell> -DFOLDER=${MANUALS}
                             "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}"
                             -P ${PROJECT_SOURCE_DIR}/cmake/generate.cmake
                     DEPENDS dwell cmake/generate.cmake
                     COMMENT "Generating man pages and completions" VERBATIM)
  add_custom_target(manuals ALL DEPENDS ${MANUALS}/dwell.fish)
  install(DIRECTORY ${MANUALS}/man1 DESTINATION share/man)
  install(FILES ${MANUALS}/dwell DESTINATION share/bash-completion/completions)
  install(FILES ${MANUALS}/_dwell DESTINATION share/zsh/site-functions)
  install(FILES ${MANUALS}/dwell.fish DESTINATION share/fish/vendor_completions.d)
endif()

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME dwell-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The dwell authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "wall-clock, line-level profiler for native programs")
set(CPACK_PACKAGE_DESCRIPTION
    "For each source line, dwell gives the share of the wall-clock time that it
was on the stack, whether computing or waiting. It takes optimised builds as
they are, with no frame pointers and no root.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS ${CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS})
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/package.cmake)
set(CPACK_DWELL_STRIP ${CMAKE_STRIP})
find_file(DWELL_LGPL_TEXT NAMES LGPL-2.1 LGPL-2.1-or-later.txt COPYING.LIB
          PATHS /usr/share/common-licenses /usr/share/licenses/spdx /usr/share/licenses/glibc
          NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH DOC "The text of the LGPL 2.1, for the tarball")
set(CPACK_DWELL_LGPL_TEXT ${DWELL_LGPL_TEXT})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These libraries are loaded with dlopen, where dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libmicrohttpd12)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdebuginfod1, libcapstone4 | libcapstone5, libc6-dbg")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "graphviz, openssh-client, xdg-utils")
include(CPack)

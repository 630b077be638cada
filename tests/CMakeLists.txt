# unit/NAME_test.c is a cmocka program, tools/NAME.c a program that the pytest suite drives, and
# support/ is linked into both.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
file(GLOB SUPPORT_SOURCES CONFIGURE_DEPENDS support/*.c)
file(GLOB PROGRAM_SOURCES CONFIGURE_DEPENDS unit/*_test.c tools/*.c)

add_library(test_support STATIC ${SUPPORT_SOURCES})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC dwell_core PkgConfig::CMOCKA)

foreach(source ${PROGRAM_SOURCES})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  if(name MATCHES "_test$")
    add_test(NAME ${name} COMMAND ${name})
  endif()
endforeach()

add_subdirectory(fuzz)

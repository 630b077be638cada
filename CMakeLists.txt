cmake_minimum_required(VERSION 3.18)
project(dwell VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
option(DWELL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(DWELL_WERROR "Treat warnings as errors" OFF)
option(DWELL_TESTS "Build the tests" OFF)

add_compile_definitions(_GNU_SOURCE DWELL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla -Wno-missing-field-initializers)
if(DWELL_WERROR)
  add_compile_options(-Werror)
endif()
if(DWELL_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf libzstd zlib liblzma jansson
                  libutf8proc libdeflate ncursesw libprotobuf-c expat)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER SOURCES EXCLUDE REGEX "/src/cli/main\\.c$|/src/cli/device/|/src/count/runtime/|/src/agent/[^/]*$")

# Counting calls patches machine code, and has files for each CPU.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(COUNT_CPU arm64)
  list(FILTER SOURCES EXCLUDE REGEX "/src/count/x86_64_")
else()
  set(COUNT_CPU x86_64)
  list(FILTER SOURCES EXCLUDE REGEX "/src/count/arm64_")
endif()

# The page goes inside the binary. libmicrohttpd is loaded when needed, so only its header is used.
pkg_check_modules(MICROHTTPD REQUIRED libmicrohttpd)
file(GLOB_RECURSE WEB_FILES CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/web web/*)
list(FILTER WEB_FILES EXCLUDE REGEX "(^|/)\\.|~$|node_modules/|package[^/]*\\.json$|config\\.[^/]*$")
list(JOIN WEB_FILES "|" WEB_NAMES)
list(TRANSFORM WEB_FILES PREPEND ${PROJECT_SOURCE_DIR}/web/)
add_custom_command(OUTPUT web_assets.c
                   COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/web "-DFILES=${WEB_NAMES}"
                           -DOUTPUT=web_assets.c -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
                   DEPENDS ${WEB_FILES} cmake/embed.cmake VERBATIM)

# The code for pprof's messages. Its header is included as <pprof.pb-c.h>.
find_program(PROTOC_C protoc-c REQUIRED)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT generated/pprof.pb-c.c generated/pprof.pb-c.h
                   COMMAND ${PROTOC_C} --c_out=generated -I${PROJECT_SOURCE_DIR}/src/formats pprof.proto
                   DEPENDS src/formats/pprof.proto VERBATIM)
add_custom_target(generated_code DEPENDS generated/pprof.pb-c.h)
list(APPEND SOURCES generated/pprof.pb-c.c)

add_library(dwell_core STATIC ${SOURCES} web_assets.c)
target_include_directories(dwell_core PUBLIC src include ${MICROHTTPD_INCLUDE_DIRS})
target_include_directories(dwell_core SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(dwell_core PUBLIC PkgConfig::LIBRARIES ${IBERTY_LIBRARY} ${ZYDIS_LIBRARY}
                                        Threads::Threads ${CMAKE_DL_LIBS} m)

add_subdirectory(src/agent)
add_subdirectory(src/count/runtime)

add_executable(dwell src/cli/main.c)
target_link_libraries(dwell PRIVATE dwell_core)
include(cmake/recorder.cmake)
include(cmake/install.cmake)

# What `make demo` profiles.
add_executable(prices examples/prices.c)
target_compile_options(prices PRIVATE -O2 -g)

add_subdirectory(bench)

if(DWELL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

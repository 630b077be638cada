# The static recorder that `record --host` copies to a device: dwell-recorder-CPU, beside dwell.
# It is linked from dwell's own objects. Those in src/cli/device come first, and so stand in for the
# ones that need libdw, Zydis or dlopen. A new use of those in the recorder fails the link.
file(GLOB RECORDER_SOURCES CONFIGURE_DEPENDS src/cli/device/*.c)
add_library(recorder_objects OBJECT ${RECORDER_SOURCES})
target_include_directories(recorder_objects PRIVATE src include)

set(RECORDER_LIBRARIES)
set(RECORDER_LACKS)
foreach(name elf zstd z lzma deflate iberty m c)
  find_library(STATIC_${name}_LIBRARY lib${name}.a)
  mark_as_advanced(STATIC_${name}_LIBRARY)
  if(NOT STATIC_${name}_LIBRARY)
    list(APPEND RECORDER_LACKS lib${name}.a)
  elseif(NOT name STREQUAL c)
    list(APPEND RECORDER_LIBRARIES ${STATIC_${name}_LIBRARY})
  endif()
endforeach()

# Profiles are written at zstd's level 3, but its table of strategies would bring in a quarter of a
# megabyte for the other levels. libelf brings in zlib's compressor, for writing files. glibc brings
# in wide-character printf, and gcc's unwinder for threads that are cancelled. Pointing their names
# at abort leaves them out.
function(leave_out_unused_code)
  execute_process(COMMAND ${CMAKE_NM} -A -g --defined-only ${STATIC_zstd_LIBRARY}
                  OUTPUT_VARIABLE symbols ERROR_QUIET)
  string(REGEX MATCHALL ":zstd_(fast|lazy|opt)[.c]*o:[0-9a-f]+ T [A-Za-z0-9_]+" symbols "${symbols}")
  list(TRANSFORM symbols REPLACE ".* " "")
  list(APPEND symbols deflateInit_ deflate deflateEnd __vfwprintf_internal __gcc_personality_v0
       _Unwind_Resume _Unwind_ForcedUnwind _Unwind_GetCFA)
  list(TRANSFORM symbols REPLACE "^(.+)$" "LINKER:--defsym=\\1=abort")
  target_link_options(dwell-recorder PRIVATE ${symbols})
  # These would need the unwinder, so a use of them fails the link.
  target_link_options(dwell-recorder PRIVATE LINKER:--wrap=pthread_cancel,--wrap=pthread_exit)
endfunction()

if(DWELL_SANITIZE)
  add_custom_target(dwell-recorder)
elseif(RECORDER_LACKS)
  list(JOIN RECORDER_LACKS " " RECORDER_LACKS)
  add_custom_target(dwell-recorder ALL COMMAND ${CMAKE_COMMAND} -E echo
                    "No recorder for record --host is built, for lack of ${RECORDER_LACKS}")
else()
  add_executable(dwell-recorder $<TARGET_OBJECTS:recorder_objects>)
  set_target_properties(dwell-recorder PROPERTIES
                        OUTPUT_NAME dwell-recorder-${CMAKE_SYSTEM_PROCESSOR})
  target_link_libraries(dwell-recorder PRIVATE $<TARGET_FILE:dwell_core>
                        ${RECORDER_LIBRARIES} Threads::Threads)
  add_dependencies(dwell-recorder dwell_core)
  target_link_options(dwell-recorder PRIVATE -static -s LINKER:--gc-sections,--build-id)
  leave_out_unused_code()
  install(TARGETS dwell-recorder RUNTIME DESTINATION lib/dwell)
endif()

# Those for other CPUs, from `make recorders` or copied into the build folder.
foreach(cpu x86_64 aarch64)
  if(NOT cpu STREQUAL CMAKE_SYSTEM_PROCESSOR)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/dwell-recorder-${cpu} DESTINATION lib/dwell OPTIONAL)
  endif()
endforeach()

set(BOOTSTRAP_FILE ${PROJECT_SOURCE_DIR}/src/remote/bootstrap.sh)
set_source_files_properties(src/remote/bootstrap.c PROPERTIES OBJECT_DEPENDS ${BOOTSTRAP_FILE}
                            COMPILE_DEFINITIONS BOOTSTRAP_FILE="${BOOTSTRAP_FILE}")

# The code that --count copies into a program. It is linked as a library for the sake of its unwind
# data, but nothing loads it: it has to work as it lies in the file, with no relocations.
enable_language(ASM)
set_directory_properties(PROPERTIES LINK_OPTIONS "")
add_library(dwell-count MODULE counters.c hooks.c ${COUNT_CPU}.S)
target_include_directories(dwell-count PRIVATE ../..)
target_compile_options(dwell-count PRIVATE -O2 -g0 -ffreestanding -mgeneral-regs-only -fno-lto
                       -fno-sanitize=all -fno-stack-protector -fno-jump-tables -fvisibility=hidden
                       -fno-strict-aliasing -fasynchronous-unwind-tables -U_FORTIFY_SOURCE)
if(COUNT_CPU STREQUAL arm64)
  target_compile_options(dwell-count PRIVATE -ffixed-x18 -mno-outline-atomics -mbranch-protection=none)
  target_link_options(dwell-count PRIVATE LINKER:-z,max-page-size=0x1000)
endif()
# The address is COUNT_STUBS_OFFSET.
target_link_options(dwell-count PRIVATE -nostdlib LINKER:--section-start=.stubs=0x10000
                    LINKER:-z,noseparate-code,-z,defs,--eh-frame-hdr,--build-id,-e,dwell_count_entry)

set(RUNTIME_FILE ${CMAKE_CURRENT_BINARY_DIR}/libdwell-count.so)
set_source_files_properties(../runtime_file.c DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES
                            COMPILE_DEFINITIONS COUNT_RUNTIME_FILE="${RUNTIME_FILE}"
                            OBJECT_DEPENDS ${RUNTIME_FILE})
add_dependencies(dwell_core dwell-count)

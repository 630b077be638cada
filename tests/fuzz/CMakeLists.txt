# The targets go into a unit test that replays them, and with -fsanitize=fuzzer-no-link, as
# `make fuzz` builds, into one libFuzzer program.
add_library(fuzz_subject SHARED subject.c)
target_include_directories(fuzz_subject PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(fuzz_subject PRIVATE -O2 -g -fno-sanitize=all)
target_link_options(fuzz_subject PRIVATE -fno-sanitize=all -nostdlib
                    -Wl,--build-id,--entry=subject_sum,-z,noseparate-code,-z,norelro)

file(GLOB TARGET_SOURCES CONFIGURE_DEPENDS *_target.c *_targets.c)
add_library(fuzz_targets STATIC target.c profiles.c plain_blocks.c ${TARGET_SOURCES})
target_link_libraries(fuzz_targets PUBLIC test_support)
target_compile_definitions(fuzz_targets PUBLIC FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures"
                                               FUZZ_SUBJECT="$<TARGET_FILE:fuzz_subject>")
add_dependencies(fuzz_targets fuzz_subject)
target_link_libraries(fuzz_replay_test PRIVATE fuzz_targets)

if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzzer main.c)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()

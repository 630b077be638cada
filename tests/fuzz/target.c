#include "fuzz/target.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"

#include <sys/mman.h>

// clang-format off
const struct fuzz_target *const fuzz_targets[] = {
    &profile_target,
    &symbolize_target,
    &routes_target,
    &unwind_target,
    &elf_target,
    &perf_data_target,
    &gmon_target,
    &pprof_target,
    &xctrace_target,
    &deep_copy_target,
    &perf_script_target,
    &folded_target,
    &any_import_target,
    &jit_target,
    &names_target,
    &settings_target,
    &control_target,
    NULL,
};
// clang-format on

void fuzz_fail(const char *what, const char *file, int line) {
    dprintf(STDERR_FILENO, "%s:%d: it does not hold that %s\n", file, line, what);
    abort();
}

bool fuzz_run(const struct fuzz_target *target, const uint8_t *bytes, size_t size) {
    static FILE *nowhere;
    if (!nowhere) {
        nowhere = fopen("/dev/null", "we");
        setenv("DWELL_CONFIG", "", true);
        unsetenv("DEBUGINFOD_URLS");
    }
    /* Sanitizers write to the descriptor, so they are still heard. */
    FILE *out = stdout, *errors = stderr;
    stdout = stderr = nowhere;
    bool is_taken = target->run(bytes, size);
    stdout = out;
    stderr = errors;
    return is_taken;
}

void fuzz_add_text(struct fuzz_seeds *seeds, const char *text) {
    seeds->add(seeds, text, strlen(text));
}

void fuzz_add_file(struct fuzz_seeds *seeds, const char *path) {
    CLEANUP(buffer_free) struct buffer contents = {0};
    FUZZ_REQUIRE(!file_read(path, SIZE_MAX, &contents));
    seeds->add(seeds, contents.data, contents.size);
}

struct cursor fuzz_take_part(struct cursor *input, const char *separator) {
    const uint8_t *end = memmem(input->next, cursor_left(input), separator, strlen(separator));
    struct cursor part = cursor_slice(input, (size_t)((end ? end : input->end) - input->next));
    if (end) cursor_bytes(input, strlen(separator));
    return part;
}

char *fuzz_text(struct cursor part) {
    return memory_format("%.*s", (int)cursor_left(&part), (const char *)part.next);
}

struct fuzz_file fuzz_file_new(const void *bytes, size_t size) {
    struct fuzz_file file = {memfd_create("fuzz", MFD_CLOEXEC)};
    FUZZ_REQUIRE(!file_write_all(file.descriptor, bytes, size));
    lseek(file.descriptor, 0, SEEK_SET);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

void fuzz_file_close(struct fuzz_file *file) {
    close(file->descriptor);
}

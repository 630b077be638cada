#include "remote/recorder_file.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"

#include <string.h>
#include <zlib.h>

enum { MAX_FILE_BYTES = 64 << 20 };

struct error *recorder_file_read(const char *path, struct recorder_file *file) {
    int code = file_read(path, MAX_FILE_BYTES, &file->bytes);
    if (code) return error_from_errno(code, "cannot read %s", path);
    if (!file->bytes.size || file->bytes.data[file->bytes.size - 1] != '\n')
        buffer_put_u8(&file->bytes, '\n');
    file->path = memory_copy_string(path);
    snprintf(file->checksum, sizeof file->checksum, "%08lx%zx",
             crc32(0, file->bytes.data, (uInt)file->bytes.size), file->bytes.size);
    return NULL;
}

static char *find_own_folder(void) {
    char *path = realpath("/proc/self/exe", NULL);
    if (!path) return memory_copy_string(".");
    *strrchr(path, '/') = 0;
    return path;
}

struct error *recorder_file_find(const char *cpu, struct recorder_file *file) {
    if (!strcmp(cpu, "arm64")) cpu = "aarch64";
    if (strcmp(cpu, "x86_64") != 0 && strcmp(cpu, "aarch64") != 0)
        return error_new("its CPU is '%s', and dwell records only on x86_64 and aarch64", cpu);
    AUTO_FREE char *own = find_own_folder();
    AUTO_FREE char *installed = memory_format("%s/../lib/dwell", own);
    const char *folders[] = {getenv("DWELL_RECORDERS"), own, installed};
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        if (!folders[i] || !*folders[i]) continue;
        AUTO_FREE char *path = memory_format("%s/dwell-recorder-%s", folders[i], cpu);
        if (!access(path, F_OK)) return recorder_file_read(path, file);
    }
    return error_advise(
        error_new("this dwell has no recorder for its CPU: dwell-recorder-%s is not in %s or %s",
                  cpu, own, installed),
        "build it with `make recorders` and install again, or take it from dwell's package for "
        "%s and set DWELL_RECORDERS to its folder",
        cpu);
}

void recorder_file_free(struct recorder_file *file) {
    free(file->path);
    buffer_free(&file->bytes);
}

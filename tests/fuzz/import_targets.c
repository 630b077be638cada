/* The importers. Whatever one accepts must then load as a whole profile. Each target keeps to its
 * own format, but for "import", which also covers telling them apart, gzip and UTF-16. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/import/importer.h"
#include "fuzz/target.h"
#include "image/image.h"

#include <fcntl.h>
#include <glob.h>
#include <zlib.h>

static bool import(const uint8_t *bytes, size_t size) {
    static const char *const binaries[] = {FUZZ_SUBJECT};
    CLEANUP(fuzz_file_close) struct fuzz_file file = fuzz_file_new("", 0);
    struct error *error =
        import_convert(bytes, size, &(struct import_options){binaries, 1}, file.descriptor);
    bool is_refused = error;
    error_free(error);
    /* A dwell profile passes through unread, gzipped or not. */
    if (is_refused || !size || *bytes == 0x89 || *bytes == 0x1f) return !is_refused;
    CLEANUP(profile_cleanup) struct profile *profile = NULL;
    FUZZ_REQUIRE(!profile_load(file.path, &profile));
    FUZZ_REQUIRE(profile->summary.ending == STORE_ENDING_FINISHED);
    return true;
}

static bool import_as(const struct importer *importer, const uint8_t *bytes, size_t size) {
    return size && importer->recognises(&(struct import_source){"FILE", bytes, size}) &&
           import(bytes, size);
}

static void add_fixtures(struct fuzz_seeds *seeds, const char *pattern) {
    AUTO_FREE char *whole = memory_format(FIXTURES "/import/%s", pattern);
    CLEANUP(globfree) glob_t paths = {0};
    FUZZ_REQUIRE(!glob(whole, 0, NULL, &paths));
    for (size_t i = 0; i < paths.gl_pathc; i++) fuzz_add_file(seeds, paths.gl_pathv[i]);
}

#define IMPORT_TARGET(format, name, seeding)                                                       \
    static bool run_##format(const uint8_t *bytes, size_t size) {                                  \
        return import_as(&format##_importer, bytes, size);                                         \
    }                                                                                              \
    static void seed_##format(struct fuzz_seeds *seeds) {                                          \
        seeding;                                                                                   \
    }                                                                                              \
    const struct fuzz_target format##_target = {name, run_##format, seed_##format}

static void put_word(struct buffer *out, uint64_t word) {
    buffer_append(out, &word, sizeof word);
}

/* A histogram over the subject's code, and an arc. */
static void add_gmon(struct fuzz_seeds *seeds) {
    enum { BINS = 24 };
    struct image *subject = image_open(open(FUZZ_SUBJECT, O_RDONLY | O_CLOEXEC));
    FUZZ_REQUIRE(subject);
    const struct image_segment *code = subject->segments.items;
    while (!code->executable) code++;
    CLEANUP(buffer_free) struct buffer out = {0};
    buffer_append(&out, (char[21]){"gmon\1"}, 21);
    put_word(&out, code->address);
    put_word(&out, code->address + code->file_size);
    buffer_put_u32(&out, BINS);
    buffer_put_u32(&out, 100);
    buffer_append(&out, "seconds\0\0\0\0\0\0\0\0s", 16);
    for (int bin = 0; bin < BINS; bin++) buffer_append(&out, &(uint16_t){bin % 3}, 2);
    buffer_put_u8(&out, 1);
    put_word(&out, code->address + code->file_size - 32);
    put_word(&out, code->address + code->file_size / 2);
    buffer_put_u32(&out, 7);
    seeds->add(seeds, out.data, out.size);
    image_close(subject);
}

IMPORT_TARGET(perf_data, "perf-data", add_fixtures(seeds, "*.perf"));
IMPORT_TARGET(gmon, "gmon", add_gmon(seeds));
IMPORT_TARGET(pprof, "pprof", add_fixtures(seeds, "*.pb"));
IMPORT_TARGET(xctrace, "xctrace", add_fixtures(seeds, "*.xml"));
IMPORT_TARGET(deep_copy, "deep-copy", add_fixtures(seeds, "deep-copy*"));
IMPORT_TARGET(perf_script, "perf-script", add_fixtures(seeds, "script*"));
IMPORT_TARGET(folded, "folded", add_fixtures(seeds, "*.folded"));

static void seed_any(struct fuzz_seeds *seeds) {
    static const char text[] = "main;parse 3\n", wide[] = "\xff\xfem\0;\0\x3d\xd8\0\xde \0\x32\0\n";
    CLEANUP(fuzz_file_close) struct fuzz_file file = fuzz_file_new("", 0);
    gzFile packed = gzopen(file.path, "wb0");
    gzputs(packed, text);
    gzclose(packed);
    fuzz_add_file(seeds, file.path);
    seeds->add(seeds, wide, sizeof wide);
    fuzz_add_text(seeds, "\xef\xbb\xbfmain;parse 3\r\n");
}

const struct fuzz_target any_import_target = {"import", import, seed_any};

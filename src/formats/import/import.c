#include "formats/import/import.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/import/importer.h"
#include "formats/import/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { HEAD_BYTES = 64 << 10, MOST_WRAPPINGS = 3 };

/* Those that are surest of their files come first. */
static const struct importer *const importers[] = {
    &perf_data_importer, &gmon_importer,        &pprof_importer,  &xctrace_importer,
    &deep_copy_importer, &perf_script_importer, &folded_importer,
};

static const char magic[] = "\211DWELL";

/* What is empty or cut inside the magic is left to the store's reader to explain. */
static bool is_native(const uint8_t *bytes, size_t size) {
    return !size || !memcmp(bytes, magic, MIN(size, strlen(magic)));
}

/* No text has a NUL, and other control characters are rare in it. */
static bool is_text(const struct input *input) {
    size_t size = MIN(input->size, HEAD_BYTES), controls = 0;
    for (size_t i = 0; i < size; i++)
        controls += input->bytes[i] < ' ' && !strchr("\t\n\v\f\r", input->bytes[i]);
    return !size || (!memchr(input->bytes, 0, size) && controls <= 1 + size / 32);
}

static const struct importer *find_importer(const struct input *input, struct import_source *source,
                                            bool of_text) {
    source->bytes = input->bytes;
    source->size = input->size;
    for (size_t i = 0; i < ARRAY_LENGTH(importers); i++)
        if (importers[i]->is_text == of_text && importers[i]->recognises(source))
            return importers[i];
    return NULL;
}

struct error *import_unknown_format(void) {
    return error_new("the file is not a dwell profile, nor perf.data, perf script text, folded "
                     "stacks, pprof, gmon.out or Instruments' text or XML; make a profile with "
                     "dwell record");
}

static struct error *refuse(const struct import_source *source) {
    const char *refusal = import_refusal(source);
    return refusal ? error_new("%s", refusal) : import_unknown_format();
}

static struct error *run_importer(const struct importer *importer,
                                  const struct import_source *source, int descriptor) {
    CLEANUP(builder_free) struct builder builder;
    TRY(builder_open(&builder, importer->name, descriptor));
    TRY(importer->read(source, &builder));
    return builder_finish(&builder);
}

static struct error *convert(struct input *input, struct import_source *source, int descriptor) {
    /* pprof files are gzipped already, and people gzip them again. */
    for (int i = 0; i < MOST_WRAPPINGS && input_is_gzip(input); i++) TRY(input_gunzip(input));
    if (is_native(input->bytes, input->size)) {
        int code = file_write_all(descriptor, input->bytes, input->size);
        return code ? error_from_errno(code, "cannot hold it in memory") : NULL;
    }
    const struct importer *importer = find_importer(input, source, false);
    if (importer) return run_importer(importer, source, descriptor);
    source->was_utf16 = input_is_utf16(input);
    TRY(input_decode_text(input));
    importer = find_importer(input, source, true);
    if (!importer || !is_text(input) || import_refusal(source)) return refuse(source);
    return run_importer(importer, source, descriptor);
}

struct error *import_convert(const void *bytes, size_t size, const struct import_options *options,
                             int descriptor) {
    CLEANUP(input_free) struct input input = {bytes, size};
    return convert(&input, &(struct import_source){"FILE", .options = options}, descriptor);
}

/* A stream need not end, so its start is judged before the rest is read. */
static struct error *read_stream(struct input *input, struct import_source *source, int file) {
    TRY(input_read(input, file, HEAD_BYTES));
    if (input->size < HEAD_BYTES) return NULL;
    if (!is_native(input->bytes, input->size) && !input_is_gzip(input) && !input_is_utf16(input) &&
        !is_text(input) && !find_importer(input, source, false))
        return refuse(source);
    return input_read(input, file, SIZE_MAX);
}

static struct error *refuse_folder(const char *path) {
    if (!strstr(file_base_name(path), ".trace") && !strstr(path, ".trace/"))
        return error_new("it is a folder; name a profile in it");
    return error_new("it is an Instruments trace, which only Xcode can read; on the Mac, run: "
                     "xctrace export --input %s --xpath '/trace-toc/run/data/table[@schema="
                     "\"time-profile\"]' > profile.xml",
                     path);
}

/* Leaves `copy` alone if the file is a dwell profile that can be read where it is. */
static struct error *copy_if_needed(int file, struct import_source *source, int *copy) {
    CLEANUP(input_free) struct input input = {0};
    struct stat status;
    uint8_t head[8];
    if (fstat(file, &status)) return error_from_errno(errno, "reading failed");
    if (S_ISDIR(status.st_mode)) return refuse_folder(source->path);
    if (S_ISREG(status.st_mode) && status.st_size && !lseek(file, 0, SEEK_CUR)) {
        ssize_t got = pread(file, head, sizeof head, 0);
        if (got < 0) return error_from_errno(errno, "reading failed");
        if (is_native(head, (size_t)got)) return NULL;
        source->modified = status.st_mtim;
        TRY(input_map(&input, file, (size_t)status.st_size));
    } else {
        TRY(read_stream(&input, source, file));
    }
    *copy = memfd_create("dwell-import", MFD_CLOEXEC);
    if (*copy < 0) return error_from_errno(errno, "cannot hold it in memory");
    TRY(convert(&input, source, *copy));
    lseek(*copy, 0, SEEK_SET);
    return NULL;
}

static const char *name_of(const char *path) {
    return strcmp(path, "-") ? path : "standard input";
}

static struct error *open_profile(const char *path, const struct import_options *options,
                                  bool may_stream, int *descriptor, bool *is_copy) {
    AUTO_CLOSE int copy = -1;
    AUTO_CLOSE int file = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC)
                                            : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (file < 0) return error_from_errno(errno, "cannot open %s", name_of(path));
    struct import_source source = {path, .options = options};
    /* No format that is imported starts with that byte. */
    bool is_streamed = may_stream && input_peek(file) == (uint8_t)*magic;
    if (!is_streamed)
        TRY(error_wrap(copy_if_needed(file, &source, &copy), "cannot read %s", name_of(path)));
    *is_copy = is_streamed || copy >= 0;
    *descriptor = take_descriptor(copy >= 0 ? &copy : &file);
    return NULL;
}

/* Replaces `descriptor` by that of a named copy. */
static struct error *name_anew(const struct import_options *options, int *descriptor) {
    AUTO_CLOSE int input = take_descriptor(descriptor);
    AUTO_CLOSE int copy = memfd_create("dwell-named", MFD_CLOEXEC);
    if (copy < 0) return error_from_errno(errno, "cannot hold it in memory");
    CLEANUP(symbolizer_outcome_free) struct symbolizer_outcome outcome = {0};
    TRY(symbolizer_run(input, copy, &options->naming, &outcome));
    if (options->tell) options->tell(&outcome);
    lseek(copy, 0, SEEK_SET);
    *descriptor = take_descriptor(&copy);
    return NULL;
}

static struct error *open_named(const char *path, const struct import_options *options,
                                bool may_stream, int *descriptor, bool *is_copy) {
    if (!options->names_anew) return open_profile(path, options, may_stream, descriptor, is_copy);
    TRY(import_open_unnamed(path, options, descriptor, is_copy));
    *is_copy = true;
    return error_wrap(name_anew(options, descriptor), "cannot read %s", name_of(path));
}

struct error *import_open_unnamed(const char *path, const struct import_options *options,
                                  int *descriptor, bool *is_copy) {
    TRY(symbol_paths_check(options->naming.symbol_paths));
    return open_profile(path, options, true, descriptor, is_copy);
}

struct error *import_open(const char *path, const struct import_options *options, int *descriptor,
                          bool *is_copy) {
    return open_named(path, options, false, descriptor, is_copy);
}

struct error *import_open_once(const char *path, const struct import_options *options,
                               int *descriptor, bool *is_copy) {
    return open_named(path, options, true, descriptor, is_copy);
}

struct error *import_load(const char *path, const struct import_options *options,
                          struct profile **profile) {
    AUTO_CLOSE int descriptor = -1;
    bool is_copy;
    TRY(import_open_once(path, options, &descriptor, &is_copy));
    return error_wrap(profile_read(descriptor, profile), "cannot read %s", name_of(path));
}

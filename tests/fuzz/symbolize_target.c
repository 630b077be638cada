/* What `dwell symbolize` and `record --host` do with a profile from elsewhere. An input is a byte
 * of choices, and then a profile in plain blocks. The files to name it from are FUZZ_SUBJECT alone.
 */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "fuzz/target.h"
#include "image/image.h"
#include "profile/profile.h"
#include "record/symbolize/symbolizer.h"
#include "store/code.h"
#include "store/hints.h"

#include <fcntl.h>

enum { AS_FROM_A_DEVICE = 1, WITH_SOURCES = 2, PIECE_BYTES = 397 };

/* Asks for names between the pieces, so that answers can come before what the input says. */
static struct error *name_as_it_arrives(const char *input, int output,
                                        const struct namer_options *options,
                                        struct symbolizer_outcome *outcome) {
    CLEANUP(buffer_free) struct buffer bytes = {0};
    FUZZ_REQUIRE(!file_read(input, SIZE_MAX, &bytes));
    struct symbolizer *symbolizer;
    TRY(symbolizer_open(output, options, &symbolizer));
    symbolizer_distrust_paths(symbolizer);
    struct error *error = NULL;
    for (size_t at = 0; at < bytes.size && !error; at += PIECE_BYTES) {
        error = symbolizer_feed(symbolizer, bytes.data + at, MIN(bytes.size - at, PIECE_BYTES));
        if (!error) error = symbolizer_tend(symbolizer);
    }
    FUZZ_REQUIRE(!symbolizer_finish(symbolizer, -1, outcome));
    return error;
}

/* Naming changes nothing but names, and never damages a profile. */
static void check_result(const char *input, const char *result) {
    CLEANUP(profile_cleanup) struct profile *before = NULL;
    CLEANUP(profile_cleanup) struct profile *after = NULL;
    error_free(profile_load(input, &before));
    error_free(profile_load(result, &after));
    if (!before || before->summary.ending > STORE_ENDING_UNFINISHED) return;
    FUZZ_REQUIRE(after && after->summary.ending == before->summary.ending);
    FUZZ_REQUIRE(after->duration_ns == before->duration_ns);
    FUZZ_REQUIRE(after->threads.count == before->threads.count);
    for (size_t i = 0; i < before->threads.count; i++)
        FUZZ_REQUIRE(after->threads.items[i].samples.count ==
                     before->threads.items[i].samples.count);
}

/* True if it gained names. */
static bool name(struct cursor input) {
    uint8_t choices = cursor_u8(&input);
    struct namer_options options = {.embed_sources = choices & WITH_SOURCES,
                                    .symbol_paths = {(const char *[]){FUZZ_SUBJECT}, 1}};
    CLEANUP(fuzz_file_close) struct fuzz_file file = fuzz_profile_pack(input);
    CLEANUP(fuzz_file_close) struct fuzz_file result = fuzz_file_new("", 0);
    CLEANUP(symbolizer_outcome_free) struct symbolizer_outcome outcome = {0};
    lseek(file.descriptor, 0, SEEK_SET);
    struct error *error =
        choices & AS_FROM_A_DEVICE
            ? name_as_it_arrives(file.path, result.descriptor, &options, &outcome)
            : symbolizer_run(file.descriptor, result.descriptor, &options, &outcome);
    if (!error) check_result(file.path, result.path);
    error_free(error);
    /* A crash of the helper costs only a note, which must not pass for success here. */
    FUZZ_REQUIRE(!outcome.failure);
    bool has_gained = false;
    VECTOR_FOR_EACH (image, &outcome.images) {
        FUZZ_REQUIRE(!image->note || !strstr(image->note, "crash"));
        has_gained |= image->has_gained;
    }
    return has_gained;
}

static bool run(const uint8_t *bytes, size_t size) {
    name(cursor_over(bytes, size));
    return true;
}

static void write_stripped_code(struct store_writer *writer, const struct image *subject) {
    enum { LOCATIONS = 4, STRIDE = 9 };
    uint64_t start = subject->entry_point;
    uint8_t bytes[LOCATIONS * STRIDE];
    size_t size = image_read(subject, start, bytes, sizeof bytes);
    store_write_hint(writer, &(struct store_hint){STORE_HINT_PLACE, 1,
                                                  .place = {"step", "", "", false, "a.scm", 3, 2}});
    for (uint32_t i = 0; i < LOCATIONS; i++) {
        store_write_location(writer, &(struct store_location){STORE_LOCATION_CODE, 0,
                                                              start + (uint64_t)i * STRIDE, start});
        if (i % 2 == 0)
            store_write_frames(writer, i,
                               (struct store_frame[]){{"_Z3sumv", "_Z3sumv", "", 0, ""},
                                                      {"M.adding@sum", "M.adding", "", 0, ""}},
                               i ? 2 : 1);
        store_write_stack(writer, &(struct store_stack){i ? 0 : ID_NONE, i});
        store_write_samples(writer, 0, &(struct store_sample){i * 1000000ULL, 1000000, i}, 1);
    }
    struct store_code code = {"x86_64", start, bytes, (uint32_t)size, "_Z3sumv", ""};
    VECTOR_PUSH(&code.targets, {start - 16, "_Z4roomv@plt"});
    store_write_code(writer, 0, &code);
    store_code_free(&code);
}

/* What a device's recorder would write of the subject, stripped. */
static void write_stripped(int descriptor) {
    struct image *subject = image_open(open(FUZZ_SUBJECT, O_RDONLY | O_CLOEXEC));
    struct store_writer *writer;
    FUZZ_REQUIRE(subject && !store_writer_open(descriptor, &writer));
    store_write_run(writer, &(struct store_run){NULL, 0, "/", "host", "x86_64", "perf", 1000});
    store_write_process(writer, &(struct store_process){0, ID_NONE, 100});
    store_write_thread(writer, &(struct store_thread){0, 100});
    store_write_image(
        writer, &(struct store_image){STORE_IMAGE_ELF, "/nowhere/app", subject->build_id.hex});
    store_write_image(writer, &(struct store_image){STORE_IMAGE_ELF, "/nowhere/lib.so", ""});
    store_write_hint(writer, &(struct store_hint){STORE_HINT_CHECKSUMS, 1, .checksums = {7, 9}});
    store_write_hint(writer, &(struct store_hint){STORE_HINT_NOTE, 0, .note = "It is stripped."});
    store_write_naming(writer, 0, STORE_NAMING_EXPORTS);
    write_stripped_code(writer, subject);
    store_write_dump(writer, 0, 4000000);
    uint32_t lock = store_write_location(
        writer, &(struct store_location){STORE_LOCATION_MARKER, ID_NONE, STORE_MARKER_WAIT_TARGET,
                                         STORE_MARKER_WAIT_TARGET});
    store_write_frames(writer, lock,
                       &(struct store_frame){"", "app+0x1000", "", 0, "", STORE_WAIT_LOCK}, 1);
    store_write_location(writer, &(struct store_location){STORE_LOCATION_FUNCTION, 1, 64, 64});
    store_write_run_end(writer, &(struct store_run_end){0, 4000000});
    FUZZ_REQUIRE(!store_writer_close(writer));
    image_close(subject);
}

static void seed(struct fuzz_seeds *seeds) {
    for (size_t i = 0; i < 2 + FUZZ_PROFILE_COUNT; i++) {
        bool is_stripped = i < 2;
        CLEANUP(fuzz_file_close)
        struct fuzz_file file = is_stripped ? fuzz_file_new("", 0) : fuzz_profile_new(i - 2);
        if (is_stripped) write_stripped(file.descriptor);
        CLEANUP(buffer_free) struct buffer plain = {0};
        buffer_put_u8(&plain, (uint8_t)(WITH_SOURCES ^ i));
        fuzz_profile_unpack(file.path, &plain);
        if (is_stripped) FUZZ_REQUIRE(name(cursor_over(plain.data, plain.size)));
        seeds->add(seeds, plain.data, plain.size);
    }
}

const struct fuzz_target symbolize_target = {"symbolize", run, seed, .has_varints = true};

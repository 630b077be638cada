/* The gmon.out of a program built with -pg, in GNU's tagged layout: a histogram of where the
 * program counter was, and how often each place called each function. It has no stacks. gprof
 * shares time out among callers by their counts, which is a guess, and is not done here. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "formats/import/importer.h"
#include "image/section.h"
#include "record/replay/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

enum { TAG_HISTOGRAM, TAG_ARC, TAG_BLOCKS };
enum { HEADER_SPARE_BYTES = 12, DIMENSION_BYTES = 16, VERSION = 1 };

struct reader {
    struct builder *builder;
    struct replay *replay;
    const char *program;
    struct image *file;
    size_t word_size;
    bool is_of_other_program;
};

static void reader_free(struct reader *reader) {
    replay_free(reader->replay);
}

static bool is_code(const struct image *file, uint64_t address, uint64_t slack) {
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->executable && address - segment->address < segment->file_size + slack)
            return true;
    return false;
}

static uint32_t location_at(struct reader *reader, uint64_t address, bool is_return) {
    return replay_location(reader->replay, 0, address, is_return);
}

/* The file has no build id. But its histogram ends where the program's code does. */
static bool ends_with_code(const struct image *file, uint64_t high) {
    enum { ROUNDING = 16, MOST_PADDING = 4096 };
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->executable &&
            high + ROUNDING - segment->address - segment->file_size <= 2 * ROUNDING)
            return true;
    /* Older linkers, and those for ARM64, put read-only data in the same segment. */
    GElf_Shdr data;
    if (!file->eh_frame_header.address && gelf_getshdr(section_find(file->elf, ".rodata"), &data))
        return is_code(file, high, 0) && data.sh_addr + ROUNDING - high <= MOST_PADDING;
    return is_code(file, high, 0) && file->eh_frame_header.address >= high &&
           is_code(file, file->eh_frame_header.address, 0);
}

static void read_histogram(struct reader *reader, struct cursor *in) {
    struct builder *builder = reader->builder;
    uint64_t low = cursor_unsigned(in, reader->word_size);
    uint64_t high = cursor_unsigned(in, reader->word_size);
    uint32_t bin_count = cursor_u32(in), rate_hz = cursor_u32(in);
    cursor_bytes(in, DIMENSION_BYTES);
    struct cursor bins = cursor_slice(in, (uint64_t)bin_count * sizeof(uint16_t));
    if (in->failed || high <= low || !rate_hz || !bin_count) return cursor_fail(in);
    reader->is_of_other_program |= !ends_with_code(reader->file, high);
    builder->run.frequency_hz = rate_hz;
    /* The C library finds a bin with this fixed-point scale, computed in single precision. Exact
     * division would drift by whole functions towards the end of a large program. */
    uint64_t scale = (uint64_t)MIN(65536, (float)bin_count * 2 / (float)(high - low) * 65536);
    for (uint64_t bin = 0; bin < bin_count && scale && !builder->error; bin++) {
        uint16_t count = cursor_u16(&bins);
        if (!count) continue;
        /* Its last byte, as a bin may start in the padding before a function. */
        uint64_t next = low + ((bin + 1) * 65536 + scale - 1) / scale * 2;
        uint32_t location = location_at(reader, next - 1, false);
        builder_add(builder,
                    (struct builder_sample){.weight = count * (SECOND_NS / rate_hz),
                                            .stack = builder_stack(builder, ID_NONE, location),
                                            .parts = count});
    }
}

static void read_arc(struct reader *reader, struct cursor *in) {
    uint64_t from = cursor_unsigned(in, reader->word_size);
    uint64_t to = cursor_unsigned(in, reader->word_size);
    uint32_t count = cursor_u32(in);
    if (in->failed) return;
    reader->is_of_other_program |= !is_code(reader->file, to, 0);
    /* The C library rounds a return address down to two words, so the call ends somewhere in them.
     */
    uint32_t caller = ID_NONE;
    if (is_code(reader->file, from, 0))
        caller = replay_call_near(reader->replay, 0, from, 2 * reader->word_size, to);
    VECTOR_PUSH(&reader->builder->calls, {.function = location_at(reader, to, true),
                                          .caller = caller,
                                          .calls = count,
                                          .untimed = count});
}

static struct error *open_program(struct reader *reader, const struct import_source *source) {
    if (!source->options->binary_count)
        return error_new("it is a gmon.out, which has addresses and no names; name the program "
                         "that wrote it with --binary PATH");
    reader->program = source->options->binaries[source->options->binary_count - 1];
    int descriptor = open(reader->program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status))
        return error_from_errno(errno, "cannot open %s", reader->program);
    if (!(reader->file = image_open(descriptor)))
        return error_new("%s is not an ELF program for a CPU that dwell knows; give --binary the "
                         "program that was built with -pg",
                         reader->program);
    reader->word_size = reader->file->cpu->word_size;
    reader->replay = replay_new(&reader->builder->stacks, &(struct replay_host){0});
    replay_map_program(reader->replay, 0, reader->program, reader->file);
    if (source->modified.tv_sec && status.st_mtime > source->modified.tv_sec)
        builder_note(reader->builder,
                     "%s is newer than its profile; if it was rebuilt, run it again.",
                     reader->program);
    return NULL;
}

static struct error *read_gmon(const struct import_source *source, struct builder *builder) {
    CLEANUP(reader_free) struct reader reader = {builder};
    struct cursor in = cursor_over(source->bytes, source->size);
    cursor_bytes(&in, strlen("gmon"));
    if (cursor_u32(&in) != VERSION)
        return error_new("it is a gmon.out of another version or byte order; read it with gprof");
    TRY(open_program(&reader, source));
    cursor_bytes(&in, HEADER_SPARE_BYTES);
    VECTOR_PUSH(&builder->command, reader.program);
    builder_metric(builder, words_of("cpu-time"), words_of("ns"));
    builder_thread(builder, 0, 0);
    builder->run.lacks |=
        STORE_LACKS_TIMELINE | STORE_LACKS_STATES | STORE_LACKS_THREADS | STORE_LACKS_PROCESSES;
    while (cursor_left(&in) && !builder->error) {
        uint8_t tag = cursor_u8(&in);
        if (tag == TAG_HISTOGRAM) read_histogram(&reader, &in);
        else if (tag == TAG_ARC) read_arc(&reader, &in);
        else if (tag == TAG_BLOCKS) cursor_bytes(&in, 2 * reader.word_size * cursor_u32(&in));
        else cursor_fail(&in);
    }
    TRY(builder_check(builder));
    if (in.failed)
        return error_new("it is a gmon.out that is cut short or damaged, or was not written by %s; "
                         "run the program again",
                         reader.program);
    if (reader.is_of_other_program)
        return error_new("it was not written by this build of %s, whose code is elsewhere; run the "
                         "program again, or give --binary the right one",
                         reader.program);
    VECTOR_FOR_EACH (sample, &builder->samples)
        for (uint32_t i = 0; i < MIN(sample->parts, 8); i++)
            replay_weigh(reader.replay, sample->stack, sample->weight / MIN(sample->parts, 8));
    replay_finish(reader.replay);
    builder_note(builder,
                 "It has only the program's own code: no time in, and no calls from, shared "
                 "libraries or the kernel.");
    return NULL;
}

static bool recognises(const struct import_source *source) {
    enum { VERSION_END = 8 };
    return source->size >= VERSION_END && !memcmp(source->bytes, "gmon", strlen("gmon")) &&
           memchr(source->bytes, 0, VERSION_END);
}

const struct importer gmon_importer = {"gmon.out", false, recognises, read_gmon};

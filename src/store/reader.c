#include "store/reader.h"

#include "base/memory.h"
#include "store/block.h"
#include "store/calls.h"
#include "store/code.h"
#include "store/columns.h"
#include "store/counters.h"
#include "store/events.h"
#include "store/hints.h"
#include "store/locations.h"
#include "store/samples.h"
#include "store/stacks.h"
#include "store/tagged.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

enum { READ_BYTES = 256 * 1024 };

struct store_reader {
    int descriptor;
    struct buffer input; /* From `consumed` on, the file from `summary.good_bytes` on. */
    size_t consumed;
    struct buffer payload;
    ZSTD_DCtx *decompressor;
    void (*tap)(void *context, const struct store_block *block);
    struct store_summary summary;
    struct id_map ended_runs;
    struct store_decoding decoding;
    struct store_location_codec locations;
    struct store_stack_codec stacks;
    struct store_sample_codec samples;
    struct store_event_codec events;
};

struct store_reader *store_reader_new(int descriptor, const struct store_visitor *visitor,
                                      void *context) {
    struct store_reader *reader = memory_allocate(1, sizeof *reader);
    reader->descriptor = descriptor;
    reader->decompressor = ZSTD_createDCtx();
    reader->decoding = (struct store_decoding){.visitor = visitor, .context = context};
    buffer_reserve(&reader->input, READ_BYTES);
    return reader;
}

void store_reader_feed(struct store_reader *reader, const void *bytes, size_t size) {
    buffer_append(&reader->input, bytes, size);
}

void store_reader_tap(struct store_reader *reader,
                      void (*tap)(void *context, const struct store_block *block)) {
    reader->tap = tap;
}

static size_t unread_size(const struct store_reader *reader) {
    return reader->input.size - reader->consumed;
}

static const uint8_t *unread(const struct store_reader *reader) {
    return reader->input.data + reader->consumed;
}

/* Reads until `size` bytes are unread, or the file has no more for now. */
static struct error *fill(struct store_reader *reader, size_t size) {
    if (unread_size(reader) >= size) return NULL;
    if (reader->consumed) memmove(reader->input.data, unread(reader), unread_size(reader));
    reader->input.size -= reader->consumed;
    reader->consumed = 0;
    while (reader->descriptor >= 0 && reader->input.size < size) {
        ssize_t got =
            read(reader->descriptor, buffer_reserve(&reader->input, READ_BYTES), READ_BYTES);
        if (got > 0) reader->input.size += (size_t)got;
        else if (!got || errno == EAGAIN) break;
        else if (errno != EINTR) return error_from_errno(errno, "reading failed");
    }
    return NULL;
}

static void consume(struct store_reader *reader, size_t size, uint64_t *account) {
    reader->consumed += size;
    reader->summary.good_bytes += size;
    *account += size;
}

static struct error *read_file_header(struct store_reader *reader) {
    TRY(fill(reader, STORE_FILE_HEADER_BYTES));
    size_t size = unread_size(reader);
    uint32_t version;
    if (!size) return error_new("the file is empty; make a profile with dwell record");
    if (memcmp(unread(reader), STORE_MAGIC, MIN(size, STORE_MAGIC_BYTES)) != 0)
        return error_new("the file is not a dwell profile; make one with dwell record");
    if (size < STORE_FILE_HEADER_BYTES)
        return error_new("the file is cut short inside its header; copy or record it again");
    if (!store_file_header_parse(unread(reader), &version) || !version)
        return error_new("the file's header is damaged; copy or record it again");
    if (version > STORE_FORMAT_VERSION)
        return error_new("the file has format version %u, and this dwell reads up to %d; open it "
                         "with a later dwell",
                         version, STORE_FORMAT_VERSION);
    reader->summary.format_version = version;
    consume(reader, STORE_FILE_HEADER_BYTES, &reader->summary.sample_bytes);
    return NULL;
}

static const char *decode_run_end(struct store_reader *reader, struct cursor payload) {
    struct store_run_end end;
    const char *damage = store_run_end_decode(payload, &reader->decoding, &end);
    if (damage) return damage;
    if (id_map_get(&reader->ended_runs, end.run) != ID_NONE) return "a run ends twice";
    id_map_put(&reader->ended_runs, end.run, end.run);
    if (reader->decoding.visitor->run_end)
        reader->decoding.visitor->run_end(reader->decoding.context, &end);
    return NULL;
}

static const char *decode_dump(struct store_reader *reader, struct cursor payload) {
    static const char invalid[] = "the record of a dump is not valid";
    struct cursor in;
    if (!store_columns_split(payload, &in, 1)) return invalid;
    uint32_t run = store_get_below(&in, reader->decoding.defined.runs);
    uint64_t time_ns = cursor_varint(&in);
    if (!store_columns_consumed(&in, 1)) return invalid;
    reader->summary.has_dump = true;
    reader->summary.dump_run = run;
    reader->summary.dump_ns = time_ns;
    return NULL;
}

static const char *decode_block(struct store_reader *reader,
                                const struct store_block_header *header, const uint8_t *stored) {
    uint8_t *bytes = buffer_reserve(&reader->payload, header->payload_size);
    if (ZSTD_decompressDCtx(reader->decompressor, bytes, header->payload_size, stored,
                            header->stored_size) != header->payload_size)
        return "a block cannot be decompressed";
    struct cursor payload = cursor_over(bytes, header->payload_size);
    struct store_decoding *decoding = &reader->decoding;
    switch (header->type) {
    case STORE_BLOCK_LOCATIONS:
        return store_locations_decode(&reader->locations, payload, decoding);
    case STORE_BLOCK_STACKS: return store_stacks_decode(&reader->stacks, payload, decoding);
    case STORE_BLOCK_SAMPLES: return store_samples_decode(&reader->samples, payload, decoding);
    case STORE_BLOCK_EVENTS: return store_events_decode(&reader->events, payload, decoding);
    case STORE_BLOCK_DUMP: return decode_dump(reader, payload);
    case STORE_BLOCK_CODE: return store_code_decode(payload, decoding);
    case STORE_BLOCK_COUNTERS: return store_counters_decode(payload, decoding);
    case STORE_BLOCK_REGIONS: return store_regions_decode(payload, decoding);
    case STORE_BLOCK_CALLS: return store_calls_decode(payload, decoding);
    case STORE_BLOCK_HINTS: return store_hints_decode(payload, decoding);
    case STORE_BLOCK_END: return decode_run_end(reader, payload);
    default: return store_tagged_decode(payload, decoding);
    }
}

static uint64_t *account_of(struct store_summary *summary, uint8_t type) {
    if (type == STORE_BLOCK_CODE) return &summary->code_bytes;
    if (type == STORE_BLOCK_NAMES || type == STORE_BLOCK_HINTS) return &summary->name_bytes;
    return type == STORE_BLOCK_SOURCES ? &summary->source_bytes : &summary->sample_bytes;
}

static const char *parse_block_header(const struct store_reader *reader,
                                      struct store_block_header *header) {
    if (!store_block_header_parse(unread(reader), reader->summary.good_bytes, header))
        return "a block's header fails its checksum";
    if (MAX(header->stored_size, header->payload_size) > STORE_MAX_PAYLOAD_BYTES)
        return "a block is larger than the format allows";
    return NULL;
}

/* Consumes the next block, unless it is not all there yet or is damaged. */
static struct error *read_block(struct store_reader *reader) {
    struct store_summary *summary = &reader->summary;
    struct store_block_header header;
    TRY(fill(reader, STORE_BLOCK_HEADER_BYTES));
    if (unread_size(reader) < STORE_BLOCK_HEADER_BYTES) return NULL;
    summary->damage = parse_block_header(reader, &header);
    if (summary->damage) return NULL;
    bool known = header.type < STORE_BLOCK_TYPE_COUNT;
    if (!known && !(header.flags & STORE_BLOCK_SKIPPABLE))
        return error_new("the file has a block of type %u, which this dwell cannot read or skip; "
                         "open it with a later dwell",
                         header.type);

    size_t size = (size_t)STORE_BLOCK_HEADER_BYTES + header.stored_size;
    TRY(fill(reader, size));
    if (unread_size(reader) < size) return NULL;
    const uint8_t *stored = unread(reader) + STORE_BLOCK_HEADER_BYTES;
    if (store_checksum(stored, header.stored_size) != header.stored_checksum)
        summary->damage = "a block fails its checksum";
    else if (known) summary->damage = decode_block(reader, &header, stored);
    if (!summary->damage && reader->tap)
        reader->tap(reader->decoding.context, &(struct store_block){header, stored});
    if (!summary->damage) consume(reader, size, account_of(summary, header.type));
    return NULL;
}

static enum store_ending find_ending(const struct store_reader *reader) {
    if (reader->summary.damage) return STORE_ENDING_DAMAGED;
    if (unread_size(reader)) return STORE_ENDING_CUT;
    uint32_t runs = reader->decoding.defined.runs;
    return runs && reader->ended_runs.count == runs ? STORE_ENDING_FINISHED
                                                    : STORE_ENDING_UNFINISHED;
}

struct error *store_reader_read(struct store_reader *reader, struct store_summary *summary) {
    if (!reader->decompressor) return error_from_errno(ENOMEM, "cannot start decompressing");
    if (!reader->summary.good_bytes) TRY(read_file_header(reader));
    for (uint64_t before = 0; !reader->summary.damage && before != reader->summary.good_bytes;) {
        before = reader->summary.good_bytes;
        TRY(read_block(reader));
    }
    reader->summary.ending = find_ending(reader);
    *summary = reader->summary;
    return NULL;
}

void store_reader_free(struct store_reader *reader) {
    if (!reader) return;
    buffer_free(&reader->input);
    buffer_free(&reader->payload);
    ZSTD_freeDCtx(reader->decompressor);
    id_map_free(&reader->ended_runs);
    store_location_codec_free(&reader->locations);
    store_stack_codec_free(&reader->stacks);
    store_sample_codec_free(&reader->samples);
    store_event_codec_free(&reader->events);
    free(reader);
}

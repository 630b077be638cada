#include "store/census.h"

#include "base/memory.h"
#include "store/block.h"
#include "store/samples.h"

#include <unistd.h>
#include <zstd.h>

enum { FIRST_BYTES = 4096, MOST_THREADS = 1 << 20 };

struct taker {
    int descriptor;
    ZSTD_DCtx *decompressor;
    struct buffer stored, payload;
    struct store_census census;
};

static void count_span(void *context, uint64_t thread, size_t count) {
    struct store_census *census = context;
    if (thread >= MOST_THREADS) return;
    VECTOR_RESERVE(&census->sample_counts, thread + 1);
    census->sample_counts.count = MAX(census->sample_counts.count, thread + 1);
    census->sample_counts.items[thread] += count;
}

/* The lengths of spans come first in the payload, so only its start is read and unpacked. */
static bool count_block(struct taker *taker, off_t offset,
                        const struct store_block_header *header) {
    ZSTD_DCtx_reset(taker->decompressor, ZSTD_reset_session_only);
    ZSTD_inBuffer in = {buffer_reserve(&taker->stored, header->stored_size)};
    ZSTD_outBuffer out = {buffer_reserve(&taker->payload, header->payload_size)};
    for (size_t more = FIRST_BYTES;; more *= 2) {
        size_t wanted = MIN(more, header->stored_size - in.size), before = in.pos + out.pos;
        if (pread(taker->descriptor, taker->stored.data + in.size, wanted,
                  offset + (off_t)in.size) != (ssize_t)wanted)
            return false;
        in.size += wanted;
        out.size = MIN(out.size + more, header->payload_size);
        if (ZSTD_isError(ZSTD_decompressStream(taker->decompressor, &out, &in))) return false;
        if (store_samples_list_spans(cursor_over(out.dst, out.pos), count_span, &taker->census))
            return true;
        if (in.pos + out.pos == before) return false;
    }
}

struct store_census store_census_take(int descriptor) {
    struct taker taker = {descriptor, ZSTD_createDCtx()};
    uint8_t bytes[STORE_BLOCK_HEADER_BYTES];
    struct store_block_header header;
    for (off_t offset = STORE_FILE_HEADER_BYTES;
         taker.decompressor && pread(descriptor, bytes, sizeof bytes, offset) == sizeof bytes &&
         store_block_header_parse(bytes, (uint64_t)offset, &header) &&
         MAX(header.stored_size, header.payload_size) <= STORE_MAX_PAYLOAD_BYTES;
         offset += header.stored_size) {
        offset += STORE_BLOCK_HEADER_BYTES;
        if (header.type == STORE_BLOCK_SAMPLES && !count_block(&taker, offset, &header)) break;
    }
    ZSTD_freeDCtx(taker.decompressor);
    buffer_free(&taker.stored);
    buffer_free(&taker.payload);
    return taker.census;
}

void store_census_free(struct store_census *census) {
    VECTOR_FREE(&census->sample_counts);
}

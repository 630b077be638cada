/* The framing of a profile: the file's header, and the header before each block's payload.
 * docs/file-format.md describes the bytes. Only store/, and what copies blocks, includes this. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

#define STORE_MAGIC "\211DWELL\r\n"

enum {
    STORE_MAGIC_BYTES = sizeof STORE_MAGIC - 1,
    STORE_FILE_HEADER_BYTES = STORE_MAGIC_BYTES + 8,
    STORE_BLOCK_HEADER_BYTES = 18,
    /* These bound what one block can make a reader allocate. */
    STORE_MAX_PAYLOAD_BYTES = 64 << 20,
    STORE_MAX_BLOCK_ITEMS = 1 << 16,
};

/* A flush writes them in this order, but for the end, which is last. So each may refer to those
 * above it. */
enum store_block_type {
    STORE_BLOCK_RECORDS,
    STORE_BLOCK_LOCATIONS,
    STORE_BLOCK_STACKS,
    STORE_BLOCK_SAMPLES,
    STORE_BLOCK_NAMES,
    STORE_BLOCK_SOURCES,
    STORE_BLOCK_END,
    STORE_BLOCK_EVENTS,
    STORE_BLOCK_DUMP,
    STORE_BLOCK_CODE,
    STORE_BLOCK_COUNTERS,
    STORE_BLOCK_REGIONS,
    STORE_BLOCK_CALLS,
    STORE_BLOCK_HINTS,
    STORE_BLOCK_TYPE_COUNT
};

enum { STORE_BLOCK_SKIPPABLE = 1 << 0 };

struct store_block_header {
    uint8_t type, flags;
    uint32_t stored_size, payload_size; /* Compressed, and not. */
    uint32_t stored_checksum;
};

/* A block as it is in a file. */
struct store_block {
    struct store_block_header header;
    const uint8_t *stored;
};

uint32_t store_checksum(const void *bytes, size_t size);

void store_file_header_put(struct buffer *out, uint32_t version);
/* `bytes` start with the magic. False if the checksum is wrong. */
bool store_file_header_parse(const uint8_t bytes[STORE_FILE_HEADER_BYTES], uint32_t *version);

/* A block header's checksum covers its offset in the file too. Ids are implied by order, so a block
 * that went missing would otherwise give the later ones wrong callers without a trace. */
void store_block_header_put(struct buffer *out, const struct store_block_header *header,
                            uint64_t offset);
bool store_block_header_parse(const uint8_t bytes[STORE_BLOCK_HEADER_BYTES], uint64_t offset,
                              struct store_block_header *header);

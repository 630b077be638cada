/* Checksums and zstd would turn nearly every change to a profile into the same refusal. So targets
 * take blocks in plain form: a type, and columns with separators. The sizes, compression and
 * checksums are added here. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "fuzz/target.h"
#include "store/block.h"
#include "store/records.h"

#include <zstd.h>

#define BLOCK_SEPARATOR "\xfe\xfd\xfb"

static void put_block(struct buffer *file, struct cursor block) {
    static ZSTD_CCtx *compressor;
    if (!compressor) compressor = ZSTD_createCCtx();
    CLEANUP(buffer_free) struct buffer payload = {0}, stored = {0};
    uint8_t type = cursor_u8(&block);
    /* A last column that is empty leaves only its separator. */
    for (bool is_last = false; !is_last;) {
        size_t left = cursor_left(&block);
        struct cursor column = fuzz_take_part(&block, FUZZ_SEPARATOR);
        buffer_put_varint(&payload, cursor_left(&column));
        buffer_append(&payload, column.next, cursor_left(&column));
        is_last = cursor_left(&column) == left;
    }
    size_t room = ZSTD_compressBound(payload.size);
    stored.size = ZSTD_compressCCtx(compressor, buffer_reserve(&stored, room), room, payload.data,
                                    payload.size, -100);
    struct store_block_header header = {type, STORE_BLOCK_SKIPPABLE, (uint32_t)stored.size,
                                        (uint32_t)payload.size,
                                        store_checksum(stored.data, stored.size)};
    store_block_header_put(file, &header, file->size);
    buffer_append(file, stored.data, stored.size);
}

struct fuzz_file fuzz_profile_pack(struct cursor input) {
    if (cursor_left(&input) >= STORE_MAGIC_BYTES &&
        !memcmp(input.next, STORE_MAGIC, STORE_MAGIC_BYTES))
        return fuzz_file_new(input.next, cursor_left(&input));
    CLEANUP(buffer_free) struct buffer file = {0};
    store_file_header_put(&file, STORE_FORMAT_VERSION);
    while (cursor_left(&input)) put_block(&file, fuzz_take_part(&input, BLOCK_SEPARATOR));
    return fuzz_file_new(file.data, file.size);
}

void fuzz_profile_unpack(const char *path, struct buffer *plain) {
    CLEANUP(buffer_free) struct buffer contents = {0};
    FUZZ_REQUIRE(!file_read(path, SIZE_MAX, &contents));
    struct cursor file = cursor_over(contents.data, contents.size);
    const uint8_t *start = file.next;
    cursor_bytes(&file, STORE_FILE_HEADER_BYTES);
    while (cursor_left(&file)) {
        struct store_block_header header;
        uint64_t offset = (uint64_t)(file.next - start);
        FUZZ_REQUIRE(store_block_header_parse(cursor_bytes(&file, STORE_BLOCK_HEADER_BYTES), offset,
                                              &header));
        AUTO_FREE uint8_t *bytes = memory_allocate(header.payload_size, 1);
        ZSTD_decompress(bytes, header.payload_size, cursor_bytes(&file, header.stored_size),
                        header.stored_size);
        buffer_put_u8(plain, header.type);
        for (struct cursor payload = cursor_over(bytes, header.payload_size);
             cursor_left(&payload);) {
            struct cursor column = cursor_slice(&payload, cursor_varint(&payload));
            buffer_append(plain, column.next, cursor_left(&column));
            buffer_printf(plain, cursor_left(&payload) ? FUZZ_SEPARATOR : BLOCK_SEPARATOR);
        }
    }
}

#include "unwind/cfi_table.h"

#include <dwarf.h>

enum { ENCODING_FORMAT = 0x0f, ENCODING_BASE = 0x70, SEARCH_TABLE_ITEM_BYTES = 8 };

struct common_entry {
    uint8_t pointer_encoding;
    bool has_augmentation_data;
};

/* A CIE or an FDE, up to its id. */
struct raw_entry {
    bool is_common;
    uint64_t common_offset, next_offset;
    struct cursor body;
};

static struct cursor cursor_at(const struct cfi_section *section, uint64_t offset) {
    struct cursor cursor = cursor_over(section->bytes, section->size);
    cursor_bytes(&cursor, offset);
    return cursor;
}

static uint64_t read_value(const struct cpu *cpu, struct cursor *cursor, uint8_t encoding) {
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr: return cursor_unsigned(cursor, cpu->word_size);
    case DW_EH_PE_uleb128: return cursor_varint(cursor);
    case DW_EH_PE_sleb128: return (uint64_t)cursor_signed_varint(cursor);
    case DW_EH_PE_udata2: return cursor_u16(cursor);
    case DW_EH_PE_udata4: return cursor_u32(cursor);
    case DW_EH_PE_sdata2: return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_sdata4: return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return cursor_u64(cursor);
    default: cursor_fail(cursor); return 0;
    }
}

static uint64_t read_pointer(const struct cpu *cpu, const struct cfi_section *section,
                             struct cursor *cursor, uint8_t encoding) {
    if (cursor->failed) return 0;
    uint64_t here = section->address + (uint64_t)(cursor->next - section->bytes);
    uint64_t value = read_value(cpu, cursor, encoding);
    if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel) value += here;
    else if (encoding & ENCODING_BASE) cursor_fail(cursor);
    return cpu->word_size == 4 ? (uint32_t)value : value;
}

static bool read_raw_entry(const struct cfi_table *table, uint64_t offset, struct raw_entry *raw) {
    struct cursor cursor = cursor_at(&table->frames, offset);
    uint64_t length = cursor_u32(&cursor);
    bool wide = length == UINT32_MAX;
    if (wide) length = cursor_u64(&cursor);
    uint64_t id_offset = table->frames.size - cursor_left(&cursor);
    raw->body = cursor_slice(&cursor, length);
    raw->next_offset = id_offset + length;
    bool wide_id = wide && table->is_debug_frame;
    uint64_t id = wide_id ? cursor_u64(&raw->body) : cursor_u32(&raw->body);
    raw->is_common = id == (!table->is_debug_frame ? 0 : wide_id ? UINT64_MAX : UINT32_MAX);
    raw->common_offset = table->is_debug_frame ? id : id_offset - id;
    return !raw->body.failed;
}

static bool read_augmentation(const struct cpu *cpu, const char *letters, struct cursor data,
                              struct common_entry *common, struct cfi_entry *entry) {
    for (; *letters; letters++) {
        if (*letters == 'R') common->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'P') read_value(cpu, &data, cursor_u8(&data));
        else if (*letters == 'L') cursor_u8(&data);
        else if (*letters == 'S') entry->signal_frame = true;
        /* ARM64's second key for return addresses, and its tagged stacks, change no rule. */
        else if (cpu->kind != CPU_ARM64 || (*letters != 'B' && *letters != 'G')) return false;
    }
    return !data.failed;
}

static bool read_common_entry(const struct cfi_table *table, uint64_t offset,
                              struct common_entry *common, struct cfi_entry *entry) {
    struct raw_entry raw;
    if (!read_raw_entry(table, offset, &raw) || !raw.is_common) return false;
    struct cursor *body = &raw.body;
    uint8_t version = cursor_u8(body);
    const char *augmentation = cursor_string(body);
    if (version != 1 && version != 3 && version != 4) return false;
    if (version == 4 && (cursor_u8(body) != table->cpu->word_size || cursor_u8(body))) return false;
    entry->code_alignment = cursor_varint(body);
    entry->data_alignment = cursor_signed_varint(body);
    entry->return_column = version == 1 ? cursor_u8(body) : cursor_varint(body);
    *common = (struct common_entry){DW_EH_PE_absptr, augmentation[0] == 'z'};
    struct cursor data =
        cursor_slice(body, common->has_augmentation_data ? cursor_varint(body) : 0);
    entry->initial_instructions = *body;
    return !body->failed &&
           read_augmentation(table->cpu, augmentation + common->has_augmentation_data, data, common,
                             entry);
}

static bool read_entry(const struct cfi_table *table, struct raw_entry *raw,
                       struct cfi_entry *entry) {
    struct common_entry common;
    *entry = (struct cfi_entry){0};
    if (raw->is_common || !read_common_entry(table, raw->common_offset, &common, entry))
        return false;
    struct cursor *body = &raw->body;
    entry->start = read_pointer(table->cpu, &table->frames, body, common.pointer_encoding);
    entry->end = entry->start + read_value(table->cpu, body, common.pointer_encoding);
    if (common.has_augmentation_data) cursor_bytes(body, cursor_varint(body));
    entry->instructions = *body;
    return !body->failed;
}

/* Reads the header up to its search table. The table is empty unless it has the usual encoding. */
static uint64_t read_header(const struct cpu *cpu, const struct cfi_section *header,
                            struct cursor *search_table) {
    struct cursor cursor = cursor_at(header, 0);
    uint8_t version = cursor_u8(&cursor), frames_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor), table_encoding = cursor_u8(&cursor);
    uint64_t frames_address = read_pointer(cpu, header, &cursor, frames_encoding);
    if (version != 1 || cursor.failed) frames_address = 0;
    uint32_t count = (uint32_t)read_value(cpu, &cursor, count_encoding);
    if (!frames_address || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) count = 0;
    *search_table = cursor_slice(&cursor, (uint64_t)count * SEARCH_TABLE_ITEM_BYTES);
    return frames_address;
}

uint64_t cfi_header_frames_address(const struct cpu *cpu, const struct cfi_section *header) {
    struct cursor search_table;
    return read_header(cpu, header, &search_table);
}

static int compare_starts(const void *left, const void *right) {
    const struct cfi_index_item *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void build_index(struct cfi_table *table) {
    struct raw_entry raw;
    struct cfi_entry entry;
    for (uint64_t offset = 0; read_raw_entry(table, offset, &raw); offset = raw.next_offset)
        /* Linkers leave the entries of discarded functions at address 0. */
        if (read_entry(table, &raw, &entry) && entry.start && entry.end > entry.start)
            VECTOR_PUSH(&table->index, {entry.start, offset});
    if (table->index.count)
        qsort(table->index.items, table->index.count, sizeof *table->index.items, compare_starts);
    table->indexed = true;
}

static struct cfi_index_item item_at(const struct cfi_table *table, struct cursor search_table,
                                     size_t position) {
    if (table->indexed) return table->index.items[position];
    cursor_bytes(&search_table, position * SEARCH_TABLE_ITEM_BYTES);
    uint64_t start = table->header.address + (uint64_t)(int32_t)cursor_u32(&search_table);
    uint64_t entry = table->header.address + (uint64_t)(int32_t)cursor_u32(&search_table);
    return (struct cfi_index_item){start, entry - table->frames.address};
}

bool cfi_table_find(struct cfi_table *table, uint64_t address, struct cfi_entry *entry) {
    struct cursor search_table;
    read_header(table->cpu, &table->header, &search_table);
    size_t count = cursor_left(&search_table) / SEARCH_TABLE_ITEM_BYTES;
    if (!count && !table->indexed) build_index(table);
    size_t low = 0, high = table->indexed ? table->index.count : count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (item_at(table, search_table, middle).start <= address) low = middle + 1;
        else high = middle;
    }
    struct raw_entry raw;
    return low && read_raw_entry(table, item_at(table, search_table, low - 1).offset, &raw) &&
           read_entry(table, &raw, entry) && address >= entry->start && address < entry->end;
}

void cfi_table_free(struct cfi_table *table) {
    VECTOR_FREE(&table->index);
}

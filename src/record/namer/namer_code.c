#include "record/namer/namer_code.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/string_table.h"
#include "decode/facts_reader.h"
#include "image/section.h"
#include "store/code.h"
#include "symbols/range_index.h"
#include "unwind/cfi_table.h"

#include <gelf.h>

struct copier {
    struct symbols *symbols;
    struct store_code code;
    symbols_frames frames, earlier; /* Of this instruction, and of the one before. */
    struct string_table strings, place_keys;
    struct id_map targets;
};

/* For stripped code, whose functions are known only by their unwind entries. */
static bool find_unwind_entry(Elf *image, uint64_t address, uint64_t *start, uint64_t *size) {
    CLEANUP(section_free) struct section frames = {0}, header = {0};
    if (!section_read(image, ".eh_frame", &frames)) return false;
    section_read(image, ".eh_frame_hdr", &header);
    /* The table takes only the size of a word from its CPU. */
    CLEANUP(cfi_table_free)
    struct cfi_table table = {
        .cpu = cpu_get(gelf_getclass(image) == ELFCLASS32 ? CPU_X86_32 : CPU_X86_64),
        .frames = {frames.bytes, frames.size, frames.address},
        .header = {header.bytes, header.size, header.address},
    };
    struct cfi_entry entry;
    if (!cfi_table_find(&table, address, &entry)) return false;
    *start = entry.start;
    *size = entry.end - entry.start;
    return true;
}

static const uint8_t *find_bytes(Elf *image, uint64_t address, uint64_t size) {
    size_t file_size = 0;
    const char *file = elf_rawfile(image, &file_size);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) || offset >= segment.p_filesz)
            continue;
        struct cursor bytes = cursor_over(file, file_size);
        cursor_bytes(&bytes, segment.p_offset + offset);
        return size <= segment.p_filesz - offset ? cursor_bytes(&bytes, size) : NULL;
    }
    return NULL;
}

static uint32_t intern_place(struct copier *copier, uint32_t caller,
                             const struct symbols_frame *frame) {
    const uint32_t key[] = {caller, string_table_intern(&copier->strings, frame->name),
                            string_table_intern(&copier->strings, frame->file), frame->line};
    uint32_t id = string_table_intern_bytes(&copier->place_keys, key, sizeof key);
    if (id == copier->code.places.count)
        VECTOR_PUSH(&copier->code.places, {caller, frame->name, frame->file, frame->line});
    return id;
}

/* Equal strings from one source are nearly always the same pointer. */
static bool repeats_earlier(const struct copier *copier) {
    if (copier->frames.count != copier->earlier.count) return false;
    for (size_t i = 0; i < copier->frames.count; i++) {
        const struct symbols_frame *a = &copier->frames.items[i], *b = &copier->earlier.items[i];
        if (a->name != b->name || a->file != b->file || a->line != b->line) return false;
    }
    return true;
}

static void add_row(struct copier *copier, uint32_t offset) {
    struct store_code *code = &copier->code;
    symbols_frames spare = copier->earlier;
    copier->earlier = copier->frames;
    copier->frames = spare;
    symbols_find(copier->symbols, code->address + offset, code->address, &copier->frames);
    if (offset && repeats_earlier(copier)) return;
    uint32_t place = ID_NONE;
    VECTOR_FOR_EACH (frame, &copier->frames) place = intern_place(copier, place, frame);
    if (!code->rows.count || VECTOR_LAST(&code->rows).place != place)
        VECTOR_PUSH(&code->rows, {offset, place});
}

static void add_target(struct copier *copier, uint64_t address, bool is_slot) {
    struct store_code *code = &copier->code;
    if (address - code->address < code->size || id_map_get(&copier->targets, address) != ID_NONE)
        return;
    id_map_put(&copier->targets, address, 0);
    const char *name = is_slot ? symbols_name_slot(copier->symbols, address)
                               : symbols_name_function(copier->symbols, address);
    if (name) VECTOR_PUSH(&code->targets, {address, name});
}

static void add_instructions(struct copier *copier, const struct instruction_set *set) {
    struct store_code *code = &copier->code;
    CLEANUP(facts_reader_free)
    struct facts_reader reader = {set, code->bytes, code->size, code->address};
    while (reader.size) {
        struct facts facts;
        add_row(copier, (uint32_t)(code->size - reader.size));
        facts_reader_next(&reader, &facts);
        if (facts.target_kind == TARGET_DIRECT) add_target(copier, facts.target, false);
        else if (facts.loads && facts.fixed_address) add_target(copier, facts.fixed_address, true);
    }
    RANGE_SORT(&code->targets);
}

static void copier_free(struct copier *copier) {
    store_code_free(&copier->code);
    VECTOR_FREE(&copier->frames);
    VECTOR_FREE(&copier->earlier);
    string_table_free(&copier->strings);
    string_table_free(&copier->place_keys);
    id_map_free(&copier->targets);
}

static const struct instruction_set *instruction_set_of(Elf *elf) {
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) ? instruction_set_of_elf(header.e_machine) : NULL;
}

static void describe(const struct instruction_set *set, struct symbols *symbols,
                     struct store_code code, struct buffer *out) {
    CLEANUP(copier_free) struct copier copier = {symbols, code};
    add_instructions(&copier, set);
    struct symbols_build build = symbols_find_build(symbols, code.address);
    copier.code.name = copier.code.places.count ? copier.code.places.items[0].name : "";
    copier.code.producer = build.producer;
    copier.code.flags = build.is_optimised ? STORE_CODE_OPTIMISED : 0;
    store_code_encode(&copier.code, out);
}

void namer_code_copy(struct namer_code *state, Elf *image, struct symbols *symbols,
                     const struct store_location *location, struct buffer *out) {
    const struct instruction_set *set = instruction_set_of(image);
    uint64_t start, size;
    if (!set || !(symbols_find_extent(symbols, location->address, &start, &size) ||
                  find_unwind_entry(image, location->address, &start, &size)))
        return;
    const uint8_t *bytes = size <= STORE_CODE_MAX_BYTES ? find_bytes(image, start, size) : NULL;
    if (!bytes || !size || id_map_get(&state->copied, start) != ID_NONE) return;
    id_map_put(&state->copied, start, 0);
    describe(set, symbols, (struct store_code){set->architecture, start, bytes, size}, out);
}

void namer_code_describe(Elf *debug_file, struct symbols *symbols, uint64_t address,
                         const struct buffer *bytes, struct buffer *out) {
    const struct instruction_set *set = instruction_set_of(debug_file);
    if (set)
        describe(set, symbols,
                 (struct store_code){set->architecture, address, bytes->data, bytes->size}, out);
}

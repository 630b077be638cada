#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "count/planner.h"
#include "unwind/cfi_row.h"

#include <string.h>

static const char jumps_back[] = "a computed jump may lead into its first instructions";

static bool reads_return_address(struct planner *planner, struct code_span function) {
    const struct cpu *cpu = planner->binary.image->cpu;
    struct cfi_entry entry;
    struct cfi_row row;
    bool has_frames = cfi_table_find(&planner->binary.frames, function.address, &entry);
    VECTOR_FOR_EACH (read, &planner->survey.stack_reads) {
        if (!has_frames || !cfi_row_at(&entry, read->address, &row)) {
            if (read->address == function.address && !read->offset) return true;
        } else if (row.cfa.kind == CFI_IN_REGISTER && row.cfa.number == read->base &&
                   row.cfa.offset - cpu->word_size == read->offset)
            return true;
    }
    return false;
}

const char *planner_why_untimed(struct planner *planner, struct code_span function) {
    static const char *const ask_who_called[] = {"dlopen", "dlmopen", "dlsym", "dlvsym", NULL};
    if (planner->survey.link_reads || reads_return_address(planner, function))
        return "it looks at its own return address";
    VECTOR_FOR_EACH (way, &planner->survey.exits)
        if (!way->is_call && binary_leads_to(&planner->binary, *way, ask_who_called))
            return "it ends in a call to the dynamic linker, which looks at the return address";
    return NULL;
}

static bool starts_in_window(const struct code_survey *survey, uint64_t offset) {
    return offset < MIN(survey->window, 64) && survey->starts >> offset & 1;
}

/* A table of distances from its own start. Its length is not known, so it is read up to the next
 * one, or for as long as it leads to code. */
static bool table_leads_in(struct planner *planner, uint64_t table, uint64_t entry) {
    const struct binary *binary = &planner->binary;
    uint64_t size = 1 << 14;
    VECTOR_FOR_EACH (other, &planner->survey.addresses)
        if (*other > table) size = MIN(size, *other - table);
    VECTOR_FOR_EACH (segment, &binary->image->segments)
        if (table - segment->address < segment->file_size)
            size = MIN(size, segment->file_size - (table - segment->address));
    CLEANUP(section_free) struct section loaded = {0};
    if (!image_read_range(binary->image, table, size, &loaded)) return false;
    int32_t distance;
    for (size_t at = 0; at + sizeof distance <= loaded.size; at += sizeof distance) {
        memcpy(&distance, loaded.bytes + at, sizeof distance);
        uint64_t target = table + (uint64_t)distance;
        if (target - binary->text.address >= binary->text.size) break;
        if (starts_in_window(&planner->survey, target - entry)) return true;
    }
    return false;
}

/* Compilers differ on whether a distance has a sign, and on its unit, so each reading is tried. */
static bool known_table_leads_in(struct planner *planner, const struct code_table *table,
                                 uint64_t entry) {
    CLEANUP(section_free) struct section loaded = {0};
    if (!image_read_range(planner->binary.image, table->address,
                          (uint64_t)table->count * table->width, &loaded))
        return true;
    for (struct cursor in = cursor_over(loaded.bytes, loaded.size); cursor_left(&in);) {
        uint64_t plain = cursor_unsigned(&in, table->width);
        uint64_t sign = UINT64_C(1) << (8 * table->width - 1), extended = (plain ^ sign) - sign;
        const uint64_t distances[] = {plain * CODE_JUMP_BYTES, extended * CODE_JUMP_BYTES,
                                      table->width >= sizeof(uint32_t) ? extended
                                                                       : plain * CODE_JUMP_BYTES};
        for (size_t i = 0; i < ARRAY_LENGTH(distances); i++)
            if (starts_in_window(&planner->survey, table->base + distances[i] - entry)) return true;
    }
    return false;
}

const char *planner_why_tables_forbid(struct planner *planner, struct code_span function) {
    if (!planner->survey.has_computed_jump) return NULL;
    VECTOR_FOR_EACH (table, &planner->survey.tables)
        if (known_table_leads_in(planner, table, function.address)) return jumps_back;
    VECTOR_FOR_EACH (address, &planner->survey.addresses)
        if (*address != function.address &&
            (starts_in_window(&planner->survey, *address - function.address) ||
             table_leads_in(planner, *address, function.address)))
            return jumps_back;
    return NULL;
}

static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return (a->site.address > b->site.address) - (a->site.address < b->site.address);
}

/* The last one that starts at or before `address`. */
static struct candidate *candidate_before(struct planner *planner, uint64_t address) {
    size_t low = 0, high = planner->candidates.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(planner->candidates.items[middle].site.address <= address ? &low : &high) = middle;
    }
    return &planner->candidates.items[low];
}

/* Bytes outside any known function could be anything. */
static bool is_real(struct planner *planner, struct code_reference reference, bool if_unknown) {
    struct code_span source;
    if (!binary_function_at(&planner->binary, reference.end - 1, &source)) return if_unknown;
    return code_confirm_reference(source, reference, &planner->bookmark);
}

static bool is_from_within(const struct candidate *candidate, struct code_reference reference) {
    return reference.end - 1 - candidate->code.address < candidate->code.size;
}

static void note_jump_inside(void *context, struct code_reference reference) {
    struct planner *planner = context;
    struct candidate *candidate = candidate_before(planner, reference.target);
    if (!candidate->obstacle && !is_from_within(candidate, reference) &&
        is_real(planner, reference, true))
        candidate->obstacle = "other code jumps into its first instructions";
}

static void note_call(void *context, struct code_reference reference) {
    struct planner *planner = context;
    struct candidate *candidate = candidate_before(planner, reference.target);
    bool is_far = reference.kind == CODE_REFERENCE_FAR;
    /* Its own jumps to the start are a loop. */
    if (is_from_within(candidate, reference) && !reference.is_call &&
        reference.kind != CODE_REFERENCE_ADDRESS)
        return;
    if (is_far && is_real(planner, reference, false))
        VECTOR_PUSH(&candidate->references, reference.end);
    else candidate->has_other_ways_in |= is_real(planner, reference, true);
}

static void want(const struct binary *binary, uint8_t *wanted, uint64_t address) {
    uint64_t offset = address - binary->text.address;
    if (offset < binary->text.size) wanted[offset / 8] |= (uint8_t)(1 << offset % 8);
}

static void note_stored_address(struct planner *planner, uint64_t address) {
    struct candidate *candidate = candidate_before(planner, address);
    if (address == candidate->site.address) candidate->has_other_ways_in = true;
    else if (!candidate->obstacle) candidate->obstacle = jumps_back;
}

/* Whether the address is anywhere in what is loaded: in a table, a relocation or an export. */
static void note_stored_addresses(struct planner *planner, const uint8_t *wanted) {
    const struct binary *binary = &planner->binary;
    VECTOR_FOR_EACH (segment, &binary->image->segments) {
        CLEANUP(section_free) struct section loaded = {0};
        if (!image_read_range(binary->image, segment->address, segment->file_size, &loaded))
            continue;
        /* Only code that cannot be moved, and so is not linked at 0, has addresses in it. */
        bool is_fixed = binary->image->segments.items[0].address;
        size_t step = segment->executable && is_fixed ? 1 : sizeof(uint64_t);
        size_t width = step == 1 ? sizeof(uint32_t) : step;
        for (size_t at = -segment->address % step; at + width <= loaded.size; at += step) {
            uint64_t word = 0;
            memcpy(&word, loaded.bytes + at, width);
            uint64_t offset = word - binary->text.address;
            if (offset < binary->text.size && wanted[offset / 8] >> offset % 8 & 1)
                note_stored_address(planner, word);
        }
    }
}

/* Marks in `wanted` the bytes that a jump at the entry would spoil. False if there are none. */
static bool want_windows(struct planner *planner, uint8_t *wanted, bool of_computed_jumps) {
    bool any = false;
    memset(wanted, 0, planner->binary.text.size / 8 + 1);
    VECTOR_FOR_EACH (candidate, &planner->candidates) {
        if (candidate->obstacle || (of_computed_jumps && !candidate->landings)) continue;
        for (uint32_t i = 1; i < candidate->site.window_bytes; i++)
            if (!of_computed_jumps || (i < 64 && candidate->landings >> i & 1))
                want(&planner->binary, wanted, candidate->site.address + i);
        any = true;
    }
    return any;
}

void planner_find_references(struct planner *planner) {
    const struct binary *binary = &planner->binary;
    if (!planner->candidates.count) return;
    qsort(planner->candidates.items, planner->candidates.count, sizeof(struct candidate),
          compare_candidates);
    AUTO_FREE uint8_t *wanted = memory_allocate(binary->text.size / 8 + 1, 1);
    VECTOR_FOR_EACH (candidate, &planner->candidates) {
        uint64_t entry = candidate->site.address, end = entry + candidate->site.window_bytes;
        size_t next = binary_first_from(binary, entry + 1);
        if (next < binary->symbols.count && binary->symbols.items[next].address < end)
            candidate->obstacle = "another function starts within its first instructions";
    }
    if (want_windows(planner, wanted, false))
        code_find_references(binary->text, wanted, note_jump_inside, planner);
    if (want_windows(planner, wanted, true)) note_stored_addresses(planner, wanted);

    bool any = false;
    memset(wanted, 0, binary->text.size / 8 + 1);
    VECTOR_FOR_EACH (candidate, &planner->candidates) {
        if (!candidate->obstacle || candidate->is_hopeless) continue;
        want(binary, wanted, candidate->site.address);
        any = true;
    }
    if (!any) return;
    code_find_references(binary->text, wanted, note_call, planner);
    note_stored_addresses(planner, wanted);
}

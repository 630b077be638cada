#include "symbols/debug_units.h"

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "image/section.h"
#include "symbols/debug_sections.h"

#include <dwarf.h>
#include <sys/mman.h>

/* Below this size, it is quicker to let the kernel read ahead. */
enum { LARGE_SECTION_BYTES = 16 << 20, SCAN_WINDOW_BYTES = 4 << 20 };

void debug_units_note_damage(struct debug_units *units, const char *what) {
    if (!units->damage) units->damage = what;
}

uint64_t debug_units_add_ranges(struct debug_units *units, struct range_index *index,
                                Dwarf_Die *entry, uint32_t id, uint32_t rank) {
    Dwarf_Addr base, start, end, first = 0;
    ptrdiff_t at = 0;
    while ((at = dwarf_ranges(entry, at, &base, &start, &end)) > 0) {
        if (start < units->code_start || start >= end) continue;
        range_index_add(index, start, end, id, rank);
        if (!first) first = start;
    }
    if (at < 0) debug_units_note_damage(units, "an address range is unreadable");
    return first;
}

/* Only for a file's own pages. What was unpacked has nothing to be read from again. */
static void advise(const struct debug_units *units, uint8_t *bytes, size_t size, int advice) {
    size_t slack = (uintptr_t)bytes % (size_t)getpagesize();
    if (!units->own.unpacked.elf) madvise(bytes - slack, size + slack, advice);
}

static Elf_Data *data_of(Elf *elf, const char *name) {
    Elf_Data *data = elf_getdata(section_find(elf, name), NULL);
    return data && data->d_buf ? data : NULL;
}

static void stop_reading_ahead(const struct debug_units *units) {
    static const char *const names[] = {".debug_info", ".debug_str", ".debug_line",
                                        ".debug_str_offsets"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        const Elf_Data *data = data_of(dwarf_getelf(units->own.dwarf), names[i]);
        if (data && data->d_size >= LARGE_SECTION_BYTES)
            advise(units, data->d_buf, data->d_size, MADV_RANDOM);
    }
}

/* Steps over a unit or a set of ranges. Returns what follows its length. */
static struct cursor take_contents(struct cursor *section, size_t *offset_size) {
    uint64_t length = cursor_u32(section);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_slice(section, *offset_size == 8 ? cursor_u64(section) : length);
}

static uint32_t intern_unit(struct debug_units *units, uint64_t offset) {
    uint32_t id = id_map_intern(&units->by_offset, offset, (uint32_t)units->all.count);
    if (id == units->all.count) VECTOR_PUSH(&units->all, {offset});
    return id;
}

/* libdw's own reader of these steps through all the units. */
static bool read_range_set(struct debug_units *units, struct cursor *section) {
    const uint8_t *start = section->next;
    size_t offset_size;
    struct cursor set = take_contents(section, &offset_size);
    uint16_t version = cursor_u16(&set);
    uint64_t offset = cursor_unsigned(&set, offset_size);
    size_t word = cursor_u8(&set), segment_size = cursor_u8(&set);
    if (version != 2 || (word != 4 && word != 8) || segment_size || offset >= units->entry_bytes)
        return false;
    cursor_bytes(&set, (size_t)(start - set.next) % (2 * word));
    while (cursor_left(&set) >= 2 * word) {
        uint64_t address = cursor_unsigned(&set, word), size = cursor_unsigned(&set, word);
        if (address < units->code_start || address + size <= address) continue;
        /* Several units may claim an inline function. The linker kept the first one's copy. */
        uint32_t id = intern_unit(units, offset);
        range_index_add(&units->by_address, address, address + size, id, UINT32_MAX - id);
    }
    return !set.failed;
}

static void read_range_sets(struct debug_units *units, Elf *elf) {
    CLEANUP(section_free) struct section section = {0};
    if (!section_read(elf, ".debug_aranges", &section)) return;
    for (struct cursor sets = cursor_over(section.bytes, section.size); cursor_left(&sets);)
        if (!read_range_set(units, &sets)) return debug_units_scan(units);
}

void debug_units_scan(struct debug_units *units) {
    if (units->is_scanned) return;
    units->is_scanned = true;
    range_index_free(&units->by_address);
    Dwarf_CU *unit = NULL;
    Dwarf_Die top;
    uint8_t type;
    int status;
    uint64_t released = 0;
    for (uint32_t rank = UINT32_MAX;
         !(status = dwarf_get_units(units->own.dwarf, unit, &unit, NULL, &type, &top, NULL));
         rank--) {
        if (type == DW_UT_type || type == DW_UT_partial) continue;
        if (!top.addr || dwarf_tag(&top) <= 0) {
            debug_units_note_damage(units, "a compilation unit is unreadable");
            continue;
        }
        uint64_t offset = dwarf_dieoffset(&top) - dwarf_cuoffset(&top);
        uint32_t id = MIN(id_map_get(&units->by_offset, offset), (uint32_t)units->all.count);
        if (debug_units_add_ranges(units, &units->by_address, &top, id, rank))
            intern_unit(units, offset);
        /* With each page, the kernel maps its neighbours too, which would add up to most of all. */
        if (!units->is_large || offset < released + SCAN_WINDOW_BYTES) continue;
        advise(units, units->entries + released, offset - released, MADV_DONTNEED);
        released = offset;
    }
    if (status < 0) debug_units_note_damage(units, "the list of compilation units is cut short");
}

static bool refers_to_other_units(Dwarf_Die *top) {
    size_t size;
    Dwarf_Abbrev *shape;
    for (Dwarf_Off at = 0; (shape = dwarf_getabbrev(top, at, &size)) != DWARF_END_ABBREV;
         at += size) {
        unsigned form;
        if (!shape) return true;
        for (size_t i = 0; !dwarf_getabbrevattr(shape, i, NULL, &form, NULL); i++)
            if (form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 || form == DW_FORM_indirect)
                return true;
    }
    return false;
}

static void close_alone(struct debug_unit *unit) {
    Elf *elf = dwarf_getelf(unit->alone);
    dwarf_end(TAKE(unit->alone));
    elf_end(elf);
}

/* To reach a unit, libdw reads the head of each one before it. So it is given a second handle on
 * the file, whose .debug_info is that unit alone. */
static bool open_alone(struct debug_units *units, struct debug_unit *unit, size_t size) {
    size_t file_size;
    char *file = elf_rawfile(dwarf_getelf(units->own.dwarf), &file_size);
    Elf *elf = file ? elf_memory(file, file_size) : NULL;
    Elf_Data *entries = data_of(elf, ".debug_info");
    if (entries) {
        entries->d_buf = units->entries + unit->offset;
        entries->d_size = size;
        unit->alone = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    }
    if (!unit->alone) {
        elf_end(elf);
        return false;
    }
    if (units->shared.dwarf) dwarf_setalt(unit->alone, units->shared.dwarf);
    Dwarf_CU *first;
    if (!dwarf_get_units(unit->alone, NULL, &first, NULL, NULL, &unit->top, NULL) &&
        unit->top.addr && !refers_to_other_units(&unit->top))
        return true;
    close_alone(unit);
    return false;
}

static bool open_unit(struct debug_units *units, struct debug_unit *unit) {
    struct cursor rest =
        cursor_over(units->entries + unit->offset, units->entry_bytes - unit->offset);
    size_t offset_size, header_size;
    take_contents(&rest, &offset_size);
    if (rest.failed) return false;
    size_t size = units->entry_bytes - unit->offset - cursor_left(&rest);
    if (units->is_large) advise(units, units->entries + unit->offset, size, MADV_WILLNEED);
    Dwarf_Off next;
    return (!units->is_scanned && open_alone(units, unit, size)) ||
           (!dwarf_next_unit(units->own.dwarf, unit->offset, &next, &header_size, NULL, NULL, NULL,
                             NULL, NULL, NULL) &&
            dwarf_offdie(units->own.dwarf, unit->offset + header_size, &unit->top));
}

Dwarf_Die *debug_units_top(struct debug_units *units, uint32_t id) {
    struct debug_unit *unit = &units->all.items[id];
    if (unit->top.addr || (open_unit(units, unit) && dwarf_tag(&unit->top) > 0)) return &unit->top;
    unit->top.addr = NULL;
    debug_units_note_damage(units, "a compilation unit is unreadable");
    return NULL;
}

static struct error *open_dwarf(struct debug_dwarf_file *file, Elf *elf) {
    TRY(debug_sections_unpack(elf, &file->unpacked));
    file->dwarf =
        dwarf_begin_elf(file->unpacked.elf ? file->unpacked.elf : elf, DWARF_C_READ, NULL);
    return file->dwarf ? NULL : error_new("%s", dwarf_errmsg(-1));
}

struct error *debug_units_open(struct debug_units *units, Elf *elf, Elf *shared,
                               uint64_t code_start) {
    units->code_start = MAX(code_start, 1);
    TRY(open_dwarf(&units->own, elf));
    if (shared) TRY(open_dwarf(&units->shared, shared));
    if (shared) dwarf_setalt(units->own.dwarf, units->shared.dwarf);
    const Elf_Data *entries = data_of(dwarf_getelf(units->own.dwarf), ".debug_info");
    if (!entries) return error_new(".debug_info is unreadable");
    units->entries = entries->d_buf;
    units->entry_bytes = entries->d_size;
    units->is_large = entries->d_size >= LARGE_SECTION_BYTES;
    stop_reading_ahead(units);
    read_range_sets(units, elf);
    return NULL;
}

static void close_dwarf(struct debug_dwarf_file *file) {
    dwarf_end(file->dwarf);
    mapped_elf_free(&file->unpacked);
}

void debug_units_close(struct debug_units *units) {
    VECTOR_FOR_EACH (unit, &units->all) close_alone(unit);
    VECTOR_FREE(&units->all);
    id_map_free(&units->by_offset);
    range_index_free(&units->by_address);
    close_dwarf(&units->own);
    close_dwarf(&units->shared);
}

/* The compilation units of a file with DWARF, found by address. With .debug_aranges, no unit is
 * touched until an address falls in it. An address that is not listed there, as none of clang's is,
 * costs one look at the head of every unit. */
#pragma once

#include "base/error.h"
#include "base/id_map.h"
#include "image/mapped_elf.h"
#include "symbols/range_index.h"

#include <elfutils/libdw.h>

struct debug_unit {
    uint64_t offset;
    Dwarf_Die top; /* Its address is NULL until it is needed. */
    Dwarf *alone;  /* If not NULL, `top` is in this, which has no other unit. */
};

struct debug_dwarf_file {
    struct mapped_elf unpacked;
    Dwarf *dwarf;
};

/* Zeroed, it is closed. */
struct debug_units {
    struct debug_dwarf_file own, shared;
    uint64_t code_start;
    uint8_t *entries; /* .debug_info */
    size_t entry_bytes;
    bool is_large, is_scanned;
    VECTOR(struct debug_unit) all;
    struct id_map by_offset;
    struct range_index by_address;
    const char *damage; /* The first that was met, or NULL. */
};

/* The arguments are those of debug_info_open. Close it even if this fails. */
MUST_CHECK struct error *debug_units_open(struct debug_units *units, Elf *elf, Elf *shared,
                                          uint64_t code_start);
/* Reads the head of every unit, the first time. Then `all` has each unit that has code. */
void debug_units_scan(struct debug_units *units);
/* The first entry of one of `all`, or NULL if it is damaged. It moves when `all` grows. */
Dwarf_Die *debug_units_top(struct debug_units *units, uint32_t id);

/* Adds the code of an entry to `index`. Returns its first address, or 0 if it has none. */
uint64_t debug_units_add_ranges(struct debug_units *units, struct range_index *index,
                                Dwarf_Die *entry, uint32_t id, uint32_t rank);
void debug_units_note_damage(struct debug_units *units, const char *what);
void debug_units_close(struct debug_units *units);

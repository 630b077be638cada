/* Names code that linkers and the kernel leave without symbols, from what it jumps to. This knows
 * x86-64, i386 and ARM64; on another CPU such code stays unnamed. A zeroed table is empty. */
#pragma once

#include "symbols/symbol_table.h"

struct stub {
    uint64_t start, end;
    const char *target;
    struct symbols_frame *frame; /* Made when first wanted. */
};

struct stub_table {
    VECTOR(struct stub) stubs;
    VECTOR(const char *) targets; /* Of each relocation, or NULL. */
    struct id_map by_slot;
    uint64_t slots_start, slots_size; /* Of .got. */
    struct arena arena;
};

/* Finds the PLT's entries. `symbols` names the targets that are chosen at load time. */
void stub_table_read(struct stub_table *table, Elf *elf, struct symbol_table *symbols);
/* The frame "memcpy@plt", or NULL. */
const struct symbols_frame *stub_table_find(struct stub_table *table, uint64_t address);
/* As symbols_name_slot. */
const char *stub_table_name_slot(struct stub_table *table, uint64_t address);
void stub_table_free(struct stub_table *table);

/* Where a function of `symbols` is only a jump, gives its name to the target too. */
void stubs_name_jump_targets(Elf *elf, struct symbol_table *symbols);

/* Functions, inlined calls and lines from DWARF. A compilation unit is read and indexed when an
 * address first falls in it. */
#pragma once

#include "base/error.h"
#include "image/symbol_folders.h"
#include "symbols/symbol_table.h"

struct debug_info;

/* `shared` is the file that dwz made, or NULL. Whatever is described below `code_start` was
 * discarded by the linker. `folders`, which may be NULL, are searched for .dwo files. Each file is
 * that of a mapped_elf on a descriptor. All of these must outlive the result. */
MUST_CHECK struct error *debug_info_open(Elf *elf, Elf *shared, struct symbol_folders *folders,
                                         struct symbol_table *symbols, uint64_t code_start,
                                         struct debug_info **info);

/* Appends the frames at `address`, if any. The first has no symbol where only the line is known. */
void debug_info_find(struct debug_info *info, uint64_t address, symbols_frames *frames);

struct symbols_build debug_info_find_build(struct debug_info *info, uint64_t address);

/* As symbols_find_label and symbols_name_label. */
uint32_t debug_info_find_label(struct debug_info *info, uint64_t address, const char *name,
                               const char **file);
const char *debug_info_name_label(const struct debug_info *info, uint64_t address);

/* Visits every inlined call, which reads all the units. */
void debug_info_list_inlined(struct debug_info *info, symbols_inlined_visitor *visit,
                             void *context);

/* Whether the units claim to describe more than so much code. */
bool debug_info_covers(struct debug_info *info, uint64_t code_bytes);

/* The first damage that was met so far, or NULL. A damaged unit gives no frames. */
const char *debug_info_damage(const struct debug_info *info);
/* The first .dwo file that was needed so far and is absent or of another build, or NULL. */
const char *debug_info_missing_split_file(const struct debug_info *info);

void debug_info_close(struct debug_info *info);

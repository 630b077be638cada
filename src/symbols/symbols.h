/* Turns the link-time addresses of one ELF image into functions, inlined calls and lines, from the
 * best that there is: DWARF in the image or in its debug file, then symbol tables.
 *
 * Nothing here fails. What is damaged or missing costs its names, and symbols_problem says why.
 * But libdw can crash or hang on a hostile file, so a recorder calls this from another process. */
#pragma once

#include "image/debug_file.h"
#include "symbols/symbol_table.h"

enum symbols_detail {
    SYMBOLS_NOTHING,
    SYMBOLS_EXPORTS, /* Stripped: dynamic symbols only. */
    SYMBOLS_FUNCTIONS,
    SYMBOLS_LINES,
};

struct symbols;

/* Reads no more than `limit` calls for. `image` must outlive the result. */
struct symbols *symbols_open(Elf *image, const struct debug_search *search,
                             enum symbols_detail limit);

/* Replaces `frames` by those at `address`, or by none. `function_address` is where the unwind entry
 * that holds it starts, or else `address`. The strings last until symbols_close. */
void symbols_find(struct symbols *symbols, uint64_t address, uint64_t function_address,
                  symbols_frames *frames);

/* The code of the symbol that holds `address`. False if there is none with a size. */
bool symbols_find_extent(struct symbols *symbols, uint64_t address, uint64_t *start,
                         uint64_t *size);
struct symbols_build symbols_find_build(struct symbols *symbols, uint64_t address);
/* The function or stub at `address`, or NULL. It reads no debug information. */
const char *symbols_name_function(struct symbols *symbols, uint64_t address);
/* "memcpy@got" for a slot that the loader fills, "@got" if it has no name, and otherwise NULL. */
const char *symbols_name_slot(struct symbols *symbols, uint64_t address);

/* The line of a label in the C function at `address`, or 0. */
uint32_t symbols_find_label(struct symbols *symbols, uint64_t address, const char *name,
                            const char **file);

/* After a search of its function for a label, the name of the first at `address`. Or NULL. */
const char *symbols_name_label(const struct symbols *symbols, uint64_t address);

/* Visits every inlined call. False if there is no debug information to tell of them. */
bool symbols_list_inlined(struct symbols *symbols, symbols_inlined_visitor *visit, void *context);

/* Where only a small part of the image has lines, it has SYMBOLS_LINES once one has been found. */
enum symbols_detail symbols_detail(const struct symbols *symbols);
/* A sentence on the first thing that has cost names so far, or NULL. */
const char *symbols_problem(const struct symbols *symbols);
/* The separate debug file that is used. It is empty if there is none. */
const struct debug_file *symbols_debug_file(const struct symbols *symbols);
/* The build id of a debug file that would give lines but was not found, or NULL. */
const char *symbols_wanted_build_id(const struct symbols *symbols);

struct symbol_table *symbols_table(struct symbols *symbols);

/* Accepts NULL. */
void symbols_close(struct symbols *symbols);

/* Copies a hot function out of its image, with the lines of its instructions, the names of what it
 * calls, and how it was compiled. It runs in the naming helper. Zeroed, it has copied nothing. */
#pragma once

#include "base/buffer.h"
#include "base/id_map.h"
#include "store/records.h"
#include "symbols/symbols.h"

struct namer_code {
    struct id_map copied; /* By address. */
};

/* Appends the function that holds `location`, encoded as in store/code.h. Appends nothing if its
 * extent is not known, it is too large, or it was copied before. */
void namer_code_copy(struct namer_code *state, Elf *image, struct symbols *symbols,
                     const struct store_location *location, struct buffer *out);
/* The same for code that is given, since a debug file has none. */
void namer_code_describe(Elf *debug_file, struct symbols *symbols, uint64_t address,
                         const struct buffer *bytes, struct buffer *out);

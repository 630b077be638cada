/* What proves that a file is of one build: its build id or, where it has none, checksums. */
#pragma once

#include "image/build_id.h"

/* Zeroed, it proves nothing. Plain data, so that it can be sent. */
struct identity {
    struct build_id build_id;
    /* These are 0 where there is a build id. */
    uint64_t contents;   /* Of all that is loaded from the file, which stripping leaves alone. */
    uint64_t debug_link; /* The CRC-32 of its debug file plus 1, or 0 if it names none. */
};

/* Reads the whole of a file that has no build id. */
struct identity identity_of(Elf *elf);
/* The `debug_link` of the binaries that name this file as their debug file. */
uint64_t identity_as_debug_file(Elf *elf);
/* The name in .gnu_debuglink, which lasts as long as `elf`, or NULL. */
const char *identity_read_debug_link(Elf *elf, uint64_t *debug_link);
/* DWARF 5's form of the link to a file that dwz made, which that file holds too. Returns its path,
 * or NULL. */
const char *identity_read_supplement(Elf *elf, struct build_id *id);

bool identity_is_known(const struct identity *identity);
/* Older perf keeps 20 bytes of every id, padded with zeros or cut. */
bool identity_is_same_id(const char *recorded, const char *found);
/* False for a debug file, which has only the headers of its binary's code. */
bool identity_has_code(Elf *elf);

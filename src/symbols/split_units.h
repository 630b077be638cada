/* Split DWARF, where a unit in the binary is a skeleton, and the rest of it is in a .dwo file. */
#pragma once

#include "image/symbol_folders.h"

#include <elfutils/libdw.h>

/* The name of the .dwo file, or NULL if `top` is not the first entry of a skeleton. */
const char *split_units_file_name(Dwarf_Die *top);
/* Finds the rest of a skeleton in the folders, which may be NULL, or else where the compiler wrote
 * it. libdw checks that the two are of one build. The skeleton's file must be a mapped_elf. */
bool split_units_find(Dwarf_Die *top, struct symbol_folders *folders, Dwarf_Die *split);

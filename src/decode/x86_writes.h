/* Which general registers an x86 instruction writes, from its fields alone. */
#pragma once

#include "decode/x86_layout.h"

/* A bit for each, by its encoding. Only for an instruction that goes on to the next. Those that
 * only a kernel may run are left out. */
uint32_t x86_writes(bool is_64_bit, const struct x86_layout *layout);

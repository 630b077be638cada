/* On ARM64, compilers make an atomic instruction a call of a helper such as
 * __aarch64_ldadd8_relax, which takes the best way that the CPU has ("outline atomics"). The rules
 * see such a call as the one instruction that it stands for. */
#pragma once

#include "code/atlas.h"

/* By its name, or in a stripped library by its first instructions. */
bool atomic_helpers_include(const struct store_code *code);
/* Gives the routine's calls of helpers the facts of an atomic instruction. They stay calls. */
void atomic_helpers_mark_calls(const struct atlas *atlas, struct routine *routine);

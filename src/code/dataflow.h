/* Where the values in a routine's registers come from. Instructions are taken in the order of their
 * addresses, which is right for the short stretches that matter here. */
#pragma once

#include "code/routine.h"

/* The nearest instruction before `at` that writes any of the registers, or ID_NONE. Code that only
 * a jump leads to comes after that jump, and not after whatever lies above it. */
uint32_t dataflow_writer(const struct routine *routine, uint32_t at, uint64_t registers);
/* Whether the registers have the same values each time that a loop comes to `at`. */
bool dataflow_is_invariant(const struct routine *routine, uint32_t loop, uint32_t at,
                           uint64_t registers);
/* The same for what the instruction at `at` loads. */
bool dataflow_loads_invariant(const struct routine *routine, uint32_t loop, uint32_t at);
/* Whether a register, at `at`, is a copy of what the loop loads from a new address in each lap. */
bool dataflow_is_next_item(const struct routine *routine, uint32_t loop, uint32_t at,
                           uint64_t registers);
/* Whether each branch of a loop depends on a counter alone. */
bool dataflow_only_counts(const struct routine *routine, uint32_t loop);

/* The user registers in a perf sample, for any CPU on any host. */
#pragma once

#include "base/cpu.h"
#include "sampler/event.h"

/* The sample_regs_user that has what the unwinder needs of programs for that CPU. */
uint64_t perf_registers_mask(enum cpu_kind kind);

/* Sets the stack's CPU and registers from `values`, one for each bit of the mask, that a kernel for
 * `host` took. A 32-bit ARM program has none that dwell can use, and gets an address with no code.
 */
void perf_registers_read(enum cpu_kind host, uint64_t abi, const uint64_t *values,
                         struct event_stack *stack);

/* Rows that are worked out from ARM64 code, whose return address may be in a register. */
#pragma once

#include "unwind/cfi_row.h"
#include "unwind/code.h"
#include "unwind/path.h"

/* The row at a function's entry, or at its return, with `pushed_bytes` on the stack. */
struct cfi_row linked_row_without_frame(const struct cpu *cpu, int64_t pushed_bytes);

/* The row at the start of a path, given the row `at_end` of it. */
bool linked_row_before(const struct cpu *cpu, const struct path *path, const struct cfi_row *at_end,
                       struct cfi_row *row);

/* For a call in a function that never returns, and so has no epilogue to follow: the row by the
 * nearest prologue before `return_address`. */
bool linked_row_from_prologue(struct code *code, uint64_t return_address, struct cfi_row *row);

/* Whether the straight run of code up to `address` has begun to take its frame down. */
bool linked_row_follows_epilogue(struct code *code, uint64_t address);

/* Puts right two mistakes in glibc's unwind data. */
void linked_row_mend(struct code *code, uint64_t address, struct cfi_row *row);

/* Recognises the code that a signal handler returns to, for C libraries and runtimes that give it
 * no unwind data. */
#pragma once

#include "unwind/cfi_row.h"
#include "unwind/code.h"

/* If the code at `address` returns from a signal, gives the row that restores the interrupted
 * registers from what the kernel put on the stack. */
bool signal_return_find_row(struct code *code, uint64_t address, struct cfi_row *row);

/* The same for a thread that is anywhere in that code, on ARM64, whose kernel describes none of it.
 */
bool signal_return_find_row_within(struct code *code, uint64_t address, struct cfi_row *row);

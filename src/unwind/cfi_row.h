/* The full interpreter of call frame instructions: from an entry and an address, to how the
 * caller's registers are found there. */
#pragma once

#include "unwind/cfi_table.h"

enum cfi_rule_kind {
    CFI_UNSPECIFIED, /* Unchanged if calls preserve the register, and otherwise lost. */
    CFI_UNDEFINED,
    CFI_SAME,
    CFI_AT_OFFSET,     /* Saved at the CFA plus `offset`. */
    CFI_IS_OFFSET,     /* The CFA plus `offset`. */
    CFI_IN_REGISTER,   /* Register `number` plus `offset`. */
    CFI_AT_EXPRESSION, /* Saved where the expression says. */
    CFI_IS_EXPRESSION,
};

struct cfi_rule {
    enum cfi_rule_kind kind;
    uint32_t number;
    int64_t offset;
    const uint8_t *expression;
    size_t expression_size;
};

struct cfi_row {
    /* The canonical frame address: the caller's stack pointer before its call. */
    struct cfi_rule cfa;
    struct cfi_rule registers[CPU_MAX_REGISTERS];
    uint8_t return_column;
    bool signal_frame;
};

/* False if the instructions are damaged or unknown. Expressions point into the entry's section. */
bool cfi_row_at(const struct cfi_entry *entry, uint64_t address, struct cfi_row *row);

/* For ARM64: whether the entry sets up a frame and never takes it down. Before version 15, LLVM
 * wrote such entries, which are right only at calls. */
bool cfi_row_omits_epilogues(const struct cfi_entry *entry);

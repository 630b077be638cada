/* How to get from a frame to its caller's, in a form that is small and quick to apply. Nearly all
 * rows fit it; the rest keep their full row. */
#pragma once

#include "base/arena.h"
#include "unwind/cfi_row.h"
#include "unwind/frame.h"

enum rule_kind {
    RULE_NONE,
    RULE_ROOT,   /* There is no caller. */
    RULE_SIMPLE, /* The CFA is a register plus an offset, with the return address just below it. */
    RULE_LINKED, /* The same, but with the return address in the link register or its slot. */
    RULE_ROW,
    RULE_STUB, /* A PLT stub, which has pushed up to two words on top of the return address. */
};

/* The second is for ARM64's x19 to x30. */
enum { RULE_MAX_SAVED = 6, RULE_AREA_REGISTERS = 12 };

struct rule {
    uint8_t kind;
    uint8_t cfa_register, saved_count;
    bool signal_frame;
    int32_t cfa_offset;
    union {
        struct {
            uint8_t number;
            uint8_t words_below_cfa;
        } saved[RULE_MAX_SAVED];
        struct {
            int32_t offset; /* From the CFA to the word before the lowest slot. */
            uint8_t words[RULE_AREA_REGISTERS]; /* From there. 0 for one that is not saved. */
        } area;
        const struct cfi_row *row;
    };
};

/* A row that does not fit is copied to `arena`. */
struct rule rule_from_row(const struct cpu *cpu, const struct cfi_row *row, struct arena *arena);

/* The rule of a function that keeps the usual frame pointer. */
struct rule rule_frame_pointer(const struct cpu *cpu);

/* The rule at an x86 function's entry, after `pushed_words` pushes of no interest. */
struct rule rule_entry(const struct cpu *cpu, unsigned pushed_words);

/* Turns `frame` into its caller's by a simple rule or a row. A failure leaves it as it was. */
enum unwind_end rule_apply(const struct rule *rule, struct frame *frame);

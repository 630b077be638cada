/* An image's machine code, for the analyses that read it. Addresses are link-time addresses. */
#pragma once

#include "decode/instruction.h"

enum { CODE_WINDOW_BYTES = 512 };

struct code {
    const struct cpu *cpu;
    uint64_t start, end; /* All executable segments lie between these. */
    /* Returns how many bytes it read, which is fewer at the end of a segment. */
    size_t (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
    uint64_t window_start;
    size_t window_size;
    uint8_t window[CODE_WINDOW_BYTES];
};

/* On ARM64, where a jump or a call by a slot takes several instructions, the last stands for all.
 */
bool code_decode(struct code *code, uint64_t address, struct instruction *instruction);
/* One ARM64 instruction by itself, for a reader that goes backwards. */
bool code_decode_back(struct code *code, uint64_t address, struct instruction *instruction);
/* The call that would return to `address`, if there is one. */
bool code_decode_call_before(struct code *code, uint64_t address, struct instruction *call);
bool code_matches(struct code *code, uint64_t address, const void *bytes, size_t size);

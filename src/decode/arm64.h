/* decode/instruction.h for ARM64. It needs no library, and takes any word for an instruction. */
#pragma once

#include "decode/instruction.h"

enum { ARM64_INSTRUCTION_BYTES = 4 };

/* svc #0 */
#define ARM64_SYSTEM_CALL UINT32_C(0xd4000001)

/* Quick tests for searching much code. Whether it is b or bl to `target`. */
static inline bool arm64_branches_to(uint32_t word, uint64_t address, uint64_t target) {
    return (word & 0x7fffffff) == (0x14000000 | ((target - address) / 4 & 0x3ffffff)) &&
           target - address + (1 << 27) < 1 << 28;
}

/* Whether it is br or blr, with or without authentication. */
static inline bool arm64_branches_by_register(uint32_t word) {
    return (word & 0xfec00000) == 0xd6000000;
}

void arm64_instruction_decode(uint32_t word, uint64_t address, struct instruction *instruction);

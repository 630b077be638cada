/* What the files that give the facts of an ARM64 instruction share. Each takes one of the groups
 * into which Arm's manual sorts the encodings. Only decode/ includes this.
 *
 * The facts are read from the bits, so they need no library, and hold for what Capstone lacks.
 * Within a group, a word that the manual leaves unused may be taken for its neighbour. */
#pragma once

#include "decode/facts.h"

/* Where a register's number is in a word. `RT` is what is loaded or stored. */
enum arm64_place { RD = 0, RT = 0, RN = 5, RA = 10, RT2 = 10, RM = 16, RS = 16 };

/* Bits `high` down to `low`. */
static inline uint32_t field(uint32_t word, unsigned high, unsigned low) {
    return word >> low & ((2U << (high - low)) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned high, unsigned low) {
    int64_t sign = INT64_C(1) << (high - low);
    return (field(word, high, low) ^ sign) - sign;
}

static inline bool bit(uint32_t word, unsigned place) {
    return word >> place & 1;
}

/* The number 31 is the stack pointer in some instructions, and zero in the others. */
static inline uint64_t general_or_stack(uint32_t word, enum arm64_place place) {
    return CPU_BIT(word >> place & 31);
}

static inline uint64_t general(uint32_t word, enum arm64_place place) {
    return general_or_stack(word, place) & ~CPU_BIT(ARM64_SP);
}

static inline uint64_t vector(uint32_t word, enum arm64_place place) {
    return general_or_stack(word, place) << FACTS_FIRST_FLOAT_REGISTER;
}

/* `count` consecutive ones, of which the first follows the last. */
static inline uint64_t vectors(uint32_t word, enum arm64_place place, unsigned count) {
    uint64_t set = 0;
    for (unsigned i = 0; i < count; i++) set |= vector((word >> place) + i, RD);
    return set;
}

/* They are given facts with only a size. False for a word that is no instruction. */
bool arm64_describe_memory(uint32_t word, uint64_t address, struct facts *facts);
void arm64_describe_float(uint32_t word, struct facts *facts);
void arm64_describe_simd(uint32_t word, struct facts *facts);
void arm64_describe_sve(uint32_t word, struct facts *facts);

/* arm64_text.c: as in struct instruction_set. */
bool arm64_write(const uint8_t *bytes, size_t size, uint64_t address, struct buffer *text);
const char *arm64_why_no_text(void);

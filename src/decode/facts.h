/* What an instruction does, in words that hold on any CPU, and how it is written. Listings, loops
 * and advice see instructions through this alone. An instruction set is found by the name that a
 * profile stores, so it need not be that of the machine at hand. decode/facts_reader.h adds what
 * takes several instructions to see. */
#pragma once

#include "base/buffer.h"
#include "decode/instruction.h"

enum operation {
    OPERATION_OTHER,
    OPERATION_MOVE, /* A copy, a load or a store. */
    OPERATION_ADD,  /* Of integers: also subtraction, and working out an address. */
    OPERATION_DIVIDE,
    OPERATION_FLOAT_ADD,
    OPERATION_FLOAT_MULTIPLY,
    OPERATION_FLOAT_MULTIPLY_ADD,
    OPERATION_FLOAT_EXTREME, /* The lesser or the greater. */
    OPERATION_FLOAT_DIVIDE,
    OPERATION_FLOAT_ROOT,
    OPERATION_ATOMIC, /* Changes memory indivisibly, or is a full fence. */
    OPERATION_REPEAT, /* A loop over memory in one instruction. */
};

/* A set of registers has a bit for each: general ones in its low half, and floating-point or
 * vector ones in its high half. Flags and the program counter are left out. */
enum { FACTS_FIRST_FLOAT_REGISTER = 32 };
#define FACTS_GENERAL_REGISTERS (CPU_BIT(FACTS_FIRST_FLOAT_REGISTER) - 1)

struct facts {
    uint8_t size;
    enum instruction_flow flow;
    enum instruction_target target_kind;
    uint64_t target; /* With TARGET_SLOT, the slot's address, or 0 if it is not fixed. */
    enum operation operation;
    bool is_vector; /* It computes on several values at once. A move does not. */
    bool loads, stores;
    bool clears;     /* It is the idiom that sets a register to zero. */
    bool sets_flags; /* Only where few instructions do, as on ARM64. */
    bool selects;    /* One of two floating-point values, by the flags. */
    bool retries;    /* It branches back because an atomic update was disturbed. */
    /* The registers that the result depends on, and those that take it. A call reads the first
     * floating-point argument and writes the results. */
    uint64_t reads, writes;
    /* The register that a multiply-add adds, or that a division divides by. 0 for memory. */
    uint64_t operand;
    /* The constant that an addition adds to the register that it writes, or that a load or store
     * adds to `advanced`. Otherwise 0. */
    int64_t step;
    /* If it loads or stores: the registers that the address is made of, and the constant beside
     * them, which is the whole address if there are none. */
    uint64_t address_reads;
    int64_t displacement;
    uint64_t index;         /* Of those registers, the one that is multiplied by `scale`, if any. */
    uint64_t advanced;      /* Of those, the one that it then moves on. It is in `writes` too. */
    uint64_t fixed_address; /* What it loads, stores or works out, if that is known. Or 0. */
    uint8_t scale;
    uint8_t literal_size; /* Of the constant that it loads from among the code, or 0. */
};

struct instruction_set {
    const char *architecture; /* As uname -m has it. */
    uint16_t elf_machine;
    uint8_t least_size; /* How far to step over bytes that are no instruction. */
    uint64_t stack_pointer, frame_pointer, first_argument; /* Sets of one register, or empty. */
    /* Both are false if `bytes`, which lie at `address`, do not start with an instruction. */
    bool (*describe)(const uint8_t *bytes, size_t size, uint64_t address, struct facts *facts);
    bool (*write)(const uint8_t *bytes, size_t size, uint64_t address, struct buffer *text);
    /* Why `write` gives only numbers on this machine, or NULL. The member may be NULL too. */
    const char *(*why_no_text)(void);
    /* Where there is no push, the registers that a function keeps in its frame for its caller. */
    uint64_t saved_by_stores;
};

extern const struct instruction_set instruction_set_x86_64, instruction_set_x86_32,
    instruction_set_arm64;

/* Both are NULL for a CPU that this dwell does not know. */
const struct instruction_set *instruction_set_named(const char *architecture);
const struct instruction_set *instruction_set_of_elf(uint16_t machine);

static inline bool facts_is_float_arithmetic(const struct facts *facts) {
    return facts->operation >= OPERATION_FLOAT_ADD && facts->operation <= OPERATION_FLOAT_ROOT;
}

/* Machine instructions, reduced to where they go next and what they do to general registers.
 * Registers have their DWARF numbers. */
#pragma once

#include "base/cpu.h"

#include <stddef.h>

enum { INSTRUCTION_MAX_BYTES = 15 };

enum instruction_flow {
    FLOW_NEXT,
    FLOW_PADDING, /* Does nothing, or only marks a function's entry. */
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH, /* To the target or to the next. */
    FLOW_RETURN,
    FLOW_SYSTEM_CALL,
    FLOW_TRAP, /* Never goes on. */
};

enum instruction_target {
    TARGET_NONE,
    TARGET_DIRECT,   /* `target` is where it goes. */
    TARGET_SLOT,     /* Through one fixed word of memory, as calls between libraries go. */
    TARGET_COMPUTED, /* Through a register or a table. */
};

enum instruction_effect {
    EFFECT_OTHER, /* Only `written` says what changes. */
    EFFECT_PUSH,  /* Of `source`, which may be CPU_NO_REGISTER. */
    EFFECT_POP,   /* Into `destination`, which may be CPU_NO_REGISTER. */
    EFFECT_MOVE,  /* destination = source + amount */
    EFFECT_LOAD,  /* destination = the word at source + amount */
    EFFECT_ALIGN, /* destination is rounded down to a multiple of amount */
    EFFECT_LEAVE, /* The stack pointer takes the frame pointer, which is then popped. */
    /* Only ARM64 has the rest. */
    EFFECT_STORE,    /* The word at source + amount = destination, which may be CPU_NO_REGISTER */
    EFFECT_CONSTANT, /* destination = amount */
    EFFECT_SUM,      /* destination = source + amount * second */
};

struct instruction {
    uint8_t size;
    enum instruction_flow flow;
    enum instruction_target target_kind;
    uint64_t target;
    enum instruction_effect effect;
    uint8_t destination, source; /* On ARM64, `source` is also what a jump or a return goes by. */
    /* ARM64 may load or store `second` in the following word too, and then advance `source`. Either
     * register of a pair may be CPU_NO_REGISTER. */
    bool is_pair;
    uint8_t second;
    int32_t advance;
    int64_t amount;
    uint64_t written; /* A bit for each register changed. Calls and returns leave out their own. */
};

/* Decodes the instruction at the start of `bytes`, which lie at `address`. */
bool instruction_decode(const struct cpu *cpu, const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *instruction);

/* Decodes a call that ends exactly where `bytes` do, at `end_address`. Where several readings are
 * possible, a direct call to within [code_start, code_end) is preferred. */
bool instruction_decode_call_before(const struct cpu *cpu, const uint8_t *bytes, size_t size,
                                    uint64_t end_address, uint64_t code_start, uint64_t code_end,
                                    struct instruction *call);

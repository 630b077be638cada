/* Follows what a run of instructions does to registers and to the stack, in terms of the registers
 * at its start. */
#pragma once

#include "decode/instruction.h"

enum { PATH_MAX_STORES = 16 };

struct path_value {
    enum { VALUE_UNKNOWN, VALUE_SUM, VALUE_WORD_AT_SUM, VALUE_CONSTANT } kind;
    uint8_t base;
    int64_t offset;
};

struct path {
    uint64_t address;
    bool after_call;
    bool leaving;  /* It has restored a register for its caller, and has not branched since. */
    bool straight; /* No branch or call so far. */
    struct path_value registers[CPU_MAX_REGISTERS];
    struct {
        struct path_value place, value;
    } stores[PATH_MAX_STORES];
    size_t store_count;
};

void path_begin(struct path *path, const struct cpu *cpu, uint64_t address);

/* Does all but go to the next instruction. */
void path_apply(struct path *path, const struct cpu *cpu, const struct instruction *instruction);

void path_forget(struct path *path, uint64_t registers);
struct path_value path_load(const struct path *path, struct path_value place);
struct path_value path_plus(struct path_value value, int64_t amount);

/* Whether it is just what register `number` held at the start. */
static inline bool path_is_register(struct path_value value, unsigned number) {
    return value.kind == VALUE_SUM && value.base == number && !value.offset;
}

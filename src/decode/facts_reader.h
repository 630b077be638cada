/* Takes a function's instructions in the order of their addresses, and adds to the facts of each
 * what only those before it show. ARM64 needs that: it makes an address in two instructions, keeps
 * constants among its code, and repeats an atomic update until nothing has come between. */
#pragma once

#include "base/id_map.h"
#include "base/vector.h"
#include "decode/facts.h"

struct facts_addresses {
    uint64_t known; /* The general registers that hold one. */
    uint64_t values[FACTS_FIRST_FLOAT_REGISTER];
};

/* Set the first four members. */
struct facts_reader {
    const struct instruction_set *set;
    const uint8_t *bytes;
    size_t size;
    uint64_t address; /* Of the next instruction. */
    struct facts_addresses now;
    VECTOR(struct facts_addresses) at_jumps;
    struct id_map jump_by_target, literals;
    bool has_ended_path;
    uint64_t compared;       /* The registers that the flags were last set from. */
    uint64_t exclusive_load; /* The address of the last one. */
    uint64_t failure;        /* The register that says whether its store failed. */
};

/* There must be bytes left. False for those that are no instruction, which then have only a size.
 */
bool facts_reader_next(struct facts_reader *reader, struct facts *facts);
void facts_reader_free(struct facts_reader *reader);

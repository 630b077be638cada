/* Decoding for the x86-64 files of this folder. */
#pragma once

#include "count/code.h"
#include "decode/x86_compact.h"

struct decoded {
    struct x86_layout raw;
    enum instruction_flow flow;
    uint64_t address, end;
    uint64_t target;  /* Of a direct call or jump, or 0. */
    uint64_t operand; /* The address of an operand that is relative to the instruction, or 0. */
    bool is_call, is_jump /* Of any kind. */, is_last /* It never goes on to the next. */;
};

/* Whether it has this opcode of one byte. */
static inline bool decoded_is(const struct decoded *decoded, uint8_t opcode) {
    return x86_layout_is(&decoded->raw, X86_MAP_PLAIN, opcode);
}

/* The instruction at `address`, if it lies wholly in `span`. */
static inline bool decode_at(struct code_span span, uint64_t address, struct decoded *decoded) {
    enum { OPCODE_HLT = 0xf4, OPCODE_IRET = 0xcf, OPCODE_UD2 = 0x0b };
    struct x86_layout *raw = &decoded->raw;
    uint64_t offset = address - span.address;
    if (offset >= span.size || !x86_layout_read(true, span.bytes + offset, span.size - offset, raw))
        return false;
    enum instruction_flow flow = decoded->flow = x86_flow(raw);
    decoded->address = address;
    decoded->end = address + raw->size;
    decoded->target = raw->is_direct ? decoded->end + (uint64_t)raw->immediate : 0;
    decoded->operand = raw->is_relative ? decoded->end + (uint64_t)raw->displacement : 0;
    decoded->is_call = flow == FLOW_CALL;
    decoded->is_jump = flow == FLOW_JUMP || flow == FLOW_BRANCH;
    decoded->is_last = flow == FLOW_RETURN || flow == FLOW_JUMP ||
                       decoded_is(decoded, OPCODE_HLT) || decoded_is(decoded, OPCODE_IRET) ||
                       x86_layout_is(raw, X86_MAP_0F, OPCODE_UD2);
    return true;
}

/* The register that a memory operand is an offset from, as it is encoded. Only the stack pointer
 * may have an index beside it. */
static inline uint8_t decoded_base(const struct decoded *decoded) {
    const struct x86_layout *raw = &decoded->raw;
    return raw->index == X86_NO_REGISTER || raw->base == X86_SP ? raw->base : X86_NO_REGISTER;
}

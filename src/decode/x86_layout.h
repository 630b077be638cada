/* Splits an x86 instruction into its fields, with no library, so that the static recorder can do it
 * too. Every real instruction is split as Zydis splits it. The tables know no more than lengths, so
 * some vector encodings that no CPU defines pass as instructions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Registers in the order of their encoding, which is not DWARF's. */
// clang-format off
enum { X86_AX, X86_CX, X86_DX, X86_BX, X86_SP, X86_BP, X86_SI, X86_DI, X86_NO_REGISTER = 0xff };
// clang-format on

enum x86_encoding { X86_LEGACY, X86_VEX, X86_EVEX, X86_XOP };
enum x86_map { X86_MAP_PLAIN, X86_MAP_0F, X86_MAP_0F38, X86_MAP_0F3A };

struct x86_layout {
    uint8_t size;
    enum x86_encoding encoding;
    uint8_t map, opcode;
    uint8_t selector; /* The prefix that tells instructions of one opcode apart: 66, F2, F3 or 0. */
    uint8_t segment;  /* Its prefix, or 0. */
    uint8_t operand_bytes, address_bytes; /* As the prefixes have them. */
    bool has_rex, is_locked;
    uint8_t vector_register; /* Named by a VEX, EVEX or XOP prefix. */

    uint8_t modrm_offset; /* 0 if there is no such byte. */
    uint8_t group;        /* Its middle field, where that extends the opcode. */
    uint8_t reg;          /* The same as a register. */
    uint8_t rm;           /* Its other register, or the one in the opcode. None for memory. */

    bool has_memory, is_relative; /* Relative to the instruction's end. */
    uint8_t base, index;
    uint8_t displacement_offset;
    int64_t displacement;

    bool is_direct;    /* The immediate is the distance to a target. */
    int64_t immediate; /* The first, with its sign extended. */
};

/* False if `bytes` do not start with a whole instruction. */
bool x86_layout_read(bool is_64_bit, const uint8_t *bytes, size_t size, struct x86_layout *layout);

static inline bool x86_layout_is(const struct x86_layout *layout, enum x86_map map,
                                 uint8_t opcode) {
    return layout->encoding == X86_LEGACY && layout->map == map && layout->opcode == opcode;
}

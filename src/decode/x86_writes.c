#include "decode/x86_writes.h"

// clang-format off
enum { AX = 1 << X86_AX, CX = 1 << X86_CX, DX = 1 << X86_DX, BX = 1 << X86_BX,
       SP = 1 << X86_SP, BP = 1 << X86_BP, SI = 1 << X86_SI, DI = 1 << X86_DI };
// clang-format on

/* What each opcode writes:
 *   .  nothing       r  the register of ModRM    e  its other operand, or the one in the opcode
 *   x  both          R, E, X  the same, of one byte
 *   a  ax            d  dx        s  sp          p  sp and e          f  sp and bp
 *   ?  it depends on more than the opcode */
static const char plain_writes[] = "EeRraassEeRraas."
                                   "EeRraassEeRraass"
                                   "EeRraa.aEeRraa.a"
                                   "EeRraa.a.......a"
                                   "eeeeeeeeeeeeeeee"
                                   "sssssssspppppppp"
                                   "s?.?....srsr????"
                                   "................"
                                   "????..XxEeRrer.p"
                                   "????????ad..ss.a"
                                   "aa..????..??????"
                                   "EEEEEEEEeeeeeeee"
                                   "Ee..rr?eff.....s"
                                   "EeEeaaaa.......?"
                                   "....aa......aa.."
                                   "......??......E?";
static const char writes_after_0f[] = "??rr............"
                                      "..............?."
                                      "ee..........??.."
                                      ".???...?........"
                                      "rrrrrrrrrrrrrrrr"
                                      "r..............."
                                      "................"
                                      "..............?."
                                      "................"
                                      "EEEEEEEEEEEEEEEE"
                                      "ss?.ee??ss.eee?r"
                                      "??rerrrrr.?errrr"
                                      "Xx...r.?eeeeeeee"
                                      ".......r........"
                                      "................"
                                      "................";

static uint32_t whole(uint8_t number) {
    return number == X86_NO_REGISTER ? 0 : 1U << number;
}

/* Without a REX prefix, 4 to 7 are the second bytes of 0 to 3. */
static uint32_t of_byte(const struct x86_layout *layout, uint8_t number) {
    return whole(!layout->has_rex && number < 8 ? number & 3 : number);
}

static bool repeats(const struct x86_layout *layout) {
    return layout->selector == 0xf2 || layout->selector == 0xf3;
}

static uint32_t by_string(const struct x86_layout *layout) {
    uint32_t counter = repeats(layout) ? CX : 0;
    switch (layout->opcode & ~1) {
    case 0x6e: return counter | SI;
    case 0xa4:
    case 0xa6: return counter | SI | DI;
    case 0xac: return counter | SI | AX;
    default: return counter | DI;
    }
}

static uint32_t by_plain(bool is_64_bit, const struct x86_layout *layout) {
    uint8_t opcode = layout->opcode, group = layout->group;
    uint32_t operand = opcode & 1 ? whole(layout->rm) : of_byte(layout, layout->rm);
    switch (opcode) {
    case 0x61: return AX | CX | DX | BX | SP | BP | SI | DI;
    case 0x63: return whole(is_64_bit ? layout->reg : layout->rm);
    case 0x80 ... 0x83: return group == 7 ? 0 : operand;
    case 0x90 ... 0x97:
        return opcode == 0x90 && layout->selector == 0xf3 ? 0 : AX | whole(layout->rm);
    case 0xc6: return group ? AX : operand;
    case 0xdf: return group == 4 && !layout->has_memory ? AX : 0;
    case 0xf6:
    case 0xf7: return group < 2 ? 0 : group < 4 ? operand : opcode & 1 ? AX | DX : AX;
    case 0xff: return group < 2 ? operand : SP;
    default: return by_string(layout);
    }
}

/* 0F 01, where the whole ModRM byte extends the opcode. */
static uint32_t by_system(const struct x86_layout *layout) {
    if (layout->group == 4 || layout->has_memory) return whole(layout->rm);
    switch (0xc0 | layout->group << 3 | (layout->rm & 7)) {
    case 0xd7: return AX | BX | CX | DX; /* enclu */
    case 0xd0:                           /* xgetbv */
    case 0xee:                           /* rdpkru */
    case 0xfd: return AX | DX;           /* rdpru */
    case 0xf9: return AX | CX | DX;      /* rdtscp */
    default: return 0;
    }
}

static uint32_t by_0f(const struct x86_layout *layout) {
    uint32_t operand = whole(layout->rm);
    uint8_t group = layout->group;
    switch (layout->opcode) {
    case 0x00: return group < 2 ? operand : 0;
    case 0x01: return by_system(layout);
    case 0x1e: return operand; /* rdssp. The others are padding. */
    case 0x2c:
    case 0x2d: return repeats(layout) ? whole(layout->reg) : 0;
    case 0x31 ... 0x33: return AX | DX;
    case 0x7e: return layout->selector == 0xf3 ? 0 : operand;
    case 0xa6:
    case 0xa7: return AX | CX | DX | SI | DI; /* VIA's ciphers write some of these. */
    case 0xae: return group < 2 ? operand : 0;
    case 0xb0: return AX | of_byte(layout, layout->rm);
    case 0xb1: return AX | operand;
    case 0xba: return group > 4 ? operand : 0;
    case 0xc7: return group == 1 ? AX | DX : operand;
    default: return AX | BX | CX | DX;
    }
}

/* The same with a VEX or EVEX prefix as without. */
static uint32_t by_0f3a(const struct x86_layout *layout) {
    switch (layout->opcode) {
    case 0x14 ... 0x17: return whole(layout->rm);
    case 0x61:
    case 0x63: return CX;
    case 0xf0: return layout->encoding == X86_VEX ? whole(layout->reg) : 0;
    default: return 0;
    }
}

static uint32_t by_0f38(const struct x86_layout *layout) {
    uint32_t reg = whole(layout->reg);
    if (layout->encoding == X86_LEGACY) {
        if (layout->opcode == 0xfa || layout->opcode == 0xfb) return reg; /* encodekey */
        if (layout->opcode == 0xf1) return layout->selector == 0xf2 ? reg : 0;
        return layout->opcode == 0xf0 || (layout->opcode == 0xf6 && layout->selector) ? reg : 0;
    }
    switch (layout->opcode) {
    case 0xe0 ... 0xef: /* cmpccxadd */
    case 0xf2:
    case 0xf5:
    case 0xf7: return reg;
    case 0xf3: return whole(layout->vector_register);
    case 0xf6: return reg | whole(layout->vector_register);
    default: return 0;
    }
}

static uint32_t by_vector(const struct x86_layout *layout) {
    switch (layout->opcode) {
    case 0x2c:
    case 0x2d:
    case 0x78:
    case 0x79: return repeats(layout) ? whole(layout->reg) : 0;
    case 0x50:
    case 0x93:
    case 0xc5:
    case 0xd7: return layout->map == X86_MAP_0F ? whole(layout->reg) : 0;
    case 0x7e: return layout->selector == 0x66 ? whole(layout->rm) : 0;
    default: return 0;
    }
}

static uint32_t by_xop(const struct x86_layout *layout) {
    if (layout->map == 10) return layout->opcode == 0x10 ? whole(layout->reg) : 0;
    if (layout->map != 9) return 0;
    if (layout->opcode == 0x12) return layout->group == 1 ? whole(layout->rm) : 0;
    return layout->opcode <= 2 ? whole(layout->vector_register) : 0;
}

uint32_t x86_writes(bool is_64_bit, const struct x86_layout *layout) {
    if (layout->encoding == X86_XOP) return by_xop(layout);
    if (layout->map == X86_MAP_0F38) return by_0f38(layout);
    if (layout->map == X86_MAP_0F3A) return by_0f3a(layout);
    if (layout->encoding != X86_LEGACY) return layout->map == 6 ? 0 : by_vector(layout);
    bool is_plain = layout->map == X86_MAP_PLAIN;
    switch ((is_plain ? plain_writes : writes_after_0f)[layout->opcode]) {
    case 'r': return whole(layout->reg);
    case 'e': return whole(layout->rm);
    case 'x': return whole(layout->reg) | whole(layout->rm);
    case 'R': return of_byte(layout, layout->reg);
    case 'E': return of_byte(layout, layout->rm);
    case 'X': return of_byte(layout, layout->reg) | of_byte(layout, layout->rm);
    case 'a': return AX;
    case 'd': return DX;
    case 's': return SP;
    case 'p': return SP | whole(layout->rm);
    case 'f': return SP | BP;
    case '?': return is_plain ? by_plain(is_64_bit, layout) : by_0f(layout);
    default: return 0;
    }
}

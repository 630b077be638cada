#include "decode/x86_layout.h"

#include "base/cursor.h"
#include "base/memory.h"

enum { MAX_BYTES = 15, REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/* What follows each opcode:
 *   .  nothing       x  it is no instruction     m  ModRM     c  ModRM that names only registers
 *   b  a byte        w  two bytes                z  two or four, by the operand size
 *   v  up to eight   e  three bytes              o  an address    f  a segment and an address
 *   j, J  a distance as long as b, z             B, Z  ModRM and b, z
 *   t, T  the same for `test` alone of its group */
static const char plain_forms[] = "mmmmbz..mmmmbz.x"
                                  "mmmmbz..mmmmbz.."
                                  "mmmmbzx.mmmmbzx."
                                  "mmmmbzx.mmmmbzx."
                                  "................"
                                  "................"
                                  "..mmxxxxzZbB...."
                                  "jjjjjjjjjjjjjjjj"
                                  "BZBBmmmmmmmmmmmm"
                                  "..........f....."
                                  "oooo....bz......"
                                  "bbbbbbbbvvvvvvvv"
                                  "BBw.mmBZe.w..b.."
                                  "mmmmbb..mmmmmmmm"
                                  "jjjjbbbbJJfj...."
                                  "x.xx..tT......mm";
static const char forms_after_0f[] = "mmmmx.....x.xm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "ccccxxxxmmmmmmmm"
                                     "......x.xxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmxxmmmm"
                                     "JJJJJJJJJJJJJJJJ"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmmm...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";
static const char only_32_bit[] = "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x82\x9a\xce"
                                  "\xd4\xd5\xd6\xea";

struct reading {
    struct x86_layout *layout;
    const uint8_t *start;
    struct cursor in;
    bool is_64_bit, is_short;
    uint8_t rex;
};

static uint8_t offset_of_next(const struct reading *reading) {
    return (uint8_t)(reading->in.next - reading->start);
}

static int64_t read_signed(struct reading *reading, unsigned size) {
    uint64_t sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
    return (int64_t)((cursor_unsigned(&reading->in, size) ^ sign) - sign);
}

static uint8_t extend(const struct reading *reading, unsigned field, unsigned rex_bit) {
    return (uint8_t)((field & 7) | (reading->rex & rex_bit ? 8 : 0));
}

/* Returns the first byte after them. */
static uint8_t read_prefixes(struct reading *reading) {
    struct x86_layout *layout = reading->layout;
    for (;;) {
        uint8_t byte = cursor_u8(&reading->in);
        bool is_rex = reading->is_64_bit && byte >> 4 == 4;
        if (byte == 0x66) reading->is_short = true;
        else if (byte == 0x67) layout->address_bytes = reading->is_64_bit ? 4 : 2;
        else if (byte == 0xf0) layout->is_locked = true;
        else if (byte == 0xf2 || byte == 0xf3) layout->selector = byte;
        else if (byte == 0x64 || byte == 0x65) layout->segment = byte;
        else if ((byte & 0xe7) == 0x26)
            layout->segment = reading->is_64_bit ? layout->segment : byte;
        else if (!is_rex) return byte;
        reading->rex = is_rex ? byte : 0; /* It counts only as the last. */
    }
}

/* These bytes are also instructions, whose ModRM cannot look like the rest of a prefix. */
static enum x86_encoding find_encoding(const struct reading *reading, uint8_t first) {
    uint8_t next = cursor_left(&reading->in) ? *reading->in.next : 0;
    if (first == 0x8f) return (next & 0x1f) >= 8 ? X86_XOP : X86_LEGACY;
    if (!reading->is_64_bit && next < 0xc0) return X86_LEGACY;
    if (first == 0x62) return X86_EVEX;
    return first == 0xc4 || first == 0xc5 ? X86_VEX : X86_LEGACY;
}

static char find_vector_form(const struct x86_layout *layout) {
    bool is_evex = layout->encoding == X86_EVEX;
    if (layout->encoding == X86_XOP) return "BmZx"[MIN(layout->map - 8, 3)];
    if (layout->map == X86_MAP_0F3A) return 'B';
    if (layout->map == X86_MAP_0F38 || (is_evex && (layout->map == 5 || layout->map == 6)))
        return 'm';
    if (layout->map != X86_MAP_0F) return 'x';
    if (layout->opcode == 0x77) return is_evex ? 'x' : '.';
    return forms_after_0f[layout->opcode] == 'B' ? 'B' : 'm';
}

static char read_vector_opcode(struct reading *reading, uint8_t first) {
    static const uint8_t selectors[] = {0, 0x66, 0xf3, 0xf2};
    struct x86_layout *layout = reading->layout;
    if (reading->rex || reading->is_short || layout->selector || layout->is_locked) return 'x';
    uint8_t head = cursor_u8(&reading->in), tail = head & 0x7f;
    if (first == 0xc5) head = (head & 0x80) | 0x60 | X86_MAP_0F;
    else tail = cursor_u8(&reading->in);
    if (layout->encoding == X86_EVEX) cursor_u8(&reading->in);
    if (reading->is_64_bit) reading->rex = (uint8_t)((~head >> 5 & 7) | (tail >> 7 ? REX_W : 0));
    layout->map = head & (layout->encoding == X86_EVEX ? 0x0f : 0x1f);
    layout->selector = selectors[tail & 3];
    layout->vector_register = ~tail >> 3 & (reading->is_64_bit ? 15 : 7);
    layout->opcode = cursor_u8(&reading->in);
    return find_vector_form(layout);
}

static char read_legacy_opcode(struct reading *reading, uint8_t first) {
    struct x86_layout *layout = reading->layout;
    layout->has_rex = reading->rex;
    if (!layout->selector && reading->is_short) layout->selector = 0x66;
    layout->opcode = first;
    if (reading->is_64_bit && memchr(only_32_bit, first, sizeof only_32_bit - 1)) return 'x';
    if (first != 0x0f) return plain_forms[first];
    layout->map = X86_MAP_0F;
    layout->opcode = cursor_u8(&reading->in);
    /* AMD's extrq and insertq have two immediate bytes. */
    if (layout->opcode == 0x78 && layout->selector) return 'W';
    if (layout->opcode != 0x38 && layout->opcode != 0x3a) return forms_after_0f[layout->opcode];
    layout->map = layout->opcode == 0x38 ? X86_MAP_0F38 : X86_MAP_0F3A;
    layout->opcode = cursor_u8(&reading->in);
    return layout->map == X86_MAP_0F38 ? 'm' : 'B';
}

/* Both return the size of the displacement. */
static unsigned read_16_bit_address(struct x86_layout *layout, unsigned mode, unsigned field) {
    static const uint8_t bases[] = {X86_BX, X86_BX, X86_BP, X86_BP, X86_SI, X86_DI, X86_BP, X86_BX};
    if (!mode && field == 6) return 2;
    layout->base = bases[field];
    if (field < 4) layout->index = field & 1 ? X86_DI : X86_SI;
    return mode;
}

static unsigned read_address(struct reading *reading, unsigned mode, unsigned field) {
    struct x86_layout *layout = reading->layout;
    bool has_sib = field == X86_SP;
    if (has_sib) {
        uint8_t sib = cursor_u8(&reading->in), index = extend(reading, sib >> 3, REX_X);
        if (index != X86_SP) layout->index = index;
        field = sib & 7;
    }
    if (!mode && field == X86_BP) {
        layout->is_relative = reading->is_64_bit && !has_sib;
        return 4;
    }
    layout->base = extend(reading, field, REX_B);
    return mode == 2 ? 4 : mode;
}

static void read_modrm(struct reading *reading, bool names_registers) {
    struct x86_layout *layout = reading->layout;
    layout->modrm_offset = offset_of_next(reading);
    uint8_t modrm = cursor_u8(&reading->in), mode = modrm >> 6;
    layout->group = modrm >> 3 & 7;
    layout->reg = extend(reading, layout->group, REX_R);
    layout->has_memory = mode != 3 && !names_registers;
    layout->rm = layout->has_memory ? X86_NO_REGISTER : extend(reading, modrm, REX_B);
    if (!layout->has_memory) return;
    unsigned size = layout->address_bytes == 2 ? read_16_bit_address(layout, mode, modrm & 7)
                                               : read_address(reading, mode, modrm & 7);
    layout->displacement_offset = offset_of_next(reading);
    layout->displacement = read_signed(reading, size);
}

static unsigned immediate_bytes(const struct reading *reading, char form) {
    const struct x86_layout *layout = reading->layout;
    unsigned sized = MIN(layout->operand_bytes, 4);
    switch (form) {
    case 'b':
    case 'B':
    case 'j': return 1;
    case 'w':
    case 'W': return 2;
    case 'e': return 3;
    case 'z':
    case 'Z': return sized;
    case 'J': return reading->is_64_bit ? 4 : sized;
    case 'v': return layout->operand_bytes;
    case 'o': return layout->address_bytes;
    case 'f': return sized + 2;
    case 't': return layout->group < 2 ? 1 : 0;
    case 'T': return layout->group < 2 ? sized : 0;
    default: return 0;
    }
}

static bool is_transaction(const struct x86_layout *layout) {
    return layout->group == 7 && !layout->has_memory && !(layout->rm & 7);
}

/* The holes among the commonest opcodes, which are what gives data away. */
static bool is_defined(const struct x86_layout *layout) {
    if (layout->encoding != X86_LEGACY || layout->map != X86_MAP_PLAIN)
        return !layout->is_locked || layout->has_memory;
    if (layout->is_locked && (!layout->has_memory || (layout->opcode == 0xff && layout->group > 1)))
        return false;
    switch (layout->opcode) {
    case 0x8d: return layout->has_memory;
    case 0x8f: return !layout->group;
    case 0xc6:
    case 0xc7: return !layout->group || is_transaction(layout);
    case 0xfe: return layout->group < 2;
    case 0xff:
        return layout->group != 7 &&
               (layout->has_memory || (layout->group != 3 && layout->group != 5));
    default: return true;
    }
}

bool x86_layout_read(bool is_64_bit, const uint8_t *bytes, size_t size, struct x86_layout *layout) {
    *layout = (struct x86_layout){
        .address_bytes = is_64_bit ? 8 : 4, .base = X86_NO_REGISTER, .index = X86_NO_REGISTER};
    struct reading reading = {layout, bytes, cursor_over(bytes, MIN(size, MAX_BYTES)), is_64_bit};
    uint8_t first = read_prefixes(&reading);
    layout->encoding = find_encoding(&reading, first);
    char form = layout->encoding == X86_LEGACY ? read_legacy_opcode(&reading, first)
                                               : read_vector_opcode(&reading, first);
    if (form == 'x' || reading.in.failed) return false;
    layout->operand_bytes = reading.rex & REX_W ? 8 : reading.is_short ? 2 : 4;
    if (strchr("mcBWZtT", form)) read_modrm(&reading, form == 'c');
    else layout->rm = extend(&reading, layout->opcode, REX_B);
    layout->is_direct = form == 'j' || form == 'J' ||
                        (x86_layout_is(layout, X86_MAP_PLAIN, 0xc7) && is_transaction(layout));
    layout->immediate = read_signed(&reading, immediate_bytes(&reading, form));
    layout->size = offset_of_next(&reading);
    return !reading.in.failed && is_defined(layout);
}

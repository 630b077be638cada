/* The groups and field names are those of the Arm Architecture Reference Manual's index by
 * encoding. Register 31 is the stack pointer in some fields, and a constant zero in the others. */
#include "decode/arm64.h"

#include "base/memory.h"

enum { PAGE_BITS = 12, ALWAYS = 14, EXTEND_NONE = 3 };

static bool matches(uint32_t word, uint32_t mask, uint32_t pattern) {
    return (word & mask) == pattern;
}

static uint32_t field(uint32_t word, unsigned low, unsigned width) {
    return word >> low & ((UINT32_C(1) << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned low, unsigned width) {
    int64_t sign = INT64_C(1) << (width - 1);
    return (field(word, low, width) ^ sign) - sign;
}

static uint8_t register_or_stack(uint32_t word, unsigned low) {
    return (uint8_t)field(word, low, 5);
}

static uint8_t register_or_zero(uint32_t word, unsigned low) {
    uint8_t number = register_or_stack(word, low);
    return number == ARM64_SP ? CPU_NO_REGISTER : number;
}

static void note_write(struct instruction *instruction, uint8_t number) {
    if (number != CPU_NO_REGISTER) instruction->written |= CPU_BIT(number);
}

static void write_result(struct instruction *instruction, uint8_t number) {
    note_write(instruction, instruction->destination = number);
}

static void set_effect(struct instruction *instruction, enum instruction_effect effect,
                       uint8_t source, int64_t amount) {
    bool lacks_source = source == CPU_NO_REGISTER && effect != EFFECT_CONSTANT;
    if (instruction->destination == CPU_NO_REGISTER || lacks_source) return;
    instruction->effect = effect;
    instruction->source = source;
    instruction->amount = amount;
}

static void decode_address(uint32_t word, uint64_t address, struct instruction *instruction) {
    uint64_t offset = (uint64_t)signed_field(word, 5, 19) * 4 + field(word, 29, 2);
    if (word >> 31) address = ((address >> PAGE_BITS) + offset) << PAGE_BITS;
    else address += offset;
    set_effect(instruction, EFFECT_CONSTANT, CPU_NO_REGISTER, (int64_t)address);
}

static void decode_immediate(uint32_t word, uint64_t address, struct instruction *instruction) {
    enum { ADD = 2, ADD_WITH_TAG, LOGICAL, MOVE_WIDE };
    enum { MOVZ = 2, ANDS = 3 };
    unsigned group = field(word, 23, 3), operation = field(word, 29, 2);
    bool is_wide = word >> 31;
    bool may_set_stack = (group == ADD && !(operation & 1)) || group == ADD_WITH_TAG ||
                         (group == LOGICAL && operation != ANDS);
    write_result(instruction,
                 may_set_stack ? register_or_stack(word, 0) : register_or_zero(word, 0));
    if (group < ADD) {
        decode_address(word, address, instruction);
    } else if (group == ADD && is_wide) {
        int64_t amount = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
        set_effect(instruction, EFFECT_MOVE, register_or_stack(word, 5),
                   operation & 2 ? -amount : amount);
    } else if (group == MOVE_WIDE && operation == MOVZ) {
        uint64_t value = (uint64_t)field(word, 5, 16) << 16 * field(word, 21, 2);
        set_effect(instruction, EFFECT_CONSTANT, CPU_NO_REGISTER, (int64_t)value);
    }
}

static void decode_register(uint32_t word, struct instruction *instruction) {
    bool only_sets_flags = matches(word, 0x1fe00000, 0x1a400000) ||
                           (matches(word, 0x1fe00000, 0x1a000000) && field(word, 10, 6));
    bool is_extended_sum = matches(word, 0x3fe00000, 0x0b200000);
    if (only_sets_flags) return;
    write_result(instruction,
                 is_extended_sum ? register_or_stack(word, 0) : register_or_zero(word, 0));
    uint8_t second = register_or_zero(word, 16);
    if (matches(word, 0xffe0ffe0, 0xaa0003e0)) set_effect(instruction, EFFECT_MOVE, second, 0);
    if (is_extended_sum && word >> 31 && field(word, 10, 6) == EXTEND_NONE << 3 &&
        second != CPU_NO_REGISTER) {
        set_effect(instruction, EFFECT_SUM, register_or_stack(word, 5),
                   field(word, 30, 1) ? -1 : 1);
        instruction->second = second;
    }
}

/* Floating point, NEON and SVE, of which a few instructions have a general register for a result.
 */
static void decode_vector(uint32_t word, struct instruction *instruction) {
    static const struct {
        uint32_t mask, pattern;
    } with_result[] = {
        {0x5f22fc00, 0x1e200000}, /* fcvt to an integer */
        {0x5f27fc00, 0x1e260000}, /* fmov, fjcvtzs */
        {0x5f260000, 0x1e000000}, /* fcvt to fixed point */
        {0xbfe0ec00, 0x0e002c00}, /* smov, umov */
        {0xfffff000, 0x04bf5000}, /* rdvl */
        {0xff20f000, 0x0420e000}, /* cnt, inc, dec */
        {0xff20f000, 0x0420f000}, /* saturating inc and dec */
        {0xff3fc000, 0x25208000}, /* cntp */
        {0xff38f800, 0x25288800}, /* incp, decp */
        {0xff2ee000, 0x0520a000}, /* last, clast */
    };
    /* addvl, addpl */
    if (matches(word, 0xffa0f000, 0x04205000)) note_write(instruction, register_or_stack(word, 0));
    for (size_t i = 0; i < ARRAY_LENGTH(with_result); i++)
        if (matches(word, with_result[i].mask, with_result[i].pattern))
            note_write(instruction, register_or_zero(word, 0));
}

/* A load or store at a register plus a constant. */
struct access {
    int64_t offset;
    bool moves_base, after_access;
    bool loads;    /* Into general registers. */
    bool of_words; /* Whole general registers, either way. */
    bool is_pair;
};

static void set_access(uint32_t word, struct access access, struct instruction *instruction) {
    uint8_t base = register_or_stack(word, 5), first = register_or_zero(word, 0);
    uint8_t second = access.is_pair ? register_or_zero(word, 10) : CPU_NO_REGISTER;
    if (access.loads) note_write(instruction, first);
    if (access.loads) note_write(instruction, second);
    if (access.moves_base) note_write(instruction, base);
    if (access.of_words) {
        instruction->effect = access.loads ? EFFECT_LOAD : EFFECT_STORE;
        instruction->destination = first;
        instruction->is_pair = access.is_pair;
        instruction->second = second;
        instruction->source = base;
        instruction->amount = access.after_access ? 0 : access.offset;
        instruction->advance = access.moves_base ? (int32_t)access.offset : 0;
    } else if (access.moves_base && instruction->written == CPU_BIT(base)) {
        instruction->destination = base;
        set_effect(instruction, EFFECT_MOVE, base, access.offset);
    }
}

static void decode_pair(uint32_t word, struct instruction *instruction) {
    enum { POST_INDEX = 1 };
    unsigned size = field(word, 30, 2), mode = field(word, 23, 2);
    bool is_vector = field(word, 26, 1), loads = field(word, 22, 1);
    bool stores_tag = !is_vector && size == 1 && !loads;
    int64_t unit_bytes = stores_tag ? 16 : 4 << (is_vector ? size : size / 2);
    set_access(word,
               (struct access){signed_field(word, 15, 7) * unit_bytes, mode & 1, mode == POST_INDEX,
                               loads && !is_vector, !is_vector && size == 2, true},
               instruction);
}

static void decode_single(uint32_t word, struct instruction *instruction) {
    enum { POST_INDEX = 1, REGISTER_OFFSET = 2, WORD = 3 };
    unsigned size = field(word, 30, 2), operation = field(word, 22, 2), mode = field(word, 10, 2);
    bool is_vector = field(word, 26, 1), is_prefetch = size == WORD && operation == 2;
    struct access access = {.loads = !is_vector && operation && !is_prefetch,
                            .of_words = !is_vector && size == WORD && operation < 2};
    if (field(word, 24, 1)) {
        access.offset = (int64_t)field(word, 10, 12) << size;
    } else if (!field(word, 21, 1)) {
        access.offset = signed_field(word, 12, 9);
        access.moves_base = mode & 1;
        access.after_access = mode == POST_INDEX;
    } else {
        /* The other modes are the atomics and the authenticated loads. */
        if (access.loads || mode != REGISTER_OFFSET)
            note_write(instruction, register_or_zero(word, 0));
        if (mode == 3) note_write(instruction, register_or_stack(word, 5));
        return;
    }
    set_access(word, access, instruction);
}

static void decode_exclusive(uint32_t word, struct instruction *instruction) {
    bool is_ordered = field(word, 23, 1), loads = field(word, 22, 1), is_pair = field(word, 21, 1);
    bool compares = is_pair && (is_ordered || !(word >> 31));
    if (compares || (!loads && !is_ordered)) note_write(instruction, register_or_zero(word, 16));
    if (compares && !is_ordered) note_write(instruction, register_or_zero(word | 1 << 16, 16));
    if (compares || !loads) return;
    note_write(instruction, register_or_zero(word, 0));
    if (is_pair) note_write(instruction, register_or_zero(word, 10));
}

/* Memory tags, copies, and unscaled loads that acquire. */
static void decode_other_access(uint32_t word, struct instruction *instruction) {
    unsigned mode = field(word, 10, 2);
    bool copies = !field(word, 21, 1) && mode == 1;
    if (copies || (!mode && field(word, 22, 2))) note_write(instruction, register_or_zero(word, 0));
    if (mode & 1) note_write(instruction, register_or_stack(word, 5));
    if (copies) note_write(instruction, register_or_zero(word, 16));
}

static void decode_memory(uint32_t word, struct instruction *instruction) {
    if (matches(word, 0x38000000, 0x28000000)) decode_pair(word, instruction);
    else if (matches(word, 0x38000000, 0x38000000)) decode_single(word, instruction);
    else if (matches(word, 0x3f000000, 0x08000000)) decode_exclusive(word, instruction);
    else if (matches(word, 0x3b000000, 0x19000000)) decode_other_access(word, instruction);
    /* A literal, unless it is only prefetched. */
    else if (matches(word, 0x3f000000, 0x18000000) && word >> 30 != 3)
        note_write(instruction, register_or_zero(word, 0));
    /* NEON's structures, with a post-index. */
    else if (matches(word, 0xbe800000, 0x0c800000))
        note_write(instruction, register_or_stack(word, 5));
}

static void go_to(struct instruction *instruction, enum instruction_flow flow, uint64_t address,
                  int64_t instructions) {
    instruction->flow = flow;
    instruction->target_kind = TARGET_DIRECT;
    instruction->target = address + (uint64_t)instructions * ARM64_INSTRUCTION_BYTES;
}

/* With or without authentication. */
static void decode_indirect_branch(uint32_t word, struct instruction *instruction) {
    static const enum instruction_flow flows[] = {FLOW_JUMP, FLOW_CALL, FLOW_RETURN};
    unsigned operation = field(word, 21, 3);
    instruction->flow = operation < ARRAY_LENGTH(flows) ? flows[operation] : FLOW_TRAP;
    bool authenticates_return = instruction->flow == FLOW_RETURN && field(word, 11, 1);
    instruction->source = authenticates_return ? ARM64_LR : register_or_zero(word, 5);
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL)
        instruction->target_kind = TARGET_COMPUTED;
}

/* Signing or checking the link register leaves it the same address, so neither counts as a write.
 */
static bool is_padding(uint32_t word) {
    enum { NOP = 0, PACIASP = 25, PACIBSP = 27, BTI_C = 34 };
    unsigned hint = field(word, 5, 7);
    return matches(word, 0xfffff01f, 0xd503201f) &&
           (hint == NOP || hint == PACIASP || hint == PACIBSP || hint == BTI_C);
}

static void decode_control(uint32_t word, uint64_t address, struct instruction *instruction) {
    if (matches(word, 0x7c000000, 0x14000000))
        go_to(instruction, word >> 31 ? FLOW_CALL : FLOW_JUMP, address, signed_field(word, 0, 26));
    else if (matches(word, 0x7e000000, 0x34000000))
        go_to(instruction, FLOW_BRANCH, address, signed_field(word, 5, 19));
    else if (matches(word, 0x7e000000, 0x36000000))
        go_to(instruction, FLOW_BRANCH, address, signed_field(word, 5, 14));
    else if (matches(word, 0xff000000, 0x54000000))
        go_to(instruction, field(word, 0, 4) >= ALWAYS ? FLOW_JUMP : FLOW_BRANCH, address,
              signed_field(word, 5, 19));
    else if (matches(word, 0xfe000000, 0xd6000000)) decode_indirect_branch(word, instruction);
    else if (matches(word, 0xffe0001f, ARM64_SYSTEM_CALL)) {
        instruction->flow = FLOW_SYSTEM_CALL;
        note_write(instruction, ARM64_X0);
    } else if (matches(word, 0xff000000, 0xd4000000)) instruction->flow = FLOW_TRAP;
    else if (is_padding(word)) instruction->flow = FLOW_PADDING;
    /* mrs, sysl */
    else if (matches(word, 0xffe00000, 0xd5200000))
        note_write(instruction, register_or_zero(word, 0));
}

void arm64_instruction_decode(uint32_t word, uint64_t address, struct instruction *instruction) {
    *instruction = (struct instruction){
        .size = ARM64_INSTRUCTION_BYTES, .destination = CPU_NO_REGISTER, .source = CPU_NO_REGISTER};
    if (matches(word, 0x1c000000, 0x10000000)) decode_immediate(word, address, instruction);
    else if (matches(word, 0x1c000000, 0x14000000)) decode_control(word, address, instruction);
    else if (matches(word, 0x0a000000, 0x08000000)) decode_memory(word, instruction);
    else if (matches(word, 0x0e000000, 0x0a000000)) decode_register(word, instruction);
    else if (word >> 16) decode_vector(word, instruction);
    else instruction->flow = FLOW_TRAP; /* udf */
}

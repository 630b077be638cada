/* decode/facts.h for ARM64: the groups, and those of integers and branches. */
#include "decode/arm64_facts.h"

#include "base/cursor.h"

#include <elf.h>

enum { WORD_BYTES = 4, PAGE_BITS = 12 };

static void describe_address(uint32_t word, uint64_t address, struct facts *facts) {
    uint64_t distance = (uint64_t)signed_field(word, 23, 5) << 2 | field(word, 30, 29);
    facts->operation = OPERATION_ADD;
    facts->fixed_address =
        bit(word, 31) ? ((address >> PAGE_BITS) + distance) << PAGE_BITS : address + distance;
}

/* A comparison is a subtraction that keeps only the flags. */
static void describe_sum(uint32_t word, bool may_use_stack, struct facts *facts) {
    facts->sets_flags = bit(word, 29);
    if (may_use_stack && !facts->sets_flags) facts->writes = general_or_stack(word, RD);
    facts->reads |= may_use_stack ? general_or_stack(word, RN) : general(word, RN);
    if (facts->writes) facts->operation = OPERATION_ADD;
}

static void describe_add_constant(uint32_t word, struct facts *facts) {
    int64_t amount = (int64_t)field(word, 21, 10) << (bit(word, 22) ? 12 : 0);
    describe_sum(word, true, facts);
    if (!facts->writes) return;
    facts->step = bit(word, 30) ? -amount : amount;
    if (!amount) facts->operation = OPERATION_MOVE;
}

static void describe_bit_field(uint32_t word, struct facts *facts) {
    unsigned last = field(word, 15, 10);
    bool inserts = field(word, 30, 29) == 1;
    if (inserts) facts->reads |= facts->writes;
    /* sxtw and the like */
    else if (!field(word, 21, 16) && (last == 7 || last == 15 || last == 31))
        facts->operation = OPERATION_MOVE;
}

static void describe_with_constant(uint32_t word, uint64_t address, struct facts *facts) {
    enum { ADD = 2, ADD_TAG, LOGIC, MOVE_WIDE, BIT_FIELD, EXTRACT };
    enum { OR = 1, MOVE_ZERO = 2, AND_TEST = 3, MOVE_KEEP = 3 };
    unsigned group = field(word, 25, 23), code = field(word, 30, 29);
    facts->writes = general(word, RD);
    if (group < ADD) return describe_address(word, address, facts);
    if (group != MOVE_WIDE) facts->reads = general(word, RN);
    switch (group) {
    case ADD: return describe_add_constant(word, facts);
    case ADD_TAG:
        if (!bit(word, 22)) describe_sum(word, true, facts);
        return;
    case LOGIC:
        facts->sets_flags = code == AND_TEST;
        if (!facts->sets_flags) facts->writes = general_or_stack(word, RD);
        if (code == OR && !facts->reads) facts->operation = OPERATION_MOVE;
        return;
    case MOVE_WIDE:
        if (code == MOVE_KEEP) facts->reads = facts->writes;
        else facts->operation = OPERATION_MOVE;
        facts->clears = code == MOVE_ZERO && !field(word, 20, 5);
        return;
    case BIT_FIELD: return describe_bit_field(word, facts);
    default: facts->reads |= general(word, RM);
    }
}

static void describe_logic(uint32_t word, struct facts *facts) {
    enum { OR = 1, AND_TEST = 3 };
    facts->sets_flags = field(word, 30, 29) == AND_TEST;
    if (field(word, 30, 29) != OR || general(word, RN) || field(word, 23, 21) ||
        field(word, 15, 10))
        return;
    facts->operation = OPERATION_MOVE;
    facts->clears = !facts->reads;
}

static void describe_one_or_two_sources(uint32_t word, struct facts *facts) {
    enum { DIVIDE = 1, AUTHENTICATE = 1 };
    if (!bit(word, 30)) {
        if (field(word, 15, 11) != DIVIDE) return;
        facts->operation = OPERATION_DIVIDE;
        facts->operand = general(word, RM);
    } else if (field(word, 20, 16) != AUTHENTICATE) facts->reads = general(word, RN);
    else facts->reads = facts->writes | (field(word, 14, 13) ? 0 : general_or_stack(word, RN));
}

static void describe_with_registers(uint32_t word, struct facts *facts) {
    enum { WITH_CARRY = 0, COMPARE_IF = 2, SOURCES = 6 };
    facts->writes = general(word, RD);
    facts->reads = general(word, RN) | general(word, RM);
    if (!bit(word, 28))
        return bit(word, 24) ? describe_sum(word, bit(word, 21), facts)
                             : describe_logic(word, facts);
    /* A multiplication, which adds unless it gives the high half. */
    if (bit(word, 24)) facts->reads |= bit(word, 22) ? 0 : general(word, RA);
    else if (field(word, 23, 21) == SOURCES) describe_one_or_two_sources(word, facts);
    else if (field(word, 23, 21) == WITH_CARRY && !field(word, 15, 10))
        facts->sets_flags = bit(word, 29);
    else if (field(word, 23, 21) <= COMPARE_IF) {
        bool has_constant = field(word, 23, 21) == WITH_CARRY || bit(word, 11);
        if (has_constant) facts->reads = general(word, RN);
        facts->writes = 0;
        facts->sets_flags = true;
    }
}

static void describe_system(uint32_t word, struct facts *facts) {
    /* dmb or dsb, for both loads and stores. */
    if ((word & 0xfffff3df) == 0xd503339f) facts->operation = OPERATION_ATOMIC;
    else *(bit(word, 21) ? &facts->writes : &facts->reads) = general(word, RT);
}

static bool describe_control(const uint8_t *bytes, uint32_t word, uint64_t address,
                             struct facts *facts) {
    struct instruction plain;
    if (!instruction_decode(cpu_get(CPU_ARM64), bytes, WORD_BYTES, address, &plain)) return false;
    *facts = (struct facts){WORD_BYTES, plain.flow, plain.target_kind, plain.target};
    if (field(word, 31, 22) == 0x354) describe_system(word, facts);
    else if (facts->flow == FLOW_BRANCH && bit(word, 29)) facts->reads = general(word, RT);
    else if (facts->target_kind == TARGET_COMPUTED && facts->flow != FLOW_RETURN)
        facts->reads = general(word, RN);
    if (facts->flow != FLOW_CALL) return true;
    facts->reads |= CPU_BIT(FACTS_FIRST_FLOAT_REGISTER);
    facts->writes |= CPU_BIT(FACTS_FIRST_FLOAT_REGISTER) | CPU_BIT(ARM64_X0);
    return true;
}

/* The words that start with 16 zeroes are defined to be undefined. Matrix work lies beside them. */
static bool describe_reserved(uint32_t word, struct facts *facts) {
    facts->is_vector = bit(word, 31);
    if (!field(word, 31, 16)) facts->flow = FLOW_TRAP;
    return facts->is_vector || facts->flow == FLOW_TRAP;
}

static bool describe(const uint8_t *bytes, size_t size, uint64_t address, struct facts *facts) {
    struct cursor in = cursor_over(bytes, size);
    uint32_t word = cursor_u32(&in);
    if (in.failed) return false;
    *facts = (struct facts){WORD_BYTES};
    switch (field(word, 28, 25)) {
    case 0x0: return describe_reserved(word, facts);
    case 0x1:
    case 0x3: return false;
    case 0x2: arm64_describe_sve(word, facts); break;
    case 0x8:
    case 0x9: describe_with_constant(word, address, facts); break;
    case 0xa:
    case 0xb: return describe_control(bytes, word, address, facts);
    case 0x5:
    case 0xd: describe_with_registers(word, facts); break;
    case 0x7: arm64_describe_simd(word, facts); break;
    case 0xf: (bit(word, 30) ? arm64_describe_simd : arm64_describe_float)(word, facts); break;
    default: return arm64_describe_memory(word, address, facts);
    }
    return true;
}

const struct instruction_set instruction_set_arm64 = {
    .architecture = "aarch64",
    .elf_machine = EM_AARCH64,
    .least_size = WORD_BYTES,
    .stack_pointer = CPU_BIT(ARM64_SP),
    .frame_pointer = CPU_BIT(ARM64_FP),
    .first_argument = CPU_BIT(ARM64_X0),
    /* x19 to x30, and v8 to v15. */
    .saved_by_stores = 0xff007ff80000,
    .describe = describe,
    .write = arm64_write,
    .why_no_text = arm64_why_no_text,
};

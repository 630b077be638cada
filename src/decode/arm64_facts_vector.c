/* The facts of ARM64's floating-point, Advanced SIMD and SVE instructions. */
#include "decode/arm64_facts.h"

/* Whether `code` is among those that have a bit in `set`. */
static bool is_in(uint32_t set, unsigned code) {
    return set >> code & 1;
}

static void set_operation(uint32_t word, enum operation operation, struct facts *facts) {
    facts->operation = operation;
    if (operation == OPERATION_FLOAT_DIVIDE) facts->operand = vector(word, RM);
    if (operation == OPERATION_FLOAT_MULTIPLY_ADD) facts->reads |= facts->operand = facts->writes;
}

static void describe_conversion(uint32_t word, struct facts *facts) {
    enum { FROM_SIGNED = 2, FROM_UNSIGNED, MOVE_OUT = 6, MOVE_IN, AS_JAVASCRIPT = 3 };
    unsigned code = field(word, 18, 16);
    if (code == FROM_SIGNED || code == FROM_UNSIGNED || code == MOVE_IN)
        facts->reads = general(word, RN);
    else facts->writes = general(word, RD);
    if (code < MOVE_OUT || field(word, 20, 19) == AS_JAVASCRIPT) return;
    facts->operation = OPERATION_MOVE;
    /* Into the upper half. */
    if (code == MOVE_IN && bit(word, 19)) facts->reads |= facts->writes;
    facts->clears = !facts->reads;
}

static void describe_comparison(uint32_t word, bool is_with_zero, struct facts *facts) {
    facts->writes = 0;
    facts->sets_flags = true;
    if (!is_with_zero) facts->reads |= vector(word, RM);
}

void arm64_describe_float(uint32_t word, struct facts *facts) {
    static const uint8_t of_two[16] = {
        OPERATION_FLOAT_MULTIPLY, OPERATION_FLOAT_DIVIDE,  OPERATION_FLOAT_ADD,
        OPERATION_FLOAT_ADD,      OPERATION_FLOAT_EXTREME, OPERATION_FLOAT_EXTREME,
        OPERATION_FLOAT_EXTREME,  OPERATION_FLOAT_EXTREME, OPERATION_FLOAT_MULTIPLY};
    enum { COMPARE_IF = 1, TWO_SOURCES, SELECT };
    enum { MOVE = 0, ROOT = 3 };
    facts->writes = vector(word, RD);
    facts->reads = vector(word, RN);
    if (bit(word, 24)) {
        facts->operation = OPERATION_FLOAT_MULTIPLY_ADD;
        facts->operand = vector(word, RA);
        facts->reads |= vector(word, RM) | facts->operand;
    } else if (!bit(word, 21) || !field(word, 15, 10)) describe_conversion(word, facts);
    else if (field(word, 11, 10) == COMPARE_IF) describe_comparison(word, false, facts);
    else if (field(word, 11, 10)) {
        facts->reads |= vector(word, RM);
        facts->selects = field(word, 11, 10) == SELECT;
        if (!facts->selects) set_operation(word, of_two[field(word, 15, 12)], facts);
    } else if (bit(word, 12)) { /* A constant. */
        facts->operation = OPERATION_MOVE;
        facts->reads = 0;
    } else if (bit(word, 13)) describe_comparison(word, bit(word, 3), facts);
    else if (field(word, 20, 15) == MOVE) facts->operation = OPERATION_MOVE;
    else if (field(word, 20, 15) == ROOT) facts->operation = OPERATION_FLOAT_ROOT;
}

/* Advanced SIMD has most of its forms twice: for vectors, and for one value. */
static bool is_of_vectors(uint32_t word) {
    return !bit(word, 28);
}

static void accumulate_if(bool accumulates, struct facts *facts) {
    if (accumulates) facts->reads |= facts->writes;
}

/* For each width, the same three bits tell these apart. */
static enum operation float_operation(uint32_t word) {
    bool is_unsigned = bit(word, 29);
    switch (field(word, 13, 11)) {
    case 0:
    case 6: return OPERATION_FLOAT_EXTREME;
    case 1: return OPERATION_FLOAT_MULTIPLY_ADD;
    case 2: return OPERATION_FLOAT_ADD;
    case 3: return OPERATION_FLOAT_MULTIPLY;
    case 5: return is_unsigned ? OPERATION_OTHER : OPERATION_FLOAT_MULTIPLY_ADD;
    case 7: return is_unsigned ? OPERATION_FLOAT_DIVIDE : OPERATION_OTHER;
    default: return OPERATION_OTHER;
    }
}

/* Scalar code uses these too: to copy, to clear, and for a sign. */
static void describe_logic(uint32_t word, struct facts *facts) {
    enum { OR = 2 };
    bool is_of_one = vector(word, RN) == vector(word, RM);
    facts->is_vector = false;
    accumulate_if(bit(word, 29) && field(word, 23, 22), facts);
    if (is_of_one && !bit(word, 29) && field(word, 23, 22) == OR) facts->operation = OPERATION_MOVE;
    facts->clears = is_of_one && bit(word, 29) && !field(word, 23, 22);
    if (facts->clears) facts->reads = 0;
}

static void describe_three_alike(uint32_t word, struct facts *facts) {
    enum { LOGIC = 3, ADD_DIFFERENCE = 0x0f, MULTIPLY_ADD = 0x12, FIRST_FLOAT = 0x18 };
    unsigned code = field(word, 15, 11);
    facts->reads |= vector(word, RM);
    if (code == LOGIC) describe_logic(word, facts);
    else if (code >= FIRST_FLOAT) set_operation(word, float_operation(word), facts);
    else accumulate_if(code == ADD_DIFFERENCE || code == MULTIPLY_ADD, facts);
}

/* One source. Scalar code counts bits with the integer forms, so those are not vector work. */
static void describe_one_source(uint32_t word, struct facts *facts) {
    enum { ACCUMULATING = 1 << 3 | 1 << 6, NARROWING = 1 << 0x12 | 1 << 0x14 | 1 << 0x16 };
    enum { COMPARISONS = 0x7700, EXTREMES = 1 << 0x0c | 1 << 0x0f, PAIR_SUM = 0x0d, ROOT = 0x1f };
    unsigned code = field(word, 16, 12);
    if (field(word, 20, 17) == 8) { /* Across lanes. */
        if (is_in(EXTREMES, code)) facts->operation = OPERATION_FLOAT_EXTREME;
        if (code == PAIR_SUM) facts->operation = OPERATION_FLOAT_ADD;
        facts->is_vector = facts->operation;
        return;
    }
    if (field(word, 20, 17) == 4) return accumulate_if(true, facts); /* Ciphers and digests. */
    accumulate_if(is_in(ACCUMULATING, code) ||
                      (is_in(NARROWING, code) && is_of_vectors(word) && bit(word, 30)),
                  facts);
    if (code == ROOT && bit(word, 29) && bit(word, 23)) facts->operation = OPERATION_FLOAT_ROOT;
    facts->is_vector &= facts->operation || is_in(COMPARISONS, code);
}

static void describe_lane_copy(uint32_t word, struct facts *facts) {
    enum { SPREAD_GENERAL = 1, INSERT_GENERAL = 3, OUT_SIGNED = 5, OUT_UNSIGNED = 7 };
    unsigned code = field(word, 14, 11);
    facts->operation = OPERATION_MOVE;
    facts->is_vector = false;
    if (bit(word, 29)) return accumulate_if(true, facts);
    if (code == SPREAD_GENERAL || code == INSERT_GENERAL) facts->reads = general(word, RN);
    if (code == OUT_SIGNED || code == OUT_UNSIGNED) facts->writes = general(word, RD);
    accumulate_if(code == INSERT_GENERAL, facts);
}

static void describe_shuffle(uint32_t word, struct facts *facts) {
    facts->is_vector = false;
    if (!is_of_vectors(word)) return accumulate_if(true, facts); /* Digests. */
    if (bit(word, 29) || bit(word, 11)) return;
    /* A table. */
    facts->reads |= vectors(word, RN, field(word, 14, 13) + 1);
    accumulate_if(bit(word, 12), facts);
}

static void describe_constant(uint32_t word, struct facts *facts) {
    unsigned mode = field(word, 15, 12);
    bool changes_bits = mode < 12 && mode & 1;
    facts->is_vector = false;
    facts->reads = changes_bits ? facts->writes : 0;
    if (changes_bits) return;
    facts->operation = OPERATION_MOVE;
    facts->clears =
        !field(word, 18, 16) && !field(word, 9, 5) && (mode == 14 || (mode < 12 && !bit(word, 29)));
}

static void describe_shift(uint32_t word, struct facts *facts) {
    enum { ACCUMULATING = 1 << 2 | 1 << 6 | 1 << 8, INSERT_LEFT = 0x0a, NARROWING = 0xf0000 };
    unsigned code = field(word, 15, 11);
    facts->is_vector = false;
    accumulate_if(is_in(ACCUMULATING, code) || (code == INSERT_LEFT && bit(word, 29)) ||
                      (is_in(NARROWING, code) && is_of_vectors(word) && bit(word, 30)),
                  facts);
}

/* With 16-bit lanes, the register's highest bit is part of the lane's number. */
static bool has_narrow_lane(uint32_t word) {
    enum { COMPLEX = 0xaa, DOT_PRODUCT = 15 };
    unsigned code = field(word, 15, 12);
    if (bit(word, 29) ? is_in(COMPLEX, code) : code == DOT_PRODUCT && !bit(word, 23)) return false;
    bool widens_halves = !(code & 3) && bit(word, 29) == (code >= 8);
    return !bit(word, 23) || widens_halves;
}

static void describe_by_lane(uint32_t word, struct facts *facts) {
    enum { ADD = 1, SUBTRACT = 5, MULTIPLY = 9, SIGNED_PLAIN = 0x3f00, UNSIGNED_PLAIN = 0x0600 };
    unsigned code = field(word, 15, 12);
    facts->reads |= vector(has_narrow_lane(word) ? word & ~(1U << 20) : word, RM);
    if (code == MULTIPLY) facts->operation = OPERATION_FLOAT_MULTIPLY;
    else if (!bit(word, 29) && (code == ADD || code == SUBTRACT))
        set_operation(word, OPERATION_FLOAT_MULTIPLY_ADD, facts);
    else accumulate_if(!is_in(bit(word, 29) ? UNSIGNED_PLAIN : SIGNED_PLAIN, code), facts);
}

void arm64_describe_simd(uint32_t word, struct facts *facts) {
    enum { WIDENING_SUMS = 1 << 5 | 0xf00, NARROWING = 1 << 4 | 1 << 6 };
    facts->writes = vector(word, RD);
    facts->reads = vector(word, RN);
    facts->is_vector = is_of_vectors(word);
    if (bit(word, 31)) { /* Digests. */
        facts->reads |= vector(word, RM) | facts->writes;
        if (!bit(word, 23) && !bit(word, 15)) facts->reads |= vector(word, RA);
        return;
    }
    if (bit(word, 24) && !bit(word, 10)) return describe_by_lane(word, facts);
    if (bit(word, 24))
        return field(word, 22, 19) ? describe_shift(word, facts) : describe_constant(word, facts);
    if (bit(word, 21) && bit(word, 10)) return describe_three_alike(word, facts);
    if (bit(word, 21) && bit(word, 11)) return describe_one_source(word, facts);
    if (!field(word, 23, 21) && !bit(word, 15) && bit(word, 10))
        return describe_lane_copy(word, facts);
    facts->reads |= vector(word, RM);
    if (bit(word, 21))
        accumulate_if(is_in(WIDENING_SUMS | (bit(word, 30) ? NARROWING : 0), field(word, 15, 12)),
                      facts);
    else if (!bit(word, 10)) describe_shuffle(word, facts);
    else if (bit(word, 15)) accumulate_if(true, facts); /* Dot products and the like. */
    else set_operation(word, float_operation(word), facts);
}

/* Those that count lanes into a general register, or take one lane out. */
static bool describe_sve_scalar(uint32_t word, struct facts *facts) {
    if ((word & 0xff20f000) == 0x04205000) { /* addvl, addpl, rdvl */
        facts->operation = OPERATION_ADD;
        facts->writes = general_or_stack(word, RD);
        facts->reads = bit(word, 23) ? 0 : general_or_stack(word, RM);
        return true;
    }
    bool counts = (word & 0xff30f000) == 0x0420e000 || (word & 0xff38c000) == 0x25208000;
    bool steps = (word & 0xff20e000) == 0x0420e000 || (word & 0xff38f800) == 0x25288800;
    bool takes_lane = (word & 0xff2ee000) == 0x0520a000;
    if (!counts && !steps && !takes_lane) return false;
    facts->writes = general(word, RD);
    if (takes_lane) facts->reads = vector(word, RN) | (bit(word, 20) ? facts->writes : 0);
    else if (!counts) facts->reads = facts->writes;
    return true;
}

/* A vector's length is not known, so an offset in vectors is left out. */
static void describe_sve_memory(uint32_t word, struct facts *facts) {
    enum { CONTIGUOUS_LOAD = 5, STORE = 7, INDEXED_LOADS = 0x4d, INDEXED_STORES = 0x0c };
    unsigned group = field(word, 31, 29), form = field(word, 15, 13);
    bool is_whole_register = field(word, 24, 22) == 6 && form <= 2 && group != CONTIGUOUS_LOAD;
    bool is_indexed = group == STORE ? is_in(INDEXED_STORES, form) && !is_whole_register
                                     : group == CONTIGUOUS_LOAD && is_in(INDEXED_LOADS, form);
    facts->operation = OPERATION_MOVE;
    *(group == STORE ? &facts->stores : &facts->loads) = true;
    *(group == STORE ? &facts->reads : &facts->writes) = vector(word, RT);
    facts->index = is_indexed ? general(word, RM) : 0;
    facts->address_reads = general_or_stack(word, RN) | facts->index;
    facts->scale = 1;
}

/* It is enough to know vector work for what it is, and what it does to general registers. Which
 * vector registers it uses is only guessed, and predicates are left out. */
void arm64_describe_sve(uint32_t word, struct facts *facts) {
    if (bit(word, 31)) return describe_sve_memory(word, facts);
    if (describe_sve_scalar(word, facts)) return;
    facts->is_vector = true;
    facts->sets_flags = field(word, 30, 29) == 1;
    if (facts->sets_flags) return;
    facts->writes = vector(word, RD);
    facts->reads = facts->writes | vector(word, RN);
}

/* The facts of ARM64's loads, stores and atomic instructions. */
#include "decode/arm64_facts.h"

enum indexing { INDEXING_NONE, INDEXING_BEFORE, INDEXING_AFTER };

static void transfer(bool loads, uint64_t registers, struct facts *facts) {
    facts->operation = OPERATION_MOVE;
    *(loads ? &facts->loads : &facts->stores) = true;
    *(loads ? &facts->writes : &facts->reads) |= registers;
}

static void set_offset(int64_t offset, enum indexing indexing, struct facts *facts) {
    facts->displacement = indexing == INDEXING_AFTER ? 0 : offset;
    if (indexing == INDEXING_NONE) return;
    facts->step = offset;
    facts->advanced = facts->address_reads;
    facts->writes |= facts->advanced;
}

/* Two bits say this in the same way for single registers and for pairs. */
static enum indexing indexing_of(unsigned bits) {
    return bits == 1 ? INDEXING_AFTER : bits == 3 ? INDEXING_BEFORE : INDEXING_NONE;
}

static uint64_t data_register(uint32_t word, enum arm64_place place) {
    return bit(word, 26) ? vector(word, place) : general(word, place);
}

static void change_atomically(uint64_t reads, uint64_t writes, struct facts *facts) {
    facts->operation = OPERATION_ATOMIC;
    facts->loads = facts->stores = true;
    facts->reads = reads;
    facts->writes = writes;
}

/* An even register and the one after it. */
static uint64_t general_pair(uint32_t word, enum arm64_place place) {
    return general(word, place) | general(word | 1U << place, place);
}

static void describe_exclusive(uint32_t word, struct facts *facts) {
    bool is_ordered = bit(word, 23), loads = bit(word, 22), is_double = bit(word, 21);
    if (is_double && is_ordered) /* cas */
        return change_atomically(general(word, RS) | general(word, RT), general(word, RS), facts);
    if (is_double && !bit(word, 31)) /* casp */
        return change_atomically(general_pair(word, RS) | general_pair(word, RT),
                                 general_pair(word, RS), facts);
    transfer(loads, general(word, RT) | (is_double ? general(word, RT2) : 0), facts);
    if (is_ordered) return;
    facts->operation = OPERATION_ATOMIC;
    if (!loads) facts->writes = general(word, RS);
}

/* ld1 to ld4, and their stores: of whole registers, of one lane, or into every lane. */
static bool describe_structures(uint32_t word, struct facts *facts) {
    static const uint8_t whole_counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    enum { EVERY_LANE = 3 };
    unsigned count = whole_counts[field(word, 15, 12)], scale = 3 + bit(word, 30);
    bool is_of_lane = false;
    if (bit(word, 24)) {
        count = 2 * bit(word, 13) + bit(word, 21) + 1;
        scale = field(word, 15, 14);
        is_of_lane = scale != EVERY_LANE;
        scale = is_of_lane ? scale + (scale == 2 && bit(word, 10)) : field(word, 11, 10);
    }
    transfer(bit(word, 22), vectors(word, RT, count), facts);
    if (is_of_lane) facts->reads |= facts->writes;
    if (bit(word, 23)) {
        set_offset(general(word, RM) ? 0 : count << scale, INDEXING_AFTER, facts);
        facts->reads |= general(word, RM);
    }
    return count && !bit(word, 31);
}

static void describe_pair(uint32_t word, struct facts *facts) {
    unsigned code = field(word, 31, 30), scale = 2 + (bit(word, 26) ? code : code / 2);
    if (!bit(word, 26) && code == 1 && !bit(word, 22)) scale = 4; /* stgp */
    transfer(bit(word, 22), data_register(word, RT) | data_register(word, RT2), facts);
    set_offset(signed_field(word, 21, 15) * (1 << scale), indexing_of(field(word, 24, 23)), facts);
}

/* It only looks at an address. */
static void make_prefetch(struct facts *facts) {
    *facts = (struct facts){facts->size, .reads = facts->address_reads};
}

static void describe_atomic(uint32_t word, struct facts *facts) {
    enum { LOAD_ACQUIRE = 0xc };
    if (field(word, 15, 12) == LOAD_ACQUIRE) transfer(true, general(word, RT), facts);
    else change_atomically(general(word, RS), general(word, RT), facts);
}

static void describe_authenticated(uint32_t word, struct facts *facts) {
    int64_t words = (int64_t)field(word, 20, 12) - (bit(word, 22) ? 512 : 0);
    transfer(true, general(word, RT), facts);
    set_offset(words * 8, bit(word, 11) ? INDEXING_BEFORE : INDEXING_NONE, facts);
}

static void describe_single(uint32_t word, struct facts *facts) {
    bool is_vector = bit(word, 26), has_register = !bit(word, 24) && bit(word, 21);
    unsigned code = field(word, 23, 22), scale = is_vector && code >= 2 ? 4 : field(word, 31, 30);
    if (has_register && bit(word, 10)) return describe_authenticated(word, facts);
    if (has_register && !bit(word, 11)) return describe_atomic(word, facts);
    transfer(is_vector ? code & 1 : code, data_register(word, RT), facts);
    if (bit(word, 24)) facts->displacement = (int64_t)field(word, 21, 10) << scale;
    else if (!has_register)
        set_offset(signed_field(word, 20, 12), indexing_of(field(word, 11, 10)), facts);
    else {
        facts->address_reads |= facts->index = general(word, RM);
        facts->scale = (uint8_t)(bit(word, 12) ? 1 << scale : 1);
    }
    if (!is_vector && scale == 3 && code == 2) make_prefetch(facts);
}

static void describe_literal(uint32_t word, uint64_t address, struct facts *facts) {
    unsigned code = field(word, 31, 30);
    transfer(true, data_register(word, RT), facts);
    facts->address_reads = 0;
    facts->fixed_address = address + (uint64_t)signed_field(word, 23, 5) * 4;
    facts->displacement = (int64_t)facts->fixed_address;
    facts->literal_size = (uint8_t)(4 << (bit(word, 26) ? code % 3 : code & 1));
    if (code == 3) make_prefetch(facts);
}

/* The three steps of a copy or a fill move their pointers and their count. */
static void describe_copy_or_fill(uint32_t word, struct facts *facts) {
    facts->operation = OPERATION_REPEAT;
    facts->stores = true;
    facts->loads = field(word, 23, 22) != 3;
    facts->address_reads = general(word, RD) | (facts->loads ? general(word, RS) : 0);
    facts->reads = general(word, RN) | (facts->loads ? 0 : general(word, RS));
    facts->writes = facts->address_reads | general(word, RN);
}

static void describe_tags(uint32_t word, struct facts *facts) {
    bool loads = !field(word, 11, 10) && bit(word, 22);
    transfer(loads, field(word, 11, 10) ? general_or_stack(word, RT) : general(word, RT), facts);
    set_offset(signed_field(word, 20, 12) * 16, indexing_of(field(word, 11, 10)), facts);
}

static void describe_later_additions(uint32_t word, struct facts *facts) {
    if (bit(word, 21)) return describe_tags(word, facts);
    if (bit(word, 10)) return describe_copy_or_fill(word, facts);
    /* ldapur and stlur */
    transfer(field(word, 23, 22), data_register(word, RT), facts);
    facts->displacement = signed_field(word, 20, 12);
}

bool arm64_describe_memory(uint32_t word, uint64_t address, struct facts *facts) {
    facts->address_reads = general_or_stack(word, RN);
    switch (field(word, 29, 28)) {
    case 0:
        if (bit(word, 26)) return describe_structures(word, facts);
        describe_exclusive(word, facts);
        return !bit(word, 24);
    case 1:
        if (bit(word, 24)) describe_later_additions(word, facts);
        else describe_literal(word, address, facts);
        break;
    case 2: describe_pair(word, facts); break;
    default: describe_single(word, facts); break;
    }
    return true;
}

#include "decode/facts_reader.h"

#include "base/memory.h"

/* What a set of exactly one register holds, or 0. */
static uint64_t address_in(const struct facts_addresses *addresses, uint64_t registers) {
    if (!(registers & addresses->known) || registers & (registers - 1)) return 0;
    return addresses->values[__builtin_ctzll(registers)];
}

/* What comes after a jump is reached from elsewhere. If no jump so far shows from where, only the
 * registers that a function keeps throughout are trusted. */
static void begin_path(struct facts_reader *reader) {
    uint32_t jump = id_map_get(&reader->jump_by_target, reader->address);
    if (jump == ID_NONE) reader->now.known &= reader->set->saved_by_stores;
    else reader->now = reader->at_jumps.items[jump];
}

static void note_jump(struct facts_reader *reader, uint64_t target) {
    if (!reader->now.known || target - reader->address >= reader->size) return;
    uint32_t next = (uint32_t)reader->at_jumps.count;
    if (id_map_intern(&reader->jump_by_target, target, next) != next) return;
    VECTOR_RESERVE(&reader->at_jumps, next + 1);
    reader->at_jumps.items[reader->at_jumps.count++] = reader->now;
}

static void follow_addresses(struct facts_reader *reader, struct facts *facts) {
    struct facts_addresses *now = &reader->now;
    bool accesses = facts->loads || facts->stores;
    bool adds = facts->operation == OPERATION_MOVE || facts->step;
    uint64_t base = address_in(now, accesses ? facts->address_reads : adds ? facts->reads : 0);
    if (base && !facts->advanced)
        facts->fixed_address = base + (uint64_t)(accesses ? facts->displacement : facts->step);
    now->known &= facts->flow == FLOW_CALL ? reader->set->saved_by_stores : ~facts->writes;
    if (!accesses && facts->fixed_address && facts->writes & FACTS_GENERAL_REGISTERS) {
        now->known |= facts->writes;
        now->values[__builtin_ctzll(facts->writes)] = facts->fixed_address;
    }
    if (facts->target_kind == TARGET_DIRECT && facts->flow != FLOW_CALL)
        note_jump(reader, facts->target);
}

static void follow_exclusives(struct facts_reader *reader, struct facts *facts) {
    facts->retries = facts->flow == FLOW_BRANCH && facts->reads & reader->failure &&
                     facts->target == reader->exclusive_load;
    reader->failure &= ~facts->writes;
    if (facts->operation != OPERATION_ATOMIC || facts->loads == facts->stores) return;
    if (facts->loads) reader->exclusive_load = reader->address;
    else reader->failure = facts->writes;
}

static void relate(struct facts_reader *reader, struct facts *facts) {
    follow_addresses(reader, facts);
    follow_exclusives(reader, facts);
    if (facts->sets_flags) reader->compared = facts->reads;
    if (facts->selects && facts->reads == reader->compared)
        facts->operation = OPERATION_FLOAT_EXTREME;
    for (unsigned at = 0; at < facts->literal_size; at += reader->set->least_size)
        id_map_put(&reader->literals, facts->fixed_address + at, 0);
}

bool facts_reader_next(struct facts_reader *reader, struct facts *facts) {
    if (reader->has_ended_path) begin_path(reader);
    bool is_valid = id_map_get(&reader->literals, reader->address) == ID_NONE &&
                    reader->set->describe(reader->bytes, reader->size, reader->address, facts);
    if (is_valid) relate(reader, facts);
    else *facts = (struct facts){(uint8_t)MIN(reader->set->least_size, reader->size)};
    if (facts->flow != FLOW_PADDING)
        reader->has_ended_path =
            facts->flow == FLOW_JUMP || facts->flow == FLOW_RETURN || facts->flow == FLOW_TRAP;
    reader->bytes += facts->size;
    reader->size -= facts->size;
    reader->address += facts->size;
    return is_valid;
}

void facts_reader_free(struct facts_reader *reader) {
    VECTOR_FREE(&reader->at_jumps);
    id_map_free(&reader->jump_by_target);
    id_map_free(&reader->literals);
}

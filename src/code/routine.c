#include "code/routine.h"

#include "base/cleanup.h"
#include "code/loops.h"
#include "decode/facts_reader.h"

static void decode_instructions(struct routine *routine) {
    const struct store_code *stored = routine->stored;
    size_t row = 0;
    uint32_t place = ID_NONE;
    CLEANUP(facts_reader_free)
    struct facts_reader reader = {routine->set, stored->bytes, stored->size, stored->address};
    while (reader.size) {
        size_t offset = stored->size - reader.size;
        for (; row < stored->rows.count && stored->rows.items[row].offset <= offset; row++)
            place = stored->rows.items[row].place;
        struct routine_instruction next = {reader.address, .place = place, ID_NONE};
        next.is_valid = facts_reader_next(&reader, &next.facts);
        VECTOR_PUSH(&routine->instructions, next);
    }
}

struct routine routine_decode(const struct profile_code *code) {
    struct routine routine = {code->image, &code->stored,
                              instruction_set_named(code->stored.architecture)};
    if (!routine.set) return routine;
    decode_instructions(&routine);
    for (uint32_t at = 0; at < routine.instructions.count; at++) {
        uint32_t target = routine_jump_target(&routine, at);
        if (target != ID_NONE) routine.instructions.items[target].is_target = true;
    }
    loops_find(&routine);
    return routine;
}

void routine_free(struct routine *routine) {
    VECTOR_FREE(&routine->instructions);
    VECTOR_FREE(&routine->loops);
}

static int compare_with_instruction(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct routine_instruction *instruction = item;
    if (address < instruction->address) return -1;
    return address - instruction->address >= instruction->facts.size;
}

uint32_t routine_find(const struct routine *routine, uint64_t address) {
    if (!routine->instructions.count) return ID_NONE;
    const struct routine_instruction *found =
        bsearch(&address, routine->instructions.items, routine->instructions.count, sizeof *found,
                compare_with_instruction);
    return found ? (uint32_t)(found - routine->instructions.items) : ID_NONE;
}

uint32_t routine_jump_target(const struct routine *routine, uint32_t instruction) {
    const struct facts *facts = &routine->instructions.items[instruction].facts;
    bool is_jump = facts->target_kind == TARGET_DIRECT && facts->flow != FLOW_CALL;
    return is_jump ? routine_find(routine, facts->target) : ID_NONE;
}

static int compare_with_target(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct store_code_target *target = item;
    return (address > target->address) - (address < target->address);
}

const char *routine_target_name(const struct routine *routine, uint32_t instruction) {
    const struct store_code *stored = routine->stored;
    const struct facts *facts = &routine->instructions.items[instruction].facts;
    bool is_direct = facts->target_kind == TARGET_DIRECT;
    if (!is_direct && (!facts->loads || !facts->fixed_address)) return NULL;
    uint64_t address = is_direct ? facts->target : facts->fixed_address;
    if (facts->flow == FLOW_CALL && address == stored->address && *stored->name)
        return stored->name;
    if (!stored->targets.count) return NULL;
    const struct store_code_target *found = bsearch(
        &address, stored->targets.items, stored->targets.count, sizeof *found, compare_with_target);
    return found ? found->name : NULL;
}

bool routine_loop_holds(const struct routine *routine, uint32_t loop, uint32_t instruction) {
    uint32_t at = routine->instructions.items[instruction].loop;
    while (at != ID_NONE && at > loop) at = routine->loops.items[at].parent;
    return at == loop;
}

uint64_t routine_loop_writes(const struct routine *routine, uint32_t loop) {
    uint64_t writes = 0;
    ROUTINE_FOR_EACH_IN_LOOP (at, routine, loop)
        writes |= routine->instructions.items[at].facts.writes;
    return writes;
}

size_t routine_length(const struct routine *routine) {
    size_t length = 0;
    VECTOR_FOR_EACH (instruction, &routine->instructions)
        length += instruction->facts.flow != FLOW_PADDING;
    return length;
}

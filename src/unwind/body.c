#include "unwind/body.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "decode/arm64.h"

enum {
    STEP = ARM64_INSTRUCTION_BYTES,
    MAX_FUNCTION_BYTES = 1 << 20,
    MAX_UNCOVERED_BYTES = 16384,
    MAX_INNER_JUMP_BYTES = 1024,
    MAX_SEARCHED_BYTES = 256 << 20,
    PIECE_BYTES = 64 << 10,
};

enum question { QUESTION_FUNCTION, QUESTION_EXITS_TO, QUESTION_SLOTS, QUESTION_COUNT };

struct bodies {
    struct id_map answer_by_key;
    VECTOR(const void *) answers;
    VECTOR(struct body_exit) found; /* For the answer that is being worked out. */
};

static uint64_t key_of(enum question question, uint64_t address) {
    return address * QUESTION_COUNT + question;
}

static const void *recall(struct module *module, uint64_t key) {
    if (!module->bodies) module->bodies = memory_allocate(1, sizeof *module->bodies);
    uint32_t id = id_map_get(&module->bodies->answer_by_key, key);
    return id == ID_NONE ? NULL : module->bodies->answers.items[id];
}

static const void *remember(struct module *module, uint64_t key, const void *answer) {
    struct bodies *bodies = module->bodies;
    id_map_put(&bodies->answer_by_key, key, (uint32_t)bodies->answers.count);
    VECTOR_PUSH(&bodies->answers, answer);
    return answer;
}

static void note_exit(struct module *module, uint64_t address,
                      const struct instruction *instruction) {
    VECTOR_PUSH(&module->bodies->found,
                {address, instruction->target, (uint8_t)instruction->target_kind,
                 instruction->flow == FLOW_CALL});
}

static struct body_exits take_found(struct module *module) {
    struct bodies *bodies = module->bodies;
    size_t count = bodies->found.count, size = count * sizeof *bodies->found.items;
    bodies->found.count = 0;
    if (!count) return (struct body_exits){0};
    return (struct body_exits){
        memcpy(arena_allocate(&module->rows, size), bodies->found.items, size), count};
}

/* The first return or jump that nothing before it goes past. */
static uint64_t likely_end(struct code *code, uint64_t start) {
    struct instruction instruction;
    uint64_t at = start, furthest = start;
    while (at - start < MAX_UNCOVERED_BYTES && code_decode(code, at, &instruction)) {
        enum instruction_flow flow = instruction.flow;
        if (flow != FLOW_CALL && instruction.target_kind == TARGET_DIRECT &&
            instruction.target - at <
                (flow == FLOW_JUMP ? MAX_INNER_JUMP_BYTES : MAX_UNCOVERED_BYTES))
            furthest = MAX(furthest, instruction.target);
        at += STEP;
        if ((flow == FLOW_JUMP || flow == FLOW_RETURN || flow == FLOW_TRAP) && at > furthest) break;
    }
    return at;
}

/* A switch adds an entry of its table to a base, and jumps there. */
static bool is_switch(const struct instruction *jump, const struct instruction *before) {
    return jump->target_kind == TARGET_COMPUTED && before->destination == jump->source &&
           before->effect == EFFECT_OTHER;
}

static struct body_exits list_exits(struct module *module, const struct body *body, bool calls) {
    struct code *code = module_code(module);
    struct instruction instruction, before = {.destination = CPU_NO_REGISTER};
    for (uint64_t at = body->start; at < body->end && code_decode(code, at, &instruction);
         at += STEP, before = instruction) {
        if (!instruction.target_kind || (instruction.flow == FLOW_CALL) != calls) continue;
        bool stays = instruction.target_kind == TARGET_DIRECT
                         ? instruction.target - body->start < body->end - body->start
                         : is_switch(&instruction, &before);
        if (calls || !stays) note_exit(module, at, &instruction);
    }
    return take_found(module);
}

const struct body *body_at(struct module *module, uint64_t address) {
    uint64_t key = key_of(QUESTION_FUNCTION, address);
    const struct body *known = recall(module, key);
    if (known) return known;
    struct cfi_entry entry;
    bool is_covered = module_find_entry(module, address, &entry);
    if (is_covered && entry.start != address) {
        known = recall(module, key_of(QUESTION_FUNCTION, entry.start));
        if (known) return remember(module, key, known);
    }
    struct body *body = arena_allocate(&module->rows, sizeof *body);
    body->is_covered = is_covered;
    body->start = is_covered ? entry.start : address;
    body->end = is_covered ? MIN(entry.end, entry.start + MAX_FUNCTION_BYTES)
                           : likely_end(module_code(module), address);
    body->calls = list_exits(module, body, true);
    body->jumps = list_exits(module, body, false);
    if (body->start != address) remember(module, key_of(QUESTION_FUNCTION, body->start), body);
    return remember(module, key, body);
}

/* Nearly every word is ruled out without being decoded. */
static void search_word(struct module *module, enum question question, uint64_t target,
                        uint64_t address, uint32_t word) {
    struct instruction instruction;
    bool is_direct = question == QUESTION_EXITS_TO;
    if (!(is_direct ? arm64_branches_to(word, address, target) : arm64_branches_by_register(word)))
        return;
    if (code_decode(module_code(module), address, &instruction) &&
        instruction.target_kind == (is_direct ? TARGET_DIRECT : TARGET_SLOT))
        note_exit(module, address, &instruction);
}

static int compare_targets(const void *left, const void *right) {
    const struct body_exit *a = left, *b = right;
    return (a->target > b->target) - (a->target < b->target);
}

static const struct body_exits *search(struct module *module, enum question question,
                                       uint64_t target) {
    const struct body_exits *known = recall(module, key_of(question, target));
    struct code *code = module_code(module);
    if (known) return known;
    if (code->end > code->start && code->end - code->start > MAX_SEARCHED_BYTES) return NULL;
    AUTO_FREE uint32_t *words = memory_resize(NULL, PIECE_BYTES, 1);
    for (uint64_t at = code->start; at < code->end; at += PIECE_BYTES) {
        size_t size = code->read(code->context, at, words, MIN(PIECE_BYTES, code->end - at));
        for (size_t i = 0; i < size / STEP; i++)
            search_word(module, question, target, at + i * STEP, words[i]);
    }
    struct bodies *bodies = module->bodies;
    if (bodies->found.count)
        qsort(bodies->found.items, bodies->found.count, sizeof *bodies->found.items,
              compare_targets);
    struct body_exits *exits = arena_allocate(&module->rows, sizeof *exits);
    *exits = take_found(module);
    return remember(module, key_of(question, target), exits);
}

const struct body_exits *body_exits_to(struct module *module, uint64_t target) {
    return search(module, QUESTION_EXITS_TO, target);
}

const struct body_exits *body_exits_by_slots(struct module *module) {
    return search(module, QUESTION_SLOTS, 0);
}

uint64_t body_entry_of(struct module *module, const struct body_exit *jump) {
    struct code *code = module_code(module);
    struct cfi_entry entry;
    struct instruction instruction;
    if (module_find_entry(module, jump->address, &entry)) return entry.start;
    if (jump->target_kind != TARGET_SLOT) return 0;
    /* A stub begins with the address of its slot, or with a landing pad for BTI. */
    uint64_t at = jump->address;
    do at -= STEP;
    while (code_decode_back(code, at, &instruction) && instruction.effect != EFFECT_CONSTANT);
    return code_matches(code, at - STEP, "\x5f\x24\x03\xd5", STEP) ? at - STEP : at;
}

void body_free_all(struct module *module) {
    if (!module->bodies) return;
    id_map_free(&module->bodies->answer_by_key);
    VECTOR_FREE(&module->bodies->answers);
    VECTOR_FREE(&module->bodies->found);
    free(module->bodies);
    module->bodies = NULL;
}

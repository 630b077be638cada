#include "unwind/prologue.h"

#include "base/memory.h"
#include "base/vector.h"

enum { MAX_FUNCTION_BYTES = 1 << 20, MAX_FRAME_BYTES = 1 << 30 };

/* What is known before one instruction. */
struct point {
    struct prologue_distance distance;
    bool reached;
    bool anchored; /* The register has been set from the stack pointer. */
    bool inside;   /* This byte lies within an instruction that was reached. */
};

struct analysis {
    struct code *code;
    uint64_t start, size;
    uint8_t number;
    struct point *points;
    VECTOR(uint32_t) work;
    struct point at_table_jump;
    uint64_t call_end; /* The offset after the call of interest, or 0. */
    struct point at_call;
};

static void reach(struct analysis *analysis, uint64_t offset, struct point state) {
    if (offset >= analysis->size) return;
    struct point *point = &analysis->points[offset];
    if (point->reached) {
        struct prologue_distance *old = &point->distance, *new = &state.distance;
        /* Paths without the anchor come from falling through calls that never return. */
        if (!state.anchored) return;
        if (point->anchored) {
            bool same = old->bytes == new->bytes && old->slack_bytes == new->slack_bytes;
            if (same || (old->slack_bytes == PROLOGUE_UNBOUNDED && old->bytes <= new->bytes))
                return;
            /* A second fall gives up the lower bound, so that a loop ends. */
            bool falls_again = old->slack_bytes == PROLOGUE_UNBOUNDED;
            *new = (struct prologue_distance){falls_again ? 0 : MIN(old->bytes, new->bytes),
                                              PROLOGUE_UNBOUNDED};
        }
    }
    *point = state;
    point->reached = true;
    VECTOR_PUSH(&analysis->work, (uint32_t)offset);
}

static void anchor(struct point *state, int64_t bytes, uint32_t slack_bytes) {
    state->anchored = bytes >= 0 && bytes < MAX_FRAME_BYTES;
    state->distance = (struct prologue_distance){(uint32_t)bytes, slack_bytes};
}

static void apply(const struct analysis *analysis, const struct instruction *instruction,
                  struct point *state) {
    const struct cpu *cpu = analysis->code->cpu;
    uint8_t to = instruction->destination, from = instruction->source;
    bool moves = instruction->effect == EFFECT_MOVE;
    bool grows = instruction->effect == EFFECT_OTHER ||
                 (instruction->effect == EFFECT_SUM && instruction->amount < 0);
    int64_t bytes = state->distance.bytes;
    uint32_t slack = state->distance.slack_bytes;
    if (moves && to == analysis->number && from == cpu->stack_pointer)
        anchor(state, instruction->amount, 0);
    else if (instruction->written & CPU_BIT(analysis->number)) state->anchored = false;
    else if (!state->anchored || !(instruction->written & CPU_BIT(cpu->stack_pointer))) return;
    else if (instruction->effect == EFFECT_PUSH) anchor(state, bytes + cpu->word_size, slack);
    else if (instruction->effect == EFFECT_POP) anchor(state, bytes - cpu->word_size, slack);
    else if (moves && from == cpu->stack_pointer) anchor(state, bytes - instruction->amount, slack);
    else if (instruction->advance) anchor(state, bytes - instruction->advance, slack);
    else if (moves && from == analysis->number) anchor(state, -instruction->amount, 0);
    else if (instruction->effect == EFFECT_ALIGN && !slack)
        anchor(state, bytes, (uint32_t)instruction->amount - cpu->word_size);
    /* A register is subtracted, or an earlier stack pointer is put back. */
    else anchor(state, grows && !slack ? bytes : 0, PROLOGUE_UNBOUNDED);
}

static void visit(struct analysis *analysis, uint32_t offset) {
    struct instruction instruction;
    if (!code_decode(analysis->code, analysis->start + offset, &instruction)) return;
    struct point state = analysis->points[offset];
    uint64_t next = offset + instruction.size;
    for (uint64_t i = offset + 1; i < MIN(next, analysis->size); i++)
        analysis->points[i].inside = true;
    apply(analysis, &instruction, &state);
    enum instruction_flow flow = instruction.flow;
    if (flow == FLOW_CALL && next == analysis->call_end) analysis->at_call = state;
    if (flow == FLOW_JUMP && instruction.target_kind == TARGET_COMPUTED && state.anchored)
        analysis->at_table_jump = state;
    if ((flow == FLOW_JUMP || flow == FLOW_BRANCH) && instruction.target_kind == TARGET_DIRECT)
        reach(analysis, instruction.target - analysis->start, state);
    if (flow != FLOW_JUMP && flow != FLOW_RETURN && flow != FLOW_TRAP) reach(analysis, next, state);
}

static void spread(struct analysis *analysis, uint64_t offset, struct point state) {
    reach(analysis, offset, state);
    while (analysis->work.count) visit(analysis, analysis->work.items[--analysis->work.count]);
}

struct prologue_distance prologue_find_distance(struct code *code, uint64_t start, uint64_t end,
                                                uint64_t address, bool is_return, uint8_t number) {
    struct prologue_distance unknown = {0, PROLOGUE_UNBOUNDED};
    if (end - start > MAX_FUNCTION_BYTES || address - start > end - start) return unknown;
    struct analysis analysis = {.code = code,
                                .start = start,
                                .size = end - start,
                                .number = number,
                                .points = memory_allocate(end - start + 1, sizeof(struct point)),
                                .call_end = is_return ? address - start : 0};
    const struct point *found = is_return ? &analysis.at_call : &analysis.points[address - start];
    spread(&analysis, 0, (struct point){0});
    /* What no direct jump reaches are the cases of a switch. */
    for (uint64_t i = 0; i < analysis.size && !found->reached && analysis.at_table_jump.reached;
         i++)
        if (!analysis.points[i].reached && !analysis.points[i].inside)
            spread(&analysis, i, analysis.at_table_jump);
    struct prologue_distance distance = found->anchored ? found->distance : unknown;
    free(analysis.points);
    VECTOR_FREE(&analysis.work);
    return distance;
}

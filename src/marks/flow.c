#include "marks/flow.h"

#include "base/memory.h"

struct solver {
    struct mark_flow *flow;
    const struct mark_sites *sites;
    struct id_map chain_by_key;
    VECTOR(struct mark_step *) pending;
    VECTOR(uint32_t) scratch;
    uint32_t round;
};

void mark_flow_decode(struct mark_flow *flow, const struct cpu *cpu, const uint8_t *bytes,
                      size_t size, uint64_t address) {
    for (size_t at = 0; at < size;) {
        struct instruction found;
        if (!instruction_decode(cpu, bytes + at, size - at, address + at, &found))
            found = (struct instruction){.size = cpu->kind == CPU_ARM64 ? 4 : 1, .flow = FLOW_NEXT};
        VECTOR_PUSH(&flow->steps, {address + at, found.target, .chain = ID_NONE, .size = found.size,
                                   (uint8_t)found.flow, (uint8_t)found.target_kind});
        at += found.size;
    }
}

struct mark_step *mark_flow_find(const struct mark_flow *flow, uint64_t address) {
    size_t count = RANGE_COUNT_UP_TO(&flow->steps, address);
    struct mark_step *step = count ? &flow->steps.items[count - 1] : NULL;
    return step && address - step->address < step->size ? step : NULL;
}

static struct mark_step *target_of(const struct mark_flow *flow, const struct mark_step *step) {
    bool jumps = step->flow == FLOW_JUMP || step->flow == FLOW_BRANCH;
    return jumps && step->target_kind == TARGET_DIRECT ? mark_flow_find(flow, step->target) : NULL;
}

static struct mark_step *next_of(const struct mark_flow *flow, struct mark_step *step) {
    bool adjoins =
        step != &VECTOR_LAST(&flow->steps) && step[1].address == step->address + step->size;
    return adjoins ? step + 1 : NULL;
}

/* The chain up to `mark`, or the empty one if that is not in it. */
static uint32_t cut_at(const struct mark_flow *flow, uint32_t chain, uint32_t mark) {
    while (chain && flow->chains.items[chain].mark != mark)
        chain = flow->chains.items[chain].earlier;
    return chain;
}

/* To pass a mark again, as a loop does, goes back to it. */
static uint32_t pass(struct solver *solver, uint32_t chain, uint32_t mark) {
    struct mark_flow *flow = solver->flow;
    uint32_t id = cut_at(flow, chain, mark);
    if (!id)
        id = id_map_intern(&solver->chain_by_key, id_pair(chain, mark),
                           (uint32_t)flow->chains.count);
    if (id == flow->chains.count) VECTOR_PUSH(&flow->chains, {chain, mark});
    return id;
}

/* The marks of `first` that are in `second` too. So a step's chain only ever shrinks. */
static uint32_t meet(struct solver *solver, uint32_t first, uint32_t second) {
    const struct mark_flow *flow = solver->flow;
    if (first == second) return first;
    for (; first; first = flow->chains.items[first].earlier)
        if (cut_at(flow, second, flow->chains.items[first].mark))
            VECTOR_PUSH(&solver->scratch, flow->chains.items[first].mark);
    while (solver->scratch.count)
        first = pass(solver, first, solver->scratch.items[--solver->scratch.count]);
    return first;
}

/* What an earlier round has found is surer than what this one could add. */
static void reach(struct solver *solver, struct mark_step *step, uint32_t chain) {
    if (!step || (step->chain != ID_NONE && step->round != solver->round)) return;
    const struct mark_sites *sites = solver->sites;
    for (size_t i = mark_sites_from(sites, step->address);
         i < sites->all.count && sites->all.items[i].address == step->address; i++)
        chain = pass(solver, chain, sites->all.items[i].mark);
    if (step->chain != ID_NONE) chain = meet(solver, step->chain, chain);
    if (chain == step->chain) return;
    step->chain = chain;
    step->round = solver->round;
    VECTOR_PUSH(&solver->pending, step);
}

/* A call that never returns is followed by unrelated code, which is then the target of a jump. */
static bool may_not_return(const struct mark_flow *flow, struct mark_step *step) {
    if (step->flow != FLOW_CALL) return false;
    do step = next_of(flow, step);
    while (step && !step->is_target && step->flow == FLOW_PADDING);
    return step && step->is_target;
}

static void spread(struct solver *solver, struct mark_step *from, uint32_t chain) {
    const struct mark_flow *flow = solver->flow;
    solver->round++;
    for (reach(solver, from, chain); solver->pending.count;) {
        struct mark_step *step = solver->pending.items[--solver->pending.count];
        reach(solver, target_of(flow, step), step->chain);
        if (step->flow != FLOW_JUMP && step->flow != FLOW_RETURN && step->flow != FLOW_TRAP &&
            !may_not_return(flow, step))
            reach(solver, next_of(flow, step), step->chain);
    }
}

static bool is_switch(const struct mark_step *step) {
    return step->flow == FLOW_JUMP && step->target_kind == TARGET_COMPUTED;
}

/* The reached step that comes last before `lost` in the source, or without lines in memory. */
static const struct mark_step *last_before(const struct mark_flow *flow,
                                           const struct mark_step *lost, bool only_switches) {
    const struct mark_step *best = NULL;
    VECTOR_FOR_EACH (step, &flow->steps) {
        if (step->chain == ID_NONE || (only_switches && !is_switch(step))) continue;
        if (lost->line
                ? step->line && step->line <= lost->line && (!best || step->line >= best->line)
                : step < lost)
            best = step;
    }
    return best;
}

static bool resume_after_calls(struct solver *solver) {
    bool has_resumed = false;
    VECTOR_FOR_EACH (step, &solver->flow->steps) {
        struct mark_step *next = next_of(solver->flow, step), *code = next;
        while (code && !code->is_target && code->flow == FLOW_PADDING)
            code = next_of(solver->flow, code);
        if (step->flow != FLOW_CALL || step->chain == ID_NONE || !code || code->chain != ID_NONE)
            continue;
        spread(solver, next, step->chain);
        has_resumed = true;
    }
    return has_resumed;
}

/* No jump shows the way to the cases of a switch, or to a handler of exceptions. */
static struct mark_step *first_unreached(const struct mark_flow *flow) {
    struct mark_step *first = NULL;
    VECTOR_FOR_EACH (step, &flow->steps)
        if (step->chain == ID_NONE && step->flow != FLOW_PADDING &&
            (!first || (step->line && step->line < first->line)))
            first = step;
    while (first && first > flow->steps.items && first[-1].chain == ID_NONE &&
           first[-1].flow != FLOW_JUMP && first[-1].flow != FLOW_RETURN &&
           first[-1].flow != FLOW_TRAP)
        first--;
    return first;
}

void mark_flow_solve(struct mark_flow *flow, const struct mark_sites *sites, uint64_t entry) {
    struct solver solver = {flow, sites};
    VECTOR_PUSH(&flow->chains, {MARK_CHAIN_EMPTY, ID_NONE});
    VECTOR_FOR_EACH (step, &flow->steps) {
        struct mark_step *target = target_of(flow, step);
        if (target) target->is_target = true;
    }
    spread(&solver, mark_flow_find(flow, entry), MARK_CHAIN_EMPTY);
    for (struct mark_step *lost; (lost = first_unreached(flow));) {
        if (resume_after_calls(&solver)) continue;
        const struct mark_step *code = lost;
        while (code->flow == FLOW_PADDING && code != &VECTOR_LAST(&flow->steps)) code++;
        const struct mark_step *source = last_before(flow, code, true);
        if (!source) source = last_before(flow, code, false);
        spread(&solver, lost, source ? source->chain : MARK_CHAIN_EMPTY);
    }
    id_map_free(&solver.chain_by_key);
    VECTOR_FREE(&solver.pending);
    VECTOR_FREE(&solver.scratch);
}

void mark_flow_free(struct mark_flow *flow) {
    VECTOR_FREE(&flow->steps);
    VECTOR_FREE(&flow->chains);
}

#include "code/lap.h"

#include "base/memory.h"

/* A bit for each register, and above them one for each fixed address that the lap uses. */
__extension__ typedef unsigned __int128 cells;
enum { REGISTER_CELLS = 64, MEMORY_CELLS = 64, LONG_STRIDE_BYTES = 256 };

static bool leads_to_call(const struct routine *routine, uint32_t at) {
    for (; at < routine->instructions.count; at++) {
        enum instruction_flow flow = routine->instructions.items[at].facts.flow;
        if (flow != FLOW_NEXT && flow != FLOW_PADDING) return flow == FLOW_CALL;
    }
    return false;
}

static uint32_t follow(struct lap *lap, uint32_t loop, uint32_t at) {
    const struct routine *routine = lap->routine;
    enum instruction_flow flow = routine->instructions.items[at].facts.flow;
    uint32_t target = routine_jump_target(routine, at), next = at + 1;
    if (target != ID_NONE && !routine_loop_holds(routine, loop, target)) target = ID_NONE;
    if (next == routine->instructions.count || !routine_loop_holds(routine, loop, next))
        next = ID_NONE;
    if (flow != FLOW_BRANCH) return flow == FLOW_JUMP ? target : next;
    if (target == ID_NONE || next == ID_NONE) {
        lap->exit_count++;
        return MIN(target, next);
    }
    lap->fork_count++;
    /* The side with a call handles errors, as after a square root. */
    return leads_to_call(routine, next) ? target : next;
}

bool lap_trace(const struct routine *routine, uint32_t loop, struct lap *lap) {
    *lap = (struct lap){routine};
    uint32_t header = routine->loops.items[loop].header, at = header;
    do {
        if (at == ID_NONE || lap->length == LAP_MAX_INSTRUCTIONS) return false;
        lap->path[lap->length++] = at;
        at = follow(lap, loop, at);
    } while (at != header);
    return true;
}

struct step {
    const struct facts *facts; /* In the flow's own list. */
    cells reads, writes;
    bool walks; /* It touches memory at an address that changes. */
};

struct flow {
    struct facts facts[2 * LAP_MAX_INSTRUCTIONS];
    struct step steps[2 * LAP_MAX_INSTRUCTIONS];
    size_t count;
    uint64_t written;
    cells carried; /* Read before the lap writes them. */
};

static bool is_same_address(const struct facts *a, const struct facts *b) {
    return a->address_reads == b->address_reads && a->displacement == b->displacement;
}

/* The calls in these loops return floating-point values, and gcc knows what else they spare. */
static uint64_t writes_of(const struct facts *facts) {
    return facts->writes & ~(facts->flow == FLOW_CALL ? FACTS_GENERAL_REGISTERS : 0);
}

/* A load or store that moves its pointer on is taken as two steps. */
static void add_steps(struct flow *flow, const struct facts *facts) {
    flow->written |= writes_of(facts);
    flow->facts[flow->count] = *facts;
    flow->facts[flow->count++].writes &= ~facts->advanced;
    if (!facts->advanced) return;
    flow->facts[flow->count++] = (struct facts){.operation = OPERATION_ADD,
                                                .reads = facts->advanced,
                                                .writes = facts->advanced,
                                                .step = facts->step};
}

static void trace_cells(const struct lap *lap, struct flow *flow) {
    const struct facts *fixed[MEMORY_CELLS];
    size_t fixed_count = 0;
    cells written = 0, read_first = 0;
    for (size_t i = 0; i < lap->length; i++) add_steps(flow, lap_facts(lap, i));
    for (size_t i = 0; i < flow->count; i++) {
        const struct facts *facts = &flow->facts[i];
        struct step *step = &flow->steps[i];
        *step = (struct step){facts, facts->reads, writes_of(facts),
                              (facts->address_reads & flow->written) != 0};
        if ((facts->loads || facts->stores) && !step->walks) {
            size_t cell = 0;
            while (cell < fixed_count && !is_same_address(fixed[cell], facts)) cell++;
            if (cell == fixed_count && cell + 1 < MEMORY_CELLS) fixed[fixed_count++] = facts;
            step->reads |= (cells)facts->loads << (REGISTER_CELLS + cell);
            step->writes |= (cells)facts->stores << (REGISTER_CELLS + cell);
        }
        read_first |= (step->reads | facts->address_reads) & ~written;
        written |= step->writes;
    }
    flow->carried = read_first & written;
}

/* What a carried value may go through on its way back to its own cell. */
enum way { WAY_ANY, WAY_COUNT, WAY_SUM, WAY_PRODUCT, WAY_EXTREME, WAY_OTHER, WAY_KINDS };

static enum way way_through(const struct step *step, cells derived) {
    const struct facts *facts = step->facts;
    if (facts->address_reads & derived) return WAY_OTHER;
    switch (facts->operation) {
    case OPERATION_MOVE: return WAY_ANY;
    case OPERATION_ADD: return WAY_COUNT;
    case OPERATION_FLOAT_ADD: return WAY_SUM;
    case OPERATION_FLOAT_MULTIPLY: return WAY_PRODUCT;
    case OPERATION_FLOAT_EXTREME: return WAY_EXTREME;
    case OPERATION_FLOAT_MULTIPLY_ADD:
        return facts->reads & ~facts->operand & derived ? WAY_OTHER : WAY_SUM;
    default: return WAY_OTHER;
    }
}

/* For each way, the cells whose value came from the carried one through it. */
struct descent {
    cells through[WAY_KINDS];
    bool is_stored; /* In memory that the loop walks. */
    bool meets_vectors;
};

static void descend(const struct flow *flow, struct descent *descent) {
    for (const struct step *step = flow->steps; step < flow->steps + flow->count; step++) {
        cells inputs = step->reads | (step->facts->loads ? step->facts->address_reads : 0);
        bool is_derived = inputs & descent->through[WAY_ANY];
        enum way own_way = way_through(step, descent->through[WAY_ANY]);
        descent->is_stored |= is_derived && step->walks && step->facts->stores;
        descent->meets_vectors |= is_derived && step->facts->is_vector;
        for (enum way way = 0; way < WAY_KINDS; way++) {
            bool passes = inputs & descent->through[way] || (is_derived && way == own_way);
            descent->through[way] &= ~step->writes;
            if (passes) descent->through[way] |= step->writes;
        }
    }
}

static void judge_carried(const struct flow *flow, cells cell, struct lap_carries *carries) {
    struct descent descent = {{cell}};
    /* Two values that feed each other come back only in the second lap. */
    descend(flow, &descent);
    descend(flow, &descent);
    int float_ways = 0;
    for (enum way way = WAY_SUM; way <= WAY_EXTREME; way++)
        float_ways += (descent.through[way] & cell) != 0;
    /* A running sum that anything else needs, as in Kahan's summation, cannot be split up. */
    bool is_used = descent.is_stored || descent.through[WAY_ANY] & flow->carried & ~cell;
    if (descent.through[WAY_OTHER] & cell || float_ways > 1 || (float_ways && is_used))
        carries->has_recurrence = true;
    carries->reduction_count += float_ways != 0;
    carries->has_vector_reduction |= float_ways && descent.meets_vectors;
    carries->accumulates_in_memory |= float_ways && cell >> REGISTER_CELLS;
}

/* How far the first `count` steps move an address. False unless that is a constant. */
static bool find_movement(const struct flow *flow, const struct facts *access, size_t count,
                          int64_t *bytes) {
    *bytes = 0;
    for (const struct step *step = flow->steps; step < flow->steps + count; step++) {
        const struct facts *facts = step->facts;
        if (!(step->writes & access->address_reads)) continue;
        if (!facts->step || facts->reads != facts->writes) return false;
        *bytes += facts->step * (facts->writes == access->index ? access->scale : 1);
    }
    return true;
}

/* Whether a later lap loads what this store wrote. */
static bool feeds_later_lap(const struct flow *flow, size_t store, int64_t stride) {
    const struct facts *stored = flow->steps[store].facts;
    int64_t store_moved, load_moved;
    find_movement(flow, stored, store, &store_moved);
    for (size_t load = 0; load < flow->count; load++) {
        const struct facts *loaded = flow->steps[load].facts;
        if (!loaded->loads || loaded->address_reads != stored->address_reads) continue;
        find_movement(flow, loaded, load, &load_moved);
        int64_t distance = stored->displacement + store_moved - loaded->displacement - load_moved;
        if (distance % stride == 0 && distance / stride > 0) return true;
    }
    return false;
}

/* As in `pointer += row_size`. */
static bool moves_by_variable(const struct flow *flow, const struct facts *access) {
    for (const struct step *step = flow->steps; step < flow->steps + flow->count; step++)
        if (step->facts->operation == OPERATION_ADD && !step->facts->step &&
            step->writes & step->reads & flow->carried & access->address_reads)
            return true;
    return false;
}

static void judge_memory(const struct flow *flow, struct lap_carries *carries) {
    cells loaded = 0;
    for (size_t i = 0; i < flow->count; i++) {
        const struct step *step = &flow->steps[i];
        const struct facts *facts = step->facts;
        carries->has_gather |= (facts->address_reads & loaded) != 0;
        bool is_loaded = step->reads & loaded || (step->walks && facts->loads);
        loaded = is_loaded ? loaded | step->writes : loaded & ~step->writes;
        if (!step->walks) continue;
        carries->walks_memory = true;
        int64_t stride;
        if (!find_movement(flow, facts, flow->count, &stride) || !stride) {
            carries->has_stride |= moves_by_variable(flow, facts);
            continue;
        }
        carries->has_stride |= llabs(stride) >= LONG_STRIDE_BYTES;
        carries->has_recurrence |= facts->stores && feeds_later_lap(flow, i, stride);
    }
}

struct lap_carries lap_find_carries(const struct lap *lap) {
    struct flow flow = {0};
    struct lap_carries carries = {0};
    trace_cells(lap, &flow);
    for (cells cell = 1; cell; cell <<= 1)
        if (flow.carried & cell) judge_carried(&flow, cell, &carries);
    judge_memory(&flow, &carries);
    return carries;
}

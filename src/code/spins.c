#include "code/spins.h"

#include "code/dataflow.h"

enum { MOST_STEPS = 12 };

struct cycle {
    const struct routine *routine;
    uint32_t path[MOST_STEPS];
    size_t length;
};

static const struct facts *facts_at(const struct routine *routine, uint32_t at) {
    return &routine->instructions.items[at].facts;
}

/* Follows the registers that may differ from lap to lap. Fails if an address, or what a locked
 * instruction stores, is among them: that is a walk, or an update without a lock. */
static bool repeats_itself(const struct cycle *cycle) {
    uint64_t varying = 0;
    for (size_t i = 0; i < cycle->length; i++)
        varying |= facts_at(cycle->routine, cycle->path[i])->writes;
    uint64_t counting = varying;
    for (size_t i = 0; i < 2 * cycle->length; i++) {
        const struct facts *facts = facts_at(cycle->routine, cycle->path[i % cycle->length]);
        bool is_atomic = facts->operation == OPERATION_ATOMIC;
        if (i >= cycle->length && (facts->address_reads | (is_atomic ? facts->reads : 0)) & varying)
            return false;
        bool varies = facts->loads || facts->reads & varying, counts = facts->reads & counting;
        varying = varies ? varying | facts->writes : varying & ~facts->writes;
        counting = counts ? counting | facts->writes : counting & ~facts->writes;
    }
    return !counting;
}

static bool may_fall_through(const struct facts *facts) {
    return facts->flow == FLOW_BRANCH || facts->flow == FLOW_NEXT || facts->flow == FLOW_PADDING ||
           facts->operation == OPERATION_ATOMIC;
}

static bool is_same_word(const struct facts *a, const struct facts *b) {
    return (a->displacement == b->displacement && a->address_reads == b->address_reads) ||
           (a->fixed_address && a->fixed_address == b->fixed_address);
}

/* Whether the code from `at` soon comes to a locked instruction on the watched word. */
static bool goes_on_to_take(const struct routine *routine, uint32_t at, const struct facts *watched,
                            int steps_left) {
    if (at >= routine->instructions.count || !steps_left) return false;
    const struct facts *facts = facts_at(routine, at);
    if (facts->operation == OPERATION_ATOMIC) return is_same_word(facts, watched);
    return goes_on_to_take(routine, routine_jump_target(routine, at), watched, steps_left - 1) ||
           (may_fall_through(facts) && goes_on_to_take(routine, at + 1, watched, steps_left - 1));
}

/* Threads that each have a lock of their own reach it through a pointer. */
static bool is_global(const struct routine *routine, uint32_t access) {
    uint64_t registers = facts_at(routine, access)->address_reads;
    if (!registers || facts_at(routine, access)->fixed_address) return true;
    uint32_t writer = dataflow_writer(routine, access, registers);
    const struct facts *facts = writer == ID_NONE ? NULL : facts_at(routine, writer);
    return facts && facts->flow == FLOW_NEXT && facts->writes == registers && !facts->reads &&
           !facts->loads;
}

static enum spin_kind judge(const struct cycle *cycle) {
    const struct routine *routine = cycle->routine;
    uint32_t load = ID_NONE, atomic = ID_NONE;
    bool branches = false, spills = false;
    for (size_t i = 0; i < cycle->length; i++) {
        const struct facts *facts = facts_at(routine, cycle->path[i]);
        if (facts->operation == OPERATION_ATOMIC) atomic = cycle->path[i];
        else if (facts->stores && facts->address_reads == routine->set->stack_pointer)
            spills = true;
        else if (facts->stores) return SPIN_NONE;
        else if (facts->loads) load = cycle->path[i];
        if (facts->is_vector) return SPIN_NONE;
        branches |= facts->flow == FLOW_BRANCH && !facts->retries;
    }
    if (!branches || !repeats_itself(cycle)) return SPIN_NONE;
    if (atomic != ID_NONE)
        return load == ID_NONE && is_global(routine, atomic) ? SPIN_EXCHANGE : SPIN_NONE;
    if (load == ID_NONE || spills) return SPIN_NONE;
    return goes_on_to_take(routine, load, facts_at(routine, load), MOST_STEPS) ? SPIN_WATCH_LOCK
                                                                               : SPIN_WATCH;
}

static enum spin_kind search(struct cycle *cycle, uint32_t at) {
    if (at >= cycle->routine->instructions.count) return SPIN_NONE;
    if (cycle->length && at == cycle->path[0]) return judge(cycle);
    if (cycle->length == MOST_STEPS) return SPIN_NONE;
    const struct facts *facts = facts_at(cycle->routine, at);
    enum spin_kind kind = SPIN_NONE;
    cycle->path[cycle->length++] = at;
    if ((facts->flow == FLOW_BRANCH || facts->flow == FLOW_JUMP) && !facts->retries)
        kind = search(cycle, routine_jump_target(cycle->routine, at));
    if (!kind && may_fall_through(facts)) kind = search(cycle, at + 1);
    cycle->length--;
    return kind;
}

enum spin_kind spins_at(struct survey *survey, uint32_t location) {
    if (!survey->instruction_costs[location].samples || !survey_is_dense(survey, location))
        return SPIN_NONE;
    struct atlas_point point = atlas_point(&survey->atlas, location);
    return point.routine ? search(&(struct cycle){point.routine}, point.instruction) : SPIN_NONE;
}

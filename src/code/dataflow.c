#include "code/dataflow.h"

#include "code/loops.h"

enum { MOST_COPIES = 4, MOST_AFTER_TEST = 8, MOST_JUMPS = 4 };

static uint32_t first_jump_to(const struct routine *routine, uint32_t target) {
    for (uint32_t at = 0; target != ID_NONE && at < routine->instructions.count; at++)
        if (routine_jump_target(routine, at) == target) return at;
    return ID_NONE;
}

uint32_t dataflow_writer(const struct routine *routine, uint32_t at, uint64_t registers) {
    uint32_t entry = ID_NONE;
    for (int jumps = 0; at > 0 && at != ID_NONE && jumps <= MOST_JUMPS;) {
        if (routine->instructions.items[at].is_target) entry = at;
        if (!loops_goes_on(routine, --at)) {
            at = first_jump_to(routine, entry);
            entry = ID_NONE;
            jumps++;
        } else if (routine->instructions.items[at].facts.writes & registers) return at;
    }
    return ID_NONE;
}

static bool is_invariant(const struct routine *routine, uint32_t loop, uint32_t at,
                         uint64_t registers, int copies_left);

static bool loads_invariant(const struct routine *routine, uint32_t loop, uint32_t load,
                            int copies_left) {
    const struct facts *facts = &routine->instructions.items[load].facts;
    ROUTINE_FOR_EACH_IN_LOOP (at, routine, loop) {
        const struct facts *other = &routine->instructions.items[at].facts;
        if (other->stores && other->address_reads == facts->address_reads &&
            other->displacement == facts->displacement)
            return false;
    }
    return is_invariant(routine, loop, load, facts->address_reads, copies_left);
}

static bool is_invariant(const struct routine *routine, uint32_t loop, uint32_t at,
                         uint64_t registers, int copies_left) {
    registers &= routine_loop_writes(routine, loop) & ~routine->set->stack_pointer;
    if (!registers) return true;
    uint32_t writer = dataflow_writer(routine, at, registers);
    if (!copies_left || writer == ID_NONE || !routine_loop_holds(routine, loop, writer))
        return false;
    const struct facts *facts = &routine->instructions.items[writer].facts;
    return facts->flow == FLOW_NEXT && !facts->advanced &&
           (!facts->loads || loads_invariant(routine, loop, writer, copies_left - 1)) &&
           is_invariant(routine, loop, writer, (registers & ~facts->writes) | facts->reads,
                        copies_left - 1);
}

bool dataflow_is_invariant(const struct routine *routine, uint32_t loop, uint32_t at,
                           uint64_t registers) {
    return is_invariant(routine, loop, at, registers, MOST_COPIES);
}

bool dataflow_loads_invariant(const struct routine *routine, uint32_t loop, uint32_t at) {
    return loads_invariant(routine, loop, at, MOST_COPIES);
}

/* As dataflow_writer, but within a loop, which may come to `at` by a jump from further on. */
static uint32_t writer_in_loop(const struct routine *routine, uint32_t loop, uint32_t at,
                               uint64_t registers) {
    uint32_t writer = dataflow_writer(routine, at, registers);
    if (writer != ID_NONE && routine_loop_holds(routine, loop, writer)) return writer;
    ROUTINE_FOR_EACH_IN_LOOP (jump, routine, loop) {
        if (routine_jump_target(routine, jump) != at) continue;
        writer = dataflow_writer(routine, jump, registers);
        if (writer != ID_NONE && routine_loop_holds(routine, loop, writer)) return writer;
    }
    return ID_NONE;
}

bool dataflow_is_next_item(const struct routine *routine, uint32_t loop, uint32_t at,
                           uint64_t registers) {
    for (int copies = 0; copies < MOST_COPIES; copies++) {
        at = writer_in_loop(routine, loop, at, registers);
        if (at == ID_NONE) return false;
        const struct facts *facts = &routine->instructions.items[at].facts;
        if (facts->operation != OPERATION_MOVE || facts->advanced & registers) return false;
        if (facts->loads) return !dataflow_is_invariant(routine, loop, at, facts->address_reads);
        registers = facts->reads;
    }
    return false;
}

static bool tests_counter(const struct routine *routine, uint32_t loop, const struct facts *test) {
    ROUTINE_FOR_EACH_IN_LOOP (at, routine, loop) {
        const struct facts *facts = &routine->instructions.items[at].facts;
        bool is_same_memory = facts->stores && test->loads &&
                              facts->address_reads == test->address_reads &&
                              facts->displacement == test->displacement;
        uint64_t counter = facts->advanced ?: facts->writes & facts->reads;
        if (facts->step && (is_same_memory || counter & test->reads)) return true;
    }
    return false;
}

/* A branch tests a register itself, or follows its comparison. */
static const struct facts *test_of(const struct routine *routine, uint32_t branch) {
    const struct routine_instruction *instruction = &routine->instructions.items[branch];
    if (instruction->facts.reads || !branch) return &instruction->facts;
    for (uint32_t at = branch; at-- > 0 && branch - at <= MOST_AFTER_TEST;)
        if (routine->instructions.items[at].facts.sets_flags)
            return &routine->instructions.items[at].facts;
    return &instruction[-1].facts;
}

bool dataflow_only_counts(const struct routine *routine, uint32_t loop) {
    bool branches = false;
    ROUTINE_FOR_EACH_IN_LOOP (at, routine, loop) {
        if (routine->instructions.items[at].facts.flow != FLOW_BRANCH) continue;
        if (!tests_counter(routine, loop, test_of(routine, at))) return false;
        branches = true;
    }
    return branches;
}

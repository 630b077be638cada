#include "code/small_calls.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "code/build.h"
#include "code/dataflow.h"
#include "code/names.h"

enum {
    /* In instructions. A call that cannot be predicted or seen through costs more. */
    SMALL_DIRECT = 16,
    SMALL_LINKED = 24,
    SMALL_INDIRECT = 40,
    SMALL_BYTES = 8 * SMALL_INDIRECT,
    THUNK = 3,
    NEIGHBOURS = 6,
    CALLS_PERCENT = 125, /* All of a loop's calls, against the one in hand. */
    SMALL_PERCENT = 60,  /* Of what is seen under the call. */
    /* Of a call's samples, after one instruction. On AMD's CPUs, even a load that hits the cache
     * can gather most of them. */
    DIVISION_PERCENT = 50,
    MISS_PERCENT = 90,
};

static bool is_slot(const struct routine *routine, uint32_t at) {
    const char *name = at == ID_NONE ? NULL : routine_target_name(routine, at);
    return name && strchr(name, '@');
}

enum call_kind small_calls_kind(struct atlas_point point) {
    const struct facts *facts = &atlas_instruction(point)->facts;
    if (is_slot(point.routine, point.instruction)) return CALL_LINKED;
    if (facts->target_kind == TARGET_DIRECT) return CALL_DIRECT;
    if (facts->loads) return CALL_INDIRECT;
    /* Compilers load a slot into a register once, before the loop. */
    uint32_t writer =
        dataflow_writer(point.routine, point.instruction, facts->reads & FACTS_GENERAL_REGISTERS);
    return is_slot(point.routine, writer) ? CALL_LINKED : CALL_INDIRECT;
}

static bool is_stub(const struct survey *survey, const struct atlas_callee *callee) {
    return strstr(survey->profile->functions.items[callee->function].name, "@plt");
}

const struct routine *small_calls_routine(struct survey *survey,
                                          const struct atlas_callee *callee) {
    return is_stub(survey, callee) ? NULL : atlas_point(&survey->atlas, callee->location).routine;
}

/* It needs no decoding. */
static bool is_short(const struct survey *survey, uint32_t location) {
    uint32_t code = survey->atlas.code_of_location[location];
    return code != ID_NONE && survey->profile->code.items[code].stored.size <= SMALL_BYTES;
}

static bool is_small(const struct routine *routine, size_t limit) {
    if (routine->loops.count || routine_length(routine) > limit ||
        names_match("x86.get_pc_thunk* mcount fentry* cyg_profile* tls_get_addr dl_tlsdesc*",
                    routine->stored->name))
        return false;
    VECTOR_FOR_EACH (instruction, &routine->instructions) {
        const struct facts *facts = &instruction->facts;
        if (facts->flow == FLOW_SYSTEM_CALL || facts->operation == OPERATION_ATOMIC ||
            facts->operation == OPERATION_REPEAT)
            return false;
    }
    return true;
}

/* Where a function hands over to another with a jump, or NULL. Such a one only looks small. The
 * thunks that adjust a C++ object's address do not count. */
static const char *tail_call_of(const struct routine *routine) {
    if (routine_length(routine) <= THUNK) return NULL;
    for (uint32_t at = 0; at < routine->instructions.count; at++) {
        const struct facts *facts = &routine->instructions.items[at].facts;
        const char *name = routine_target_name(routine, at);
        if (facts->flow == FLOW_JUMP && name && strcmp(name, routine->stored->name) != 0)
            return name;
    }
    return NULL;
}

static bool is_reached_by_jump(struct survey *survey, const struct atlas_callees *callees,
                               const struct routine *routine) {
    VECTOR_FOR_EACH (callee, &callees->list) {
        const struct routine *other =
            is_short(survey, callee->location) ? small_calls_routine(survey, callee) : NULL;
        const char *name = other ? tail_call_of(other) : NULL;
        if (name && !strcmp(name, routine->stored->name)) return true;
    }
    return false;
}

/* Less those of the hottest instruction, which may be a wait for memory as well. */
static uint64_t samples_around(struct atlas_point call) {
    uint64_t samples = 0, most = 0;
    size_t end = MIN(call.routine->instructions.count, call.instruction + (size_t)NEIGHBOURS + 1);
    for (size_t at = call.instruction - MIN(call.instruction, NEIGHBOURS); at < end; at++) {
        samples += call.routine->instructions.items[at].self.samples;
        most = MAX(most, call.routine->instructions.items[at].self.samples);
    }
    return samples - most;
}

/* Whether the callee's time is a wait for memory or for a division, which inlining would only
 * move. Such a wait piles up on the instruction after the slow one. */
static bool stalls(const struct routine *callee, uint64_t other_samples) {
    uint64_t all = callee->self.samples + other_samples;
    for (size_t at = 1; at < callee->instructions.count; at++) {
        const struct facts *before = &callee->instructions.items[at - 1].facts;
        bool divides =
            before->operation == OPERATION_DIVIDE || before->operation >= OPERATION_FLOAT_DIVIDE;
        if ((divides || before->loads) && callee->instructions.items[at].self.samples * 100 >
                                              all * (divides ? DIVISION_PERCENT : MISS_PERCENT))
            return true;
    }
    return false;
}

static bool has_small_targets(struct survey *survey, uint32_t location, struct atlas_point call) {
    static const size_t limits[] = {SMALL_DIRECT, SMALL_LINKED, SMALL_INDIRECT};
    enum call_kind kind = small_calls_kind(call);
    CLEANUP(atlas_callees_free)
    struct atlas_callees callees = atlas_callees(&survey->atlas, location);
    uint64_t small = 0, all = 0;
    VECTOR_FOR_EACH (callee, &callees.list) {
        if (is_stub(survey, callee)) continue;
        all += callee->total.samples;
        if (!is_short(survey, callee->location)) continue;
        const struct routine *routine = small_calls_routine(survey, callee);
        if (!routine || !is_small(routine, limits[kind]) || tail_call_of(routine) ||
            is_reached_by_jump(survey, &callees, routine))
            continue;
        /* Otherwise the target ended in a jump to this one. */
        if (kind == CALL_DIRECT &&
            routine->stored->address != atlas_instruction(call)->facts.target)
            continue;
        uint64_t around =
            samples_around(call) * routine->self.samples / MAX(callee->self.samples, 1);
        if (!stalls(routine, around)) small += callee->self.samples;
    }
    return small && small * 100 >= all * SMALL_PERCENT;
}

static bool is_own_to_change(const struct survey *survey, uint32_t stack, struct frame own) {
    if (survey_function(survey, stack)->module == survey_function(survey, own.stack)->module)
        return true;
    /* A library's calls are its own affair, unless they come back, as those of qsort do. */
    uint32_t callee = survey->atlas.first_child[stack];
    return callee != ID_NONE && survey->own_frames[callee].stack == callee;
}

/* The samples of a very short callee fall mostly on the instruction that it returns to. */
static struct cost cost_of_return(struct atlas_point call) {
    bool has_next = call.instruction + 1 < call.routine->instructions.count;
    const struct routine_instruction *next = atlas_instruction(call) + 1;
    return has_next && !next->is_target ? next->self : (struct cost){0};
}

static void add_stacks(struct survey *survey, uint32_t location, struct findings *findings) {
    struct cost returning = cost_of_return(atlas_point(&survey->atlas, location));
    ATLAS_FOR_EACH_STACK (stack, &survey->atlas, location) {
        struct known_call call = {stack, survey->own_frames[stack]};
        if (call.own.stack == ID_NONE || !is_own_to_change(survey, stack, call.own)) continue;
        struct cost cost = survey->atlas.below[stack];
        /* In a library's code, each stack may be of another line. */
        if (call.own.stack == stack) {
            cost_add(&cost, returning);
            returning = (struct cost){0};
        }
        findings_add(findings, survey, &call, cost);
    }
}

/* The calls of short functions in dense code, or on lines that have enough of them: all that is
 * worth decoding. */
static bool *find_suspects(struct survey *survey) {
    const struct profile *profile = survey->profile;
    AUTO_FREE bool *suspects = memory_allocate(profile->locations.count, sizeof *suspects);
    AUTO_FREE struct cost *lines = memory_allocate(profile->line_count, sizeof *lines);
    SURVEY_FOR_EACH_STACK (stack, survey)
        if (survey_parent(survey, stack) != ID_NONE &&
            is_short(survey, survey_location(survey, stack))) {
            uint32_t call = survey_location(survey, survey_parent(survey, stack));
            suspects[call] = survey_is_dense(survey, call) ||
                             survey_is_notable(survey, survey->atlas.near_by_location[call]);
        }
    AUTO_FREE bool *is_enough = memory_allocate(profile->locations.count, sizeof *is_enough);
    for (int pass = 0; pass < 2; pass++)
        SURVEY_FOR_EACH_STACK (stack, survey) {
            uint32_t location = survey_location(survey, stack);
            struct frame own = survey->own_frames[stack];
            if (!suspects[location] || own.stack == ID_NONE) continue;
            struct cost *line = &lines[profile->sites.items[survey_site(survey, own)].line_id];
            if (pass)
                is_enough[location] |=
                    survey_is_dense(survey, location) || survey_is_enough(survey, *line);
            else cost_add(line, survey->atlas.below[stack]);
        }
    return TAKE(is_enough);
}

struct findings small_calls_find(struct survey *survey, bool indirect) {
    struct findings findings = {0};
    AUTO_FREE bool *suspects = find_suspects(survey);
    for (uint32_t location = 0; location < survey->profile->locations.count; location++) {
        if (!suspects[location]) continue;
        struct atlas_point call = atlas_point(&survey->atlas, location);
        const struct routine_instruction *instruction = atlas_instruction(call);
        if (instruction && instruction->facts.flow == FLOW_CALL &&
            (small_calls_kind(call) == CALL_INDIRECT) == indirect &&
            has_small_targets(survey, location, call) &&
            build_kind_of(call.routine) == BUILD_OPTIMISED)
            add_stacks(survey, location, &findings);
    }
    return findings;
}

void small_calls_propose(struct survey *survey, const struct finding *finding, char *evidence,
                         char *remedy) {
    struct proposal proposal = findings_proposal(survey, finding);
    struct loop_point loop = proposal.loop = survey_loop(survey, finding->stack, 1);
    const struct routine_loop *tight = survey_is_tight(loop) ? survey_loop_of(loop) : NULL;
    /* The loop's other calls would stay, and keep it as it is. */
    bool is_whole = tight && (tight->total.samples - tight->self.samples) * 100 <=
                                 finding->cost.samples * CALLS_PERCENT;
    AUTO_FREE bool *locations = is_whole ? survey_mark_loop(survey, loop) : NULL;
    proposal.locations = locations;
    proposal.scope = SCOPE_LOOP;
    survey_propose(survey, &proposal, evidence, remedy);
}

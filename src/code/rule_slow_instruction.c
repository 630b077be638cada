/* A division or a locked instruction that holds a loop's time. A timer's interrupt waits for a slow
 * instruction to finish, so its samples fall on the next one, which may be of another line. */
#include "base/cleanup.h"
#include "base/id_array.h"
#include "code/build.h"
#include "code/dataflow.h"
#include "code/findings.h"
#include "code/names.h"
#include "code/rules.h"

enum { HOLDS_PERCENT = 30, LOOP_FRAMES = 3 };

static bool is_slow(const struct facts *facts) {
    return facts->operation == OPERATION_DIVIDE || facts->operation == OPERATION_FLOAT_DIVIDE ||
           facts->operation == OPERATION_ATOMIC;
}

/* The slow instruction that a location's own samples are due to. It has no routine if none is. */
static struct atlas_point find_culprit(struct survey *survey, uint32_t location) {
    struct atlas_point point = atlas_point(&survey->atlas, location);
    const struct routine_instruction *instruction = atlas_instruction(point);
    /* A helper's samples are its call's, whatever comes before that. */
    if (instruction && instruction->facts.flow == FLOW_CALL && is_slow(&instruction->facts))
        return point;
    if (instruction && point.instruction && is_slow(&instruction[-1].facts)) point.instruction--;
    else if (!instruction || !is_slow(&instruction->facts)) point.routine = NULL;
    return point;
}

static char *suggest_for_division(struct atlas_point culprit) {
    const struct routine_instruction *division = atlas_instruction(culprit);
    const struct facts *facts = &division->facts;
    bool is_fixed =
        division->loop != ID_NONE &&
        (facts->loads
             ? dataflow_loads_invariant(culprit.routine, division->loop, culprit.instruction)
             : facts->operand && dataflow_is_invariant(culprit.routine, division->loop,
                                                       culprit.instruction, facts->operand));
    if (facts->operation == OPERATION_FLOAT_DIVIDE)
        return memory_copy_string(
            is_fixed ? "The divisor does not change in the loop: multiply by its reciprocal, if a "
                       "different last bit is acceptable."
                     : "Divide less often: share one reciprocal among several uses, or put terms "
                       "over a common denominator.");
    return memory_copy_string(
        is_fixed ? "The divisor does not change in the loop: make it a compile-time constant or a "
                   "power of two (a mask). If the loop is long, multiply by a reciprocal worked "
                   "out before it, as libdivide does."
                 : "If the divisor seldom changes, make it a compile-time constant or a power of "
                   "two (a mask). Otherwise divide less often, or in 32 bits.");
}

static char *suggest(struct atlas_point culprit, const char *library) {
    if (atlas_instruction(culprit)->facts.operation == OPERATION_ATOMIC) {
        if (library && (strstr(library, "shared_ptr") || strstr(library, "Arc")))
            return memory_copy_string("It counts references: pass a reference in place of a copy.");
        if (library &&
            names_match("fwrite fread fputc fputs putc putchar getc getchar fgetc fgets", library))
            return memory_format("It locks the stream: use %s_unlocked if no other thread uses "
                                 "that, or move more in each call.",
                                 library);
        if (library && strstr(library, "lock"))
            return memory_copy_string("Take the lock once for a batch of items, not for each.");
        if (library && !strstr(library, "atomic") && !strstr(library, "Atomic"))
            return memory_copy_string("Call it less often, or use a version that needs no lock.");
        return memory_copy_string(
            "Work on a local or per-thread value, and publish it once after "
            "the loop or for each batch. If it is a spin lock, take it less often.");
    }
    if (!library) return suggest_for_division(culprit);
    return memory_copy_string(strstr(library, "unordered_")
                                  ? "It picks the bucket: look up less often, or use a table whose "
                                    "size is a power of two."
                                  : "Call it less often, or use something that does not divide.");
}

static const char *name_of(struct atlas_point culprit) {
    const struct facts *facts = &atlas_instruction(culprit)->facts;
    if (facts->operation == OPERATION_DIVIDE) return "Integer division";
    if (facts->operation == OPERATION_FLOAT_DIVIDE) return "Floating-point division";
    if (culprit.routine->set != &instruction_set_arm64) return "A locked (atomic) instruction";
    if (facts->flow == FLOW_CALL) return "An out-of-line atomic operation";
    return facts->address_reads ? "An atomic instruction" : "A memory barrier";
}

/* Takes the text. A library is not the user's to rebuild. */
static char *add_inlining(char *remedy, struct atlas_point culprit, bool is_own) {
    if (!is_own || atlas_instruction(culprit)->facts.flow != FLOW_CALL) return remedy;
    AUTO_FREE char *first = remedy;
    return memory_format(
        "%s If every CPU that runs it has ARMv8.1's atomics, %s saves the call.", first,
        build_is_rust(culprit.routine->stored) ? "-C target-feature=+lse" : "-march=armv8-a+lse");
}

static void propose(struct survey *survey, const struct finding *finding, const bool *locations) {
    uint32_t location = survey_location(survey, finding->stack);
    struct atlas_point culprit = find_culprit(survey, location);
    const struct routine_instruction *instruction = atlas_instruction(culprit);
    struct proposal proposal = findings_proposal(survey, finding);
    struct spot spot = survey_spot_of_instruction(survey, location, culprit);
    proposal.loop = survey_loop(survey, finding->stack, LOOP_FRAMES);
    if (!proposal.loop.routine || build_kind_of(culprit.routine) != BUILD_OPTIMISED) return;
    bool is_in_loop = spot.name && instruction->loop != ID_NONE;
    struct cost around = is_in_loop  ? culprit.routine->loops.items[instruction->loop].total
                         : spot.name ? culprit.routine->total
                                     : survey_cost(survey, &proposal.spot, NULL);
    if (finding->cost.samples * 100 < around.samples * HOLDS_PERCENT) return;
    const char *entry = survey_entry_name(survey, finding->own, finding->stack);
    if (spot.name) {
        const struct store_code_place *places = culprit.routine->stored->places.items;
        entry = NULL;
        for (uint32_t at = instruction->place; at != ID_NONE && places[at].file != spot.file;
             at = places[at].caller)
            if (places[at].line) entry = places[at].name;
        proposal = (struct proposal){spot,
                                     finding->cost,
                                     {"lines", "this line and the instructions that wait for it"},
                                     locations,
                                     proposal.loop};
    }
    AUTO_FREE bool *loop = is_in_loop && survey_is_tight(proposal.loop)
                               ? survey_mark_loop(survey, proposal.loop)
                               : NULL;
    if (loop) proposal = (struct proposal){spot, finding->cost, SCOPE_LOOP, loop, proposal.loop};
    AUTO_FREE char *library = entry ? names_plain(entry) : NULL;
    survey_propose(survey, &proposal,
                   memory_format("%s%s%s holds %.0f%% of the time of %s.", name_of(culprit),
                                 library ? " inside " : "", library ? library : "",
                                 MIN(100, percent_of(finding->cost.samples, around.samples)),
                                 is_in_loop  ? "this loop"
                                 : spot.name ? "this function, which a loop calls"
                                             : "this line, which is in a loop"),
                   add_inlining(suggest(culprit, library), culprit, spot.name));
}

/* Own code is judged a loop at a time, and a library by the line that calls it. */
static uint64_t key_of(const struct survey *survey, const struct known_call *call,
                       struct atlas_point culprit) {
    const struct routine_instruction *instruction = atlas_instruction(culprit);
    uint32_t location = survey_location(survey, call->stack);
    uint32_t is_atomic = instruction->facts.operation == OPERATION_ATOMIC;
    if (survey_spot_of_instruction(survey, location, culprit).name)
        return id_pair(survey->atlas.code_of_location[location], instruction->loop * 2 + is_atomic);
    return id_pair(ID_NONE - is_atomic, survey_site(survey, call->own));
}

void rule_slow_instruction(struct survey *survey) {
    size_t count = survey->profile->locations.count;
    CLEANUP(findings_free) struct findings findings = {0};
    AUTO_FREE uint32_t *finding_of_location = id_array_new(count);
    for (uint32_t location = 0; location < count; location++) {
        if (!survey_is_notable(survey, survey->instruction_costs[location]) ||
            !survey_is_dense(survey, location) || survey->is_spin[location])
            continue;
        struct atlas_point culprit = find_culprit(survey, location);
        if (!culprit.routine) continue;
        ATLAS_FOR_EACH_STACK (stack, &survey->atlas, location) {
            /* Deeper in a library, the user cannot tell what it is for. */
            struct known_call call = {stack, survey_own_near(survey, stack)};
            struct cost self = survey_instruction_cost(survey, stack);
            if (call.own.stack != ID_NONE && self.time_ns)
                finding_of_location[location] =
                    findings_add_by_key(&findings, key_of(survey, &call, culprit), &call, self);
        }
    }
    AUTO_FREE bool *locations = memory_allocate(count, sizeof *locations);
    for (uint32_t at = 0; at < findings.list.count; at++) {
        if (!survey_is_enough(survey, findings.list.items[at].cost)) continue;
        for (size_t id = 0; id < count; id++) locations[id] = finding_of_location[id] == at;
        propose(survey, &findings.list.items[at], locations);
    }
}

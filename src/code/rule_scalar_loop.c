/* A hot floating-point loop with no vector instructions, or with a reduction that has none. Loops
 * that cannot be vectorised as they stand, such as those whose laps need each other's results, are
 * passed over. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "code/build.h"
#include "code/findings.h"
#include "code/lap.h"
#include "code/names.h"
#include "code/rules.h"

enum {
    INSTRUCTIONS_PER_OPERATION = 8, /* At most, or it is not a floating-point loop. */
    LONG_LOOP_RATIO = 3,            /* Of its samples to those of the code just around it. */
    PARTIAL_RESULTS = 4,            /* So many reductions keep a CPU busy without vectors. */
};

/* Those that glibc has had vector versions of since 2.22 on x86-64. */
#define VECTOR_MATHEMATICS "sin cos sincos exp log pow sinf cosf sincosf expf logf powf"

struct examination {
    struct survey *survey;
    const struct routine *routine;
    uint32_t loop;
    struct lap lap;
    size_t operation_count;
    bool has_vectors;
    uint32_t hottest;   /* An arithmetic instruction or a call. */
    const char *callee; /* What is called in the loop, if anything. */
};

static bool is_straight_arithmetic(const struct routine *routine) {
    bool computes = false;
    VECTOR_FOR_EACH (instruction, &routine->instructions) {
        const struct facts *facts = &instruction->facts;
        if (facts->flow != FLOW_NEXT && facts->flow != FLOW_PADDING && facts->flow != FLOW_RETURN)
            return false;
        if (facts->stores || facts->is_vector) return false;
        computes |= facts_is_float_arithmetic(facts);
    }
    return computes;
}

/* Whether the loop could be vectorised if only this call were out of the way. */
static bool is_arithmetic_call(struct examination *examination, uint32_t at) {
    const struct routine *routine = examination->routine;
    const char *name = examination->callee = routine_target_name(routine, at);
    if (!name) return false;
    if (names_match(VECTOR_MATHEMATICS " sqrt sqrtf", name)) return true;
    struct atlas *atlas = &examination->survey->atlas;
    uint32_t code =
        atlas_find_code(atlas, routine->image, routine->instructions.items[at].facts.target);
    return code != ID_NONE && is_straight_arithmetic(atlas_routine(atlas, code));
}

/* A sample on an instruction is mostly due to the one before. Code with no line comes last. */
static uint64_t heat_of(const struct routine *routine, uint32_t at) {
    const struct routine_instruction *instruction = &routine->instructions.items[at];
    if (instruction->place == ID_NONE || !routine->stored->places.items[instruction->place].line)
        return 0;
    return 1 + instruction->total.samples +
           (at + 1 < routine->instructions.count ? instruction[1].self.samples : 0);
}

static bool is_scalar_arithmetic(struct examination *examination) {
    const struct routine *routine = examination->routine;
    size_t call_count = 0;
    ROUTINE_FOR_EACH_IN_LOOP (at, routine, examination->loop) {
        const struct facts *facts = &routine->instructions.items[at].facts;
        bool is_call = facts->flow == FLOW_CALL;
        if (facts->operation == OPERATION_ATOMIC || facts->operation == OPERATION_DIVIDE ||
            (is_call && !is_arithmetic_call(examination, at)))
            return false;
        call_count += is_call && names_match("sqrt sqrtf", examination->callee);
        examination->has_vectors |= facts->is_vector;
        if (facts->is_vector || (!is_call && !facts_is_float_arithmetic(facts))) continue;
        if (!examination->operation_count++ ||
            heat_of(routine, at) > heat_of(routine, examination->hottest))
            examination->hottest = at;
        examination->operation_count += facts->operation == OPERATION_FLOAT_MULTIPLY_ADD;
    }
    const struct lap *lap = &examination->lap;
    /* Each square root has a branch to the call that sets errno, and may have an exit there. */
    return lap_trace(routine, examination->loop, &examination->lap) &&
           lap->fork_count <= call_count && lap->exit_count <= 1 &&
           examination->operation_count * INSTRUCTIONS_PER_OPERATION >= lap->length;
}

static bool has_many_laps(const struct routine *routine, const struct routine_loop *loop) {
    uint64_t around = 0;
    VECTOR_FOR_EACH (instruction, &routine->instructions)
        if (instruction->loop == loop->parent) around += instruction->self.samples;
    return loop->total.samples >= around * LONG_LOOP_RATIO;
}

/* A vectorised loop leaves its last few items to a scalar copy. */
static bool has_vector_twin(const struct routine *routine, uint32_t scalar) {
    uint32_t place = routine->instructions.items[scalar].place;
    VECTOR_FOR_EACH (instruction, &routine->instructions)
        if (instruction->facts.is_vector && instruction->loop != ID_NONE &&
            instruction->place == place)
            return true;
    return false;
}

static void explain_call(const struct examination *examination, struct buffer *evidence,
                         struct buffer *remedy) {
    const char *callee = examination->callee;
    AUTO_FREE char *name = names_plain(callee);
    buffer_printf(evidence, " The call of %s is in the way.", name);
    if (names_match("sqrt sqrtf", callee))
        buffer_printf(remedy, "It is only there to set errno: build with -O3 -fno-math-errno. ");
    else if (names_match(VECTOR_MATHEMATICS, callee) &&
             examination->routine->set == &instruction_set_arm64)
        buffer_printf(
            remedy,
            "Use a vector version: for ARM64, glibc has had some since 2.38, which come with "
            "-O3 -ffast-math, and newer clang has -fveclib=SLEEF or ArmPL. ");
    else if (names_match(VECTOR_MATHEMATICS, callee))
        buffer_printf(remedy, "Use a vector version: glibc's come with -O3 -ffast-math, and under "
                              "clang -fveclib=libmvec. ");
    else buffer_printf(remedy, "Let %s be inlined: make it static inline, or use -flto. ", name);
}

static void explain(const struct examination *examination, const struct lap_carries *carries,
                    struct buffer *evidence, struct buffer *remedy) {
    const char *level = build_level(examination->routine->stored);
    bool is_rust = build_is_rust(examination->routine->stored);
    if (carries->has_stride) {
        buffer_printf(evidence,
                      " It strides through memory, as down a column, which is in the way.");
        buffer_printf(remedy, "Swap the loops or transpose the data, so that the inner loop takes "
                              "adjacent items. ");
    }
    if (examination->callee) explain_call(examination, evidence, remedy);
    if (carries->reduction_count && carries->reduction_count < PARTIAL_RESULTS &&
        !carries->has_stride) {
        buffer_printf(evidence, " A reduction is in the way: each step waits for the one before, "
                                "and the compiler may not reorder them.");
        buffer_printf(
            remedy, "If other rounding is acceptable, keep several partial results%s. ",
            is_rust
                ? ""
                : ", or use `#pragma omp simd reduction` with -fopenmp-simd, or -O3 -ffast-math");
    }
    if (remedy->size) return;
    if (is_rust) buffer_printf(remedy, "Use iterators over slices, and opt-level 3. ");
    else if (level && level[2] != '3' && level[2] != 'f')
        buffer_printf(remedy,
                      "It was built with %.3s: try -O3, and restrict on arrays that do not "
                      "overlap. ",
                      level);
    else
        buffer_printf(remedy, "Put restrict on arrays that do not overlap. The compiler says what "
                              "stopped it with -fopt-info-vec-missed or "
                              "-Rpass-analysis=loop-vectorize. ");
}

static void propose(const struct examination *examination, const struct lap_carries *carries,
                    const struct finding *finding) {
    struct survey *survey = examination->survey;
    const struct routine *routine = examination->routine;
    uint32_t sampled = survey_location(survey, finding->stack);
    struct loop_point loop = {routine, examination->loop, examination->hottest};
    AUTO_FREE bool *locations = survey_mark_loop(survey, loop);
    struct proposal proposal = findings_proposal(survey, finding);
    struct spot spot = survey_spot_of_instruction(
        survey, sampled, (struct atlas_point){routine, examination->hottest});
    if (spot.name) proposal = (struct proposal){spot, finding->cost, SCOPE_LOOP, locations};
    proposal.loop = loop;
    struct buffer evidence = {0}, remedy = {0};
    buffer_printf(
        &evidence, "This floating-point loop of %zu instructions %s.", examination->lap.length,
        examination->has_vectors ? "is only partly vectorised, and ends one value at a time"
                                 : "works on one value at a time, with no vector instructions");
    explain(examination, carries, &evidence, &remedy);
    remedy.size--;
    survey_propose(survey, &proposal, buffer_take_string(&evidence), buffer_take_string(&remedy));
}

static void examine(struct survey *survey, const struct finding *finding) {
    struct loop_point point = survey_loop(survey, finding->stack, 1);
    const struct routine *routine = point.routine;
    struct examination examination = {survey, routine, point.loop};
    /* Go's compiler vectorises nothing, whatever is tried. */
    if (!strncmp(routine->stored->producer, "Go ", 3) || !is_scalar_arithmetic(&examination) ||
        !has_many_laps(routine, survey_loop_of(point)) ||
        (!examination.has_vectors && has_vector_twin(routine, examination.hottest)) ||
        build_kind_of(routine) != BUILD_OPTIMISED)
        return;
    struct lap_carries carries = lap_find_carries(&examination.lap);
    /* With no array and no call, a sum that stays in memory is a volatile one. */
    bool is_for_show = !carries.walks_memory && !examination.callee &&
                       (carries.accumulates_in_memory || !carries.reduction_count);
    /* gcc vectorises what it may, and then adds up the lanes in order. */
    bool is_serial = carries.reduction_count && carries.reduction_count < PARTIAL_RESULTS &&
                     !carries.has_vector_reduction;
    bool has_obstacle = examination.callee || carries.has_stride;
    if (!is_serial && (examination.has_vectors || (carries.reduction_count && !has_obstacle)))
        return;
    if (!carries.has_recurrence && !carries.has_gather && !is_for_show)
        propose(&examination, &carries, finding);
}

void rule_scalar_loop(struct survey *survey) {
    CLEANUP(findings_free) struct findings findings = {0};
    const uint32_t *code_of_location = survey->atlas.code_of_location;
    SURVEY_FOR_EACH_STACK (stack, survey) {
        struct known_call call = {stack, survey->own_frames[stack]};
        uint32_t code = code_of_location[survey_location(survey, stack)];
        /* A template from a header is built with the user's flags, but a library is not. */
        if (code == ID_NONE || call.own.stack == ID_NONE ||
            !survey_is_dense(survey, survey_location(survey, stack)) ||
            survey_function(survey, stack)->module !=
                survey_function(survey, call.own.stack)->module)
            continue;
        struct loop_point point = survey_loop(survey, stack, 1);
        if (point.routine && !survey_loop_of(point)->has_inner_loop)
            findings_add_by_key(&findings, id_pair(code, point.loop), &call,
                                survey->atlas.below[stack]);
    }
    VECTOR_FOR_EACH (finding, &findings.list)
        if (survey_is_enough(survey, finding->cost)) examine(survey, finding);
}

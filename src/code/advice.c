#include "code/advice.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "code/rules.h"
#include "query/imported.h"

#define CAVEAT_PERCENT 25.0

/* Causes come before their symptoms. */
static const struct rule {
    const char *name;
    void (*run)(struct survey *survey);
    bool stands_apart; /* What it finds explains nothing that later rules find. */
} rules[] = {
    {"unoptimised", rule_unoptimised, true},
    {"contention", rule_contention},
    {"polling", rule_polling},
    {"small-io", rule_small_io},
    {"allocation", rule_allocation},
    {"rescan", rule_rescan},
    {"indirect-call", rule_indirect_call},
    {"tiny-callee", rule_tiny_callee},
    {"slow-instruction", rule_slow_instruction},
    {"scalar-loop", rule_scalar_loop},
};

static bool is_same_spot(const struct spot *a, const struct spot *b) {
    if (a->line != b->line) return false;
    return a->line ? !strcmp(a->file, b->file) : !strcmp(a->name, b->name);
}

static bool explains(const struct proposed *cause, const struct proposed *other) {
    if (rules[cause->rule_order].stands_apart) return false;
    bool is_same_line = is_same_spot(&cause->advice.spot, &other->advice.spot);
    if (cause->rule_order == other->rule_order)
        return is_same_line && (cause->evidence.time_ns != other->evidence.time_ns
                                    ? cause->evidence.time_ns > other->evidence.time_ns
                                    : cause < other);
    if (cause->rule_order > other->rule_order) return false;
    bool is_same_loop = cause->loop.routine && cause->loop.routine == other->loop.routine &&
                        cause->loop.loop == other->loop.loop;
    /* Whatever else is wrong with a loop keeps it from being vectorised, or outweighs that. */
    if (rules[other->rule_order].run == rule_scalar_loop) return is_same_line || is_same_loop;
    return is_same_line && cause->evidence.time_ns >= other->evidence.time_ns / 4;
}

static int compare_proposed(const void *first, const void *second) {
    const struct proposed *a = first, *b = second;
    if (a->advice.gain.max_speedup != b->advice.gain.max_speedup)
        return a->advice.gain.max_speedup < b->advice.gain.max_speedup ? 1 : -1;
    if (a->rule_order != b->rule_order) return a->rule_order > b->rule_order ? 1 : -1;
    return (a->advice.site > b->advice.site) - (a->advice.site < b->advice.site);
}

static void advice_free(struct advice *advice) {
    free(advice->evidence);
    free(advice->remedy);
}

static void keep_causes(struct survey *survey, struct advice_list *list) {
    if (survey->proposed.count)
        qsort(survey->proposed.items, survey->proposed.count, sizeof(struct proposed),
              compare_proposed);
    VECTOR_FOR_EACH (proposed, &survey->proposed) {
        bool is_symptom = false;
        VECTOR_FOR_EACH (cause, &survey->proposed) is_symptom |= explains(cause, proposed);
        if (is_symptom) advice_free(&proposed->advice);
        else VECTOR_PUSH(&list->pieces, proposed->advice);
    }
}

/* Of the selection, the time of the stacks that have own code, or of those that do not. */
static uint64_t time_by_origin_ns(const struct survey *survey, bool is_own) {
    uint64_t time_ns = 0;
    SURVEY_FOR_EACH_STACK (stack, survey) {
        const struct tally *tally = weights_of_stack(survey->selected, stack);
        if (tally && (survey->own_frames[stack].stack != ID_NONE) == is_own &&
            (is_own || survey_parent(survey, stack) != ID_NONE))
            time_ns += tally->total_ns;
    }
    return time_ns;
}

static void add_caveats(struct survey *survey, struct advice_list *list) {
    const struct profile *profile = survey->profile;
    struct cost whole = {list->weights->whole.total_ns, list->weights->whole.samples};
    double foreign_percent = percent_of(time_by_origin_ns(survey, false), whole.time_ns);
    if (foreign_percent >= CAVEAT_PERCENT)
        VECTOR_PUSH(&list->caveats,
                    memory_format("%.0f%% of the time has no line of your own on its stack, so it "
                                  "gets no advice; build with -g, and do not strip.",
                                  foreign_percent));
    if (!survey_is_enough(survey, (struct cost){whole.time_ns, whole.samples / 10}))
        VECTOR_PUSH(&list->caveats, memory_copy_string("There are too few samples to judge most "
                                                       "lines; record for longer, or raise -F."));
    if (!profile->code.count && survey_is_enough(survey, whole))
        VECTOR_PUSH(&list->caveats,
                    memory_copy_string("The profile holds no machine code, which most rules need; "
                                       "only dwell record stores it, and not with --no-sources."));
    VECTOR_FOR_EACH (code, &profile->code) {
        if (instruction_set_named(code->stored.architecture)) continue;
        VECTOR_PUSH(&list->caveats, memory_format("This dwell cannot decode %s code, which most "
                                                  "rules need; use a later one.",
                                                  code->stored.architecture));
        break;
    }
}

/* Runs every rule, or only one. */
static void run_rules(struct survey *survey, void (*only)(struct survey *survey)) {
    if (percent_of(time_by_origin_ns(survey, true), survey->selected->whole.total_ns) <=
        SURVEY_LEAST_PERCENT)
        return;
    for (; survey->rule_order < ARRAY_LENGTH(rules); survey->rule_order++) {
        survey->rule = rules[survey->rule_order].name;
        if (!only || only == rules[survey->rule_order].run) rules[survey->rule_order].run(survey);
    }
}

static struct selection context_of(struct selection selection) {
    selection.stacks = NULL;
    if (selection.state == SELECTION_BLOCKED) selection.state = SELECTION_ALL;
    if (selection.state != SELECTION_ALL) selection.state = SELECTION_ACTIVE;
    return selection;
}

static void add_advice(struct advice_list *list) {
    const struct weights *selected = list->weights;
    struct selection selection = context_of(*selected->selection);
    bool is_narrowed = selected->selection->stacks || selected->selection->state != selection.state;
    CLEANUP(weights_free)
    struct weights context = is_narrowed ? weights_new(&selection) : (struct weights){0};
    CLEANUP(survey_free)
    struct survey survey = survey_new(is_narrowed ? &context : selected, selected);
    run_rules(&survey, NULL);
    keep_causes(&survey, list);
    add_caveats(&survey, list);
}

/* Takes `idle`. It replaces a piece on the same line that saw less than half of its time. */
static void add_idle_piece(struct advice_list *list, struct advice idle) {
    for (size_t at = 0; at < list->pieces.count; at++) {
        struct advice *twin = &list->pieces.items[at];
        if (twin->rule != idle.rule || !is_same_spot(&twin->spot, &idle.spot)) continue;
        if (twin->total_ns * 2 >= idle.total_ns) {
            advice_free(&idle);
            return;
        }
        advice_free(twin);
        memmove(twin, twin + 1, (--list->pieces.count - at) * sizeof *twin);
        break;
    }
    idle.is_idle = true;
    VECTOR_PUSH(&list->pieces, idle);
}

/* A thread that polls while another works is idle, so the usual selection has none of its time. */
static void add_idle_pollers(struct advice_list *list) {
    const struct weights *selected = list->weights;
    struct selection selection = *selected->selection;
    if (selection.state != SELECTION_ACTIVE || selection.stacks ||
        percent_of(selected->idle_ns, selected->whole.total_ns) <= SURVEY_LEAST_PERCENT ||
        !rule_polling_may_sleep(selection.profile))
        return;
    selection.state = SELECTION_ALL;
    CLEANUP(weights_free) struct weights all = weights_new(&selection);
    CLEANUP(survey_free) struct survey survey = survey_new(&all, &all);
    run_rules(&survey, rule_polling);
    struct advice_list found = {0};
    keep_causes(&survey, &found);
    VECTOR_FOR_EACH (advice, &found.pieces) add_idle_piece(list, *advice);
    VECTOR_FREE(&found.pieces);
}

struct error *advice_list_new(const struct weights *weights, struct advice_list *list) {
    *list = (struct advice_list){weights};
    const struct profile_metric *metric = weights->selection->metric;
    const char *format = imported_format(weights_profile(weights));
    if (format && metric && strcmp(metric->unit, "ns") != 0 && !strstr(metric->name, "cycles") &&
        !strstr(metric->name, "clock")) {
        VECTOR_PUSH(&list->caveats,
                    memory_format("Advice is about time, and %s, from %s, is not known to be that.",
                                  metric->name, format));
        return NULL;
    }
    if (metric && !format)
        return error_new("advice is about time, not %s; leave out --metric",
                         weights->selection->metric->name);
    if (!weights->whole.total_ns) return NULL;
    add_advice(list);
    add_idle_pollers(list);
    return NULL;
}

void advice_list_free(struct advice_list *list) {
    VECTOR_FOR_EACH (advice, &list->pieces) advice_free(advice);
    VECTOR_FOR_EACH (caveat, &list->caveats) free(*caveat);
    VECTOR_FREE(&list->pieces);
    VECTOR_FREE(&list->caveats);
}

char *advice_message(const struct advice *advice) {
    return memory_format("%s %s", advice->evidence, advice->remedy);
}

/* The part of a profile that a question is about: a range of time, threads, stacks and states.
 * Samples are clipped to the range, so adjacent ranges add up exactly. If the metric is not time,
 * every weight that comes from the selection is in the metric's unit, though its name ends in _ns.
 */
#pragma once

#include "profile/profile.h"
#include "query/moment.h"
#include "query/tally.h"

enum selection_state {
    SELECTION_ACTIVE, /* All but idle. */
    SELECTION_ALL,
    SELECTION_RUNNING,
    SELECTION_RUNNABLE,
    SELECTION_BLOCKED, /* Idle too. */
};

#define SELECTION_STATE_NAMES "active|all|running|runnable|blocked"

/* Names or globs, of which any may match. */
struct patterns {
    const char *const *items;
    size_t count;
};

/* Zeroed, it selects all but idle time. */
struct selector {
    struct moment from, to;
    struct patterns threads, processes, focus, ignore, regions;
    enum selection_state state;
    const char *metric; /* A name. NULL is time. */
    bool hides_system;  /* The system's frames are charged to their callers. */
    /* By id, more functions for `focus`. */
    const uint32_t *focus_functions;
    size_t focus_function_count;
};

struct selection {
    const struct profile *profile;
    struct span range;
    enum selection_state state;
    bool *threads;
    bool *stacks;                        /* NULL for all. */
    bool *regions;                       /* Those that `stacks` is narrowed to. NULL for all. */
    const struct profile_metric *metric; /* NULL for time. */
    struct span *run_ranges; /* They narrow `range` for each run, where marks differ. Or NULL. */
    bool *hidden_sites;      /* Those that weights_walk passes over. NULL for none. */
    struct heap_survivors *survivors; /* For a level of the heap: see query/heap.h. Or NULL. */
    size_t survivor_count;
};

/* What a selection takes of one sample. */
struct slice {
    const struct store_sample *sample;
    uint64_t weight_ns;
    uint64_t idle_ns; /* Of the sample's time in the range, whether or not the state takes it. */
    bool counted;     /* It is an observation, and this range is the one that counts it. */
    bool is_level;    /* Chance decides the whole too, and not only how it is divided. */
};

/* Steps through the samples of one thread that are in the range and have a selected stack. */
struct slice_cursor {
    const struct selection *selection;
    const struct profile_thread *thread;
    const struct store_sample *samples; /* Or events. */
    struct span range;
    size_t sample_count, next_sample, next_idle;
};

/* Whether `pattern` is `name` itself, as `operator[]` may be, or a glob that matches it. */
bool pattern_matches(const char *pattern, const char *name);

/* Fails if the selector names a metric that the profile lacks, which would select nothing. */
MUST_CHECK struct error *selector_check_metric(const struct profile *profile,
                                               const struct selector *selector);
struct selection selection_new(const struct profile *profile, const struct selector *selector);
void selection_free(struct selection *selection);
/* Why a selection holds no time, and what to try instead. */
MUST_CHECK struct error *selection_explain_empty(const struct selection *selection,
                                                 const struct selector *selector);

/* Roughly how many samples of time a selection has in a thread, as if they were spread evenly. */
size_t selection_guess_samples(const struct selection *selection, size_t thread);
size_t selection_guess_all_samples(const struct selection *selection);

/* Yields nothing for a thread that is not selected. */
struct slice_cursor selection_slices(const struct selection *selection, uint32_t thread);
bool slice_next(struct slice_cursor *cursor, struct slice *slice);

static inline struct profile_metric selection_metric(const struct selection *selection) {
    return selection->metric ? *selection->metric : (struct profile_metric){"time", "ns"};
}

static inline void tally_add_slice(struct tally *tally, const struct slice *slice) {
    tally->total_ns += slice->weight_ns;
    tally->samples += slice->counted;
    tally->activity_ns[activity_of(slice->sample)] += slice->weight_ns;
    bool is_exact = slice->sample->flags & STORE_SAMPLE_EXACT;
    if (!is_exact || slice->is_level) tally->estimated_ns += slice->weight_ns;
    if (!is_exact) tally->squares += (double)slice->weight_ns * (double)slice->weight_ns;
}

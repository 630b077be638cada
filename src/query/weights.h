/* A selection's time, summed for each stack. It takes one pass over the samples, and all tables
 * and trees start from it, so their cost depends on the number of stacks alone. */
#pragma once

#include "base/memory.h"
#include "base/prefetch.h"
#include "query/selection.h"
#include "query/steps.h"

struct weights {
    const struct selection *selection;
    struct tally whole;
    uint64_t idle_ns;        /* In the range, threads and stacks, whatever the state selected. */
    uint64_t inferred;       /* Samples with STORE_SAMPLE_INFERRED. */
    uint64_t placed_ns;      /* Time with STORE_SAMPLE_PLACED. */
    uint64_t lost;           /* Samples in the range that were dropped, or never taken. */
    uint64_t lost_by_ptrace; /* Of those, the ones that the ptrace sampler was too late for. */
    uint64_t lost_records;   /* Dropped in the range: of starts, ends, switches and mappings. */
    uint32_t thread_count;   /* Of those with any selected time. */
    uint32_t *stack_tallies; /* For each stack, its place in `tallies`, or ID_NONE. */
    VECTOR(struct tally) tallies;
    struct tally *thread_tallies;      /* For each thread. */
    size_t stack_count, known_threads; /* The profile's, when these were made. */
    struct tally *activities;          /* For each activity, and then for each target of a wait. */
    size_t activity_count;
    struct steps *steps; /* Empty until weights_steps is called. */
};

/* Called with sites. `caller` is the frame directly outside, or ID_NONE. */
struct weights_visitor {
    void (*enter)(void *context, uint32_t site, uint32_t caller);
    /* Stacks end in the frame that was entered last. */
    void (*end)(void *context, uint32_t site, const struct tally *tally);
    void (*leave)(void *context, uint32_t site, uint32_t caller);
    /* Optional, for prefetching: two sites that are yet to be entered. Either may be ID_NONE. */
    void (*foresee)(void *context, uint32_t soon, uint32_t later);
};

/* The selection must outlive the weights. */
struct weights weights_new(const struct selection *selection);
/* Adds the weights of another range of the same profile, from before it had grown any further. */
void weights_add(struct weights *weights, const struct weights *earlier);
void weights_free(struct weights *weights);

/* Through the stacks that have weight. Each ends in the place of its tally. */
const struct steps *weights_steps(const struct weights *weights);
/* The time of the stacks that hold any of the sites that are true. */
uint64_t weights_holding_ns(const struct weights *weights, const bool *sites);

static inline const struct profile *weights_profile(const struct weights *weights) {
    return weights->selection->profile;
}

/* The time of the samples with exactly this stack, or NULL. */
static inline const struct tally *weights_of_stack(const struct weights *weights, uint32_t stack) {
    uint32_t at = weights->stack_tallies[stack];
    return at == ID_NONE ? NULL : &weights->tallies.items[at];
}

/* Goes depth first through the frames of the stacks that have weight, as query/steps.h says. It is
 * inline so that a constant visitor is too. */
__attribute__((always_inline)) static inline void
weights_walk(const struct weights *weights, const struct weights_visitor *visitor, void *context) {
    enum { SOON = 8, LATER = 16 };
    const struct steps *steps = weights_steps(weights);
    uint32_t *entered = memory_allocate(steps->most_frames + (size_t)1, sizeof *entered);
    uint32_t *innermost = entered;
    *innermost = ID_NONE;
    VECTOR_FOR_EACH (step, &steps->all) {
        if (steps->all.items + steps->all.count - step > LATER) {
            if (step[LATER].ending != ID_NONE)
                PREFETCH_ALL(&weights->tallies.items[step[LATER].ending]);
            if (visitor->foresee) visitor->foresee(context, step[SOON].site, step[LATER].site);
        }
        if (step->site != ID_NONE) {
            visitor->enter(context, step->site, *innermost);
            *++innermost = step->site;
        }
        if (step->ending != ID_NONE)
            visitor->end(context, *innermost, &weights->tallies.items[step->ending]);
        for (uint32_t left = step->leaves; left; left--, innermost--)
            visitor->leave(context, innermost[0], innermost[-1]);
    }
    free(entered);
}

#include "query/weights.h"

#include "base/cleanup.h"
#include "base/id_array.h"
#include "base/pair.h"
#include "query/heap.h"
#include "query/sweep.h"
#include "query/wait_reasons.h"
#include "query/weights_parts.h"

#include <string.h>

/* So many samples, beside those for each stack, repay a sweep. */
enum { SWEPT_SAMPLES = 1000 };

static struct steps steps_through_stacks(const struct weights *weights) {
    return steps_new(weights_profile(weights), (uint32_t)weights->stack_count,
                     weights->selection->hidden_sites);
}

const struct steps *weights_steps(const struct weights *weights) {
    if (weights->steps->all.items) return weights->steps;
    CLEANUP(steps_free) struct steps all = steps_through_stacks(weights);
    *weights->steps = steps_narrow(&all, weights->stack_tallies);
    return weights->steps;
}

struct tally *weights_make_tally(struct weights *weights, uint32_t stack) {
    uint32_t *at = &weights->stack_tallies[stack];
    if (*at == ID_NONE) {
        *at = (uint32_t)weights->tallies.count;
        VECTOR_PUSH(&weights->tallies, {0});
    }
    return &weights->tallies.items[*at];
}

static void take_slice(struct tally *tally, const struct slice *slice) {
    struct tally part = {0};
    tally_add_slice(&part, slice);
    tally_subtract(tally, &part);
}

void weights_add_slice(struct weights *weights, uint32_t thread, const struct slice *slice,
                       bool is_negative) {
    weights->idle_ns += tally_signed(slice->idle_ns, is_negative);
    if (!slice->weight_ns && !slice->counted) return;
    const struct store_sample *sample = slice->sample;
    struct tally *tallies[] = {weights_make_tally(weights, sample->stack),
                               &weights->thread_tallies[thread],
                               &weights->activities[activity_of(sample)]};
    for (size_t i = 0; i < ARRAY_LENGTH(tallies); i++)
        if (is_negative) take_slice(tallies[i], slice);
        else tally_add_slice(tallies[i], slice);
    if (sample->flags & STORE_SAMPLE_INFERRED)
        weights->inferred += tally_signed(slice->counted, is_negative);
    if (sample->flags & STORE_SAMPLE_PLACED)
        weights->placed_ns += tally_signed(slice->weight_ns, is_negative);
}

static void add_slices(struct weights *weights) {
    for (uint32_t thread = 0; thread < weights->known_threads; thread++) {
        struct slice_cursor cursor = selection_slices(weights->selection, thread);
        for (struct slice slice; slice_next(&cursor, &slice);)
            weights_add_slice(weights, thread, &slice, false);
    }
}

struct share {
    struct sweep *sweep;
    const struct selection *selection;
    uint32_t first_thread, end_thread;
};

static void *sweep_share(void *context) {
    const struct share *share = context;
    *share->sweep = sweep_new(share->selection->profile);
    for (uint32_t thread = share->first_thread; thread < share->end_thread; thread++)
        sweep_add(share->sweep, thread, selection_slices(share->selection, thread));
    return NULL;
}

static void sweep_samples(struct weights *weights, size_t sample_count) {
    const struct selection *selection = weights->selection;
    bool is_shared = sample_count > PAIR_LEAST_ITEMS + 4 * weights->stack_count;
    uint32_t middle = 0, end = (uint32_t)weights->known_threads;
    for (size_t taken = 0; middle < end && (!is_shared || taken < sample_count / 2); middle++)
        taken += selection_guess_samples(selection, middle);
    struct sweep sweeps[2] = {0};
    struct share shares[] = {{sweeps, selection, 0, middle}, {sweeps + 1, selection, middle, end}};
    if (middle < end) pair_run(sweep_share, &shares[0], &shares[1]);
    else sweep_share(&shares[0]);
    CLEANUP(steps_free) struct steps steps = steps_through_stacks(weights);
    sweep_pour(sweeps, middle < end ? 2 : 1, &steps, weights);
    for (size_t i = 0; i < ARRAY_LENGTH(sweeps); i++) sweep_free(&sweeps[i]);
}

static void count_lost(struct weights *weights) {
    const struct selection *selection = weights->selection;
    const struct profile *profile = selection->profile;
    VECTOR_FOR_EACH (loss, &profile->losses) {
        /* A loss may be noticed after the last sample. */
        uint64_t time_ns = MIN(loss->time_ns, profile->duration_ns - 1);
        if (time_ns < selection->range.start_ns || time_ns >= selection->range.end_ns) continue;
        weights->lost += loss->samples;
        weights->lost_records += loss->other_records;
        if (!strcmp(profile->runs.items[loss->run].start.sampler, "ptrace"))
            weights->lost_by_ptrace += loss->samples;
    }
}

/* Once some were dropped, even the events that each stand for one are only a sample of them all. */
static void doubt_single_events(struct tally *tally) {
    tally->squares += (double)(tally->total_ns - tally->estimated_ns);
    tally->estimated_ns = tally->total_ns;
}

static void doubt_events(struct weights *weights) {
    VECTOR_FOR_EACH (tally, &weights->tallies) doubt_single_events(tally);
    for (size_t thread = 0; thread < weights->known_threads; thread++)
        doubt_single_events(&weights->thread_tallies[thread]);
    for (int i = 0; i < ACTIVITY_COUNT; i++) doubt_single_events(&weights->activities[i]);
}

struct weights weights_begin(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    size_t activity_count = ACTIVITY_COUNT + profile->wait_targets.all.count;
    struct weights weights = {
        .selection = selection,
        .stack_tallies = id_array_new(profile->stacks.count),
        .thread_tallies = memory_allocate(profile->threads.count, sizeof(struct tally)),
        .activities = memory_allocate(activity_count, sizeof(struct tally)),
        .activity_count = activity_count,
        .stack_count = profile->stacks.count,
        .known_threads = profile->threads.count,
        .steps = memory_allocate(1, sizeof(struct steps)),
    };
    count_lost(&weights);
    VECTOR_RESERVE(&weights.tallies, 1);
    return weights;
}

void weights_finish(struct weights *weights) {
    if (weights->selection->metric && weights->lost) doubt_events(weights);
    for (uint32_t thread = 0; thread < weights->known_threads; thread++) {
        weights->thread_count += weights->thread_tallies[thread].total_ns > 0;
        tally_add(&weights->whole, &weights->thread_tallies[thread]);
    }
    weights->whole.is_unmeasured = heap_has_metric(weights->selection->metric);
    wait_reasons_divide(weights);
}

struct weights weights_new(const struct selection *selection) {
    struct weights weights = weights_begin(selection);
    size_t sample_count = selection_guess_all_samples(selection);
    if (sample_count > SWEPT_SAMPLES + weights.stack_count) sweep_samples(&weights, sample_count);
    else add_slices(&weights);
    weights_finish(&weights);
    return weights;
}

void weights_add(struct weights *weights, const struct weights *earlier) {
    steps_free(weights->steps);
    tally_add(&weights->whole, &earlier->whole);
    for (size_t i = 0; i < earlier->activity_count; i++)
        tally_add(&weights->activities[i], &earlier->activities[i]);
    weights->idle_ns += earlier->idle_ns;
    weights->inferred += earlier->inferred;
    weights->placed_ns += earlier->placed_ns;
    weights->lost += earlier->lost;
    weights->lost_by_ptrace += earlier->lost_by_ptrace;
    weights->lost_records += earlier->lost_records;
    for (uint32_t stack = 0; stack < earlier->stack_count; stack++) {
        const struct tally *tally = weights_of_stack(earlier, stack);
        if (tally) tally_add(weights_make_tally(weights, stack), tally);
    }
    for (size_t thread = 0; thread < earlier->known_threads; thread++) {
        struct tally *tally = &weights->thread_tallies[thread];
        weights->thread_count += !tally->total_ns && earlier->thread_tallies[thread].total_ns;
        tally_add(tally, &earlier->thread_tallies[thread]);
    }
}

void weights_free(struct weights *weights) {
    free(weights->activities);
    free(weights->thread_tallies);
    free(weights->stack_tallies);
    VECTOR_FREE(&weights->tallies);
    if (weights->steps) steps_free(weights->steps);
    free(weights->steps);
}

struct holding {
    const bool *sites;
    uint32_t open_frames;
    uint64_t total_ns;
};

static void enter_held(void *context, uint32_t site, __attribute__((unused)) uint32_t caller) {
    struct holding *holding = context;
    holding->open_frames += holding->sites[site];
}

static void end_held(void *context, __attribute__((unused)) uint32_t site,
                     const struct tally *tally) {
    struct holding *holding = context;
    if (holding->open_frames) holding->total_ns += tally->total_ns;
}

static void leave_held(void *context, uint32_t site, __attribute__((unused)) uint32_t caller) {
    struct holding *holding = context;
    holding->open_frames -= holding->sites[site];
}

uint64_t weights_holding_ns(const struct weights *weights, const bool *sites) {
    struct holding holding = {sites};
    static const struct weights_visitor visitor = {enter_held, end_held, leave_held};
    weights_walk(weights, &visitor, &holding);
    return holding.total_ns;
}

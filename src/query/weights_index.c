/* The sums run outward from the middle moment, so that two threads can make them. With S(t) for the
 * whole samples that start between the middle and t, negative before the middle, a range from a to
 * b is S(b) - S(a), mended for the samples that its ends cut. */
#include "query/weights_index.h"

#include "base/huge_pages.h"
#include "base/pair.h"
#include "query/sweep.h"
#include "query/weights_parts.h"

enum { MIDDLE = 4, LAST = 2 * MIDDLE, PROBES_FOR_A_SLAB = 256 };

struct weights_index {
    struct sweep sweeps[2];     /* For the start of a range, and for its end. */
    struct selection selection; /* Of everything. */
    struct steps steps;
    uint64_t moments_ns[LAST + 1];
    struct packed_sweep sums[LAST + 1]; /* From each moment to the middle, which has none. */
};

/* What one of two threads works on. */
struct half {
    struct weights_index *index;
    bool is_end;
    uint64_t time_ns;
};

bool weights_index_serves(const struct selection *selection) {
    if (selection->metric || selection->stacks || selection->run_ranges ||
        selection->state != SELECTION_ACTIVE ||
        selection->range.start_ns >= selection->range.end_ns)
        return false;
    for (size_t thread = 0; thread < selection->profile->threads.count; thread++)
        if (!selection->threads[thread]) return false;
    return true;
}

bool weights_index_pays(const struct selection *selection) {
    enum { FOR_A_STACK = 4, FOR_A_THREAD = 200 };
    const struct profile *profile = selection->profile;
    return weights_index_serves(selection) &&
           selection_guess_all_samples(selection) > PAIR_LEAST_ITEMS +
                                                        FOR_A_STACK * profile->stacks.count +
                                                        FOR_A_THREAD * profile->threads.count;
}

/* How many of a thread's samples start before a time. */
static size_t count_before(const struct profile_thread *thread, uint64_t time_ns) {
    size_t low = 0;
    for (size_t high = thread->samples.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (thread->samples.items[middle].start_ns < time_ns) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Over the samples that start in a span, clipped only to the end of the selection's range. */
static struct slice_cursor starting_in(const struct selection *selection, uint32_t thread,
                                       struct span span) {
    struct selection later = *selection;
    later.range.start_ns = span.start_ns;
    struct slice_cursor cursor = selection_slices(&later, thread);
    cursor.selection = selection;
    if (cursor.next_sample < cursor.sample_count)
        cursor.next_sample += cursor.samples[cursor.next_sample].start_ns < span.start_ns;
    cursor.sample_count = count_before(cursor.thread, span.end_ns);
    return cursor;
}

static void add_between(struct weights_index *index, struct sweep *sweep, uint64_t one_ns,
                        uint64_t other_ns) {
    struct span span = {MIN(one_ns, other_ns), MAX(one_ns, other_ns)};
    for (uint32_t thread = 0; one_ns != other_ns && thread < sweep->thread_count; thread++)
        sweep_add(sweep, thread, starting_in(&index->selection, thread, span));
}

static int compare_times(const void *first, const void *second) {
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

/* About as many samples lie between each two, however they are spread over time. */
static void choose_moments(struct weights_index *index) {
    const struct profile *profile = index->selection.profile;
    size_t sample_count = 0, next = 0;
    VECTOR_FOR_EACH (thread, &profile->threads) sample_count += thread->samples.count;
    VECTOR(uint64_t) probes = {0};
    VECTOR_PUSH(&probes, 0);
    VECTOR_FOR_EACH (thread, &profile->threads) {
        for (; next < thread->samples.count; next += sample_count / LAST / PROBES_FOR_A_SLAB + 1)
            VECTOR_PUSH(&probes, thread->samples.items[next].start_ns);
        next -= thread->samples.count;
    }
    qsort(probes.items, probes.count, sizeof *probes.items, compare_times);
    for (size_t i = 0; i < LAST; i++) index->moments_ns[i] = probes.items[probes.count * i / LAST];
    index->moments_ns[LAST] = index->selection.range.end_ns;
    VECTOR_FREE(&probes);
}

static void *sum_outward(void *context) {
    const struct half *half = context;
    struct weights_index *index = half->index;
    struct sweep *sweep = &index->sweeps[half->is_end];
    *sweep = sweep_new(index->selection.profile);
    int step = half->is_end ? 1 : -1;
    for (int at = MIDDLE + step; at >= 0 && at <= LAST; at += step) {
        add_between(index, sweep, index->moments_ns[at - step], index->moments_ns[at]);
        index->sums[at] = sweep_pack(sweep);
    }
    return NULL;
}

struct weights_index *weights_index_new(const struct profile *profile) {
    struct weights_index *index = huge_pages_allocate(1, sizeof *index);
    index->selection = selection_new(profile, &(struct selector){0});
    index->steps = steps_new(profile, (uint32_t)profile->stacks.count, NULL);
    choose_moments(index);
    pair_run(sum_outward, &(struct half){index, false}, &(struct half){index, true});
    return index;
}

/* Makes S(t) for the end of a range, or -S(t) for its start. */
static void *sum_to_edge(void *context) {
    const struct half *half = context;
    struct weights_index *index = half->index;
    const uint64_t *moments_ns = index->moments_ns, time_ns = half->time_ns;
    int at = 0;
    while (at < LAST && time_ns > moments_ns[at] + (moments_ns[at + 1] - moments_ns[at]) / 2) at++;
    /* A sweep only adds. To go back from a moment, it works out -S(t). */
    bool goes_back = time_ns < moments_ns[at];
    struct sweep *sweep = &index->sweeps[half->is_end];
    sweep_unpack(sweep, at == MIDDLE ? NULL : &index->sums[at], goes_back != (at < MIDDLE));
    add_between(index, sweep, moments_ns[at], time_ns);
    sweep->is_negative = goes_back == half->is_end;
    return NULL;
}

/* The sums lack a sample that the range's start cuts, and have all of one that only its end does.
 */
static void mend_cuts(const struct weights_index *index, struct weights *weights, uint32_t thread) {
    const struct selection *selection = weights->selection;
    struct slice_cursor cursor = selection_slices(selection, thread);
    struct slice slice;
    if (slice_next(&cursor, &slice) && slice.sample->start_ns < selection->range.start_ns)
        weights_add_slice(weights, thread, &slice, false);
    size_t count = count_before(cursor.thread, selection->range.end_ns);
    const struct store_sample *last = count ? &cursor.samples[count - 1] : NULL;
    if (!last || last->start_ns < selection->range.start_ns ||
        profile_sample_end_ns(last) <= selection->range.end_ns)
        return;
    const struct selection *both[] = {selection, &index->selection};
    for (size_t i = 0; i < ARRAY_LENGTH(both); i++) {
        cursor = starting_in(both[i], thread, (struct span){last->start_ns, UINT64_MAX});
        cursor.next_sample = count - 1;
        if (slice_next(&cursor, &slice)) weights_add_slice(weights, thread, &slice, i);
    }
}

struct weights weights_index_weigh(struct weights_index *index, const struct selection *selection) {
    struct weights weights = weights_begin(selection);
    pair_run(sum_to_edge, &(struct half){index, false, selection->range.start_ns},
             &(struct half){index, true, selection->range.end_ns});
    for (uint32_t thread = 0; thread < weights.known_threads; thread++)
        mend_cuts(index, &weights, thread);
    sweep_pour(index->sweeps, ARRAY_LENGTH(index->sweeps), &index->steps, &weights);
    /* The index's steps are through every frame. */
    if (selection->hidden_sites) steps_free(weights.steps);
    weights_finish(&weights);
    return weights;
}

void weights_index_free(struct weights_index *index) {
    if (!index) return;
    for (size_t i = 0; i < ARRAY_LENGTH(index->sweeps); i++) sweep_free(&index->sweeps[i]);
    for (size_t i = 0; i <= LAST; i++) packed_sweep_free(&index->sums[i]);
    steps_free(&index->steps);
    selection_free(&index->selection);
    free(index);
}

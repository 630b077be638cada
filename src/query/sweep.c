#include "query/sweep.h"

#include "base/huge_pages.h"

#include <string.h>

enum { LOOK_AHEAD = 24 };

_Static_assert(sizeof(struct sweep_cell) == 64, "one cache line");
_Static_assert(ACTIVITY_USER < (int)SWEEP_OTHER && ACTIVITY_SYSTEM < (int)SWEEP_OTHER &&
                   ACTIVITY_RUNNABLE < (int)SWEEP_OTHER,
               "these have places of their own");

struct sweep sweep_new(const struct profile *profile) {
    return (struct sweep){
        .stack_count = profile->stacks.count,
        .thread_count = profile->threads.count,
        .cells = huge_pages_allocate(profile->stacks.count, sizeof(struct sweep_cell)),
        .threads = memory_allocate(profile->threads.count, sizeof(struct tally)),
        .activities = activity_table_new(),
    };
}

void sweep_free(struct sweep *sweep) {
    free(sweep->cells);
    free(sweep->threads);
    VECTOR_FREE(&sweep->spills);
    id_map_free(&sweep->spill_places);
}

__attribute__((noinline)) static void change_other(struct sweep *sweep, uint32_t stack,
                                                   unsigned activity) {
    struct sweep_cell *cell = &sweep->cells[stack];
    if (cell->activity_ns[SWEEP_OTHER]) {
        uint32_t next = (uint32_t)sweep->spills.count, earlier = (uint32_t)cell->other;
        uint32_t place = id_map_intern(&sweep->spill_places, id_pair(stack, earlier), next);
        if (place == next) VECTOR_PUSH(&sweep->spills, {stack, earlier});
        sweep->spills.items[place].time_ns += cell->activity_ns[SWEEP_OTHER];
    }
    cell->activity_ns[SWEEP_OTHER] = 0;
    cell->other = activity;
}

/* The states and flags of samples cannot be predicted, so they make masks and not branches. */
__attribute__((always_inline)) static inline void add(struct sweep *sweep, uint32_t stack,
                                                      unsigned activity, uint8_t flags,
                                                      uint64_t time_ns, uint64_t counted) {
    struct sweep_cell *cell = &sweep->cells[stack];
    uint64_t is_other = -(uint64_t)(activity >= SWEEP_OTHER);
    if ((cell->other ^ activity) & is_other) change_other(sweep, stack, activity);
    uint64_t estimated_ns = time_ns & ((uint64_t)((flags & STORE_SAMPLE_EXACT) != 0) - 1);
    /* A signed number converts in one instruction. */
    double estimated = (double)(int64_t)estimated_ns, square = estimated * estimated;
    cell->activity_ns[activity ^ ((activity ^ SWEEP_OTHER) & is_other)] += time_ns;
    sweep->spent[activity].total_ns += time_ns;
    struct sweep_counts *counts[] = {&cell->counts, &sweep->spent[activity].counts};
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++) {
        counts[i]->samples += counted;
        counts[i]->estimated_ns += estimated_ns;
        counts[i]->squares += square;
    }
}

static uint32_t admitted_activities(enum selection_state state) {
    switch (state) {
    case SELECTION_RUNNING: return 1U << ACTIVITY_USER | 1U << ACTIVITY_SYSTEM;
    case SELECTION_RUNNABLE: return 1U << ACTIVITY_RUNNABLE;
    case SELECTION_BLOCKED: return UINT32_MAX << ACTIVITY_BLOCKED;
    default: return UINT32_MAX;
    }
}

static void add_plain_samples(struct sweep *sweep, struct slice_cursor *cursor) {
    const uint64_t until_ns = plain_samples_end_ns(cursor);
    const struct store_sample *samples = cursor->samples;
    const bool *stacks = cursor->selection->stacks;
    const size_t count = cursor->sample_count;
    const uint32_t admitted = admitted_activities(cursor->selection->state);
    uint64_t inferred = 0, placed_ns = 0;
    size_t next = cursor->next_sample;
    for (; until_ns && next < count && profile_sample_end_ns(&samples[next]) <= until_ns; next++) {
        const struct store_sample sample = samples[next];
        if (next + LOOK_AHEAD < count) {
            __builtin_prefetch(&samples[MIN(next + 4 * (size_t)LOOK_AHEAD, count)], 0, 0);
            __builtin_prefetch(&sweep->cells[samples[next + LOOK_AHEAD].stack], 1);
        }
        unsigned activity = sweep->activities.of[sample.state][sample.wait];
        if (!(admitted >> activity & 1) || (stacks && !stacks[sample.stack])) continue;
        uint64_t counted = !(sample.flags & STORE_SAMPLE_DERIVED);
        add(sweep, sample.stack, activity, sample.flags, sample.weight_ns, counted);
        inferred += counted & ((sample.flags & STORE_SAMPLE_INFERRED) != 0);
        placed_ns += sample.weight_ns & -(uint64_t)((sample.flags & STORE_SAMPLE_PLACED) != 0);
    }
    cursor->next_sample = next;
    sweep->totals.inferred += inferred;
    sweep->totals.placed_ns += placed_ns;
}

void sweep_add(struct sweep *sweep, uint32_t thread, struct slice_cursor cursor) {
    if (cursor.next_sample >= cursor.sample_count) return;
    struct sweep_totals *totals = &sweep->totals;
    for (struct slice slice; add_plain_samples(sweep, &cursor), slice_next(&cursor, &slice);) {
        const struct store_sample *sample = slice.sample;
        totals->idle_ns += slice.idle_ns;
        if (!slice.weight_ns && !slice.counted) continue;
        add(sweep, sample->stack, activity_of(sample), sample->flags, slice.weight_ns,
            slice.counted);
        if (sample->flags & STORE_SAMPLE_INFERRED) totals->inferred += slice.counted;
        if (sample->flags & STORE_SAMPLE_PLACED) totals->placed_ns += slice.weight_ns;
    }
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
        struct tally *tallies[] = {&sweep->threads[thread], &totals->activities[activity]};
        for (size_t i = 0; i < ARRAY_LENGTH(tallies); i++) {
            tallies[i]->total_ns += sweep->spent[activity].total_ns;
            tallies[i]->activity_ns[activity] += sweep->spent[activity].total_ns;
            tallies[i]->samples += sweep->spent[activity].counts.samples;
            tallies[i]->estimated_ns += sweep->spent[activity].counts.estimated_ns;
            tallies[i]->squares += sweep->spent[activity].counts.squares;
        }
    }
    memset(sweep->spent, 0, sizeof sweep->spent);
}

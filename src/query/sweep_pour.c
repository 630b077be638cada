#include "base/huge_pages.h"
#include "query/sweep.h"
#include "query/weights_parts.h"

enum { LOOK_AHEAD = 24 };

/* A difference of sums of squares is not exact. */
static void mend_squares(struct tally *tally) {
    if (!tally->estimated_ns || tally->squares < 0) tally->squares = 0;
}

static void add_time(struct tally *tally, uint64_t activity, uint64_t time_ns) {
    tally->total_ns += time_ns;
    tally->activity_ns[activity] += time_ns;
}

static void pour_all_but_cells(const struct sweep *sweep, struct weights *weights) {
    bool is_negative = sweep->is_negative;
    VECTOR_FOR_EACH (spill, &sweep->spills)
        add_time(weights_make_tally(weights, spill->stack), spill->activity,
                 tally_signed(spill->time_ns, is_negative));
    for (size_t thread = 0; thread < sweep->thread_count; thread++)
        tally_add_signed(&weights->thread_tallies[thread], &sweep->threads[thread], is_negative);
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        tally_add_signed(&weights->activities[i], &sweep->totals.activities[i], is_negative);
    weights->idle_ns += tally_signed(sweep->totals.idle_ns, is_negative);
    weights->inferred += tally_signed(sweep->totals.inferred, is_negative);
    weights->placed_ns += tally_signed(sweep->totals.placed_ns, is_negative);
}

/* The sum is made in registers, since adding to memory that was just cleared stalls. */
static inline void add_cell(struct sweep_cell *sum, const struct sweep_cell *cell,
                            bool is_negative) {
#pragma GCC unroll 4
    for (int i = 0; i < SWEEP_OTHER; i++)
        sum->activity_ns[i] += tally_signed(cell->activity_ns[i], is_negative);
    sum->counts.samples += tally_signed(cell->counts.samples, is_negative);
    sum->counts.estimated_ns += tally_signed(cell->counts.estimated_ns, is_negative);
    sum->counts.squares += is_negative ? -cell->counts.squares : cell->counts.squares;
}

static inline void make_tally(struct tally *tally, const struct sweep *sweeps, size_t count,
                              uint32_t stack) {
    static const struct tally nothing;
    struct sweep_cell sum = {0};
    for (size_t i = 0; i < count; i++)
        add_cell(&sum, &sweeps[i].cells[stack], sweeps[i].is_negative);
    *tally = nothing;
    tally->total_ns = sweep_running_ns(&sum);
    tally->samples = sum.counts.samples;
    tally->estimated_ns = sum.counts.estimated_ns;
    tally->squares = sum.counts.squares;
#pragma GCC unroll 4
    for (int i = 0; i < SWEEP_OTHER; i++) tally->activity_ns[i] = sum.activity_ns[i];
    for (size_t i = 0; i < count; i++) {
        const struct sweep_cell *cell = &sweeps[i].cells[stack];
        if (cell->activity_ns[SWEEP_OTHER])
            add_time(tally, cell->other,
                     tally_signed(cell->activity_ns[SWEEP_OTHER], sweeps[i].is_negative));
    }
}

static void pour_cells(const struct sweep *sweeps, size_t count, const struct steps *steps,
                       struct weights *weights) {
    struct tally *tallies = huge_pages_reserve(weights->stack_count, sizeof *tallies);
    const struct step *end = steps->all.items + steps->all.count;
    uint32_t made = 0;
    VECTOR_FOR_EACH (step, &steps->all) {
        uint32_t stack = step->ending;
        uint32_t later = end - step > LOOK_AHEAD ? step[LOOK_AHEAD].ending : ID_NONE;
        if (later != ID_NONE) {
            __builtin_prefetch(&sweeps[0].cells[later]);
            __builtin_prefetch(&sweeps[count - 1].cells[later]);
            __builtin_prefetch(&weights->stack_tallies[later]);
            PREFETCH_ALL(&tallies[MIN(made + (size_t)LOOK_AHEAD, weights->stack_count - 1)]);
        }
        if (stack == ID_NONE) continue;
        struct tally *tally = &tallies[made];
        make_tally(tally, sweeps, count, stack);
        if (weights_of_stack(weights, stack)) tally_add(tally, weights_of_stack(weights, stack));
        mend_squares(tally);
        bool is_used = tally->total_ns | tally->samples;
        weights->stack_tallies[stack] = is_used ? made : ID_NONE;
        made += is_used;
    }
    VECTOR_FREE(&weights->tallies);
    weights->tallies.items = tallies;
    weights->tallies.count = made;
    weights->tallies.capacity = weights->stack_count;
}

void sweep_pour(const struct sweep *sweeps, size_t count, const struct steps *steps,
                struct weights *weights) {
    for (size_t i = 0; i < count; i++) pour_all_but_cells(&sweeps[i], weights);
    for (size_t thread = 0; thread < weights->known_threads; thread++)
        mend_squares(&weights->thread_tallies[thread]);
    for (int i = 0; i < ACTIVITY_COUNT; i++) mend_squares(&weights->activities[i]);
    pour_cells(sweeps, count, steps, weights);
    *weights->steps = steps_narrow(steps, weights->stack_tallies);
}

/* Sums the time of very many samples. That is bound by cache misses, so each stack's sums are kept
 * in one cache line, which is fetched ahead of its use. Sums wrap, so they may be negated and
 * added. Only weights*.c and sweep*.c include this. */
#pragma once

#include "query/plain_samples.h"
#include "query/weights.h"

enum { SWEEP_OTHER = ACTIVITY_UNKNOWN };

struct sweep_counts {
    uint64_t samples, estimated_ns;
    double squares;
};

/* Besides running and waiting for a CPU, a stack hardly ever has more than one activity. */
struct sweep_cell {
    uint64_t activity_ns[SWEEP_OTHER + 1];
    struct sweep_counts counts;
    uint64_t other; /* The activity of the last of those times. */
};

/* What a cell had of an earlier activity. */
struct sweep_spill {
    uint32_t stack, activity;
    uint64_t time_ns;
};

/* All sums but those of stacks and threads. */
struct sweep_totals {
    uint64_t idle_ns, inferred, placed_ns;
    struct tally activities[ACTIVITY_COUNT];
};

/* Two may run at once, and then share no cache line. */
struct __attribute__((aligned(64))) sweep {
    size_t stack_count, thread_count;
    struct sweep_cell *cells;
    VECTOR(struct sweep_spill) spills;
    struct id_map spill_places; /* It need not know them all. */
    struct tally *threads;
    struct sweep_totals totals;
    bool is_negative; /* All of it is to be subtracted. */
    struct activity_table activities;
    /* Of the present thread. */
    struct {
        uint64_t total_ns;
        struct sweep_counts counts;
    } spent[ACTIVITY_COUNT];
};

struct sweep sweep_new(const struct profile *profile);
/* Adds all that is left to a cursor over a thread's time. */
void sweep_add(struct sweep *sweep, uint32_t thread, struct slice_cursor cursor);
void sweep_free(struct sweep *sweep);

/* Adds sweeps to weights, which may hold a few tallies already. The stacks' tallies are made
 * afresh, in the order of `steps`, in which every walk will read them. */
void sweep_pour(const struct sweep *sweeps, size_t count, const struct steps *steps,
                struct weights *weights);

/* A sweep's sums in about a quarter of the memory. */
struct packed_sweep {
    uint8_t *cells;
    VECTOR(struct sweep_spill) spills;
    struct tally *threads;
    struct sweep_totals totals;
};

struct packed_sweep sweep_pack(const struct sweep *sweep);
/* Replaces the sweep's sums with the packed ones, or with their negatives. NULL stands for none. */
void sweep_unpack(struct sweep *sweep, const struct packed_sweep *packed, bool negates);
void packed_sweep_free(struct packed_sweep *packed);

/* And waiting for a CPU. */
static inline uint64_t sweep_running_ns(const struct sweep_cell *cell) {
    return cell->activity_ns[ACTIVITY_USER] + cell->activity_ns[ACTIVITY_SYSTEM] +
           cell->activity_ns[ACTIVITY_RUNNABLE];
}

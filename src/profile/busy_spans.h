/* A cheap lower bound on the union of very many spans, for the idle rule: what it says is covered
 * is, but it may miss short spans. Time is cut into cells, and each keeps how far a span that holds
 * its start reaches. */
#pragma once

#include "base/memory.h"
#include "profile/profile.h"

struct busy_spans {
    uint64_t *reach_ns; /* For each cell. */
    size_t cell_count;
    unsigned shift; /* From a time to its cell. */
};

static inline struct busy_spans busy_spans_new(uint64_t duration_ns, size_t sample_count) {
    enum { SAMPLES_FOR_A_CELL = 4, MOST_CELLS = 1 << 16 };
    size_t most = MIN(sample_count / SAMPLES_FOR_A_CELL + 2, MOST_CELLS);
    unsigned shift = 0;
    while (duration_ns >> shift >= most) shift++;
    size_t count = (duration_ns >> shift) + 1;
    return (struct busy_spans){memory_allocate(count, sizeof(uint64_t)), count, shift};
}

static inline void busy_spans_add(struct busy_spans *spans, struct span span) {
    size_t cell = span.start_ns ? ((span.start_ns - 1) >> spans->shift) + 1 : 0;
    if (cell < spans->cell_count) spans->reach_ns[cell] = MAX(spans->reach_ns[cell], span.end_ns);
}

/* After the last span. */
static inline void busy_spans_seal(struct busy_spans *spans) {
    for (size_t cell = 1; cell < spans->cell_count; cell++)
        spans->reach_ns[cell] = MAX(spans->reach_ns[cell], spans->reach_ns[cell - 1]);
}

/* Spans cover all from `time_ns` up to the result, which may be that same time. */
static inline uint64_t busy_spans_until(const struct busy_spans *spans, uint64_t time_ns) {
    for (size_t cell;
         (cell = time_ns >> spans->shift) < spans->cell_count && spans->reach_ns[cell] > time_ns;)
        time_ns = spans->reach_ns[cell];
    return time_ns;
}

static inline void busy_spans_free(struct busy_spans *spans) {
    free(spans->reach_ns);
}

/* Adds the spans of `other`, which was made alike, and frees it. */
static inline void busy_spans_take(struct busy_spans *spans, struct busy_spans *other) {
    for (size_t cell = 0; cell < spans->cell_count; cell++)
        spans->reach_ns[cell] = MAX(spans->reach_ns[cell], other->reach_ns[cell]);
    busy_spans_free(other);
}

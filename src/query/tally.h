/* An amount of time, with what it was spent on and how well it is known. Tallies add up. */
#pragma once

#include "profile/profile.h"

/* A state, or the reason of a blocked one. */
enum activity {
    ACTIVITY_USER,
    ACTIVITY_SYSTEM,
    ACTIVITY_RUNNABLE,
    ACTIVITY_UNKNOWN,
    ACTIVITY_BLOCKED, /* The first of the reasons, which follow in the order of enum store_wait. */
    ACTIVITY_COUNT = ACTIVITY_BLOCKED + STORE_WAIT_COUNT - STORE_WAIT_SLEEP
};

struct tally {
    uint64_t total_ns;
    uint64_t samples;
    uint64_t estimated_ns; /* The part that comes from sampling, not from measuring. */
    double squares;        /* The squared weights of that part. */
    uint64_t activity_ns[ACTIVITY_COUNT];
    bool is_unmeasured; /* Of a whole: chance decides its size too, and not only its division. */
};

static inline enum activity activity_of(const struct store_sample *sample) {
    switch (sample->state) {
    case STORE_STATE_USER: return ACTIVITY_USER;
    case STORE_STATE_SYSTEM: return ACTIVITY_SYSTEM;
    case STORE_STATE_RUNNABLE: return ACTIVITY_RUNNABLE;
    case STORE_STATE_BLOCKED:
        return ACTIVITY_BLOCKED + (sample->wait ? sample->wait : STORE_WAIT_OTHER) -
               STORE_WAIT_SLEEP;
    default: return ACTIVITY_UNKNOWN;
    }
}

const char *activity_name(enum activity activity);

uint64_t tally_blocked_ns(const struct tally *tally);
/* Half the 95% interval of `part`'s share of `whole`, in percentage points. */
double tally_margin_percent(const struct tally *part, const struct tally *whole);

static inline void tally_add(struct tally *restrict tally, const struct tally *restrict other) {
    tally->total_ns += other->total_ns;
    tally->samples += other->samples;
    tally->estimated_ns += other->estimated_ns;
    tally->squares += other->squares;
#pragma GCC unroll 16
    for (int i = 0; i < ACTIVITY_COUNT; i++) tally->activity_ns[i] += other->activity_ns[i];
}

/* The counts wrap, so subtracting before adding is exact. */
static inline void tally_subtract(struct tally *restrict tally,
                                  const struct tally *restrict other) {
    tally->total_ns -= other->total_ns;
    tally->samples -= other->samples;
    tally->estimated_ns -= other->estimated_ns;
    tally->squares -= other->squares;
#pragma GCC unroll 16
    for (int i = 0; i < ACTIVITY_COUNT; i++) tally->activity_ns[i] -= other->activity_ns[i];
}

static inline uint64_t tally_signed(uint64_t count, bool is_negative) {
    return (count ^ -(uint64_t)is_negative) + is_negative;
}

static inline void tally_add_signed(struct tally *sum, const struct tally *tally,
                                    bool is_negative) {
    if (is_negative) tally_subtract(sum, tally);
    else tally_add(sum, tally);
}

static inline double percent_of(uint64_t part, uint64_t whole) {
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

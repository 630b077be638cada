/* Decides when the perf sampler next looks at its threads. Waking up is most of what the recorder
 * costs, so it does so only as often as there is something to catch:
 *
 * - hurried, once a sampling period, while threads make short waits;
 * - less so in a storm of switches on its own CPU, where its time is taken from the program;
 * - slow, as a rule;
 * - calm, while no thread has lately blocked or done anything else that needs prompt attention.
 *   It then sleeps until the ring of samples is half full, or a context switch rings the bell. */
#pragma once

#include "base/random.h"

#include <stdbool.h>

enum perf_stir {
    PERF_STIR_START, /* Of the run, or after a pause. */
    PERF_STIR_WAIT,
    PERF_STIR_IO,
    PERF_STIR_DEPTH,   /* A stack that may be about to outgrow the kernel's copy. */
    PERF_STIR_OVERRUN, /* One that has. The later that is noticed, the more stacks are cut. */
    PERF_STIR_LOSS,
};

struct perf_pace {
    uint64_t period_ns;
    uint64_t next_look_ns, planned_ns;
    double short_waits_ns; /* Their recent total, fading. */
    uint64_t stirred_until_ns;
    uint64_t bell_paid_until_ns; /* Each ring takes the place of some slow looks. */
    bool is_in_storm; /* The caller sets it: threads switch without cease on the recorder's CPU. */
    bool is_calm;     /* The bell must be on for as long as this is set. */
};

/* Puts off calm. */
void perf_pace_stir(struct perf_pace *pace, uint64_t now_ns, enum perf_stir reason);
/* Looks at once, and hurries for a moment. */
void perf_pace_begin(struct perf_pace *pace, uint64_t now_ns);
void perf_pace_note_wait(struct perf_pace *pace, uint64_t length_ns);
/* Whether a wait went on for long while a look was overdue. */
bool perf_pace_has_missed(const struct perf_pace *pace, uint64_t began_ns, uint64_t ended_ns);

/* After a look. `needed_ns` is the pace that some thread needs, or UINT64_MAX if none does. */
void perf_pace_plan(struct perf_pace *pace, uint64_t now_ns, uint64_t needed_ns,
                    struct random *random);
/* After any other wake-up of a calm sampler: it either sleeps on, or takes up looking again. */
void perf_pace_review_calm(struct perf_pace *pace, uint64_t now_ns, bool bell_rang, bool is_needed,
                           struct random *random);

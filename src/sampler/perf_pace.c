#include "sampler/perf_pace.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>

#define SLOW_PACE_NS (8 * MILLISECOND_NS)
#define CALM_PACE_NS (50 * MILLISECOND_NS)
/* Waits longer than this are found by the slow pace. */
#define SHORT_WAIT_NS (3 * SLOW_PACE_NS)
/* More than the recorder waits for a CPU on a busy machine. */
#define MISSED_WAIT_NS (50 * MILLISECOND_NS)
#define SHORT_WAITS_FADE_NS 200e6
#define SHORT_WAITS_THAT_MATTER_NS 200e3
/* On a busy machine, preemptions ring the bell more often than looks would wake the recorder. */
#define BELL_PRICE_NS (2 * SLOW_PACE_NS)
#define BELL_CREDIT_NS (4 * BELL_PRICE_NS)
#define BELL_REST_NS (200 * MILLISECOND_NS)

enum { STORM_THINNING = 4 };

static void stir_for(struct perf_pace *pace, uint64_t now_ns, uint64_t length_ns) {
    pace->stirred_until_ns = MAX(pace->stirred_until_ns, now_ns + length_ns);
}

void perf_pace_stir(struct perf_pace *pace, uint64_t now_ns, enum perf_stir reason) {
    static const uint64_t lengths_ms[] = {
        [PERF_STIR_START] = 300,  [PERF_STIR_WAIT] = 50,        [PERF_STIR_IO] = 200,
        [PERF_STIR_DEPTH] = 1000, [PERF_STIR_OVERRUN] = 600000, [PERF_STIR_LOSS] = 10000,
    };
    stir_for(pace, now_ns, lengths_ms[reason] * MILLISECOND_NS);
}

void perf_pace_begin(struct perf_pace *pace, uint64_t now_ns) {
    pace->short_waits_ns = 1.5 * SHORT_WAITS_THAT_MATTER_NS;
    pace->planned_ns = now_ns;
    pace->next_look_ns = 0;
    perf_pace_stir(pace, now_ns, PERF_STIR_START);
}

void perf_pace_note_wait(struct perf_pace *pace, uint64_t length_ns) {
    if (length_ns < SHORT_WAIT_NS) pace->short_waits_ns += (double)length_ns;
}

bool perf_pace_has_missed(const struct perf_pace *pace, uint64_t began_ns, uint64_t ended_ns) {
    return ended_ns > MAX(began_ns, pace->next_look_ns) + MISSED_WAIT_NS;
}

static bool is_hurried(const struct perf_pace *pace) {
    return pace->short_waits_ns > SHORT_WAITS_THAT_MATTER_NS;
}

void perf_pace_plan(struct perf_pace *pace, uint64_t now_ns, uint64_t needed_ns,
                    struct random *random) {
    pace->short_waits_ns *= exp(-(double)(now_ns - pace->planned_ns) / SHORT_WAITS_FADE_NS);
    pace->planned_ns = now_ns;
    if (is_hurried(pace)) needed_ns = MIN(needed_ns, pace->period_ns);
    if (pace->is_in_storm) needed_ns = MIN(needed_ns, SLOW_PACE_NS) * STORM_THINNING;
    bool was_calm = pace->is_calm;
    pace->is_calm = needed_ns == UINT64_MAX && now_ns >= pace->stirred_until_ns;
    /* The first sleep is short, since a thread may have blocked just before the bell was on. */
    uint64_t mean_ns = was_calm && pace->is_calm ? CALM_PACE_NS : MIN(needed_ns, SLOW_PACE_NS);
    pace->next_look_ns = now_ns + random_between(random, mean_ns / 2, mean_ns * 3 / 2);
}

void perf_pace_review_calm(struct perf_pace *pace, uint64_t now_ns, bool bell_rang, bool is_needed,
                           struct random *random) {
    if (bell_rang) pace->bell_paid_until_ns = MAX(pace->bell_paid_until_ns, now_ns) + BELL_PRICE_NS;
    if (pace->bell_paid_until_ns > now_ns + BELL_CREDIT_NS) stir_for(pace, now_ns, BELL_REST_NS);
    pace->is_calm = !is_needed && now_ns >= pace->stirred_until_ns;
    /* A look at once would favour whichever wait comes first. This one is due when it would have
     * been had the slow pace gone on. */
    pace->next_look_ns =
        now_ns + (pace->is_calm ? CALM_PACE_NS : random_between(random, 0, SLOW_PACE_NS));
}

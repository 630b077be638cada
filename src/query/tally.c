#include "query/tally.h"

#include <math.h>

const char *activity_name(enum activity activity) {
    static const char *const names[ACTIVITY_BLOCKED] = {"running", "system", "runnable", "unknown"};
    if (activity < ACTIVITY_BLOCKED) return names[activity];
    return profile_wait_name(STORE_WAIT_SLEEP + (activity - ACTIVITY_BLOCKED));
}

uint64_t tally_blocked_ns(const struct tally *tally) {
    uint64_t blocked_ns = 0;
    for (int i = ACTIVITY_BLOCKED; i < ACTIVITY_COUNT; i++) blocked_ns += tally->activity_ns[i];
    return blocked_ns;
}

/* The whole is measured, so chance only decides how its sampled part is divided. With equal
 * weights this is the binomial's 1.96 * sqrt(p * (1 - p) / n). */
double tally_margin_percent(const struct tally *part, const struct tally *whole) {
    /* A part's size is then in doubt even if it is all that there is. */
    if (whole->is_unmeasured && whole->total_ns)
        return 100 * 1.96 * sqrt(fmax(part->squares, 0)) / (double)whole->total_ns;
    if (!part->estimated_ns || part->estimated_ns >= whole->estimated_ns) return 0;
    double inside = (double)part->estimated_ns / (double)whole->estimated_ns, outside = 1 - inside;
    double variance =
        outside * outside * part->squares + inside * inside * (whole->squares - part->squares);
    return 100 * 1.96 * sqrt(fmax(variance, 0)) / (double)whole->total_ns;
}

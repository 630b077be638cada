#include "code/gain.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/memory.h"
#include "code/advice.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Shares are published to a millionth, so beyond this the share reads 100%. */
#define GREATEST_SPEEDUP 1e6
#define DEVIATIONS 2.33 /* 99%, on one side. */

/* An end of the interval of a sampled time, by Wilson and Hilferty's form of Poisson's. Unlike a
 * margin, it holds for a handful of samples, and those are what a high bound rests on. */
static double sampled_end_ns(const struct tally *tally, int side) {
    double sampled_ns = (double)tally->estimated_ns;
    if (!sampled_ns || tally->squares <= 0) return sampled_ns;
    double step_ns = tally->squares / sampled_ns, count = sampled_ns / step_ns + (side > 0);
    double root = 1 - 1 / (9 * count) + side * DEVIATIONS / (3 * sqrt(count));
    return count * pow(fmax(root, 0), 3) * step_ns;
}

/* The threads' whole time is measured. Only its division is in doubt. */
static double least_rest_ns(const struct tally *inside, const struct tally *rest) {
    double low_ns = sampled_end_ns(rest, -1), high_ns = sampled_end_ns(inside, 1);
    double sampled_ns = (double)(inside->estimated_ns + rest->estimated_ns);
    return (double)(rest->total_ns - rest->estimated_ns) +
           (low_ns ? sampled_ns * low_ns / (low_ns + high_ns) : 0);
}

struct gain gain_of_stacks(const struct weights *weights, const bool *holds) {
    struct gain gain = {0};
    struct tally inside = {0}, rest = {0};
    for (uint32_t thread = 0; thread < weights->known_threads; thread++) {
        struct tally parts[2] = {0};
        struct slice_cursor cursor = selection_slices(weights->selection, thread);
        for (struct slice slice; slice_next(&cursor, &slice);)
            tally_add_slice(&parts[holds[slice.sample->stack]], &slice);
        if (!parts[true].total_ns) continue;
        gain.thread_count++;
        tally_add(&inside, &parts[true]);
        tally_add(&rest, &parts[false]);
    }
    double all_ns = (double)(inside.total_ns + rest.total_ns);
    double least_ns = least_rest_ns(&inside, &rest);
    gain.thread_percent = percent_of(inside.total_ns, inside.total_ns + rest.total_ns);
    gain.max_speedup = all_ns / fmax((double)rest.total_ns, all_ns / GREATEST_SPEEDUP);
    if (least_ns > all_ns / GREATEST_SPEEDUP) gain.speedup_limit = all_ns / least_ns;
    return gain;
}

/* Rounded up, so that it stays a bound. */
static char *format_speedup(double speedup, const char *times) {
    int digits = speedup < 2 ? 2 : speedup < 10 ? 1 : 0;
    double scale = pow(10, digits);
    return memory_format("%.*f%s", digits, ceil(speedup * scale - 1e-9) / scale, times);
}

char *gain_format_bound(const struct gain *gain, const char *times) {
    return gain->speedup_limit ? format_speedup(gain->max_speedup, times) : NULL;
}

static void put_bound(struct buffer *text, const struct gain *gain, const char *times) {
    if (!gain->speedup_limit) {
        buffer_printf(text, " So little else was seen in %s that the samples set no bound.",
                      gain->thread_count == 1 ? "its thread" : "its threads");
        return;
    }
    if (gain->thread_count == 1) buffer_printf(text, " Its thread");
    else buffer_printf(text, " Its %" PRIu32 " threads", gain->thread_count);
    AUTO_FREE char *bound = format_speedup(gain->max_speedup, times);
    AUTO_FREE char *limit = format_speedup(gain->speedup_limit, times);
    buffer_printf(text, " could be at most %s as fast, ", bound);
    if (!strcmp(bound, limit)) buffer_printf(text, "even");
    else buffer_printf(text, "or %s", limit);
    buffer_printf(text, " allowing for sampling error.");
}

char *gain_describe(const struct advice *advice, const char *times) {
    struct buffer text = {0};
    const struct gain *gain = &advice->gain;
    double percent = percent_of(advice->total_ns, advice->whole_ns);
    const char *whole = advice->is_narrowed ? "the selected time" : "the time";
    if (advice->is_idle) whole = "all time, idle time included,";
    buffer_printf(&text, "%.1f%% of %s is in %s", percent, whole, advice->scope.words);
    if (advice->scope.has_unplaced) buffer_printf(&text, ", or in the kernel from an unknown line");
    if (advice->total_ns > advice->line_ns)
        buffer_printf(&text, " (%.1f%% in the line alone)",
                      percent_of(advice->line_ns, advice->whole_ns));
    if (advice->is_idle) {
        buffer_printf(&text, ". The thread waits while others work, so the change saves its "
                             "wake-ups, and at most one sleep of delay for each wait.");
        return buffer_take_string(&text);
    }
    if (fabs(gain->thread_percent - percent) >= 0.1)
        buffer_printf(&text, "; that code has %.1f%% of %s time", gain->thread_percent,
                      gain->thread_count == 1 ? "its thread's" : "its threads'");
    buffer_printf(&text, ".");
    put_bound(&text, gain, times);
    return buffer_take_string(&text);
}

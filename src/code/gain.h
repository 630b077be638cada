/* The most that a piece of advice could gain, and the sentence that says so. */
#pragma once

#include "query/weights.h"

/* Of the threads that the code runs in, if it took no time. */
struct gain {
    uint32_t thread_count;
    double thread_percent; /* The code's share of their time. */
    double max_speedup;    /* 1 / (1 - that share), but at most a million. */
    /* The same for the greatest share that sampling error allows. 0 if that is all of the time. */
    double speedup_limit;
};

/* For the stacks with a flag in `holds`. The weights must hide none of their threads' work. */
struct gain gain_of_stacks(const struct weights *weights, const bool *holds);

struct advice;
/* `times` is the sign of multiplication. The caller frees the result. */
char *gain_describe(const struct advice *advice, const char *times);
/* The figure that follows "at most" in that sentence, or NULL if the samples set no bound. */
char *gain_format_bound(const struct gain *gain, const char *times);

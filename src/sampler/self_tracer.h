/* A task that a program makes in order to trace its own threads, as LeakSanitizer does at exit. It
 * cannot attach to a thread that dwell is stopping, so there are no stops while it lives. */
#pragma once

#include "sampler/proc.h"

/* Only the thread that makes it is sure to be free: another's stop may have begun already. */
#define SELF_TRACER_NOTE                                                                           \
    "A program with several threads traced itself, as LeakSanitizer does. A stop can hide a "      \
    "thread from that, so check any leak that it reports without dwell."

/* Of a process's first thread. It is made so that no `wait` of the program sees it end. */
static inline bool self_tracer_is(const struct proc_stat *stat) {
    return !stat->exit_signal;
}

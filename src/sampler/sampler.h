/* Watches a process with all its threads and descendants, and reports events. */
#pragma once

#include "base/error.h"
#include "sampler/counter.h"
#include "sampler/event.h"

struct sampler_options {
    pid_t pid;
    /* The process is already running. Otherwise it is a child of the caller that has not yet called
     * exec, and is watched from then on. */
    bool attach;
    /* These two take the place of `pid`, and need perf. `cgroup` is a folder. */
    bool whole_system;
    const char *cgroup;
    const pid_t *helper_pid; /* The recorder's helper, which they leave out. It may change. */
    const struct counter *counters; /* They need perf too. */
    size_t counter_count;
    bool paused; /* At the start. */
    uint32_t frequency_hz;
    bool kernel_frames; /* Take them if the host allows it. */
    uint64_t seed;
    struct event_sink *sink;
};

struct sampler {
    const char *name;
    bool kernel_frames;
    /* Changes of activity have their exact times. Otherwise they are only as fine as the sampling,
     * and running includes waiting for a CPU. */
    bool exact_activity;

    /* Called once, after the sink is ready and a child has called exec. */
    void (*begin)(struct sampler *sampler, uint64_t started_ns);
    /* Waits a moment, at most until `deadline_ns` or until `descriptor` is readable, and sends
     * events. Returns the time up to which all have been sent. */
    uint64_t (*poll)(struct sampler *sampler, int descriptor, uint64_t deadline_ns, bool *readable);
    /* While paused it follows threads and mappings at most. Returns the time from which it is. */
    uint64_t (*pause)(struct sampler *sampler);
    /* Follows `pause` before any other call, and does the part that takes longer with more threads.
     * Its events are for the time of the pause. May be NULL. */
    void (*wind_down)(struct sampler *sampler);
    /* Says what each thread is doing at `time_ns`, which is the present, and goes on from there. */
    void (*resume)(struct sampler *sampler, uint64_t time_ns);
    /* Sends what is read only now and then. Called before each flush. If `wholly`, it keeps no
     * tick back. */
    void (*settle)(struct sampler *sampler, bool wholly);
    /* How many threads are still being watched. It is not 0 while one may yet be found. */
    size_t (*thread_count)(const struct sampler *sampler);
    /* Leaves every thread as it was, and frees the sampler. */
    void (*close)(struct sampler *sampler);
    /* Takes the samples of threads that were asked to stop and have by now, and asks no others.
     * False while any is still traced, and would stay held if the recorder were suspended. */
    bool (*let_go)(struct sampler *sampler);
};

MUST_CHECK struct error *perf_sampler_open(const struct sampler_options *options,
                                           struct sampler **sampler);
MUST_CHECK struct error *ptrace_sampler_open(const struct sampler_options *options,
                                             struct sampler **sampler);

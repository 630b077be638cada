/* Opens the kernel's events on a process, and the rings that they write to.
 *
 * Inherited events cannot be mapped unless they are bound to a CPU, so each CPU has its own. It has
 * several rings, so that a flood of one kind of record never costs another kind. */
#pragma once

#include "base/id_map.h"
#include "base/random.h"
#include "base/vector.h"
#include "sampler/ring.h"
#include "sampler/sampler.h"

/* One timer would fall into step with a periodic program. Several of unrelated periods do not. */
enum { PERF_TIMER_COUNT = 3 };

enum perf_ring_kind {
    PERF_RING_TASKS,
    PERF_RING_SWITCHES,
    PERF_RING_SAMPLES,
    PERF_RING_COUNTS, /* Not mapped unless there are counters. */
    PERF_RING_COUNT,
    /* Its records are never read. They only wake the recorder. */
    PERF_RING_BELL = PERF_RING_COUNT,
};

/* What a sample comes from. The timers are 0 up to PERF_TIMER_COUNT. */
enum { PERF_SOURCE_FAULTS = PERF_TIMER_COUNT, PERF_SOURCE_FIRST_COUNTER };

struct perf_cpu {
    int number;
    struct ring rings[PERF_RING_BELL + 1];
};

struct perf_descriptor {
    int descriptor;
    enum perf_ring_kind kind; /* That it writes to. */
};

struct perf_events {
    VECTOR(struct perf_cpu) cpus;
    VECTOR(struct perf_descriptor) descriptors;
    const struct counter *counters;
    size_t counter_count;
    bool paused;
    bool bell_is_on, bell_is_down;
    bool per_cpu; /* The events are on CPUs, or a control group, and not on threads. */
    bool on_cgroup;
    struct id_map source_by_id; /* Breakpoints are not in it. */
    int epoll;                  /* Readable when a ring needs attention. */
    uint32_t frequency_hz;
    uint64_t periods_ns[PERF_TIMER_COUNT];
    uint64_t faults_per_sample; /* 0 if they are not sampled. */
    uint64_t fault_cost_ns;
    uint32_t stack_copy_bytes;
    bool samples_kernel; /* Ticks in the kernel are delivered. */
    bool kernel_frames;
    bool build_ids;
    bool counts_losses; /* An event can be asked how many of its records were dropped. */
};

/* Finds what the host allows, and maps the rings. Close the events after a failure too. */
MUST_CHECK struct error *perf_events_open(struct perf_events *events,
                                          const struct sampler_options *options,
                                          struct random *random);

/* Watches a thread and all that it creates, at once or from its next exec. Returns 0 or an errno.
 */
int perf_events_watch(struct perf_events *events, pid_t tid, bool from_exec);

/* Watches the whole system, or the control group in a folder. */
MUST_CHECK struct error *perf_events_watch_scope(struct perf_events *events, const char *cgroup);

void perf_events_set_paused(struct perf_events *events, bool paused);

/* While the bell is on, any context switch of a watched thread makes `epoll` readable. It starts
 * off, and then costs next to nothing. Events on CPUs have none. */
void perf_events_set_bell(struct perf_events *events, bool on);
/* Saves the little that it costs each switch while it is off, until it is next turned on. */
void perf_events_take_bell_down(struct perf_events *events);
/* Whether it has rung since the last call. */
bool perf_events_hear_bell(struct perf_events *events);

/* How many records the kernel has dropped in all from the rings of a kind. 0 before Linux 6.0. */
uint64_t perf_events_dropped(const struct perf_events *events, enum perf_ring_kind kind);

/* A breakpoint on the code at `address` in one thread on one CPU. With a `leader` it fires while
 * that is enabled, and gives no stack. Without, it starts disabled. Returns the descriptor and sets
 * `id`, or returns -1. */
int perf_events_open_breakpoint(struct perf_events *events, pid_t tid, uint32_t cpu,
                                uint64_t address, int leader, uint64_t *id);

void perf_events_close(struct perf_events *events);

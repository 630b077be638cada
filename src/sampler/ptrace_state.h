/* What the parts of the ptrace sampler share. */
#pragma once

#include "base/clock.h"
#include "base/id_map.h"
#include "base/random.h"
#include "sampler/live_stack.h"
#include "sampler/proc.h"
#include "sampler/sampler.h"
#include "sampler/stop.h"
#include "sampler/thread_files.h"

/* The recorder cannot say what a thread did while it was away for longer than this. */
#define STALL_NS (100 * MILLISECOND_NS)
/* A thread that has not run for this long is parked, and takes turns with the others like it. */
#define PARKED_AFTER_NS (50 * MILLISECOND_NS)

struct polled_process {
    pid_t pid, parent_pid;
    size_t thread_count;
    /* A task that its parent made for its own use, as LeakSanitizer does to trace itself. */
    bool is_helper;
    struct proc_maps maps;
    uint64_t maps_digest;
    uint64_t maps_trusted_until_ns; /* A walk that fails is no reason to read them again before. */
    uint64_t maps_unsteady_until_ns;
};

struct polled_thread {
    struct polled_process *process;
    pid_t tid;
    enum activity activity;
    enum wait_reason last_reason;
    uint64_t visited_ns;      /* All its time up to this is accounted for. */
    uint64_t counted_busy_ns; /* How much of the scheduler's totals that took. */
    uint64_t counted_run_ns;  /* And how much of their running time alone. */
    uint64_t lost_delay_ns;   /* The waiting for a CPU that fell in lost time. */
    uint64_t counted_runs, released_ns;
    uint64_t blocked_ns;       /* When it was last known to be blocked. */
    uint64_t requested_ns;     /* Of the stop. */
    uint64_t woke_ns, late_ns; /* When the recorder woke for it, and how long after it was due. */
    uint64_t active_ns;        /* When it was last found to have run. */
    struct schedstat schedstat;
    uint64_t run_count_at_stop, first_run_ns;
    bool wait_is_seen, pending, gone;
    bool is_stuck; /* Its stop is pending behind a wait that cannot be interrupted. */
    bool has_run;  /* Since the last settlement. */
    struct stop stop;
    struct thread_files files;
};

struct ptrace_sampler {
    struct sampler sampler;
    struct event_sink *sink;
    struct random random;
    pid_t first_pid;
    bool attached, closing, paused;
    bool has_missed_time; /* By being paused. */
    uint64_t period_ns, started_ns, now_ns, next_tick_ns;
    uint64_t back_ns;     /* When the recorder last came back from a stall. */
    uint64_t finished_ns; /* Spent on finishing long calls since `now_ns`. */

    VECTOR(struct polled_thread *) threads;
    struct id_map thread_by_tid;
    VECTOR(struct polled_process *) processes;
    size_t helper_count, pending_count;
    size_t parked_turn; /* Where the round of parked threads goes on. */
    long spare_descriptors;

    int load_average; /* /proc/loadavg, which ends with the newest id that the kernel gave out. */
    long newest_id;
    unsigned scans_owed;
    bool awaits_orphans; /* The last scan met a process that was ending, and may leave some. */
    uint64_t full_scan_ns;
    struct pid_list tids, children;

    uint64_t earlier_run_ns; /* Of the children of earlier runs. */
    uint64_t seen_run_ns;    /* Of the threads that have ended. */
    uint64_t lost_samples;
    struct live_stack live;
};

static inline bool ptrace_is_parked(const struct ptrace_sampler *sampler,
                                    const struct polled_thread *thread) {
    return thread->wait_is_seen && sampler->now_ns - thread->active_ns > PARKED_AFTER_NS;
}

/* Whether the recorder's last stall is yet to be accounted for in this thread. */
static inline bool ptrace_is_overdue(const struct ptrace_sampler *sampler,
                                     const struct polled_thread *thread) {
    return thread->visited_ns + STALL_NS < sampler->back_ns;
}

static inline struct event polled_event(const struct polled_thread *thread, enum event_kind kind,
                                        uint64_t time_ns) {
    return (struct event){kind, time_ns, thread->process->pid, thread->tid};
}

static inline struct event polled_run_delay(const struct polled_thread *thread, uint64_t time_ns) {
    struct event event = polled_event(thread, EVENT_RUN_DELAY, time_ns);
    event.run_delay_ns = thread->schedstat.delay_ns - thread->lost_delay_ns;
    return event;
}

/* ptrace_family.c: finds threads and processes as they come, and forgets them as they go. */
void ptrace_family_begin(struct ptrace_sampler *sampler);
void ptrace_family_scan(struct ptrace_sampler *sampler, bool thoroughly);
void ptrace_family_bury(struct ptrace_sampler *sampler);
/* A thread or process is being made, and the next scans are to look for it. */
void ptrace_family_expect(struct ptrace_sampler *sampler);
/* Whether stopping the thread could get in the way of its process tracing itself. The answer is
 * good only for some microseconds, and can take far longer than that. */
bool ptrace_family_forbids_stop(struct ptrace_sampler *sampler, const struct polled_thread *thread);

/* ptrace_maps.c: with no records of mappings, each stack's are checked after the walk. */
/* Reads the mappings, and says whether they have changed, in which case they must be sent. */
bool ptrace_maps_read(struct ptrace_sampler *sampler, struct polled_thread *thread);
void ptrace_maps_send(struct ptrace_sampler *sampler, struct polled_thread *thread);
/* Both of those. */
void ptrace_maps_refresh(struct ptrace_sampler *sampler, struct polled_thread *thread);
bool ptrace_maps_are_in_doubt(const struct ptrace_sampler *sampler,
                              const struct polled_thread *thread, const struct stack_walk *walk);

/* Whether its code has lately been mapped or unmapped. A thread of such a process could, as soon
 * as it is let go, put back the library that dwell wrongly believed it to be in. */
static inline bool ptrace_maps_are_unsteady(const struct ptrace_sampler *sampler,
                                            const struct polled_process *process) {
    return sampler->now_ns < process->maps_unsteady_until_ns;
}

/* ptrace_visit.c: samples one thread. */
void ptrace_visit(struct ptrace_sampler *sampler, struct polled_thread *thread);
/* Only finds whether the thread is still there, and starts its accounts afresh. */
void ptrace_visit_in_passing(struct ptrace_sampler *sampler, struct polled_thread *thread);
/* Takes the sample of a thread that did not stop at once, if it has by now, or else looks at the
 * wait that keeps it from stopping. */
void ptrace_visit_pending(struct ptrace_sampler *sampler, struct polled_thread *thread);
/* Before the books are settled, which would count its wait for a CPU as running. */
void ptrace_visit_still_pending(struct ptrace_sampler *sampler, struct polled_thread *thread);

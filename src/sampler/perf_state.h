/* What the parts of the perf sampler share. */
#pragma once

#include "base/id_map.h"
#include "sampler/call_sites.h"
#include "sampler/live_stack.h"
#include "sampler/perf_events.h"
#include "sampler/perf_pace.h"
#include "sampler/proc.h"
#include "sampler/stop.h"
#include "sampler/thread_files.h"
#include "sampler/tick_model.h"

/* A thread whose stack outgrows the kernel's copy is sampled by stopping it instead. */
struct perf_deep {
    uint64_t until_ns;   /* 0 for a thread that is sampled in the usual way. */
    uint32_t thinning;   /* One stop stands for this many ticks. */
    uint32_t owed_ticks; /* In user mode, since the last stop. */
    uint32_t other_ticks;
    double cost_ticks;
    bool refused, pending;
    pid_t self_tracer;    /* The last that its process made, or 0. */
    uint64_t most_bytes;  /* The deepest stack so far. */
    bool needs_stillness; /* It has a stack that the kernel does not copy at all. */
    uint64_t held_from_ns, held_until_ns;
    bool was_queued;             /* When the stop was asked for. */
    uint64_t queued_ns, late_ns; /* As queued_stop_was_waiting takes them. */
    struct stop stop;
};

enum { PERF_SEEN_CALLS = 4 };
/* The rest of a sample takes up to this much from the end of the largest copy. */
enum { PERF_COPY_MARGIN_BYTES = 2048 };

struct perf_thread {
    pid_t pid, tid;
    enum activity activity;
    enum wait_reason last_reason;
    uint64_t since_ns;     /* When the activity began. */
    uint64_t accounted_ns; /* While running: how far its timers have been advanced. */
    uint64_t heard_ns;     /* While running: the time of its last record. */
    uint32_t cpu;          /* While running: an index, or ID_NONE if not known. */
    uint32_t last_cpu;     /* Where it last ran, or 0. */
    uint32_t unseen_index; /* Its place among the unseen, or ID_NONE. */
    bool is_kernel;        /* One of the kernel's own. */
    bool was_unlisted;     /* It was not in the control group when that was last read. */
    bool has_run;          /* Since its run delay was last read. */
    struct thread_files files;
    struct perf_deep deep;
    uint64_t first_stack, prepared_stack; /* Its pages are mapped from the second upwards. */
    uint64_t running_ns;
    uint64_t in_user_ns;  /* In running time: when a sample last showed it outside the kernel. */
    uint32_t short_turns; /* A bit for each of its latest turns on a CPU: whether it was short. */
    double call_share;    /* Of its recent running time: in the kernel, and not for page faults. */
    uint64_t seen_calls[PERF_SEEN_CALLS]; /* Where it was last seen to return from system calls. */
    struct perf_probe *probe;             /* NULL while it makes few. */
    struct tick_model ticks[][PERF_TIMER_COUNT]; /* For each CPU. */
};

struct perf_thread_list {
    struct perf_thread **items;
    size_t count, capacity;
};

struct perf_cpu_state {
    struct perf_thread *running;
    uint64_t switch_count;    /* Records, since the last look. */
    uint64_t losing_until_ns; /* Ticks that are missing before this were lost. */
};

/* What the kernel has dropped from the rings of one kind. */
struct perf_dropped {
    uint64_t announced; /* By records in the rings, in all. */
    uint64_t reported;  /* In events, in all. */
    bool has_overflowed;
};

struct perf_busy_ring {
    uint64_t next_ns;
    size_t index;
};

struct perf_thread_id {
    pid_t pid, tid;
};

struct perf_sampler {
    struct sampler sampler;
    struct event_sink *sink;
    struct perf_events events;
    struct perf_cpu_state *cpus;
    VECTOR(struct perf_busy_ring) busy_rings; /* During a drain. */
    struct random random;
    uint64_t period_ns; /* The mean, over all timers. */
    uint64_t now_ns;    /* The time of the latest event. */

    struct perf_thread_list threads;
    struct id_map thread_by_tid;
    /* Threads in a wait that nobody has looked at, and those whose activity is not known. */
    struct perf_thread_list unseen;
    struct perf_thread_list deep;
    struct perf_thread_list probed;
    bool probes_refused;
    struct call_site_cache call_sites;
    struct pid_list have_run; /* The threads with `has_run`, and some that have since ended. */
    size_t io_turn;
    long spare_descriptors;
    pid_t own_pid;
    const pid_t *helper_pid; /* May be NULL. */
    const char *cgroup;
    struct id_map last_listed; /* The threads of the system or the control group. */
    uint64_t last_listed_ns;   /* 0 before the first listing. */
    bool needs_survey;         /* It has resumed, and has yet to find what each thread is doing. */
    VECTOR(struct perf_thread_id) attached; /* From an attach until the start. */

    /* Switches or mappings are missing up to this time, and samples would mislead. 0 if not. */
    uint64_t blind_until_ns;
    bool mappings_stale;
    bool may_lack_threads; /* Task records were dropped, and nobody has looked since. */
    uint64_t lost_ticks;   /* Not yet reported. They are counted as they are found missing. */
    struct perf_dropped dropped[PERF_RING_COUNT];

    struct perf_pace pace;
    uint64_t last_look_ns;
    int64_t look_budget_ns;

    struct live_stack live;
    _Alignas(uint64_t) uint8_t scratch[RING_MAX_RECORD_BYTES];
};

/* An event of a thread at the present time, to be filled in. */
static inline struct event perf_event_of(const struct perf_sampler *perf,
                                         const struct perf_thread *thread, enum event_kind kind) {
    return (struct event){kind, perf->now_ns, thread->pid, thread->tid};
}

/* Events on CPUs also see the idle task, threads that have been reaped, and the recorder. */
static inline bool perf_is_watched(const struct perf_sampler *perf, pid_t pid, pid_t tid) {
    return tid > 0 && pid > 0 && pid != perf->own_pid &&
           !(perf->helper_pid && pid == *perf->helper_pid);
}

/* perf_threads.c: the threads and what each is doing. */
struct perf_thread *perf_thread_find(const struct perf_sampler *perf, pid_t tid);
struct perf_thread *perf_thread_start(struct perf_sampler *perf, pid_t pid, pid_t tid,
                                      const struct perf_thread *parent, enum activity activity);
/* Starts a thread whose creation was not seen, with its name and mappings from /proc. */
struct perf_thread *perf_thread_adopt(struct perf_sampler *perf, pid_t pid, pid_t tid);
/* Adopts the threads that began and blocked in a gap. They may never make another record. */
void perf_threads_find_missed(struct perf_sampler *perf);
/* Takes up a thread of which there have been no switch records lately, by what /proc says. */
void perf_thread_resume(struct perf_sampler *perf, struct perf_thread *thread,
                        const struct proc_stat *stat);
void perf_thread_send_run_delay(struct perf_sampler *perf, struct perf_thread *thread);

void perf_thread_end(struct perf_sampler *perf, struct perf_thread *thread);
/* Ends it in the past: at `time_ns`, or at its last switch or tick if that is later. */
void perf_thread_end_at(struct perf_sampler *perf, struct perf_thread *thread, uint64_t time_ns);
void perf_thread_free(struct perf_thread *thread);
void perf_thread_set_activity(struct perf_sampler *perf, struct perf_thread *thread,
                              enum activity activity, uint32_t cpu);
void perf_thread_mark_seen(struct perf_sampler *perf, struct perf_thread *thread);

/* perf_timers.c: the ticks of running threads that did not come when they were due. */
/* Called at a record of the thread. Brings its timers up to the present, and sends those ticks. */
void perf_timers_advance(struct perf_sampler *perf, struct perf_thread *thread);
/* The same for a sample of `timer`, which is next in its ring. Returns how long ago the tick was
 * due if the CPU has stood still since, or else 0. */
uint64_t perf_timers_observe(struct perf_sampler *perf, struct perf_thread *thread, uint32_t timer);
/* For threads with no record. Unless `wholly`, ticks that may only be held up are kept back. */
void perf_timers_advance_all(struct perf_sampler *perf, bool wholly);
/* At the thread's end, when no tick can come late any more. */
void perf_timers_finish(struct perf_sampler *perf, struct perf_thread *thread);

/* perf_attach.c: watches a running process and its descendants. */
MUST_CHECK struct error *perf_attach(struct perf_sampler *perf, pid_t pid);

/* perf_scope.c: takes on the threads of the system or the control group, and drops those that left.
 */
void perf_scope_refresh(struct perf_sampler *perf);

/* perf_records.c: sends the events of all records up to the present, in order. */
void perf_drain(struct perf_sampler *perf);
/* Whether the process has made another since the last drain. */
bool perf_has_unread_fork(struct perf_sampler *perf, pid_t pid);

/* perf_samples.c: handles one sample record. */
void perf_handle_sample(struct perf_sampler *perf, uint32_t cpu, const uint8_t *record);

/* perf_looks.c: reads the stacks of blocked threads. Called straight after a drain. */
void perf_look(struct perf_sampler *perf);

/* perf_probes.c: which system calls the ticks in the kernel belong to, if the kernel will not say.
 */
/* Counts a tick towards `call_share`. A negative `in_kernel` takes back time that page faults
 * explain. */
void perf_probe_count_tick(struct perf_sampler *perf, struct perf_thread *thread, double in_kernel);
void perf_probe_note_call(struct perf_thread *thread, uint64_t return_address);
/* The thread is seen outside the kernel, after a stall of `stalled_ns`. */
void perf_probe_note_user(const struct perf_sampler *perf, struct perf_thread *thread,
                          uint64_t stalled_ns);
void perf_probe_note_cpu(struct perf_thread *thread);
/* A probe that was set so late as to fall in this wait says nothing of the running time. It leaves
 * its claim to the next. */
void perf_probe_note_wait(struct perf_thread *thread, uint64_t from_ns, uint64_t until_ns);
uint64_t perf_probe_pace_ns(const struct perf_sampler *perf, const struct perf_thread *thread);
/* For a thread whose reads and writes matter, however little time they take. */
void perf_probe_request(struct perf_sampler *perf, struct perf_thread *thread);
/* Sets breakpoints on the threads that are due. Called at random moments, straight after a drain.
 */
void perf_probe_arm(struct perf_sampler *perf);
/* The breakpoint `id` has fired. Returns how much time its stack stands for, which may be none. */
uint64_t perf_probe_hit(const struct perf_sampler *perf, struct perf_thread *thread, uint64_t id);
void perf_probe_forget(struct perf_sampler *perf, struct perf_thread *thread);

/* perf_deep.c: stacks beyond the kernel's copy. */
/* A stack of at least `bytes` was seen. If the next ones might be cut, the thread is stopped. */
void perf_deep_note_depth(struct perf_sampler *perf, struct perf_thread *thread, uint64_t bytes);
/* A thread has made a new process, which may be about to trace it. */
void perf_deep_note_child(struct perf_sampler *perf, pid_t parent_pid, pid_t child_pid);
/* For good. False if the thread may not be stopped. */
bool perf_deep_keep_still(struct perf_sampler *perf, struct perf_thread *thread);
void perf_deep_leave(struct perf_sampler *perf, struct perf_thread *thread);
/* Whether a tick is to be sent. In a deep thread, stops take the place of most. */
bool perf_deep_keeps_tick(struct perf_sampler *perf, struct perf_thread *thread,
                          enum tick_kind kind);
/* Takes the stops that are due if `at_random`, and those that were pending. */
void perf_deep_sample(struct perf_sampler *perf, bool at_random);

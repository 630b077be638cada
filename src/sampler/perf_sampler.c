/* The sampler for hosts that allow perf_event_open: timer samples of running threads, switch
 * records for the exact time off the CPU, and looks from outside at blocked threads. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "sampler/io_watch.h"
#include "sampler/perf_state.h"
#include "sampler/proc.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>

#define PAUSED_PACE_NS (200 * MILLISECOND_NS)
/* Each switch between watched threads makes two records, so this is 50,000 switches a second. */
#define STORM_RECORD_GAP_NS (10 * MICROSECOND_NS)
enum { FEWEST_STORM_RECORDS = 32 };

static struct perf_sampler *perf_of(const struct sampler *sampler) {
    return CONTAINER_OF(sampler, struct perf_sampler, sampler);
}

/* How often the threads need the recorder, or UINT64_MAX. */
static uint64_t needed_pace_ns(const struct perf_sampler *perf) {
    uint64_t pace_ns = perf->unseen.count ? perf->period_ns : UINT64_MAX;
    VECTOR_FOR_EACH (thread, &perf->deep)
        pace_ns = MIN(pace_ns, perf->period_ns * (*thread)->deep.thinning * 9 / 10);
    VECTOR_FOR_EACH (thread, &perf->probed)
        pace_ns = MIN(pace_ns, perf_probe_pace_ns(perf, *thread));
    return pace_ns;
}

static bool shares_cpu_with_storm(struct perf_sampler *perf) {
    int own_cpu = sched_getcpu();
    uint64_t count = 0;
    for (size_t i = 0; i < perf->events.cpus.count; i++) {
        if (perf->events.cpus.items[i].number == own_cpu) count = perf->cpus[i].switch_count;
        perf->cpus[i].switch_count = 0;
    }
    return count > FEWEST_STORM_RECORDS &&
           count * STORM_RECORD_GAP_NS > perf->now_ns - perf->pace.planned_ns;
}

static void plan_next_look(struct perf_sampler *perf, bool has_looked) {
    struct perf_pace *pace = &perf->pace;
    uint64_t needed_ns = needed_pace_ns(perf);
    /* These have no bell. */
    if (perf->events.per_cpu || perf->events.paused)
        perf_pace_stir(pace, perf->now_ns, PERF_STIR_START);
    if (has_looked) pace->is_in_storm = shares_cpu_with_storm(perf) && !perf->deep.count;
    bool bell_rang = pace->is_calm && perf_events_hear_bell(&perf->events);
    if (has_looked) perf_pace_plan(pace, perf->now_ns, needed_ns, &perf->random);
    else if (pace->is_calm)
        perf_pace_review_calm(pace, perf->now_ns, bell_rang, needed_ns != UINT64_MAX,
                              &perf->random);
    if (has_looked && perf->events.paused && !perf->deep.count)
        pace->next_look_ns = perf->now_ns + PAUSED_PACE_NS;
    perf_events_set_bell(&perf->events, pace->is_calm);
    if (pace->is_in_storm && !pace->is_calm) perf_events_take_bell_down(&perf->events);
}

/* Left until after a resume has been answered, since it takes long with many threads. */
static void survey_threads(struct perf_sampler *perf) {
    perf->needs_survey = false;
    VECTOR_FOR_EACH (each, &perf->threads) {
        struct proc_stat stat;
        if ((*each)->activity == ACTIVITY_HIDDEN) continue;
        if (proc_read_stat((*each)->pid, (*each)->tid, &stat))
            perf_thread_resume(perf, *each, &stat);
        else perf_thread_set_activity(perf, *each, ACTIVITY_LOST, ID_NONE);
    }
}

/* Not for a whole system, where the threads are too many. */
static void watch_io(struct perf_sampler *perf) {
    enum { NOTABLE_BYTES = 8 << 10, THREADS_AT_ONCE = 64 };
    if (perf->events.per_cpu || perf->events.paused) return;
    for (size_t i = 0; i < MIN(perf->have_run.count, THREADS_AT_ONCE); i++) {
        struct perf_thread *thread =
            perf_thread_find(perf, perf->have_run.items[perf->io_turn++ % perf->have_run.count]);
        if (!thread || !thread->has_run) continue;
        uint64_t bytes = io_watch_poll(&thread->files, perf_event_of(perf, thread, EVENT_IO),
                                       perf->threads.count, perf->sink);
        if (bytes) perf_pace_stir(&perf->pace, perf->now_ns, PERF_STIR_IO);
        if (bytes >= NOTABLE_BYTES) perf_probe_request(perf, thread);
    }
}

static uint64_t perf_poll(struct sampler *sampler, int descriptor, uint64_t deadline_ns,
                          bool *readable) {
    struct perf_sampler *perf = perf_of(sampler);
    if (perf->needs_survey) survey_threads(perf);
    struct pollfd waits[] = {{descriptor, POLLIN, 0}, {perf->events.epoll, POLLIN, 0}};
    uint64_t now_ns = clock_now_ns();
    struct timespec timeout =
        clock_timespec(MAX(MIN(perf->pace.next_look_ns, deadline_ns), now_ns) - now_ns);
    ppoll(waits, ARRAY_LENGTH(waits), &timeout, NULL);
    *readable = waits[0].revents;
    perf_drain(perf);
    if (perf->may_lack_threads) perf_threads_find_missed(perf);
    /* Other wake-ups follow what the program does, and would not give a fair picture of it. */
    bool at_random = perf->now_ns >= perf->pace.next_look_ns;
    if (at_random) perf_look(perf);
    if (at_random || perf->pace.is_calm) watch_io(perf);
    if (at_random) perf_probe_arm(perf);
    perf_deep_sample(perf, at_random);
    if (at_random || perf->pace.is_calm) plan_next_look(perf, at_random);
    return perf->now_ns;
}

static uint64_t perf_pause(struct sampler *sampler) {
    struct perf_sampler *perf = perf_of(sampler);
    if (perf->needs_survey) survey_threads(perf);
    perf_drain(perf);
    perf_timers_advance_all(perf, true);
    return perf->now_ns;
}

static void perf_wind_down(struct sampler *sampler) {
    struct perf_sampler *perf = perf_of(sampler);
    perf_events_set_paused(&perf->events, true);
    VECTOR_FOR_EACH (each, &perf->threads) {
        struct perf_thread *thread = *each;
        if (thread->has_run) perf_thread_send_run_delay(perf, thread);
        perf_probe_forget(perf, thread);
        thread->call_share = 0;
        thread->has_run = false;
        if (thread->activity != ACTIVITY_HIDDEN)
            perf_thread_set_activity(perf, thread, ACTIVITY_LOST, ID_NONE);
    }
}

static void perf_resume(struct sampler *sampler, uint64_t time_ns) {
    struct perf_sampler *perf = perf_of(sampler);
    perf->now_ns = MAX(perf->now_ns, time_ns);
    perf_events_set_paused(&perf->events, false);
    perf_pace_begin(&perf->pace, perf->now_ns);
    perf->needs_survey = true;
}

/* A loss is announced only once a later record fits, so the last one has to be asked for. */
static uint64_t take_dropped(struct perf_sampler *perf, enum perf_ring_kind kind, bool may_ask) {
    struct perf_dropped *dropped = &perf->dropped[kind];
    uint64_t before = dropped->reported;
    dropped->reported = MAX(before, dropped->announced);
    if (may_ask && dropped->has_overflowed) {
        uint64_t counted = perf_events_dropped(&perf->events, kind);
        dropped->reported = MAX(dropped->reported, counted);
        dropped->has_overflowed = false;
    }
    return dropped->reported - before;
}

/* Asking takes a call for each attached thread, so a recorder that is behind puts off what it can.
 */
static void send_losses(struct perf_sampler *perf, bool wholly) {
    uint64_t samples = perf->lost_ticks + take_dropped(perf, PERF_RING_COUNTS, true);
    uint64_t records = take_dropped(perf, PERF_RING_TASKS, wholly) +
                       take_dropped(perf, PERF_RING_SWITCHES, wholly);
    perf->lost_ticks = 0;
    if (samples || records)
        event_send(perf->sink,
                   (struct event){EVENT_LOSS, perf->now_ns, .loss = {samples, records}});
}

static void perf_settle(struct sampler *sampler, bool wholly) {
    struct perf_sampler *perf = perf_of(sampler);
    if (wholly) perf_timers_advance_all(perf, true);
    perf->have_run.count = 0;
    VECTOR_FOR_EACH (each, &perf->threads) {
        struct perf_thread *thread = *each;
        if (thread->has_run) perf_thread_send_run_delay(perf, thread);
        else thread_files_close(&thread->files);
        if (!thread->has_run) perf_probe_forget(perf, thread);
        thread->has_run = thread->activity == ACTIVITY_RUNNING;
        if (thread->has_run) VECTOR_PUSH(&perf->have_run, thread->tid);
    }
    if (perf->cgroup) perf_scope_refresh(perf);
    send_losses(perf, wholly);
}

static void perf_begin(struct sampler *sampler, uint64_t started_ns) {
    struct perf_sampler *perf = perf_of(sampler);
    perf->now_ns = perf->last_look_ns = started_ns;
    perf_pace_begin(&perf->pace, started_ns);
    if (perf->events.per_cpu) perf_scope_refresh(perf);
    VECTOR_FOR_EACH (found, &perf->attached) {
        struct proc_stat stat;
        if (proc_read_live_stat(found->pid, found->tid, &stat))
            perf_thread_resume(perf, perf_thread_adopt(perf, found->pid, found->tid), &stat);
    }
    VECTOR_FREE(&perf->attached);
}

static size_t perf_thread_count(const struct sampler *sampler) {
    return perf_of(sampler)->threads.count;
}

static bool perf_let_go(struct sampler *sampler) {
    struct perf_sampler *perf = perf_of(sampler);
    perf_deep_sample(perf, false);
    VECTOR_FOR_EACH (thread, &perf->deep)
        if ((*thread)->deep.pending) return false;
    return true;
}

static void perf_close(struct sampler *sampler) {
    struct perf_sampler *perf = perf_of(sampler);
    while (perf->probed.count) perf_probe_forget(perf, perf->probed.items[0]);
    VECTOR_FOR_EACH (thread, &perf->threads) perf_thread_free(*thread);
    perf_events_close(&perf->events);
    VECTOR_FREE(&perf->threads);
    VECTOR_FREE(&perf->unseen);
    VECTOR_FREE(&perf->deep);
    VECTOR_FREE(&perf->probed);
    VECTOR_FREE(&perf->have_run);
    VECTOR_FREE(&perf->busy_rings);
    VECTOR_FREE(&perf->attached);
    call_site_cache_free(&perf->call_sites);
    id_map_free(&perf->thread_by_tid);
    id_map_free(&perf->last_listed);
    free(perf->cpus);
    free(perf);
}

struct error *perf_sampler_open(const struct sampler_options *options, struct sampler **sampler) {
    struct perf_sampler *perf = memory_allocate(1, sizeof *perf);
    perf->sink = options->sink;
    perf->own_pid = getpid();
    perf->helper_pid = options->helper_pid;
    perf->cgroup = options->cgroup;
    perf->random.state = options->seed;
    perf->period_ns = perf->pace.period_ns = SECOND_NS / options->frequency_hz;
    perf->spare_descriptors = thread_files_budget();
    struct error *error = perf_events_open(&perf->events, options, &perf->random);
    perf->cpus = memory_allocate(perf->events.cpus.count, sizeof *perf->cpus);
    perf->sampler = (struct sampler){"perf",         perf->events.kernel_frames,
                                     true,           perf_begin,
                                     perf_poll,      perf_pause,
                                     perf_wind_down, perf_resume,
                                     perf_settle,    perf_thread_count,
                                     perf_close,     perf_let_go};
    if (!error && (options->whole_system || options->cgroup))
        error = perf_events_watch_scope(&perf->events, options->cgroup);
    else if (!error && options->attach) error = perf_attach(perf, options->pid);
    else if (!error) {
        int code = perf_events_watch(&perf->events, options->pid, true);
        if (code) error = error_from_errno(code, "cannot open perf events on the command");
    }
    if (error) perf_close(&perf->sampler);
    else *sampler = &perf->sampler;
    return error;
}

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "sampler/io_watch.h"
#include "sampler/perf_state.h"
#include "sampler/proc.h"

#define SHORT_TURN_NS (25 * MICROSECOND_NS)

struct perf_thread *perf_thread_find(const struct perf_sampler *perf, pid_t tid) {
    uint32_t index = id_map_get(&perf->thread_by_tid, (uint64_t)tid);
    return index == ID_NONE ? NULL : perf->threads.items[index];
}

void perf_thread_mark_seen(struct perf_sampler *perf, struct perf_thread *thread) {
    if (thread->unseen_index == ID_NONE) return;
    struct perf_thread *last = perf->unseen.items[--perf->unseen.count];
    perf->unseen.items[thread->unseen_index] = last;
    last->unseen_index = thread->unseen_index;
    thread->unseen_index = ID_NONE;
}

static void leave_activity(struct perf_sampler *perf, struct perf_thread *thread) {
    perf_timers_advance(perf, thread);
    if (thread->activity == ACTIVITY_BLOCKED &&
        perf_pace_has_missed(&perf->pace, thread->since_ns, perf->now_ns))
        event_send(perf->sink, perf_event_of(perf, thread, EVENT_MISS));
    perf_thread_mark_seen(perf, thread);
    if (thread->cpu != ID_NONE && perf->cpus[thread->cpu].running == thread)
        perf->cpus[thread->cpu].running = NULL;
    if (thread->cpu != ID_NONE)
        thread->short_turns =
            thread->short_turns << 1 | (perf->now_ns - thread->since_ns < SHORT_TURN_NS);
    if (thread->activity != ACTIVITY_BLOCKED) return;
    perf_pace_note_wait(&perf->pace, perf->now_ns - thread->since_ns);
    if (thread->probe) perf_probe_note_wait(thread, thread->since_ns, perf->now_ns);
}

static void enter_activity(struct perf_sampler *perf, struct perf_thread *thread,
                           enum activity activity, uint32_t cpu) {
    thread->activity = activity;
    thread->since_ns = thread->accounted_ns = perf->now_ns;
    thread->cpu = activity == ACTIVITY_RUNNING ? cpu : ID_NONE;
    if (thread->cpu != ID_NONE) thread->last_cpu = thread->cpu;
    if (activity == ACTIVITY_RUNNING && !thread->has_run) {
        thread->has_run = true;
        VECTOR_PUSH(&perf->have_run, thread->tid);
    }
    if (thread->cpu != ID_NONE) perf->cpus[cpu].running = thread;
    if (thread->probe) perf_probe_note_cpu(thread);
    if (activity != ACTIVITY_RUNNING && activity != ACTIVITY_RUNNABLE) {
        thread->unseen_index = (uint32_t)perf->unseen.count;
        VECTOR_PUSH(&perf->unseen, thread);
        perf_pace_stir(&perf->pace, perf->now_ns, PERF_STIR_WAIT);
    }
}

/* The kernel's own threads have no user stack to look at, so their waits are simply [system]. */
static void send_kernel_wait(struct perf_sampler *perf, struct perf_thread *thread) {
    struct event_stack none = {0};
    struct event event = perf_event_of(perf, thread, EVENT_LOOK);
    event.look.reason = WAIT_OTHER;
    event.look.stack = &none;
    event_send(perf->sink, event);
    perf_thread_mark_seen(perf, thread);
}

void perf_thread_set_activity(struct perf_sampler *perf, struct perf_thread *thread,
                              enum activity activity, uint32_t cpu) {
    leave_activity(perf, thread);
    enter_activity(perf, thread, activity, cpu);
    /* This is done for every switch, and event_send's copy of a half-written event stalls. */
    perf->sink->handle(perf->sink, &(struct event){EVENT_ACTIVITY, perf->now_ns, thread->pid,
                                                   thread->tid, .activity = activity});
    if (thread->is_kernel && activity == ACTIVITY_BLOCKED) send_kernel_wait(perf, thread);
}

struct perf_thread *perf_thread_start(struct perf_sampler *perf, pid_t pid, pid_t tid,
                                      const struct perf_thread *parent, enum activity activity) {
    struct event event = {EVENT_START, perf->now_ns, pid, tid,
                          .start = {parent ? parent->tid : 0, activity}};
    struct perf_thread *thread = perf_thread_find(perf, tid);
    if (thread) perf_thread_end(perf, thread);
    thread = memory_allocate(1, sizeof *thread + perf->events.cpus.count * sizeof *thread->ticks);
    thread->pid = pid;
    thread->tid = tid;
    thread->is_kernel = parent && parent->is_kernel;
    thread->last_reason = WAIT_OTHER;
    thread->unseen_index = ID_NONE;
    thread->files = thread_files_for(pid, tid, &perf->spare_descriptors);
    id_map_put(&perf->thread_by_tid, (uint64_t)tid, (uint32_t)perf->threads.count);
    VECTOR_PUSH(&perf->threads, thread);
    enter_activity(perf, thread, activity, ID_NONE);
    event_send(perf->sink, event);
    return thread;
}

struct perf_thread *perf_thread_adopt(struct perf_sampler *perf, pid_t pid, pid_t tid) {
    bool process_is_known = false;
    VECTOR_FOR_EACH (other, &perf->threads) process_is_known |= (*other)->pid == pid;
    struct perf_thread *thread = perf_thread_start(perf, pid, tid, NULL, ACTIVITY_LOST);
    struct proc_stat stat;
    thread->is_kernel = perf->events.per_cpu && proc_read_stat(pid, tid, &stat) && stat.is_kernel;
    proc_send_name(pid, tid, perf->now_ns, perf->sink);
    if (!process_is_known) proc_send_maps(pid, tid, perf->now_ns, perf->sink);
    return thread;
}

void perf_threads_find_missed(struct perf_sampler *perf) {
    CLEANUP(id_map_free) struct id_map listed = {0};
    VECTOR(struct perf_thread_id) unknown = {0};
    struct pid_list tids = {0};
    perf->may_lack_threads = false;
    VECTOR_FOR_EACH (each, &perf->threads) {
        pid_t pid = (*each)->pid;
        if ((*each)->activity == ACTIVITY_HIDDEN || id_map_get(&listed, (uint64_t)pid) != ID_NONE)
            continue;
        id_map_put(&listed, (uint64_t)pid, 0);
        proc_list_threads(pid, &tids);
        struct proc_stat stat;
        VECTOR_FOR_EACH (tid, &tids)
            if (!perf_thread_find(perf, *tid) && proc_read_stat(pid, *tid, &stat) &&
                stat.state != 'R')
                VECTOR_PUSH(&unknown, {pid, *tid});
    }
    /* These have run, so those that began after the gap have their records by now. */
    perf_drain(perf);
    VECTOR_FOR_EACH (each, &unknown)
        if (!perf_thread_find(perf, each->tid) && proc_is_alive(each->pid, each->tid))
            perf_thread_adopt(perf, each->pid, each->tid);
    VECTOR_FREE(&unknown);
    VECTOR_FREE(&tids);
}

void perf_thread_send_run_delay(struct perf_sampler *perf, struct perf_thread *thread) {
    struct schedstat schedstat;
    if (thread_files_read_schedstat(&thread->files, &schedstat)) return;
    struct event event = perf_event_of(perf, thread, EVENT_RUN_DELAY);
    event.run_delay_ns = schedstat.delay_ns;
    event_send(perf->sink, event);
}

void perf_thread_resume(struct perf_sampler *perf, struct perf_thread *thread,
                        const struct proc_stat *stat) {
    if (perf->events.paused) return;
    perf_thread_set_activity(perf, thread, stat->state == 'R' ? ACTIVITY_RUNNING : ACTIVITY_BLOCKED,
                             ID_NONE);
    if (stat->state == 'R') perf_thread_send_run_delay(perf, thread);
}

void perf_thread_free(struct perf_thread *thread) {
    if (thread->deep.pending) stop_abandon(&thread->deep.stop);
    thread_files_close(&thread->files);
    free(thread);
}

void perf_thread_end(struct perf_sampler *perf, struct perf_thread *thread) {
    perf_thread_end_at(perf, thread, perf->now_ns);
}

void perf_thread_end_at(struct perf_sampler *perf, struct perf_thread *thread, uint64_t time_ns) {
    leave_activity(perf, thread);
    perf_timers_finish(perf, thread);
    if (thread->has_run && !perf->events.per_cpu)
        io_watch_read(&thread->files, (struct event){EVENT_IO, time_ns, thread->pid, thread->tid},
                      perf->sink);
    event_send(perf->sink, (struct event){EVENT_END, time_ns, thread->pid, thread->tid});
    perf_deep_leave(perf, thread);
    perf_probe_forget(perf, thread);
    uint32_t index = id_map_get(&perf->thread_by_tid, (uint64_t)thread->tid);
    struct perf_thread *last = perf->threads.items[--perf->threads.count];
    perf->threads.items[index] = last;
    id_map_put(&perf->thread_by_tid, (uint64_t)last->tid, index);
    id_map_remove(&perf->thread_by_tid, (uint64_t)thread->tid);
    perf_thread_free(thread);
}

/* How the time between two visits divides into running and blocked comes from the scheduler's
 * totals, not from what the visits happen to find: on a busy machine the recorder tends to get a
 * CPU just when the program blocks. The totals are up to date only while a thread is off the CPU,
 * so they are read while it is blocked or held. */
#include "sampler/ptrace_time.h"

#include "base/memory.h"
#include "sampler/io_watch.h"
#include "sampler/own_tracer.h"

#include <errno.h>

void polled_set_activity(struct ptrace_sampler *sampler, struct polled_thread *thread,
                         enum activity activity, uint64_t time_ns) {
    struct event event = polled_event(thread, EVENT_ACTIVITY, time_ns);
    event.activity = thread->activity = activity;
    thread->wait_is_seen = false;
    event_send(sampler->sink, event);
}

static uint64_t halfway_ns(const struct ptrace_sampler *sampler,
                           const struct polled_thread *thread) {
    return (thread->visited_ns + MAX(sampler->now_ns, thread->visited_ns)) / 2;
}

void polled_count_totals(struct polled_thread *thread) {
    thread->counted_busy_ns = polled_busy_ns(thread);
    thread->counted_run_ns = thread->schedstat.run_ns;
}

/* A blocked thread among many waits long for its turn, and may have run a little meanwhile. If it
 * ran at all during a stall, whole waits may have come and gone. */
static bool stayed_blocked(const struct ptrace_sampler *sampler, const struct polled_thread *thread,
                           uint64_t until_ns) {
    /* One that was asked to stop had woken, and its totals stood still only because it was held. */
    bool was_held =
        thread->requested_ns > thread->visited_ns && until_ns > thread->requested_ns + STALL_NS;
    if (thread->activity != ACTIVITY_BLOCKED || was_held) return false;
    if (polled_has_stall(sampler, thread, until_ns))
        return thread->schedstat.run_ns <= thread->counted_run_ns;
    return polled_busy_ns(thread) < thread->counted_busy_ns + STALL_NS;
}

void polled_lose_if_stalled(struct ptrace_sampler *sampler, struct polled_thread *thread,
                            uint64_t until_ns) {
    if (until_ns <= thread->visited_ns + STALL_NS || stayed_blocked(sampler, thread, until_ns))
        return;
    sampler->lost_samples += (until_ns - thread->visited_ns) / sampler->period_ns;
    polled_set_activity(sampler, thread, ACTIVITY_LOST, thread->visited_ns);
    thread->visited_ns = until_ns;
    thread->lost_delay_ns +=
        excess_ns(thread->schedstat.delay_ns, thread->counted_busy_ns - thread->counted_run_ns);
    polled_count_totals(thread);
}

void polled_account(struct ptrace_sampler *sampler, struct polled_thread *thread,
                    enum activity activity, uint64_t until_ns, uint64_t later_ns) {
    polled_lose_if_stalled(sampler, thread, until_ns);
    uint64_t from_ns = thread->visited_ns, gap_ns = MAX(until_ns, from_ns) - from_ns;
    uint64_t counted_ns = MIN(thread->counted_busy_ns + later_ns, polled_busy_ns(thread));
    uint64_t busy_ns = MIN(polled_busy_ns(thread) - counted_ns, gap_ns),
             blocked_ns = gap_ns - busy_ns;
    bool was_blocked = thread->activity == ACTIVITY_BLOCKED,
         is_blocked = activity == ACTIVITY_BLOCKED;
    /* One run is the one that follows its last stop. */
    bool was_switched = thread->schedstat.run_count > thread->counted_runs + 1;
    thread->counted_runs = thread->schedstat.run_count;
    if (was_blocked) {
        from_ns += is_blocked ? blocked_ns / 2 : blocked_ns;
        polled_set_activity(sampler, thread, ACTIVITY_RUNNING, from_ns);
    } else if (thread->activity != ACTIVITY_RUNNING)
        polled_set_activity(sampler, thread, ACTIVITY_RUNNING, from_ns);
    if (is_blocked) polled_set_activity(sampler, thread, ACTIVITY_BLOCKED, from_ns + busy_ns);
    else if (!was_blocked && blocked_ns && was_switched &&
             until_ns < thread->blocked_ns + RECENTLY_BLOCKED_NS) {
        polled_set_activity(sampler, thread, ACTIVITY_BLOCKED, from_ns + busy_ns / 2);
        polled_set_activity(sampler, thread, ACTIVITY_RUNNING, from_ns + busy_ns / 2 + blocked_ns);
    }
    if (is_blocked || was_blocked) thread->blocked_ns = until_ns;
    polled_count_totals(thread);
    thread->visited_ns += gap_ns;
}

/* When it ended is not known. If it was busy, a late visit is no sign that it stayed so. */
static uint64_t guess_end_ns(struct ptrace_sampler *sampler, struct polled_thread *thread) {
    uint64_t end_ns = halfway_ns(sampler, thread);
    polled_lose_if_stalled(sampler, thread, end_ns);
    if (thread->activity != ACTIVITY_RUNNING) return end_ns;
    return MIN(end_ns, thread->visited_ns + sampler->period_ns);
}

void polled_end(struct ptrace_sampler *sampler, struct polled_thread *thread) {
    uint64_t end_ns = guess_end_ns(sampler, thread);
    thread->gone = true;
    io_watch_read(&thread->files, polled_event(thread, EVENT_IO, sampler->now_ns), sampler->sink);
    event_send(sampler->sink, polled_run_delay(thread, sampler->now_ns));
    event_send(sampler->sink, polled_event(thread, EVENT_END, end_ns));
}

void polled_pass_time(struct ptrace_sampler *sampler, struct polled_thread *thread,
                      enum activity activity) {
    uint64_t passed_ns = excess_ns(sampler->now_ns, thread->visited_ns);
    if (thread->activity != activity)
        polled_set_activity(sampler, thread, activity, thread->visited_ns);
    thread->counted_busy_ns += passed_ns;
    if (activity == ACTIVITY_RUNNING) thread->counted_run_ns += passed_ns;
    thread->visited_ns += passed_ns;
}

void polled_handle_refusal(struct ptrace_sampler *sampler, struct polled_thread *thread, int code) {
    struct proc_stat stat;
    if (code == EINTR || code == EMFILE || code == ENFILE || code == ENOMEM) return;
    if (code == EPERM && own_tracer_holds(thread->tid)) return;
    /* The files of a thread that is exiting are closed to its owner too. */
    if ((code != EACCES && code != EPERM) ||
        !proc_read_live_stat(thread->process->pid, thread->tid, &stat))
        return polled_end(sampler, thread);
    if (thread->activity != ACTIVITY_HIDDEN)
        polled_set_activity(sampler, thread, ACTIVITY_HIDDEN, halfway_ns(sampler, thread));
    thread->visited_ns = MAX(sampler->now_ns, thread->visited_ns);
    polled_count_totals(thread);
    struct event event = polled_event(thread, EVENT_NAME, sampler->now_ns);
    event.name = stat.name;
    event_send(sampler->sink, event);
}

/* One visit to a thread. A blocked one is read from outside. Only a running one is stopped. */
#include "base/clock.h"
#include "base/memory.h"
#include "sampler/blocked_call.h"
#include "sampler/io_watch.h"
#include "sampler/ptrace_time.h"
#include "sampler/queued_stop.h"
#include "sampler/short_call.h"
#include "sampler/system_calls.h"
#include "sampler/wait_target.h"

#define PATIENCE_NS (100 * MICROSECOND_NS)
/* sched_yield need not give way, and on Linux 6.1 seldom does. A thread on the recorder's CPU then
 * stops only once the recorder sleeps. A later stop than this has waited for some other program. */
#define PROMPT_STOP_NS (4 * PATIENCE_NS)
#define SLOW_STOP_NS (2 * MILLISECOND_NS)
#define LONGEST_EXEC_NS SECOND_NS
#define SHARED_INTERRUPT_NS (10 * MICROSECOND_NS)

struct visit {
    struct event_stack stack;
    struct ptrace_sampler *sampler;
    struct polled_thread *thread;
    uint64_t held_ns;
    bool maps_changed;
};

/* This runs inside the sink, which is told of new mappings only once it has returned. */
static enum trust check_maps(struct visit *visit, const struct stack_walk *walk) {
    visit->maps_changed = ptrace_maps_are_in_doubt(visit->sampler, visit->thread, walk) &&
                          ptrace_maps_read(visit->sampler, visit->thread);
    return visit->maps_changed ? TRUST_NONE : TRUST_CERTAIN;
}

static enum trust release(struct event_stack *stack, const struct stack_walk *walk) {
    struct visit *visit = CONTAINER_OF(stack, struct visit, stack);
    bool checks_first = ptrace_maps_are_unsteady(visit->sampler, visit->thread->process);
    enum trust trust = checks_first ? check_maps(visit, walk) : TRUST_NONE;
    uint64_t now_ns = clock_now_ns();
    if (now_ns < visit->held_ns + STALL_NS) visit->thread->visited_ns = now_ns;
    stop_release(&visit->thread->stop);
    visit->thread->released_ns = now_ns;
    /* The time that it takes to finish a call for the thread is the thread's. */
    uint64_t finished_ns = visit->thread->stop.finished_ns;
    visit->thread->visited_ns += finished_ns;
    /* A tick stands for half a period after it as it is. */
    if (finished_ns > visit->sampler->period_ns / 2) stack->stayed_ns = finished_ns;
    visit->sampler->finished_ns += stack->stayed_ns;
    return checks_first ? trust : check_maps(visit, walk);
}

/* A timed wait may end a little early to share an interrupt with the recorder's own timer. The
 * thread is then found runnable, though at the moment drawn for the visit it was still waiting. */
static bool woke_with_recorder(struct polled_thread *thread, uint64_t queued_since_ns,
                               struct event *look) {
    struct thread_call call;
    if (!stop_in_system_call(&thread->stop) ||
        queued_since_ns + SHARED_INTERRUPT_NS < thread->woke_ns - thread->late_ns ||
        look->time_ns > thread->requested_ns + PROMPT_STOP_NS)
        return false;
    stop_call(&thread->stop, &call);
    enum wait_reason reason = look->look.reason = blocked_call_reason(
        thread->process->pid, thread->tid, look->look.stack->cpu, &call, thread->last_reason);
    return reason == WAIT_SLEEP || reason == WAIT_POLL || reason == WAIT_LOCK;
}

static bool may_have_blocked(const struct polled_thread *thread) {
    return thread->activity == ACTIVITY_BLOCKED ||
           thread->requested_ns < thread->blocked_ns + RECENTLY_BLOCKED_NS;
}

/* How long a held thread had been queued when the recorder woke. The totals from `before` the stop
 * lack a wait that was still going on. */
static uint64_t queued_before_ns(const struct polled_thread *thread, const struct schedstat *before,
                                 uint64_t held_ns) {
    uint64_t explained_ns = excess_ns(before->run_ns + before->delay_ns, thread->counted_busy_ns);
    if (!may_have_blocked(thread))
        return excess_ns(thread->woke_ns, thread->visited_ns + explained_ns);
    return excess_ns(thread->schedstat.delay_ns - before->delay_ns, held_ns - thread->woke_ns);
}

/* How much of the time up to a stop the thread spent off the CPU at the place where it is now. */
static uint64_t waited_here_ns(const struct polled_thread *thread, const struct schedstat *before,
                               uint64_t held_ns, bool was_pending) {
    uint64_t pending_ns = held_ns - thread->requested_ns;
    if (pending_ns >= polled_busy_ns(thread) - before->run_ns - before->delay_ns + STALL_NS)
        return 0;
    uint64_t ran_ns = excess_ns(thread->schedstat.run_ns, thread->counted_run_ns);
    uint64_t off_cpu_ns = excess_ns(held_ns, thread->visited_ns + ran_ns);
    uint64_t queued_ns = thread->schedstat.delay_ns - before->delay_ns;
    if (may_have_blocked(thread))
        off_cpu_ns = MIN(off_cpu_ns, MAX(queued_ns, was_pending ? pending_ns : 0));
    return was_pending || off_cpu_ns > 2 * PATIENCE_NS ? off_cpu_ns : 0;
}

/* Lays out the time up to a stop, and makes `event` its tick, but for the stack. */
static void account_stop(struct ptrace_sampler *sampler, struct polled_thread *thread,
                         const struct schedstat *before, bool was_pending, struct event *event) {
    uint64_t held_ns = event->time_ns, pending_ns = held_ns - thread->requested_ns;
    /* A stall may have come before the request took hold, and then the thread went on meanwhile. */
    bool has_stall = polled_has_stall(sampler, thread, held_ns);
    uint64_t waited_ns = has_stall ? 0 : waited_here_ns(thread, before, held_ns, was_pending);
    bool in_call = stop_in_system_call(&thread->stop);
    event->kind = EVENT_TICK;
    event->tick.kind = in_call ? TICK_SYSTEM : TICK_USER;
    event->tick.was_waiting =
        thread->schedstat.run_count != before->run_count &&
        queued_stop_was_waiting(&thread->stop, queued_before_ns(thread, before, held_ns),
                                thread->late_ns);
    /* A stop takes effect only when the call is over. */
    uint64_t ran_ns = thread->schedstat.run_ns - before->run_ns;
    event->tick.late_ns =
        in_call && was_pending && !has_stall ? MIN(excess_ns(pending_ns, waited_ns), ran_ns) : 0;
    polled_account(sampler, thread, ACTIVITY_RUNNING, held_ns - waited_ns, waited_ns);
    if (waited_ns) polled_set_activity(sampler, thread, ACTIVITY_RUNNABLE, thread->visited_ns);
    if (waited_ns) polled_set_activity(sampler, thread, ACTIVITY_RUNNING, held_ns);
}

/* False if the sample has to be taken again. */
static bool sample_held(struct ptrace_sampler *sampler, struct polled_thread *thread,
                        bool was_pending) {
    struct visit visit = {{.view = &sampler->live.view,
                           .wants_code_addresses = true,
                           .is_still = true,
                           .confirm = release},
                          sampler,
                          thread};
    uint64_t held_ns = visit.held_ns = clock_now_ns(), busy_ns = polled_busy_ns(thread);
    struct schedstat before = thread->schedstat;
    thread_files_read_schedstat(&thread->files, &thread->schedstat);
    thread->run_count_at_stop = thread->schedstat.run_count;
    if (thread->stop.after_exec && thread->stop.tid == thread->tid)
        ptrace_maps_refresh(sampler, thread);
    /* The call may have outlasted the scans that its id set off. */
    if (thread->stop.call.number == SYS_clone) ptrace_family_expect(sampler);
    stop_registers(&thread->stop, &visit.stack);
    live_stack_begin(&sampler->live, thread->stop.tid);
    struct event event = polled_event(thread, EVENT_LOOK, held_ns);
    event.look.stack = &visit.stack;
    struct wait_target target;
    uint64_t queued_ns = MIN(polled_busy_ns(thread) - busy_ns, held_ns);
    if (thread->schedstat.run_count != before.run_count &&
        woke_with_recorder(thread, held_ns - queued_ns, &event)) {
        struct thread_call call;
        stop_call(&thread->stop, &call);
        wait_target_read(thread->tid, visit.stack.cpu, &call, &target);
        visit.stack.target = &target;
        /* Its wait for the CPU is the recorder's doing, and stays with the call. */
        polled_account(sampler, thread, ACTIVITY_BLOCKED, held_ns, queued_ns);
    } else {
        account_stop(sampler, thread, &before, was_pending, &event);
        event.tick.stack = &visit.stack;
    }
    event_send(sampler->sink, event);
    if (thread->stop.cut_a_call)
        event_send(sampler->sink, (struct event){EVENT_NOTE, held_ns, .note = SHORT_CALL_NOTE});
    if (event.kind == EVENT_LOOK)
        polled_set_activity(sampler, thread, ACTIVITY_RUNNING, thread->visited_ns);
    if (visit.maps_changed) ptrace_maps_send(sampler, thread);
    return !visit.maps_changed;
}

static bool sample_running(struct ptrace_sampler *sampler, struct polled_thread *thread, bool again,
                           bool may_stop) {
    polled_lose_if_stalled(sampler, thread, sampler->now_ns);
    /* One that has had no CPU since its last stop is where it was, and another would starve it. */
    bool has_run = again || thread->schedstat.run_count != thread->run_count_at_stop;
    bool is_in_exec =
        thread->stop.repeats_exec && sampler->now_ns < thread->released_ns + LONGEST_EXEC_NS;
    if (!has_run || is_in_exec || !may_stop) {
        polled_pass_time(sampler, thread, has_run ? ACTIVITY_RUNNING : ACTIVITY_RUNNABLE);
        return true;
    }
    thread->requested_ns = clock_now_ns();
    thread->woke_ns = sampler->now_ns;
    thread->late_ns = excess_ns(sampler->now_ns, sampler->next_tick_ns);
    int code =
        stop_request(&thread->stop, thread->process->pid, thread->tid, sampler->pending_count);
    if (code) {
        polled_handle_refusal(sampler, thread, code);
        return true;
    }
    enum stop_state state = stop_check(&thread->stop, sampler->pending_count ? 0 : PATIENCE_NS);
    thread->pending = state == STOP_PENDING;
    sampler->pending_count += thread->pending;
    return state != STOP_HELD ||
           sample_held(sampler, thread, clock_now_ns() - thread->requested_ns > 2 * PATIENCE_NS);
}

static bool has_run_since(const struct schedstat *now, const struct schedstat *before) {
    return now->run_count != before->run_count || now->run_ns != before->run_ns;
}

static enum trust confirm_look(struct event_stack *stack, const struct stack_walk *walk) {
    struct visit *visit = CONTAINER_OF(stack, struct visit, stack);
    struct polled_thread *thread = visit->thread;
    struct schedstat after;
    if (thread_files_read_schedstat(&thread->files, &after) ||
        has_run_since(&after, &thread->schedstat))
        return TRUST_NONE;
    thread->wait_is_seen = check_maps(visit, walk) == TRUST_CERTAIN;
    return thread->wait_is_seen ? TRUST_CERTAIN : TRUST_NONE;
}

/* The visit of a blocked thread, whose stack is read from outside. */
static struct visit visit_from_outside(struct ptrace_sampler *sampler, struct polled_thread *thread,
                                       const struct thread_call *call) {
    struct visit visit = {{.view = &sampler->live.view,
                           .wants_code_addresses = true,
                           .is_still = true,
                           .confirm = confirm_look},
                          sampler,
                          thread};
    live_stack_begin(&sampler->live, thread->tid);
    blocked_call_registers(thread->tid, call, &visit.stack);
    return visit;
}

static bool look(struct ptrace_sampler *sampler, struct polled_thread *thread,
                 const struct thread_call *call) {
    struct visit visit = visit_from_outside(sampler, thread, call);
    struct event event = polled_event(thread, EVENT_LOOK, sampler->now_ns);
    event.look.reason = thread->last_reason = blocked_call_reason(
        thread->process->pid, thread->tid, visit.stack.cpu, call, thread->last_reason);
    struct wait_target target;
    wait_target_read(thread->tid, visit.stack.cpu, call, &target);
    visit.stack.target = &target;
    event.look.stack = &visit.stack;
    event_send(sampler->sink, event);
    if (visit.maps_changed) ptrace_maps_send(sampler, thread);
    return !visit.maps_changed;
}

/* False if it has to be done again. */
static bool visit_once(struct ptrace_sampler *sampler, struct polled_thread *thread, bool again) {
    struct schedstat before = thread->schedstat;
    struct thread_call call;
    /* This comes first, lest a short run end between its being found and the stop. */
    bool may_stop = !ptrace_family_forbids_stop(sampler, thread);
    uint64_t began_ns = clock_now_ns();
    int code = thread_files_read_schedstat(&thread->files, &thread->schedstat);
    bool has_run = has_run_since(&thread->schedstat, &before);
    if (!code && !has_run && thread->wait_is_seen) {
        /* It may have been woken, and be waiting for a CPU. The next change in the totals will say.
         */
        thread->visited_ns = MAX(sampler->now_ns, thread->visited_ns);
        return true;
    }
    if (!code) code = thread_files_read_call(&thread->files, &call);
    if (code) {
        polled_handle_refusal(sampler, thread, code);
        return true;
    }
    uint64_t found_ns = clock_now_ns();
    /* Totals from before a stall would show a thread that did nothing during it. */
    if (found_ns > began_ns + STALL_NS) {
        thread->schedstat = before;
        return false;
    }
    if (has_run || call.running) {
        thread->active_ns = sampler->now_ns;
        thread->has_run = true;
    }
    if (call.running) return sample_running(sampler, thread, again, may_stop);
    if (has_run || thread->activity != ACTIVITY_BLOCKED)
        polled_account(sampler, thread, ACTIVITY_BLOCKED, found_ns, 0);
    return look(sampler, thread, &call);
}

void ptrace_visit(struct ptrace_sampler *sampler, struct polled_thread *thread) {
    if (!visit_once(sampler, thread, false)) visit_once(sampler, thread, true);
    if (thread->has_run && !thread->gone)
        io_watch_poll(&thread->files, polled_event(thread, EVENT_IO, sampler->now_ns),
                      sampler->threads.count, sampler->sink);
}

/* A thread with a stop pending cannot have left the kernel, so what it ran was in this call. */
static void tick_in_call(struct ptrace_sampler *sampler, struct polled_thread *thread,
                         const struct thread_call *call, uint64_t ran_ns) {
    struct visit visit = visit_from_outside(sampler, thread, call);
    visit.stack.registers.known &= ~CPU_BIT(0); /* In a tick, that would be the call's result. */
    struct event event = polled_event(thread, EVENT_TICK, sampler->now_ns);
    event.tick.kind = TICK_SYSTEM;
    event.tick.stack = &visit.stack;
    event.tick.late_ns = MIN(ran_ns, excess_ns(sampler->now_ns, thread->requested_ns));
    event_send(sampler->sink, event);
    if (visit.maps_changed) ptrace_maps_send(sampler, thread);
}

/* In a wait such as for a disk, or after vfork. Its stop then counts as asked for at the last sight
 * of that wait. */
static void follow_stuck(struct ptrace_sampler *sampler, struct polled_thread *thread,
                         const struct schedstat *totals, const struct thread_call *call) {
    bool has_run = has_run_since(totals, &thread->schedstat);
    uint64_t ran_ns = totals->run_ns - thread->schedstat.run_ns;
    thread->schedstat = *totals;
    thread->is_stuck = !call->running;
    if (call->running) polled_account(sampler, thread, ACTIVITY_RUNNING, sampler->now_ns, 0);
    else if (has_run || !thread->wait_is_seen) {
        polled_account(sampler, thread, ACTIVITY_BLOCKED, sampler->now_ns, 0);
        if (has_run) tick_in_call(sampler, thread, call, ran_ns);
        look(sampler, thread, call);
    }
    thread->visited_ns = thread->requested_ns = thread->woke_ns =
        MAX(sampler->now_ns, thread->visited_ns);
}

void ptrace_visit_pending(struct ptrace_sampler *sampler, struct polled_thread *thread) {
    struct schedstat totals;
    struct thread_call call;
    /* A stop looks like a wait too, so this counts only if it has not stopped afterwards. */
    bool has_news = !sampler->paused &&
                    (thread->is_stuck || sampler->now_ns > thread->requested_ns + SLOW_STOP_NS) &&
                    !thread_files_read_schedstat(&thread->files, &totals) &&
                    (thread->is_stuck || has_run_since(&totals, &thread->schedstat)) &&
                    !thread_files_read_call(&thread->files, &call) &&
                    (thread->is_stuck || !call.running);
    enum stop_state state = stop_check(&thread->stop, 0);
    if (state == STOP_PENDING) {
        if (has_news) follow_stuck(sampler, thread, &totals, &call);
        return;
    }
    thread->pending = thread->is_stuck = false;
    sampler->pending_count--;
    thread->active_ns = sampler->now_ns;
    if (state == STOP_HELD) sample_held(sampler, thread, true);
}

void ptrace_visit_still_pending(struct ptrace_sampler *sampler, struct polled_thread *thread) {
    struct schedstat now;
    if (ptrace_is_overdue(sampler, thread))
        polled_lose_if_stalled(sampler, thread, sampler->back_ns);
    if (thread->activity == ACTIVITY_LOST)
        polled_set_activity(sampler, thread, ACTIVITY_RUNNING, thread->visited_ns);
    if (thread->activity == ACTIVITY_RUNNING && sampler->now_ns > thread->requested_ns &&
        !thread_files_read_schedstat(&thread->files, &now) &&
        !has_run_since(&now, &thread->schedstat))
        polled_set_activity(sampler, thread, ACTIVITY_RUNNABLE, thread->requested_ns);
}

void ptrace_visit_in_passing(struct ptrace_sampler *sampler, struct polled_thread *thread) {
    thread->visited_ns = thread->requested_ns = sampler->now_ns;
    thread->wait_is_seen = false;
    if (thread->pending) return;
    /* A thread that has not run can neither have ended nor have forked, which are slow to ask. */
    struct schedstat before = thread->schedstat;
    if (thread_files_read_schedstat(&thread->files, &thread->schedstat) ||
        has_run_since(&thread->schedstat, &before) || thread->activity != ACTIVITY_BLOCKED) {
        thread->active_ns = sampler->now_ns;
        if (!proc_is_alive(thread->process->pid, thread->tid)) return polled_end(sampler, thread);
    }
    polled_count_totals(thread);
    polled_set_activity(sampler, thread, ACTIVITY_BLOCKED, sampler->now_ns);
}

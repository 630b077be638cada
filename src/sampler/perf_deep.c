/* The kernel copies at most 64 KB of stack with a sample, and reading the rest afterwards can give
 * the wrong callers. So a thread that needs more is stopped for each of its samples. Shallow ones
 * are replaced too: replacing only the deep ones would count against them.
 *
 * The same serves a thread whose language keeps its stack elsewhere. Stops then stand for its time
 * in the kernel as well, which would otherwise have no callers. */
#include "base/clock.h"
#include "base/memory.h"
#include "sampler/perf_state.h"
#include "sampler/queued_stop.h"
#include "sampler/self_tracer.h"
#include "sampler/short_call.h"

#include <errno.h>

#define DEEP_FOR_NS SECOND_NS
#define GROWING_FOR_NS (250 * MILLISECOND_NS)
#define PATIENCE_NS (100 * MICROSECOND_NS)
#define STOP_COST_NS (25 * MICROSECOND_NS)
/* A thread that is in system calls for more of its time is not stopped, lest one be cut short. */
#define MAX_CALL_SHARE 0.15
/* Stops are spaced so as to hold the thread for no more than one part in this many. */
enum { STALL_DIVISOR = 33, MAX_THINNING = 100 };
enum { GROWTH_BYTES = 512 };

struct held_stack {
    struct event_stack stack;
    struct perf_sampler *perf;
    struct perf_thread *thread;
    uint64_t began_ns; /* On the recorder's CPU clock, which a busy machine does not inflate. */
};

static bool makes_many_calls(const struct perf_thread *thread) {
    return thread->call_share > MAX_CALL_SHARE && !thread->deep.needs_stillness;
}

static bool traces_itself(const struct perf_sampler *perf, const struct perf_thread *thread) {
    return thread->deep.self_tracer && perf_thread_find(perf, thread->deep.self_tracer);
}

static void enter(struct perf_sampler *perf, struct perf_thread *thread, uint64_t length_ns) {
    /* Other people's processes are not for stopping. */
    if (thread->deep.refused || perf->events.per_cpu || makes_many_calls(thread)) return;
    if (!thread->deep.until_ns) {
        VECTOR_PUSH(&perf->deep, thread);
        thread->deep.thinning = 1;
        thread->deep.owed_ticks = 0;
    }
    thread->deep.until_ns = MAX(thread->deep.until_ns, perf->now_ns + length_ns);
}

/* By the time that a cut stack is read, several more have been cut. So stops begin before that:
 * when a stack is near the end of the copy, and is either still growing or has outgrown it before.
 */
void perf_deep_note_depth(struct perf_sampler *perf, struct perf_thread *thread, uint64_t bytes) {
    struct perf_deep *deep = &thread->deep;
    uint64_t copy_bytes = perf->events.stack_copy_bytes;
    if (bytes > copy_bytes / 4) perf_pace_stir(&perf->pace, perf->now_ns, PERF_STIR_DEPTH);
    if (bytes <= (deep->until_ns ? copy_bytes / 2 : copy_bytes / 4 * 3)) return;
    /* Across a switch of stacks the distance can be anything. */
    bool grows = MIN(bytes, copy_bytes) > deep->most_bytes + GROWTH_BYTES;
    if (grows) deep->most_bytes = MIN(bytes, copy_bytes);
    bool has_overrun = deep->most_bytes + PERF_COPY_MARGIN_BYTES + GROWTH_BYTES >= copy_bytes;
    if (has_overrun) perf_pace_stir(&perf->pace, perf->now_ns, PERF_STIR_OVERRUN);
    if (has_overrun) enter(perf, thread, DEEP_FOR_NS);
    else if (grows) enter(perf, thread, GROWING_FOR_NS);
}

void perf_deep_note_child(struct perf_sampler *perf, pid_t parent_pid, pid_t child_pid) {
    bool has_deep = false;
    VECTOR_FOR_EACH (thread, &perf->deep) has_deep |= (*thread)->pid == parent_pid;
    struct proc_stat stat;
    if (!has_deep || !proc_read_stat(child_pid, child_pid, &stat) || !self_tracer_is(&stat)) return;
    size_t count = 0;
    VECTOR_FOR_EACH (thread, &perf->threads) {
        if ((*thread)->pid != parent_pid) continue;
        (*thread)->deep.self_tracer = child_pid;
        count++;
    }
    if (count > 1)
        event_send(perf->sink, (struct event){EVENT_NOTE, perf->now_ns, .note = SELF_TRACER_NOTE});
}

bool perf_deep_keep_still(struct perf_sampler *perf, struct perf_thread *thread) {
    thread->deep.needs_stillness = true;
    enter(perf, thread, DEEP_FOR_NS);
    return thread->deep.until_ns;
}

void perf_deep_leave(struct perf_sampler *perf, struct perf_thread *thread) {
    if (!thread->deep.until_ns) return;
    thread->deep.until_ns = 0;
    VECTOR_FOR_EACH (each, &perf->deep)
        if (*each == thread) *each = perf->deep.items[--perf->deep.count];
}

bool perf_deep_keeps_tick(struct perf_sampler *perf, struct perf_thread *thread,
                          enum tick_kind kind) {
    struct perf_deep *deep = &thread->deep;
    if (deep->needs_stillness) enter(perf, thread, DEEP_FOR_NS);
    if (!deep->until_ns || traces_itself(perf, thread)) return true;
    if (kind == TICK_LOST || (kind == TICK_SYSTEM && !deep->needs_stillness))
        return ++deep->other_ticks % deep->thinning == 0;
    deep->owed_ticks++;
    return false;
}

static enum trust release(struct event_stack *stack, const struct stack_walk *walk) {
    struct held_stack *held = CONTAINER_OF(stack, struct held_stack, stack);
    struct perf_deep *deep = &held->thread->deep;
    stop_release(&deep->stop);
    deep->refused |= deep->stop.repeats_exec;
    deep->held_until_ns = clock_now_ns();
    uint64_t cost_ns = STOP_COST_NS + clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - held->began_ns;
    double spacing = (double)(cost_ns * STALL_DIVISOR) / (double)held->perf->period_ns;
    /* Smoothed, so that the spacing does not depend on where the last sample fell. */
    deep->cost_ticks += (MIN(spacing, MAX_THINNING) - deep->cost_ticks) / 16;
    deep->thinning = 1 + (uint32_t)deep->cost_ticks;
    uint64_t needed_bytes =
        walk->outermost_address - stack->registers.values[stack->cpu->stack_pointer];
    if (walk->complete) deep->needs_stillness = walk->needs_stillness;
    perf_deep_note_depth(held->perf, held->thread, needed_bytes);
    return deep->stop.after_exec || deep->stop.tid != held->thread->tid ? TRUST_NONE
                                                                        : TRUST_CERTAIN;
}

static void take_sample(struct perf_sampler *perf, struct perf_thread *thread) {
    struct live_stack *live = &perf->live;
    struct held_stack held = {
        {.view = &live->view, .is_held = true, .is_still = true, .confirm = release},
        perf,
        thread,
        clock_read_ns(CLOCK_THREAD_CPUTIME_ID)};
    stop_registers(&thread->deep.stop, &held.stack);
    live_stack_begin(live, thread->deep.stop.tid);
    struct event event = perf_event_of(perf, thread, EVENT_TICK);
    const struct perf_deep *deep = &thread->deep;
    bool in_call = stop_in_system_call(&deep->stop);
    /* Where the kernel's ticks still stand for the time in it, any stop in user mode is fair. */
    event.tick.was_waiting = deep->was_queued && (in_call || deep->needs_stillness) &&
                             queued_stop_was_waiting(&deep->stop, deep->queued_ns, deep->late_ns);
    event.tick.kind = in_call && deep->needs_stillness ? TICK_SYSTEM : TICK_USER;
    if (in_call && event.tick.was_waiting) event.tick.kind = TICK_SYSTEM;
    event.tick.stack = &held.stack;
    event.tick.late_ns = 0;
    event_send(perf->sink, event);
    if (!thread->deep.stop.cut_a_call) return;
    thread->deep.refused = true;
    event_send(perf->sink, (struct event){EVENT_NOTE, perf->now_ns, .note = SHORT_CALL_NOTE});
}

static void request_stop(struct perf_sampler *perf, struct perf_thread *thread) {
    struct perf_deep *deep = &thread->deep;
    struct thread_call call;
    if (traces_itself(perf, thread)) return;
    if (thread_files_read_call(&thread->files, &call) || !call.running) return;
    if (perf_has_unread_fork(perf, thread->pid)) return;
    deep->owed_ticks = MIN(deep->owed_ticks - deep->thinning, deep->thinning);
    deep->held_from_ns = clock_now_ns();
    deep->was_queued = thread->activity != ACTIVITY_RUNNING;
    deep->queued_ns = perf->now_ns - MIN(thread->since_ns, perf->now_ns);
    deep->late_ns = perf->now_ns - MIN(perf->pace.next_look_ns, perf->now_ns);
    bool others_pending = false;
    VECTOR_FOR_EACH (other, &perf->deep) others_pending |= (*other)->deep.pending;
    int code = stop_request(&deep->stop, thread->pid, thread->tid, others_pending);
    if (code == EINTR) return;
    deep->pending = !code;
    deep->refused = code && code != ESRCH;
    if (deep->pending) deep->held_until_ns = UINT64_MAX;
    else perf_deep_leave(perf, thread);
}

void perf_deep_sample(struct perf_sampler *perf, bool at_random) {
    for (size_t i = perf->deep.count; i-- > 0;) {
        struct perf_thread *thread = perf->deep.items[i];
        struct perf_deep *deep = &thread->deep;
        bool was_pending = deep->pending;
        if (!was_pending && at_random && !deep->refused && !perf->blind_until_ns &&
            !perf->events.paused && deep->owed_ticks >= deep->thinning)
            request_stop(perf, thread);
        if (!deep->pending) {
            if (perf->now_ns > deep->until_ns || deep->refused || makes_many_calls(thread))
                perf_deep_leave(perf, thread);
            continue;
        }
        enum stop_state state = stop_check(&deep->stop, was_pending ? 0 : PATIENCE_NS);
        deep->pending = state == STOP_PENDING;
        if (state == STOP_HELD) take_sample(perf, thread);
    }
}

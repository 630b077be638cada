/* Follows a running thread's timers, and says why ticks that were due did not come.
 *
 * Either they fell in the kernel, or the ring was full, or the CPU stood still, as when a virtual
 * machine's host takes it away. After such a stall all the timers fire in one interrupt, at the
 * place where the thread has been all along. */
#include "base/clock.h"
#include "base/memory.h"
#include "sampler/perf_state.h"

#define ONE_INTERRUPT_NS (200 * MICROSECOND_NS)

static void send_missing_ticks(struct perf_sampler *perf, struct perf_thread *thread, int timer,
                               uint64_t slack_ns) {
    uint64_t late_ns;
    while (tick_model_take_missing(&thread->ticks[thread->cpu][timer],
                                   perf->events.periods_ns[timer], slack_ns, &late_ns)) {
        bool lost = perf->now_ns - late_ns < perf->cpus[thread->cpu].losing_until_ns;
        /* Where the kernel's ticks are delivered too, a missing one is only a timer's drift. */
        if (!lost && perf->events.samples_kernel) continue;
        perf->lost_ticks += lost;
        if (!lost) perf_probe_count_tick(perf, thread, 1);
        struct event event = perf_event_of(perf, thread, EVENT_TICK);
        event.tick.late_ns = late_ns;
        event.tick.was_waiting = false;
        event.tick.kind = lost ? TICK_LOST : TICK_SYSTEM;
        event.tick.stack = NULL;
        if (perf_deep_keeps_tick(perf, thread, event.tick.kind)) event_send(perf->sink, event);
    }
}

/* Sends the missing ticks that are older than `kept_ns`. */
static void advance(struct perf_sampler *perf, struct perf_thread *thread, uint64_t kept_ns) {
    if (thread->cpu == ID_NONE) return;
    uint64_t running_ns = perf->now_ns - thread->accounted_ns;
    thread->running_ns += running_ns;
    thread->accounted_ns = perf->now_ns;
    for (int timer = 0; timer < PERF_TIMER_COUNT; timer++) {
        uint64_t period_ns = perf->events.periods_ns[timer];
        if (tick_model_advance(&thread->ticks[thread->cpu][timer], period_ns, running_ns))
            send_missing_ticks(perf, thread, timer, MAX(kept_ns, period_ns / 2));
    }
}

/* For how long nothing has shown that the thread's CPU is getting on. */
static uint64_t silence_ns(const struct perf_sampler *perf, const struct perf_thread *thread) {
    uint64_t heard_ns = MAX(thread->heard_ns, perf->cpus[thread->cpu].losing_until_ns);
    return MIN(perf->now_ns - MIN(heard_ns, perf->now_ns), EVENT_LONGEST_STALL_NS);
}

void perf_timers_advance(struct perf_sampler *perf, struct perf_thread *thread) {
    advance(perf, thread, 0);
    thread->heard_ns = perf->now_ns;
}

void perf_timers_advance_all(struct perf_sampler *perf, bool wholly) {
    for (size_t cpu = 0; cpu < perf->events.cpus.count; cpu++) {
        struct perf_thread *thread = perf->cpus[cpu].running;
        if (!thread) continue;
        /* Such a thread has to be stopped while it is still in the kernel. */
        bool is_urgent = wholly || thread->deep.needs_stillness;
        advance(perf, thread, is_urgent ? 0 : silence_ns(perf, thread));
    }
}

void perf_timers_finish(struct perf_sampler *perf, struct perf_thread *thread) {
    for (int timer = 0; thread->cpu != ID_NONE && timer < PERF_TIMER_COUNT; timer++)
        send_missing_ticks(perf, thread, timer, 0);
}

/* Whether two samples have one thread, and the same registers or leading kernel frames. */
static bool are_twins(const struct ring *ring, uint64_t first, uint64_t second, size_t size) {
    size_t state_bytes = (1 + cpu_get(CPU_NATIVE)->register_count) * sizeof(uint64_t);
    for (size_t at = RING_SAMPLE_BODY; at < MIN(RING_SAMPLE_BODY + state_bytes, size);
         at += sizeof(uint64_t))
        if (ring_word(ring, first + at) != ring_word(ring, second + at)) return false;
    return ring_word(ring, first + RING_SAMPLE_THREAD) ==
           ring_word(ring, second + RING_SAMPLE_THREAD);
}

/* Whether the ring's next records are one sample of each timer, from one interrupt. */
static bool all_fire_at_once(const struct perf_events *events, const struct ring *ring) {
    uint64_t first = ring->position, until_ns = ring_time_ns(ring, first) + ONE_INTERRUPT_NS;
    size_t size = ring_header(ring, first)->size;
    unsigned fired = 0;
    if (ring->head - first < PERF_TIMER_COUNT * size) return false;
    for (uint64_t at = first; at < first + PERF_TIMER_COUNT * size; at += size) {
        const struct perf_event_header *header = ring_header(ring, at);
        if (header->type != PERF_RECORD_SAMPLE || header->size != size ||
            ring_time_ns(ring, at) > until_ns || (at != first && !are_twins(ring, first, at, size)))
            return false;
        uint32_t source = id_map_get(&events->source_by_id, ring_word(ring, at + RING_SAMPLE_ID));
        if (source < PERF_TIMER_COUNT) fired |= 1U << source;
    }
    return fired == (1U << PERF_TIMER_COUNT) - 1;
}

/* Returns how long ago the first of the ticks that the stall held up was due. */
static uint64_t skip_stall(struct perf_sampler *perf, struct perf_thread *thread) {
    uint64_t longest_ns = silence_ns(perf, thread), late_ns = 0;
    advance(perf, thread, longest_ns);
    for (int timer = 0; timer < PERF_TIMER_COUNT; timer++) {
        uint64_t overdue_ns = tick_model_skip_overdue(&thread->ticks[thread->cpu][timer],
                                                      perf->events.periods_ns[timer]);
        late_ns = MAX(late_ns, overdue_ns);
    }
    return MIN(late_ns, longest_ns);
}

uint64_t perf_timers_observe(struct perf_sampler *perf, struct perf_thread *thread,
                             uint32_t timer) {
    const struct ring *ring = &perf->events.cpus.items[thread->cpu].rings[PERF_RING_SAMPLES];
    uint64_t late_ns = all_fire_at_once(&perf->events, ring) ? skip_stall(perf, thread) : 0;
    perf_timers_advance(perf, thread);
    tick_model_observe(&thread->ticks[thread->cpu][timer], perf->events.periods_ns[timer]);
    return late_ns;
}

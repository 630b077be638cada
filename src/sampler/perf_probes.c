/* An ordinary user gets no samples from inside the kernel, but may set hardware breakpoints.
 *
 * At a random moment, two are set at once: on an instruction that makes a system call, and on the
 * one after it. If the second fires and the first has not, the thread was inside that call at that
 * moment, and the breakpoint's sample has the caller's stack. That is a fair sample of the time in
 * the call, and it stands for the time since the call was last probed.
 *
 * The CPU has breakpoints for two such pairs. One stays on the call that takes the most time, and
 * the other goes round the rest, eagerly at first and then now and again, or waits for a long call.
 *
 * A thread that reads or writes much also gets scouts, in the second pair. A scout only finds the
 * stack of the next such call, so it may be set at any moment, even while the thread waits. */
#include "base/clock.h"
#include "base/memory.h"
#include "sampler/call_choice.h"
#include "sampler/perf_state.h"
#include "sampler/system_calls.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PAIR_COUNT = 2, MAX_PROBED_THREADS = 16, SHARE_TICKS = 128 };
/* The second is for a thread in which no call has been found under way. */
enum { EAGER_PROBES = 64, EAGER_FRUITLESS_PROBES = 256, PROBES_PER_TURN = 4 };
enum { EAGER_SCOUTS = 3 * CALL_CHOICE_IO_SITES, REQUESTS_PER_SCOUT = 8 };
/* Twice the time between probes at their quickest. */
enum { LONG_CALL_PERIODS = 8 };
#define MAX_PROBES_PER_TICK 0.25
#define START_SHARE 0.04
#define STOP_SHARE 0.01
#define MAX_CLAIM_NS (100 * MILLISECOND_NS)

struct pair {
    int after, before; /* Descriptors. The first leads, and fires once. -1 while closed. */
    uint64_t after_id, before_id;
    uint64_t address;

    bool armed;
    bool is_spoilt;    /* It is a scout, or a call may have begun unseen. So it proves nothing. */
    bool entered;      /* A call has begun since it was armed. */
    uint64_t since_ns; /* In running time: that beginning, or else when it was armed. */
    uint64_t claim_ns; /* For the moments since then. They were in the call if it now returns. */
    uint64_t added_ns, added_at_ns; /* The last part of the claim, and the moment that it probes. */
};

struct perf_probe {
    uint32_t cpu;
    struct pair pairs[PAIR_COUNT];
    struct call_choice choice;
    size_t count, request_count, scout_count;
    bool has_found;
    uint64_t next_ns; /* In the thread's running time. */
};

void perf_probe_count_tick(struct perf_sampler *perf, struct perf_thread *thread,
                           double in_kernel) {
    if (in_kernel >= 0) thread->call_share -= thread->call_share / SHARE_TICKS;
    thread->call_share = MAX(thread->call_share + in_kernel / SHARE_TICKS, -START_SHARE);
    /* An ARM64 kernel single-steps over a breakpoint, and with these that has ended in a SIGTRAP
     * for the program. */
    if (CPU_NATIVE == CPU_ARM64) return;
    if (thread->probe || thread->call_share < START_SHARE || perf->probes_refused ||
        perf->events.samples_kernel || perf->probed.count == MAX_PROBED_THREADS)
        return;
    thread->probe = memory_allocate(1, sizeof *thread->probe);
    for (int i = 0; i < PAIR_COUNT; i++)
        thread->probe->pairs[i].after = thread->probe->pairs[i].before = -1;
    VECTOR_PUSH(&perf->probed, thread);
}

void perf_probe_note_call(struct perf_thread *thread, uint64_t return_address) {
    uint64_t *seen = thread->seen_calls;
    for (int i = 0; i < PERF_SEEN_CALLS; i++)
        if (seen[i] == return_address || !return_address) return;
    memmove(seen + 1, seen, (PERF_SEEN_CALLS - 1) * sizeof *seen);
    seen[0] = return_address;
}

void perf_probe_note_cpu(struct perf_thread *thread) {
    /* On another CPU it may begin a call unseen, and come back to end it. */
    if (thread->activity == ACTIVITY_LOST ||
        (thread->cpu != ID_NONE && thread->cpu != thread->probe->cpu))
        for (int i = 0; i < PAIR_COUNT; i++) thread->probe->pairs[i].is_spoilt = true;
}

void perf_probe_note_wait(struct perf_thread *thread, uint64_t from_ns, uint64_t until_ns) {
    for (int i = 0; i < PAIR_COUNT; i++) {
        struct pair *pair = &thread->probe->pairs[i];
        if (pair->added_at_ns < from_ns || pair->added_at_ns >= until_ns) continue;
        struct known_call *call = call_choice_find(&thread->probe->choice, pair->address);
        if (call) call->probed_ns -= pair->added_ns;
        pair->claim_ns -= pair->added_ns;
        pair->added_ns = 0;
    }
}

void perf_probe_note_user(const struct perf_sampler *perf, struct perf_thread *thread,
                          uint64_t stalled_ns) {
    uint64_t gap_ns = thread->running_ns - thread->in_user_ns;
    thread->in_user_ns = thread->running_ns;
    if (!thread->probe) return;
    /* Until a call has been found, any gap in the ticks is worth a search. */
    uint64_t periods = thread->probe->has_found ? LONG_CALL_PERIODS : EVENT_TICK_GAP_PERIODS;
    if (gap_ns > stalled_ns + periods * perf->period_ns)
        call_choice_note_gap(&thread->probe->choice, thread->running_ns, gap_ns,
                             thread->probe->has_found);
}

static void close_pair(struct pair *pair) {
    if (pair->before >= 0) close(pair->before);
    if (pair->after >= 0) close(pair->after);
    *pair = (struct pair){.after = -1, .before = -1};
}

/* A breakpoint that has had its one shot stays silent on some kernels, so each is used once. */
static bool arm_afresh(struct perf_events *events, const struct perf_thread *thread,
                       struct pair *pair, uint64_t address) {
    pid_t tid = thread->tid;
    uint32_t cpu = thread->last_cpu;
    close_pair(pair);
    pair->address = address;
    pair->since_ns = thread->running_ns;
    pair->after = perf_events_open_breakpoint(events, tid, cpu, address, -1, &pair->after_id);
    if (pair->after < 0) return false;
    pair->before = perf_events_open_breakpoint(events, tid, cpu, address - SYSTEM_CALL_BYTES,
                                               pair->after, &pair->before_id);
    return pair->armed = pair->before >= 0 && !ioctl(pair->after, PERF_EVENT_IOC_REFRESH, 1);
}

static bool arm(struct perf_sampler *perf, struct perf_thread *thread, struct pair *pair,
                uint64_t address) {
    /* One that is still armed has seen where the thread was at the last drain. */
    bool is_fresh = !pair->armed || pair->is_spoilt || pair->address != address;
    if (is_fresh && !arm_afresh(&perf->events, thread, pair, address)) return false;
    struct known_call *call = call_choice_find(&thread->probe->choice, address);
    if (!call) return true;
    pair->added_ns = MIN(thread->running_ns - call->probed_ns, MAX_CLAIM_NS);
    pair->added_at_ns = is_fresh ? clock_now_ns() : perf->now_ns;
    pair->claim_ns += pair->added_ns;
    call->probed_ns = thread->running_ns;
    call->score *= 0.98;
    return true;
}

/* Each probe stalls the thread, so they are as many as its time in the kernel is worth. */
uint64_t perf_probe_pace_ns(const struct perf_sampler *perf, const struct perf_thread *thread) {
    return (uint64_t)((double)perf->period_ns /
                      MIN(MAX(thread->call_share, STOP_SHARE), MAX_PROBES_PER_TICK));
}

static void find_sites(struct perf_sampler *perf, struct perf_thread *thread) {
    struct perf_probe *probe = thread->probe;
    if (!probe->next_ns && !probe->scout_count)
        call_sites_find(&perf->call_sites, thread->pid, thread->tid, &probe->choice.untried);
}

/* Counts a probe, and says whether the second pair moves on. */
static bool takes_turn(struct perf_probe *probe, uint64_t running_ns) {
    const struct pair *pair = &probe->pairs[PAIR_COUNT - 1];
    /* Scouts are sent as calls end, so one that is left alone sees the end of the next. */
    if (!probe->has_found && pair->armed && pair->is_spoilt &&
        running_ns - pair->since_ns < MAX_CLAIM_NS && probe->scout_count <= CALL_CHOICE_IO_SITES)
        return false;
    return ++probe->count < (probe->has_found ? EAGER_PROBES : EAGER_FRUITLESS_PROBES) ||
           probe->count % PROBES_PER_TURN == 0;
}

static bool probe_thread(struct perf_sampler *perf, struct perf_thread *thread) {
    struct perf_probe *probe = thread->probe;
    struct call_choice *choice = &probe->choice;
    find_sites(perf, thread);
    probe->next_ns = thread->running_ns + perf_probe_pace_ns(perf, thread) * 2 / 3;
    for (int i = 0; i < PERF_SEEN_CALLS; i++)
        if (thread->seen_calls[i])
            call_choice_learn(choice, thread->seen_calls[i], thread->running_ns);
    memset(thread->seen_calls, 0, sizeof thread->seen_calls);
    uint64_t best = call_choice_best(choice);
    uint64_t addresses[PAIR_COUNT] = {best, call_choice_awaited(choice, thread->running_ns, best)};
    if (!best) addresses[0] = call_choice_next(choice, addresses[1]);
    if (!addresses[1] && takes_turn(probe, thread->running_ns))
        addresses[1] = call_choice_next(choice, addresses[0]);
    bool moved = probe->cpu != thread->last_cpu;
    probe->cpu = thread->last_cpu;
    for (int i = 0; i < PAIR_COUNT; i++) {
        if (moved) close_pair(&probe->pairs[i]);
        if (addresses[i] && !arm(perf, thread, &probe->pairs[i], addresses[i])) return false;
    }
    return true;
}

/* Threads that take turns on one CPU hand their timers on to each other, until one has had a
 * breakpoint. From then on each switch stops and starts them all, which doubles its cost. */
static bool is_in_storm(const struct perf_thread *thread) {
    return __builtin_popcount(thread->short_turns) > 8;
}

/* Where they share a CPU, the recorder has just taken it from the thread. */
static bool was_running(const struct perf_sampler *perf, const struct perf_thread *thread) {
    return thread->cpu != ID_NONE ||
           (thread->activity == ACTIVITY_RUNNABLE && !is_in_storm(thread) &&
            thread->since_ns >= perf->pace.next_look_ns);
}

void perf_probe_arm(struct perf_sampler *perf) {
    for (size_t i = perf->probed.count; i-- > 0;) {
        struct perf_thread *thread = perf->probed.items[i];
        if (thread->call_share < STOP_SHARE) perf_probe_forget(perf, thread);
        else if (was_running(perf, thread) && thread->running_ns >= thread->probe->next_ns &&
                 !probe_thread(perf, thread)) {
            /* Anything but a fault of this one thread means that the host has no breakpoints. */
            perf->probes_refused =
                errno != ESRCH && errno != ENOSPC && errno != EACCES && errno != EMFILE;
            perf_probe_forget(perf, thread);
            thread->call_share = -START_SHARE;
        }
    }
}

/* It never takes the place of a probe that could claim time. */
static void scout(struct perf_sampler *perf, struct perf_thread *thread) {
    struct perf_probe *probe = thread->probe;
    struct pair *pair = &probe->pairs[PAIR_COUNT - 1];
    bool is_eager = probe->scout_count < EAGER_SCOUTS;
    if (!is_eager && (thread->cpu != ID_NONE || ++probe->request_count % REQUESTS_PER_SCOUT))
        return;
    uint64_t taken = probe->pairs[0].armed ? probe->pairs[0].address : 0;
    if ((pair->armed && !pair->is_spoilt && pair->claim_ns) ||
        call_choice_awaited(&probe->choice, thread->running_ns, call_choice_best(&probe->choice)))
        return;
    find_sites(perf, thread);
    uint64_t address = call_choice_scout(&probe->choice, probe->scout_count++, taken);
    if (!address) return;
    if (arm_afresh(&perf->events, thread, pair, address)) pair->is_spoilt = true;
    else close_pair(pair);
}

void perf_probe_request(struct perf_sampler *perf, struct perf_thread *thread) {
    /* A share below 0 is that of a thread whose probes have failed, or that mostly takes faults. */
    if (thread->call_share <= -START_SHARE) return;
    /* No other calls are worth a turn. */
    if (thread->probe && thread->call_share <= START_SHARE)
        thread->probe->choice.next_untried %= CALL_CHOICE_IO_SITES;
    thread->call_share = MAX(thread->call_share, (thread->probe ? 1 : 2) * START_SHARE);
    perf_probe_count_tick(perf, thread, 0);
    if (thread->probe && (thread->cpu != ID_NONE || !is_in_storm(thread))) scout(perf, thread);
}

static uint64_t end_call(const struct perf_sampler *perf, struct perf_thread *thread,
                         struct pair *pair) {
    struct call_choice *choice = &thread->probe->choice;
    bool was_known = call_choice_find(choice, pair->address);
    struct known_call *call = call_choice_learn(choice, pair->address, thread->running_ns);
    pair->armed = false;
    thread->in_user_ns = thread->running_ns;
    uint64_t length_ns = thread->running_ns - pair->since_ns;
    /* A full ring may have dropped the call's beginning. */
    if (pair->is_spoilt || perf->cpus[thread->cpu].losing_until_ns + length_ns > perf->now_ns)
        return 0;
    bool is_long = length_ns > LONG_CALL_PERIODS * perf->period_ns;
    if (is_long) call_choice_note_long(call, thread->running_ns, length_ns);
    /* Only a known call has claims. A new one has at least the time that it was seen to take. */
    uint64_t claim_ns = !was_known && is_long ? length_ns : pair->claim_ns;
    bool was_under_way = claim_ns || (!was_known && !pair->entered);
    call->score += was_under_way;
    thread->probe->has_found |= was_under_way;
    return claim_ns;
}

uint64_t perf_probe_hit(const struct perf_sampler *perf, struct perf_thread *thread, uint64_t id) {
    for (int i = 0; thread->probe && i < PAIR_COUNT; i++) {
        struct pair *pair = &thread->probe->pairs[i];
        if (id == pair->after_id) return end_call(perf, thread, pair);
        if (id != pair->before_id) continue;
        perf_probe_note_user(perf, thread, 0);
        pair->entered = true;
        pair->since_ns = thread->running_ns;
        pair->claim_ns = pair->added_ns = 0;
    }
    return 0;
}

void perf_probe_forget(struct perf_sampler *perf, struct perf_thread *thread) {
    if (!thread->probe) return;
    for (int i = 0; i < PAIR_COUNT; i++) close_pair(&thread->probe->pairs[i]);
    VECTOR_FREE(&thread->probe->choice.untried);
    free(thread->probe);
    thread->probe = NULL;
    VECTOR_FOR_EACH (each, &perf->probed)
        if (*each == thread) *each = perf->probed.items[--perf->probed.count];
}

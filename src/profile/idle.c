#include "profile/idle.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/pair.h"
#include "profile/busy_spans.h"

#include <string.h>

enum {
    BUSY_ONE_IN = 20,     /* A busy thread runs for at least this part of its life, */
    BUSY_MINIMUM_MS = 5,  /* and for longer than it takes a process to start and exit. */
    CONTENDING_WAITS = 3, /* So many waits for a mutex are contention, not a way to park. */
    MUTEX_SEARCH_DEPTH = 3,
    NEARBY_SAMPLES = 3, /* The wake-up's wait for a CPU, a tick, and the tick's. */
};

enum { LOOK_AHEAD_BYTES = 2048, LEAST_SKIP = 64 };

enum stretch_kind {
    STRETCH_ABSENT,
    STRETCH_RUNNING,
    STRETCH_AWAITED, /* A wait that is never idle. */
    STRETCH_PARKED,  /* Idle, except while nothing runs and it is the next to end. */
    STRETCH_INPUT,   /* Always idle. */
};

/* Steps through one thread's life, a whole wait or a whole spell of running at a time. */
struct track {
    struct profile_thread *thread;
    bool busy, contends;
    bool is_never_idle;
    uint64_t life_ns;
    size_t next_sample;
    enum stretch_kind kind;
    enum store_wait wait;
    uint64_t idle_from_ns, end_ns;
};

/* The threads of one run, as a heap: the stretch that ends first is on top. */
struct sweep {
    const bool *mutex_functions;
    const struct profile *profile;
    struct track **heap;
    size_t count, running;
    struct track *first_thread;
    struct busy_spans busy;
    bool is_system_wide; /* A quiet host is waiting for nothing. */
};

static bool names_mutex_wait(const char *name) {
    static const char *const parts[] = {
        "lll_lock_wait",  "pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_rwlock_",
        "lock_contended", "read_contended",     "write_contended",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        if (strstr(name, parts[i])) return true;
    return false;
}

/* A mutex and a condition variable are the same system call. Only the stack tells them apart. */
static bool waits_for_mutex(const struct sweep *sweep, const struct store_sample *sample) {
    if (sample->wait != STORE_WAIT_LOCK) return false;
    const struct profile *profile = sweep->profile;
    uint32_t stack = sample->stack;
    for (int depth = 0; depth < MUTEX_SEARCH_DEPTH && stack != ID_NONE; depth++) {
        uint32_t site = profile_location_site(profile, profile_stack_leaf(profile, stack), 0);
        if (sweep->mutex_functions[profile->sites.items[site].function]) return true;
        stack = profile->stacks.items[stack].parent;
    }
    return false;
}

static bool same_stretch(const struct store_sample *sample, const struct store_sample *next) {
    bool same_wait = next->state == STORE_STATE_BLOCKED && next->wait == sample->wait;
    /* A wait that is found again after a pause is taken to have lasted through it. */
    if (profile_sample_end_ns(sample) != next->start_ns)
        return sample->state == STORE_STATE_BLOCKED && same_wait && next->stack == sample->stack;
    if (sample->state != STORE_STATE_BLOCKED) return next->state != STORE_STATE_BLOCKED;
    return sample->flags & STORE_SAMPLE_OPEN && same_wait;
}

static bool ends_wait(const struct profile_thread *thread, const struct store_sample *sample) {
    return !(sample->flags & STORE_SAMPLE_OPEN) &&
           (sample == &VECTOR_LAST(&thread->samples) || !same_stretch(sample, sample + 1));
}

static struct track track_of(const struct sweep *sweep, struct profile_thread *thread,
                             struct busy_spans *busy) {
    struct track track = {.thread = thread};
    uint64_t running_ns = 0, blocked_ns = 0, longest_blocked_ns = 0;
    bool reads_terminal = false;
    size_t mutex_waits = 0;
    struct span spell = {0};
    VECTOR_FOR_EACH (sample, &thread->samples) {
        __builtin_prefetch((const char *)sample + LOOK_AHEAD_BYTES, 0, 0);
        track.life_ns += sample->weight_ns;
        bool runs = sample->state <= STORE_STATE_SYSTEM;
        running_ns += sample->weight_ns & -(uint64_t)runs;
        blocked_ns =
            (blocked_ns + sample->weight_ns) & -(uint64_t)(sample->state == STORE_STATE_BLOCKED);
        longest_blocked_ns = MAX(longest_blocked_ns, blocked_ns);
        reads_terminal |= sample->wait == STORE_WAIT_TERMINAL;
        if (sample->state == STORE_STATE_BLOCKED || sample->start_ns != spell.end_ns) {
            busy_spans_add(busy, spell);
            spell.start_ns = sample->state == STORE_STATE_BLOCKED ? profile_sample_end_ns(sample)
                                                                  : sample->start_ns;
        }
        spell.end_ns = profile_sample_end_ns(sample);
        if (sample->wait == STORE_WAIT_LOCK && !runs && mutex_waits < CONTENDING_WAITS &&
            ends_wait(thread, sample))
            mutex_waits += waits_for_mutex(sweep, sample);
    }
    busy_spans_add(busy, spell);
    track.busy = running_ns >= MAX(track.life_ns / BUSY_ONE_IN, BUSY_MINIMUM_MS * MILLISECOND_NS);
    track.contends = mutex_waits == CONTENDING_WAITS;
    track.is_never_idle = track.busy && !reads_terminal && longest_blocked_ns <= track.life_ns / 2;
    return track;
}

static enum stretch_kind judge_wait(const struct sweep *sweep, const struct track *track,
                                    const struct store_sample *first, uint64_t length_ns) {
    if (first->wait == STORE_WAIT_TERMINAL) return STRETCH_INPUT;
    if (first->wait == STORE_WAIT_PAGE_FAULT) return STRETCH_AWAITED;
    if (track->contends && waits_for_mutex(sweep, first)) return STRETCH_AWAITED;
    if (!track->busy) return STRETCH_PARKED;
    /* A thread that sets things up, and then only joins. */
    bool joins = first->wait == STORE_WAIT_LOCK || first->wait == STORE_WAIT_CHILD;
    bool is_most_of_life = length_ns > track->life_ns / 2;
    return joins && is_most_of_life ? STRETCH_PARKED : STRETCH_AWAITED;
}

/* Moves to the next stretch. False at the end of the thread's life. */
static bool track_advance(const struct sweep *sweep, struct track *track) {
    const struct store_sample *samples = track->thread->samples.items;
    size_t count = track->thread->samples.count, last = track->next_sample;
    track->kind = STRETCH_ABSENT;
    if (last == count) return false;
    const struct store_sample *first = &samples[last];
    if (first->start_ns > track->end_ns) {
        track->end_ns = first->start_ns;
        return true;
    }
    uint64_t length_ns = first->weight_ns;
    while (last + 1 < count && same_stretch(&samples[last], &samples[last + 1]))
        length_ns += samples[++last].weight_ns;
    track->next_sample = last + 1;
    track->idle_from_ns = first->start_ns;
    track->end_ns = profile_sample_end_ns(&samples[last]);
    track->wait = first->wait;
    track->kind = first->state == STORE_STATE_BLOCKED ? judge_wait(sweep, track, first, length_ns)
                                                      : STRETCH_RUNNING;
    return true;
}

static void track_idle_until(struct track *track, uint64_t time_ns) {
    struct profile_thread *thread = track->thread;
    if (time_ns <= track->idle_from_ns) return;
    if (thread->idle.count && VECTOR_LAST(&thread->idle).end_ns == track->idle_from_ns)
        VECTOR_LAST(&thread->idle).end_ns = time_ns;
    else VECTOR_PUSH(&thread->idle, {track->idle_from_ns, time_ns});
}

static void track_keep_active(struct track *track, struct span span) {
    if (track->kind != STRETCH_PARKED) return;
    track_idle_until(track, span.start_ns);
    track->idle_from_ns = span.end_ns;
}

static bool is_wait_for_answer(enum store_wait wait) {
    return wait == STORE_WAIT_SOCKET || wait == STORE_WAIT_PIPE || wait == STORE_WAIT_POLL ||
           wait == STORE_WAIT_FILE;
}

/* A wait for a CPU is written beside the nearest tick. If that is just after the present wait, it
 * may really have come before, and the present wait then ended that much later. */
static uint64_t queueing_ahead_ns(const struct track *track) {
    const struct store_sample *samples = track->thread->samples.items;
    size_t end = MIN(track->next_sample + NEARBY_SAMPLES, track->thread->samples.count);
    uint64_t sum_ns = 0;
    for (size_t i = track->next_sample; i < end && samples[i].state != STORE_STATE_BLOCKED; i++)
        if (samples[i].state == STORE_STATE_RUNNABLE) sum_ns += samples[i].weight_ns;
    return sum_ns;
}

/* Threads' samples line up only to a few milliseconds. So of waits that end together, the first is
 * taken to be one that ends by itself, and the last one that only another thread can end. */
static uint64_t waking_order(const struct track *track) {
    if (track->wait == STORE_WAIT_SLEEP || track->wait == STORE_WAIT_TERMINAL) return track->end_ns;
    if (track->wait == STORE_WAIT_LOCK) return track->end_ns + 5 * MILLISECOND_NS;
    /* Unlike a wait for a lock, it has no timeout. */
    if (track->wait == STORE_WAIT_CHILD)
        return track->end_ns + queueing_ahead_ns(track) + 5 * MILLISECOND_NS;
    return track->end_ns + 2 * MILLISECOND_NS;
}

/* Of equals, the older thread, so that the heap's shape does not matter. */
static bool wakes_before(const struct track *track, const struct track *other) {
    uint64_t order = waking_order(track), other_order = waking_order(other);
    return order != other_order ? order < other_order : track < other;
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as the heap is high. */
static struct track *next_to_wake(const struct sweep *sweep, size_t at, struct track *best) {
    if (at >= sweep->count) return best;
    struct track *track = sweep->heap[at];
    if (best && track->end_ns > waking_order(best)) return best;
    if (track->kind != STRETCH_ABSENT && (!best || wakes_before(track, best))) best = track;
    return next_to_wake(sweep, 2 * at + 2, next_to_wake(sweep, 2 * at + 1, best));
}

/* Nothing runs during `span`, so somebody is waiting it out. */
static void share_out_quiet(const struct sweep *sweep, struct span span) {
    struct track *next = next_to_wake(sweep, 0, NULL);
    if (!next || next->kind == STRETCH_INPUT) return;
    track_keep_active(next, span);
    if (is_wait_for_answer(sweep->first_thread->wait)) track_keep_active(sweep->first_thread, span);
}

static void sift_down(struct sweep *sweep) {
    struct track **heap = sweep->heap, *moved = heap[0];
    size_t at = 0;
    for (size_t child = 1; child < sweep->count; child = 2 * at + 1) {
        if (child + 1 < sweep->count && heap[child + 1]->end_ns < heap[child]->end_ns) child++;
        if (heap[child]->end_ns >= moved->end_ns) break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = moved;
}

/* Goes to the last stretch that starts before `time_ns`, if that is far off. */
static void skip_stretches(struct track *track, uint64_t time_ns) {
    const struct store_sample *samples = track->thread->samples.items;
    size_t low = track->next_sample + LEAST_SKIP, high = track->thread->samples.count;
    if (low >= high || samples[low].start_ns >= time_ns) return;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(samples[middle].start_ns < time_ns ? &low : &high) = middle;
    }
    while (low > track->next_sample && same_stretch(&samples[low - 1], &samples[low])) low--;
    if (low == track->next_sample) return;
    track->next_sample = low;
    track->end_ns = profile_sample_end_ns(&samples[low - 1]);
}

/* Ends the stretches of the first track up to `time_ns`, and at least one. */
static void pass_stretches(struct sweep *sweep, uint64_t time_ns) {
    struct track *track = sweep->heap[0];
    bool lives;
    sweep->running -= track->kind == STRETCH_RUNNING;
    if (track->is_never_idle) skip_stretches(track, time_ns);
    do {
        if (track->kind == STRETCH_PARKED || track->kind == STRETCH_INPUT)
            track_idle_until(track, track->end_ns);
        lives = track_advance(sweep, track);
    } while (lives && track->end_ns < time_ns);
    sweep->running += track->kind == STRETCH_RUNNING;
    if (!lives) sweep->heap[0] = sweep->heap[--sweep->count];
}

/* Every track starts absent, with an end of 0, which is a heap in any order. The order of the
 * threads' changes matters only while none runs. So until a moment up to which one is known to,
 * each thread goes on by itself, and on a busy program the heap is hardly used. */
static void sweep_run(struct sweep *sweep) {
    for (uint64_t now_ns = 0; sweep->count; sift_down(sweep)) {
        uint64_t end_ns = sweep->heap[0]->end_ns;
        if (!sweep->running && end_ns > now_ns)
            share_out_quiet(sweep, (struct span){now_ns, end_ns});
        if (end_ns >= now_ns)
            now_ns = sweep->is_system_wide ? UINT64_MAX : busy_spans_until(&sweep->busy, end_ns);
        pass_stretches(sweep, now_ns);
    }
}

/* Every other thread of a run, or each of them. */
struct share {
    const struct sweep *sweep;
    size_t first, stride;
    struct busy_spans busy;
};

static void *survey_share(void *context) {
    struct share *share = context;
    for (size_t i = share->first; i < share->sweep->count; i += share->stride) {
        struct track *track = share->sweep->heap[i];
        *track = track_of(share->sweep, track->thread, &share->busy);
    }
    return NULL;
}

static void survey_threads(struct sweep *sweep, uint64_t duration_ns) {
    size_t sample_count = 0;
    for (size_t i = 0; i < sweep->count; i++) sample_count += sweep->heap[i]->thread->samples.count;
    sweep->busy = busy_spans_new(duration_ns, sample_count);
    if (sample_count < PAIR_LEAST_ITEMS) {
        survey_share(&(struct share){sweep, 0, 1, sweep->busy});
    } else {
        struct share odd = {sweep, 1, 2, busy_spans_new(duration_ns, sample_count)};
        pair_run(survey_share, &(struct share){sweep, 0, 2, sweep->busy}, &odd);
        busy_spans_take(&sweep->busy, &odd.busy);
    }
    busy_spans_seal(&sweep->busy);
}

void idle_find(struct profile *profile) {
    AUTO_FREE bool *mutex_functions = memory_allocate(profile->functions.count, sizeof(bool));
    for (size_t i = 0; i < profile->functions.count; i++)
        mutex_functions[i] = names_mutex_wait(profile->functions.items[i].name);
    AUTO_FREE struct track *tracks = memory_allocate(profile->threads.count, sizeof *tracks);
    AUTO_FREE struct track **heap = memory_allocate(profile->threads.count, sizeof(struct track *));
    for (uint32_t run = 0; run < profile->runs.count; run++) {
        struct sweep sweep = {mutex_functions, profile, heap, .first_thread = tracks,
                              .is_system_wide = profile->runs.items[run].is_system_wide};
        VECTOR_FOR_EACH (thread, &profile->threads) {
            if (profile->processes.items[thread->process].run != run) continue;
            thread->idle.count = 0;
            tracks[sweep.count].thread = thread;
            heap[sweep.count] = &tracks[sweep.count];
            sweep.count++;
        }
        survey_threads(&sweep, profile->runs.items[run].duration_ns);
        sweep_run(&sweep);
        busy_spans_free(&sweep.busy);
    }
}

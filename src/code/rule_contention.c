/* Threads that queue for one lock, with the lines that wait. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "code/findings.h"
#include "code/names.h"
#include "code/rules.h"
#include "code/spins.h"
#include "profile/wait_targets.h"

#include <inttypes.h>

/* Condition variables and joins also block on a futex, but for something to happen. */
#define WAITERS "pthread_cond_* cnd_*"
#define LOCKERS                                                                                    \
    "pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock pthread_rwlock_rdlock "    \
    "pthread_rwlock_wrlock mtx_lock lll_lock_wait GOMP_critical_* std::sys::sync::mutex::* "       \
    "std::sys::sync::rwlock::* std::sys::unix::locks::futex_mutex::* "                             \
    "std::sys::unix::locks::futex_rwlock::*"
#define UNLOCKERS "pthread_mutex_unlock pthread_rwlock_unlock mtx_unlock lll_lock_wake"

#define REMEDY                                                                                     \
    "Do less while holding it, and never wait there; or give each thread its own "                 \
    "data and combine it at the end; or split the lock by key."
#define SCOPE_LOCK ((struct scope){"lines", "the lines that take and release the lock"})

enum { MOST_LINES = 4, QUEUED_PERCENT = 10 };

static const enum activity lock_wait = ACTIVITY_BLOCKED + STORE_WAIT_LOCK - STORE_WAIT_SLEEP;

/* `whole` includes the way into the kernel and out, and waiting for a CPU after being woken. */
struct queue {
    const char *lock; /* NULL if it is not known. */
    struct findings lines;
    struct cost blocked, whole;
};

typedef VECTOR(struct queue) queues;

/* The lock that most of a line's waiting is for. NULL if it is not known, or there are several. */
static const char *find_lock(const struct survey *survey, uint32_t site) {
    CLEANUP(findings_free) struct findings locks = {0};
    uint64_t all_ns = 0;
    SURVEY_FOR_EACH_STACK (stack, survey) {
        const struct tally *tally = weights_of_stack(survey->atlas.weights, stack);
        struct known_call call = {stack, survey->own_frames[stack]};
        if (!tally || !tally->activity_ns[lock_wait] || call.own.stack == ID_NONE ||
            survey_site(survey, call.own) != site)
            continue;
        call.name = profile_wait_target(survey->profile, stack);
        findings_add_by_key(&locks, (uintptr_t)call.name, &call,
                            (struct cost){tally->activity_ns[lock_wait]});
        all_ns += tally->activity_ns[lock_wait];
    }
    findings_sort(&locks);
    return locks.list.count && locks.list.items[0].cost.time_ns > all_ns / 2
               ? locks.list.items[0].name
               : NULL;
}

static uint32_t find_queue(queues *all, const char *lock) {
    for (uint32_t at = 0; lock && at < all->count; at++)
        if (all->items[at].lock == lock) return at;
    VECTOR_PUSH(all, {lock});
    return (uint32_t)all->count - 1;
}

static void describe_lines(const struct survey *survey, const struct queue *queue,
                           struct buffer *text, bool *locations) {
    size_t count = queue->lines.list.count;
    for (size_t i = 0; i < count; i++) {
        struct spot spot = findings_proposal(survey, &queue->lines.list.items[i]).spot;
        survey_mark_line(survey, &spot, locations);
        if (count == 1 || i >= MOST_LINES) continue;
        buffer_printf(text, i ? ", " : " The lines that wait are ");
        if (spot.line) buffer_printf(text, "%s:%" PRIu32, file_base_name(spot.file), spot.line);
        else buffer_printf(text, "%s", spot.name);
        buffer_printf(text, " (%.1f%%)", survey_percent(survey, queue->lines.list.items[i].cost));
    }
    if (count > MOST_LINES) buffer_printf(text, " and %zu more", count - MOST_LINES);
    if (count > 1) buffer_printf(text, ".");
}

/* Waking the next in the queue is part of its cost. */
static void mark_unlocks(const struct survey *survey, const struct known_calls *calls,
                         const struct queue *queue, bool *locations) {
    VECTOR_FOR_EACH (call, &calls->list)
        VECTOR_FOR_EACH (line, &queue->lines.list)
            if (survey_function(survey, call->own.stack) ==
                    survey_function(survey, line->own.stack) &&
                names_match(UNLOCKERS, call->name))
                locations[survey_location(survey, call->own.stack)] = true;
}

static void propose(struct survey *survey, const struct known_calls *calls, struct queue *queue) {
    findings_sort(&queue->lines);
    const struct finding *first = queue->lines.list.items;
    if (survey_percent(survey, first->cost) <= SURVEY_LEAST_PERCENT ||
        percent_of(queue->blocked.time_ns, queue->whole.time_ns) < QUEUED_PERCENT)
        return;
    AUTO_FREE bool *locations = memory_allocate(survey->profile->locations.count, sizeof(bool));
    struct proposal proposal = {findings_proposal(survey, first).spot, queue->whole, SCOPE_LOCK,
                                locations};
    proposal.enters_kernel = true;
    proposal.loop = survey_loop(survey, first->own.stack, 1);
    struct buffer evidence = {0};
    buffer_printf(&evidence,
                  "Threads queue for %s%s: %.1f%% of the time goes on taking it, and %.1f%% "
                  "is spent blocked.",
                  queue->lock ? "the lock " : "a lock here", queue->lock ? queue->lock : "",
                  survey_percent(survey, queue->whole), survey_percent(survey, queue->blocked));
    describe_lines(survey, queue, &evidence, locations);
    mark_unlocks(survey, calls, queue, locations);
    survey_propose(survey, &proposal, buffer_take_string(&evidence), memory_copy_string(REMEDY));
}

static bool is_named_for_locking(const char *name) {
    for (const char *at = name; (at = strcasestr(at, "lock")); at++)
        if (at == name || *at == 'L' || !strchr("bBcC", at[-1])) return true;
    return strcasestr(name, "acquire");
}

/* The line inside a program's own lock function does not say who waits. */
static struct frame find_waiter(const struct survey *survey, struct frame own) {
    for (;;) {
        struct frame outer = survey_own_outer(survey, own);
        if (outer.stack == ID_NONE ||
            !is_named_for_locking(survey_spot(survey, survey_site(survey, own)).name))
            return own;
        own = outer;
    }
}

static uint32_t count_threads(const struct survey *survey, const bool *locations) {
    AUTO_FREE bool *holds = memory_allocate(survey->profile->stacks.count, sizeof *holds);
    SURVEY_FOR_EACH_STACK (stack, survey) {
        uint32_t parent = survey_parent(survey, stack);
        holds[stack] =
            locations[survey_location(survey, stack)] || (parent != ID_NONE && holds[parent]);
    }
    return gain_of_stacks(survey->atlas.weights, holds).thread_count;
}

/* `spins` flags the locations of one function. */
static void propose_spin(struct survey *survey, const bool *spins, bool watches) {
    size_t count = survey->profile->locations.count;
    struct queue queue = {0};
    SURVEY_FOR_EACH_STACK (stack, survey) {
        struct frame own = survey_own_near(survey, stack);
        if (!spins[survey_location(survey, stack)] || own.stack == ID_NONE) continue;
        findings_add(&queue.lines, survey, &(struct known_call){stack, find_waiter(survey, own)},
                     survey->atlas.below[stack]);
        cost_add(&queue.whole, survey->atlas.below[stack]);
    }
    findings_sort(&queue.lines);
    CLEANUP(findings_free) struct findings lines = queue.lines;
    if (!lines.list.count || !survey_is_enough(survey, queue.whole) ||
        (watches ? survey->atlas.weights->thread_count : count_threads(survey, spins)) < 2)
        return;
    AUTO_FREE bool *locations = memory_allocate(count, sizeof *locations);
    for (size_t id = 0; id < count; id++) survey->is_spin[id] |= spins[id];
    struct buffer evidence = {0};
    buffer_printf(&evidence, "Threads spin for a lock here: %.1f%% of the time goes on taking it.",
                  survey_percent(survey, queue.whole));
    describe_lines(survey, &queue, &evidence, locations);
    struct proposal proposal = {findings_proposal(survey, lines.list.items).spot, queue.whole,
                                SCOPE_LOCK, locations};
    survey_propose(survey, &proposal, buffer_take_string(&evidence),
                   memory_copy_string(REMEDY " If it is held for long, a mutex frees the CPU."));
}

static void find_spin_locks(struct survey *survey) {
    size_t count = survey->profile->locations.count;
    const uint32_t *code = survey->atlas.code_of_location;
    AUTO_FREE uint8_t *kinds = memory_allocate(count, sizeof *kinds);
    AUTO_FREE bool *spins = memory_allocate(count, sizeof *spins);
    for (uint32_t id = 0; id < count; id++) kinds[id] = spins_at(survey, id);
    for (uint32_t first = 0; first < count; first++) {
        if (kinds[first] < SPIN_WATCH_LOCK) continue;
        struct cost watching = {0};
        for (uint32_t id = 0; id < count; id++) {
            spins[id] = code[id] == code[first] && kinds[id] >= SPIN_WATCH_LOCK;
            if (spins[id] && kinds[id] == SPIN_WATCH_LOCK)
                cost_add(&watching, survey->atlas.self_by_location[id]);
            if (spins[id]) kinds[id] = SPIN_NONE;
        }
        propose_spin(survey, spins, survey_is_enough(survey, watching));
    }
}

void rule_contention(struct survey *survey) {
    find_spin_locks(survey);
    CLEANUP(known_calls_free)
    struct known_calls calls = known_calls_find(survey, LOCKERS " " UNLOCKERS " " WAITERS);
    queues all = {0};
    VECTOR_RESERVE(&all, 1);
    CLEANUP(id_map_free) struct id_map queue_of_site = {0};
    VECTOR_FOR_EACH (call, &calls.list) {
        if (!names_match(LOCKERS, call->name)) continue;
        uint32_t site = survey_site(survey, call->own), at = id_map_get(&queue_of_site, site);
        if (at == ID_NONE)
            id_map_put(&queue_of_site, site, at = find_queue(&all, find_lock(survey, site)));
        struct queue *queue = &all.items[at];
        findings_add(&queue->lines, survey, call, survey->atlas.below[call->stack]);
        cost_add(&queue->whole, survey->atlas.below[call->stack]);
        cost_add(&queue->blocked, known_calls_activity(survey, call->stack, lock_wait));
    }
    VECTOR_FOR_EACH (queue, &all) {
        if (survey_is_enough(survey, queue->whole)) propose(survey, &calls, queue);
        findings_free(&queue->lines);
    }
    VECTOR_FREE(&all);
}

#include "record/ledger.h"

#include "base/clock.h"
#include "base/memory.h"
#include "record/ledger_settle.h"

/* A wait that is still going on is written in pieces once it is this old. One that has not been
 * seen is given longer, in the hope of a look. */
#define SEEN_WAIT_AGE_NS (50 * MILLISECOND_NS)
#define UNSEEN_WAIT_AGE_NS (300 * MILLISECOND_NS)
/* With no settlement for this long, the recorder was stopped or starved. */
#define OVERDUE_NS (600 * MILLISECOND_NS)

void ledger_open(struct ledger *ledger, struct ledger_book *book, uint32_t thread, uint64_t time_ns,
                 enum activity activity, bool created) {
    time_ns = MAX(time_ns, book->resumed_ns);
    *ledger = (struct ledger){.book = book,
                              .thread = thread,
                              .region = ID_NONE,
                              .activity = activity,
                              .began_ns = time_ns,
                              .accounted_ns = time_ns,
                              .written_ns = time_ns,
                              .settled_ns = time_ns,
                              .last_tick.stack = ID_NONE,
                              .look.stack = ID_NONE,
                              .has_run_delay = created};
}

static struct ledger_pool *pool_for(struct ledger *ledger, uint64_t length_ns) {
    enum { SHORTEST_BITS = 13 };
    /* Without switch records the lengths are not known, and any look is as good as another. */
    if (!ledger->book->exact_activity) return ledger->pools;
    unsigned bits = 63 - (unsigned)__builtin_clzll(length_ns | 1 << SHORTEST_BITS);
    unsigned index = 2 * (bits - SHORTEST_BITS) + (length_ns >> (bits - 1) & 1);
    return &ledger->pools[MIN(index, LEDGER_POOL_COUNT - 1)];
}

/* Switch records go on while the recorder is away, but looks do not. The looks before and after
 * say nothing of what the thread waited for in between. */
static bool account_if_lost(struct ledger *ledger, uint64_t length_ns) {
    bool was_away =
        ledger->look_was_missed || ledger->began_ns + length_ns > ledger->settled_ns + OVERDUE_NS;
    if (!ledger->book->exact_activity || ledger->look.stack != ID_NONE || !was_away) return false;
    struct ledger_entry entry = ledger_marked_entry(ledger, STORE_STATE_BLOCKED, STORE_MARKER_LOST);
    entry.time_ns = ledger->began_ns;
    entry.weight_ns = length_ns;
    entry.wait_count = 1;
    VECTOR_PUSH(&ledger->waits, entry);
    return true;
}

static void account_whole_wait(struct ledger *ledger, uint64_t length_ns) {
    if (account_if_lost(ledger, length_ns)) return;
    struct ledger_pool *pool = pool_for(ledger, length_ns);
    ledger->pools_are_used = true;
    if (ledger->look.stack == ID_NONE) {
        if (!pool->count++) pool->first_ns = ledger->began_ns;
        pool->total_ns += length_ns;
        return;
    }
    struct ledger_entry look = ledger->look;
    look.time_ns = ledger->began_ns;
    look.weight_ns = length_ns;
    look.wait_count = 1;
    /* Without switch records, a wait is timed only as finely as the sampling. */
    if (!ledger->book->exact_activity && length_ns < 2 * ledger->book->period_ns)
        look.flags &= STORE_SAMPLE_INFERRED;
    /* The unseen waits between two looks are shared between them. */
    if (pool->owner)
        ledger_lend(pool, &ledger->waits.items[pool->owner - 1], pool->total_ns / 2,
                    pool->count / 2);
    ledger_lend(pool, &look, pool->total_ns, pool->count);
    VECTOR_PUSH(&ledger->waits, look);
    pool->owner = (uint32_t)ledger->waits.count;
}

static void account_piece_of_wait(struct ledger *ledger, uint64_t length_ns, bool ends) {
    struct ledger_entry piece = ledger->look;
    if (piece.stack == ID_NONE)
        piece = ledger_marked_entry(ledger, STORE_STATE_BLOCKED, STORE_MARKER_UNSAMPLED);
    piece.time_ns = ledger->accounted_ns;
    piece.weight_ns = length_ns;
    piece.wait_count = ends;
    if (!ends) piece.flags |= STORE_SAMPLE_OPEN;
    VECTOR_PUSH(&ledger->waits, piece);
    ledger->look.flags |= STORE_SAMPLE_DERIVED;
}

static void account_preemption(struct ledger *ledger, uint64_t length_ns) {
    ledger->owed_delay_ns -= (int64_t)length_ns;
    if (ledger->preemptions.count &&
        ledger->running_ns - VECTOR_LAST(&ledger->preemptions).position_ns <
            ledger->book->period_ns / 8)
        VECTOR_LAST(&ledger->preemptions).length_ns += length_ns;
    else VECTOR_PUSH(&ledger->preemptions, {ledger->running_ns, length_ns});
}

static void account_unknown(struct ledger *ledger, uint64_t length_ns) {
    bool lost = ledger->activity == ACTIVITY_LOST;
    struct ledger_entry entry = ledger_marked_entry(ledger, STORE_STATE_UNKNOWN,
                                                    lost ? STORE_MARKER_LOST : STORE_MARKER_HIDDEN);
    entry.time_ns = ledger->accounted_ns;
    entry.weight_ns = length_ns;
    VECTOR_PUSH(&ledger->waits, entry);
    /* Any wait for a CPU meanwhile is in this entry already. A sampler that polls leaves what it
     * has lost out of the totals itself. */
    if (!lost || ledger->book->exact_activity) ledger->has_run_delay = false;
}

static void account(struct ledger *ledger, uint64_t time_ns, bool ends) {
    if (time_ns <= ledger->accounted_ns) return;
    if (ledger->book->paused) {
        ledger->began_ns = ledger->accounted_ns = ledger->written_ns = time_ns;
        ledger->last_tick.stack = ledger->look.stack = ID_NONE;
        ledger->has_run_delay = false;
        ledger->owed_delay_ns = 0;
        return;
    }
    uint64_t length_ns = time_ns - ledger->accounted_ns;
    switch (ledger->activity) {
    case ACTIVITY_RUNNING:
        ledger->running_ns += length_ns;
        ledger->last_running_ns = time_ns;
        break;
    case ACTIVITY_RUNNABLE: account_preemption(ledger, length_ns); break;
    case ACTIVITY_BLOCKED:
        if (ends && ledger->accounted_ns == ledger->began_ns) account_whole_wait(ledger, length_ns);
        else account_piece_of_wait(ledger, length_ns, ends);
        break;
    case ACTIVITY_LOST:
    case ACTIVITY_HIDDEN: account_unknown(ledger, length_ns); break;
    }
    ledger->accounted_ns = time_ns;
}

void ledger_switch(struct ledger *ledger, uint64_t time_ns, enum activity activity) {
    account(ledger, time_ns, true);
    ledger->activity = activity;
    ledger->began_ns = ledger->accounted_ns;
    ledger->look.stack = ID_NONE;
    ledger->look_was_missed = false;
}

void ledger_tick(struct ledger *ledger, uint64_t time_ns, uint64_t late_ns, enum store_state state,
                 uint32_t stack, uint8_t flags) {
    if (ledger->book->paused) return;
    ledger->book->observation_count += !(flags & STORE_SAMPLE_DERIVED);
    if (ledger->activity == ACTIVITY_RUNNING) {
        /* Only up to the tick, since those after it may come as late. */
        uint64_t ahead_ns = MIN(late_ns, time_ns - MIN(ledger->accounted_ns, time_ns));
        late_ns -= ahead_ns;
        time_ns -= ahead_ns;
        account(ledger, time_ns, false);
    }
    late_ns = MIN(late_ns, ledger->running_ns - ledger->settled_running_ns);
    struct ledger_entry tick = {.time_ns = time_ns - MIN(late_ns, time_ns),
                                .region = ledger->region,
                                .stack = stack,
                                .state = (uint8_t)state,
                                .flags = flags,
                                .position_ns = ledger->running_ns - late_ns};
    VECTOR_PUSH(&ledger->ticks, tick);
    struct ledger_entry *ticks = ledger->ticks.items;
    size_t at = ledger->ticks.count - 1;
    for (; at && ticks[at - 1].position_ns > tick.position_ns; at--) {
        ticks[at] = ticks[at - 1];
        tick.time_ns = MIN(tick.time_ns, ticks[at].time_ns);
    }
    if (at) tick.time_ns = MAX(tick.time_ns, ticks[at - 1].time_ns);
    ticks[at] = tick;
}

void ledger_waiting_tick(struct ledger *ledger, uint64_t time_ns, enum store_state state,
                         uint32_t stack) {
    if (ledger->book->paused) return;
    ledger_tick(ledger, time_ns, 0, state, stack, 0);
    VECTOR_LAST(&ledger->ticks).was_waiting = true;
}

void ledger_leave(struct ledger *ledger, uint64_t time_ns, enum store_state state, uint32_t stack) {
    if (ledger->book->paused) return;
    ledger_tick(ledger, time_ns, 0, state, stack, STORE_SAMPLE_DERIVED);
    VECTOR_LAST(&ledger->ticks).is_leaving = true;
}

void ledger_cause(struct ledger *ledger, uint64_t time_ns, uint32_t stack, uint64_t claim_ns) {
    if (ledger->activity == ACTIVITY_RUNNING) account(ledger, time_ns, false);
    VECTOR_PUSH(&ledger->causes, {ledger->running_ns, claim_ns, stack});
}

void ledger_look(struct ledger *ledger, enum store_wait wait, uint32_t stack) {
    if (ledger->activity != ACTIVITY_BLOCKED || ledger->book->paused) return;
    ledger->book->observation_count++;
    ledger->look = (struct ledger_entry){.stack = stack,
                                         .state = STORE_STATE_BLOCKED,
                                         .wait = (uint8_t)wait,
                                         .flags = STORE_SAMPLE_EXACT};
}

void ledger_miss(struct ledger *ledger) {
    ledger->look_was_missed = true;
}

void ledger_run_delay(struct ledger *ledger, uint64_t total_ns) {
    if (ledger->has_run_delay && total_ns >= ledger->run_delay_ns)
        ledger->owed_delay_ns += (int64_t)(total_ns - ledger->run_delay_ns);
    else ledger->owed_delay_ns = 0;
    ledger->has_run_delay = true;
    ledger->run_delay_ns = total_ns;
}

/* Its ticks are overdue, and the sampler may be keeping them back. */
static bool awaits_ticks(const struct ledger *ledger, uint64_t time_ns) {
    return ledger->activity == ACTIVITY_RUNNING && ledger->book->exact_activity &&
           time_ns > ledger->accounted_ns + EVENT_TICK_GAP_PERIODS * ledger->book->period_ns &&
           time_ns < ledger->accounted_ns + 2 * EVENT_LONGEST_STALL_NS;
}

void ledger_settle(struct ledger *ledger, uint64_t time_ns, bool wholly) {
    wholly |= ledger->book->paused;
    ledger->settled_ns = time_ns;
    uint64_t age_ns = MAX(time_ns, ledger->began_ns) - ledger->began_ns;
    bool blocked = ledger->activity == ACTIVITY_BLOCKED;
    bool young = age_ns < (ledger->look.stack == ID_NONE ? UNSEEN_WAIT_AGE_NS : SEEN_WAIT_AGE_NS);
    if (wholly || !(blocked ? young : awaits_ticks(ledger, time_ns)))
        account(ledger, time_ns, false);
    ledger_write(ledger, !wholly && (!blocked || age_ns < 2 * SEEN_WAIT_AGE_NS));
}

void ledger_close(struct ledger *ledger, uint64_t time_ns) {
    /* A wait that the recording cuts short has not ended, and no wake-up follows it. */
    account(ledger, time_ns, ledger->activity != ACTIVITY_BLOCKED);
    ledger_write(ledger, false);
    VECTOR_FREE(&ledger->ticks);
    VECTOR_FREE(&ledger->causes);
    VECTOR_FREE(&ledger->preemptions);
    VECTOR_FREE(&ledger->waits);
}

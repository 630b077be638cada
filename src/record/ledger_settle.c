#include "record/ledger_settle.h"

#include "base/clock.h"
#include "base/memory.h"
#include "record/system_ticks.h"

/* In mean periods of running time: how far from a tick its stack still says something. */
enum { TICK_REACH_PERIODS = 6 };

struct ledger_entry ledger_marked_entry(struct ledger *ledger, enum store_state state,
                                        enum store_marker marker) {
    return (struct ledger_entry){.stack = stack_table_mark(ledger->book->stacks, ID_NONE, marker),
                                 .state = (uint8_t)state,
                                 .wait = state == STORE_STATE_BLOCKED ? STORE_WAIT_OTHER
                                                                      : STORE_WAIT_NONE,
                                 .flags = STORE_SAMPLE_DERIVED | STORE_SAMPLE_EXACT};
}

void ledger_lend(struct ledger_pool *pool, struct ledger_entry *look, uint64_t total_ns,
                 uint64_t count) {
    look->weight_ns += total_ns;
    look->borrowed_ns += total_ns;
    look->wait_count += count;
    pool->total_ns -= total_ns;
    pool->count -= count;
}

static void settle_pools(struct ledger *ledger) {
    struct ledger_pool *pools = ledger->pools;
    if (!ledger->pools_are_used) return;
    ledger->pools_are_used = false;
    for (size_t i = 0; i < LEDGER_POOL_COUNT; i++) {
        if (!pools[i].total_ns) continue;
        /* Waits of one kind may lie across the border between two pools. */
        uint32_t owner = pools[i].owner;
        if (!owner && i + 1 < LEDGER_POOL_COUNT) owner = pools[i + 1].owner;
        if (!owner && i) owner = pools[i - 1].owner;
        if (!owner) {
            VECTOR_PUSH(&ledger->waits,
                        ledger_marked_entry(ledger, STORE_STATE_BLOCKED, STORE_MARKER_UNSAMPLED));
            VECTOR_LAST(&ledger->waits).time_ns = pools[i].first_ns;
            owner = (uint32_t)ledger->waits.count;
        }
        ledger_lend(&pools[i], &ledger->waits.items[owner - 1], pools[i].total_ns, pools[i].count);
    }
    memset(pools, 0, sizeof ledger->pools);
}

/* Halfway between two ticks, or the end of the running time if there is no `next`. */
static uint64_t border_ns(const struct ledger *ledger, size_t tick, size_t next) {
    const struct ledger_entry *ticks = ledger->ticks.items;
    if (next >= ledger->ticks.count) return ledger->running_ns;
    if (ticks[tick].is_leaving) return ticks[tick].position_ns;
    return (ticks[tick].position_ns + ticks[next].position_ns) / 2;
}

static void take_running_time(struct ledger *ledger, size_t tick, uint64_t end_ns) {
    ledger->ticks.items[tick].weight_ns = end_ns - ledger->settled_running_ns;
    ledger->settled_running_ns = end_ns;
}

static size_t next_running_tick(const struct ledger *ledger, size_t from) {
    while (from < ledger->ticks.count && ledger->ticks.items[from].was_waiting) from++;
    return from;
}

/* Gives the running time up to `end_ns` to the tick `running`. In user mode only an interrupt can
 * preempt, which favours no place. So a tick there shares with the waiting ones there, from `first`
 * on. Returns the first tick that is beyond. */
static size_t share_running_time(struct ledger *ledger, size_t first, size_t running,
                                 uint64_t end_ns) {
    const struct ledger_entry *ticks = ledger->ticks.items;
    size_t taker = SIZE_MAX, at = first;
    for (; at <= running ||
           (at < ledger->ticks.count && ticks[at].was_waiting && ticks[at].position_ns <= end_ns);
         at++) {
        bool shares =
            ticks[at].state == STORE_STATE_USER && ticks[running].state == ticks[at].state;
        if (at != running && !shares) continue;
        if (taker != SIZE_MAX) take_running_time(ledger, taker, border_ns(ledger, taker, at));
        taker = at;
    }
    take_running_time(ledger, taker, end_ns);
    return at;
}

/* Running time goes to the nearest tick that found the thread running. */
static void weigh_ticks(struct ledger *ledger) {
    size_t count = ledger->ticks.count;
    /* If none did, the others are all that is known. */
    if (next_running_tick(ledger, 0) == count)
        VECTOR_FOR_EACH (tick, &ledger->ticks) tick->was_waiting = false;
    for (size_t first = 0, running = next_running_tick(ledger, 0), next; running < count;
         running = next) {
        next = next_running_tick(ledger, running + 1);
        first = share_running_time(ledger, first, running, border_ns(ledger, running, next));
    }
}

/* A wait for a CPU goes to the nearest tick of either kind. */
static void place_preemptions(struct ledger *ledger) {
    size_t tick = 0;
    VECTOR_FOR_EACH (preemption, &ledger->preemptions) {
        while (preemption->position_ns > border_ns(ledger, tick, tick + 1)) tick++;
        ledger->ticks.items[tick].runnable_ns += preemption->length_ns;
    }
}

static void settle_without_ticks(struct ledger *ledger, bool may_run_soon) {
    uint64_t reach_ns = TICK_REACH_PERIODS * ledger->book->period_ns;
    uint64_t running_ns = ledger->running_ns - ledger->settled_running_ns, runnable_ns = 0;
    VECTOR_FOR_EACH (preemption, &ledger->preemptions) runnable_ns += preemption->length_ns;
    if (may_run_soon && running_ns < reach_ns) running_ns = 0;
    if (!running_ns && !runnable_ns) return;
    struct ledger_entry entry =
        ledger_marked_entry(ledger, STORE_STATE_USER, STORE_MARKER_UNSAMPLED);
    entry.time_ns = ledger->last_running_ns - MIN(ledger->last_running_ns, 1);
    /* A thread that is starved of CPU is still where it was last seen. */
    if (!running_ns && ledger->last_tick.stack != ID_NONE &&
        ledger->running_ns - ledger->last_tick.position_ns < reach_ns)
        entry.stack = ledger->last_tick.stack;
    entry.weight_ns = running_ns;
    entry.runnable_ns = runnable_ns;
    ledger->settled_running_ns += running_ns;
    VECTOR_PUSH(&ledger->ticks, entry);
}

/* The switch records count the wait for a CPU after a wake-up as blocked, and a sampler without
 * them counts it as running. The kernel's total for the thread is shared out over those entries. */
static void carve_run_delay(struct ledger *ledger) {
    bool from_waits = ledger->book->exact_activity;
    struct ledger_entries *entries = from_waits ? &ledger->waits : &ledger->ticks;
    uint64_t smallest_ns = ledger->book->period_ns / 2, parts = 0;
    if (ledger->owed_delay_ns <= 0) return;
    VECTOR_FOR_EACH (entry, entries) parts += from_waits ? entry->wait_count : entry->weight_ns;
    if (!parts) return;
    double part_ns = (double)ledger->owed_delay_ns / (double)parts, due_ns = 0;
    VECTOR_FOR_EACH (entry, entries) {
        uint64_t own_parts = from_waits ? entry->wait_count : entry->weight_ns;
        due_ns += part_ns * (double)own_parts;
        /* Slivers would double the size of the file. */
        if (!own_parts || due_ns < (double)smallest_ns) continue;
        uint64_t carved_ns = MIN((uint64_t)due_ns, entry->weight_ns - entry->weight_ns / 64);
        entry->weight_ns -= carved_ns;
        entry->runnable_ns += carved_ns;
        due_ns -= (double)carved_ns;
    }
    ledger->owed_delay_ns = (int64_t)MIN(due_ns, (double)smallest_ns);
}

/* Edges are rounded to microseconds, which keeps the file small and the sum exact. */
static void add_sample(struct ledger *ledger, struct store_sample sample) {
    uint64_t start_ns = clock_round_down_ns(ledger->written_ns);
    ledger->written_ns += sample.weight_ns;
    sample.start_ns = start_ns;
    sample.weight_ns = clock_round_down_ns(ledger->written_ns) - start_ns;
    if (sample.weight_ns) VECTOR_PUSH(&ledger->book->samples, sample);
}

static void add_entry(struct ledger *ledger, const struct ledger_entry *entry) {
    struct store_sample sample = {0,           entry->weight_ns, entry->stack, entry->state,
                                  entry->wait, entry->flags};
    bool observed = !(entry->flags & STORE_SAMPLE_DERIVED);
    if (observed && entry->borrowed_ns) {
        /* A long wait is worth keeping apart from the estimate that rides on it. */
        uint64_t own_ns = entry->weight_ns - MIN(entry->borrowed_ns, entry->weight_ns);
        if (own_ns > 2 * ledger->book->period_ns) {
            sample.weight_ns = own_ns;
            add_sample(ledger, sample);
            sample.weight_ns = entry->weight_ns - own_ns;
            sample.flags |= STORE_SAMPLE_DERIVED;
        }
        sample.flags &= (uint8_t)~STORE_SAMPLE_EXACT;
    }
    size_t count_before = ledger->book->samples.count;
    add_sample(ledger, sample);
    /* A stop of a queued thread has no running time, so its wait is what was observed. */
    bool is_counted = ledger->book->samples.count > count_before || !entry->was_waiting;
    bool placed = entry->state != STORE_STATE_BLOCKED && ledger->book->exact_activity;
    add_sample(ledger, (struct store_sample){0, entry->runnable_ns, entry->stack,
                                             STORE_STATE_RUNNABLE, STORE_WAIT_NONE,
                                             (is_counted ? STORE_SAMPLE_DERIVED : 0) |
                                                 (sample.flags & STORE_SAMPLE_EXACT) |
                                                 (placed ? STORE_SAMPLE_PLACED : 0)});
}

static int compare_times(const void *left, const void *right) {
    const struct ledger_entry *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void ledger_write(struct ledger *ledger, bool may_run_soon) {
    struct ledger_entries *ticks = &ledger->ticks, *waits = &ledger->waits;
    settle_pools(ledger);
    if (ticks->count) {
        weigh_ticks(ledger);
        place_preemptions(ledger);
    } else settle_without_ticks(ledger, may_run_soon);
    system_ticks_place(ledger);
    carve_run_delay(ledger);
    if (waits->count > 1) qsort(waits->items, waits->count, sizeof *waits->items, compare_times);
    ledger->book->samples.count = 0;
    for (size_t tick = 0, wait = 0; tick < ticks->count || wait < waits->count;) {
        bool tick_first =
            wait == waits->count ||
            (tick < ticks->count && ticks->items[tick].time_ns <= waits->items[wait].time_ns);
        add_entry(ledger, tick_first ? &ticks->items[tick++] : &waits->items[wait++]);
    }
    if (ledger->book->samples.count)
        store_write_samples(ledger->book->stacks->writer, ledger->thread,
                            ledger->book->samples.items, ledger->book->samples.count);
    hot_code_weigh(&ledger->book->stacks->hot, ledger->book->samples.items,
                   ledger->book->samples.count);
    ticks->count = waits->count = ledger->preemptions.count = 0;
}

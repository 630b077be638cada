#include "agent/heap_sampler.h"

#include "agent/allocator.h"
#include "agent/cells.h"
#include "agent/channel.h"
#include "agent/heap_hunt.h"
#include "agent/heap_watch.h"
#include "base/clock.h"

/* Threads beyond this many share tables. A lost update then costs a little accuracy, no more. */
enum { TABLE_COUNT = 64 };
/* This puts several hundred samples on a line with 5% of the bytes. */
#define COMMON_RULE ((struct pace_rule){16384, 2e9, 1.0 / 16, 16e9})
/* A stratum's own cell is its bytes over this. Once such samples become too many, that goes only
 * for the strata that hold a fair part of all the bytes that last. */
#define STRATUM_SAMPLES 256.0
#define STRATUM_SAMPLE_ALLOWANCE 4096.0
enum { FAIR_PART = 40 };
/* What it costs, in watches, to send a sample that was meant for one. */
enum { UNWATCHED_COST = 4 };
/* A block lasts if it is still there after this many more samples. */
enum { RECENT_COUNT = 256, LATEST_COUNT = 2048 };
/* A stack of this size costs about as much as the rest of a sample. */
#define CHEAP_STACK_BYTES 2048.0
/* Under a backlog, a stratum's cells are at most this much shorter than those of all processes. */
#define CROWDED_FINENESS 64.0
enum { PAUSED_CREDIT = 4096 };

struct stratum {
    struct cells cells;
    struct cells brief_cells; /* Over the weights of watched blocks. */
    uint32_t credit;          /* What it was last given. */
    struct hunt hunt;
};

struct table {
    uint32_t credits[HEAP_STRATUM_COUNT];
    struct stratum strata[HEAP_STRATUM_COUNT];
    struct recent {
        const void *block;
        uint32_t weight, stratum;
    } recent[RECENT_COUNT];
    uint8_t latest[LATEST_COUNT]; /* Places in that, by address. */
    uint32_t sample_count;
    struct hunt_budget budget;
};

/* Nothing passes it, so each thread's first request comes here. */
static uint32_t no_credits[HEAP_STRATUM_COUNT];
AGENT_THREAD_LOCAL uint32_t *heap_credits = no_credits;

static struct table tables[TABLE_COUNT];
static _Atomic uint32_t thread_count;
static volatile struct {
    struct pace common;
    double stratum_samples;
    uint64_t lasting;
} process;

enum purpose { FOR_ALL, FOR_STRATUM };

struct choice {
    double cell;
    enum purpose purpose;
};

/* When the recorder falls behind, all processes together get about as many samples as one would,
 * so that they do not have to wait for it. */
static struct choice choose_cell(const struct stratum *stratum, const struct agent_shared *shared) {
    double least = channel_is_behind() ? pace_cell(&shared->heap_pace) : 0;
    double finest = least / CROWDED_FINENESS;
    bool holds_much = (stratum->hunt.lasting + stratum->hunt.kept) * FAIR_PART > process.lasting;
    double crowding = holds_much ? 0 : process.stratum_samples / STRATUM_SAMPLE_ALLOWANCE;
    double square = crowding * crowding;
    double own = (double)stratum->hunt.total * (1 + square * square) / STRATUM_SAMPLES;
    double common = MAX(pace_cell(&process.common), least);
    own = MAX(MAX(own, finest), PACE_SHORTEST_CELL);
    return own < common ? (struct choice){own, FOR_STRATUM} : (struct choice){common, FOR_ALL};
}

static void adapt_paces(struct agent_shared *shared, uint64_t weight, enum purpose purpose,
                        struct snapshot_receipt sent) {
    /* Dear samples are fewer, though not in proportion, since accuracy counts too. */
    double dearness = 1 + (double)sent.cost_bytes / CHEAP_STACK_BYTES;
    double root = __builtin_sqrt(dearness), cost = root * __builtin_sqrt(root);
    double kept = pace_adapt(&process.common, COMMON_RULE, weight, cost, sent.time_ns);
    process.stratum_samples = process.stratum_samples * kept + (purpose == FOR_STRATUM ? cost : 0);
    pace_adapt(&shared->heap_pace, COMMON_RULE, weight, cost, sent.time_ns);
}

/* Before the block is marked, since it may have the address of the one that it displaces. */
static void remember(struct table *table, struct recent sample) {
    uint8_t place = (uint8_t)(table->sample_count++ % RECENT_COUNT);
    struct recent *oldest = &table->recent[place];
    if (heap_may_be_marked(oldest->block) && heap_is_marked(oldest->block) &&
        !heap_watch_holds(oldest->block)) {
        table->strata[oldest->stratum].hunt.lasting += oldest->weight;
        process.lasting += oldest->weight;
    }
    *oldest = sample;
    /* An earlier one at this address has gone, and must not be taken for this one. */
    uint8_t *latest = &table->latest[((uintptr_t)sample.block >> 4) % LATEST_COUNT];
    if (*latest != place && table->recent[*latest].block == sample.block)
        table->recent[*latest].weight = 0;
    *latest = place;
}

/* Settles what has passed on credit, weighs the request, and gives credit up to the next point. */
static uint64_t weigh(struct stratum *stratum, uint32_t *credit, size_t size, uint32_t length) {
    struct cells *cells = &stratum->cells;
    uint32_t passed = stratum->credit - MIN(*credit, stratum->credit);
    cells->until_point -= MIN(passed, cells->until_point);
    uint64_t weight = cells_weigh(cells, size, length);
    *credit = stratum->credit = MIN(cells->until_point, cells->exact_size);
    stratum->hunt.total += weight;
    return weight;
}

/* For a marked block. One that is watched and does not last is a sample only as often as it would
 * have been anyway. Inlined, since the recorder allows for only so many frames of this library. */
AGENT_INLINE void report(struct agent_shared *shared, struct table *table, struct stratum *stratum,
                         struct heap_watch watch, struct choice choice, bool is_for_watch) {
    struct snapshot_receipt sent;
    watch.brief_weight =
        is_for_watch ? cells_weigh(&stratum->brief_cells, watch.weight, (uint32_t)choice.cell)
                     : watch.weight;
    bool is_watched = is_for_watch && heap_watch_begin(shared, &watch, &sent);
    if (is_watched) stratum->hunt.watched += watch.weight;
    else
        sent =
            snapshot_send(&(struct agent_record){AGENT_ALLOCATED, .address = (uintptr_t)watch.block,
                                                 .size = watch.size, .weight = watch.weight});
    hunt_follow(&stratum->hunt, watch.block, sent.time_ns);
    hunt_charge(&stratum->hunt, &table->budget, sent,
                is_watched ? 1 : is_for_watch * UNWATCHED_COST);
    if (!watch.brief_weight) return;
    cells_stir(sent.time_ns);
    adapt_paces(shared, watch.brief_weight, choice.purpose, sent);
}

AGENT_WORK void *heap_sample(void *block, size_t size, uint32_t key, const void *caller) {
    if (!block || !size || allocator_holds(caller) || !channel_open()) return block;
    if (heap_credits == no_credits) {
        heap_credits = tables[thread_count++ % TABLE_COUNT].credits;
        if (channel_get(AGENT_FEATURE_HEAP)) cells_stir(clock_now_ns());
    }
    struct table *table = (struct table *)heap_credits;
    struct stratum *stratum = &table->strata[key];
    struct agent_shared *shared = channel_get(AGENT_FEATURE_HEAP);
    if (!shared || shared->is_paused) {
        table->credits[key] = shared ? PAUSED_CREDIT : UINT32_MAX;
        stratum->credit = 0;
        return block;
    }
    struct choice choice = choose_cell(stratum, shared);
    double fine = hunt_choose_cell(&stratum->hunt, &table->budget, choice.cell);
    bool is_for_watch = fine > 0;
    uint64_t weight =
        weigh(stratum, &table->credits[key], size, (uint32_t)(is_for_watch ? fine : choice.cell));
    if (!weight) return block;
    AGENT_KEEP_ERRNO;
    /* A huge block is no measure of what sampling needs. */
    uint32_t measure = (uint32_t)MIN(weight, (uint64_t)(2 * choice.cell));
    if (!is_for_watch) remember(table, (struct recent){block, measure, key});
    struct heap_watch watch = {block, size, weight, .returned = &stratum->hunt.returned};
    if (heap_mark(block)) report(shared, table, stratum, watch, choice, is_for_watch);
    else shared->dropped_count++;
    return block;
}

static void send_freed(const void *block, uint64_t time_ns) {
    AGENT_KEEP_ERRNO;
    struct channel_slot slot;
    if (!channel_get(AGENT_FEATURE_HEAP) || !channel_begin(&slot, AGENT_FREED, 0)) return;
    slot.record->address = (uintptr_t)block;
    if (time_ns) slot.record->time_ns = time_ns;
    channel_commit(&slot, 0);
}

AGENT_WORK void heap_release(const void *block) {
    if (!heap_unmark(block)) return;
    hunt_forget(block);
    if (!heap_watch_end(block)) send_freed(block, 0);
}

AGENT_WORK uint64_t heap_begin_release(const void *block) {
    heap_unmark(block);
    hunt_forget(block);
    /* Now, while the address is no other block's. If the call fails, it is lost from sight. */
    if (heap_watch_end(block)) return 0;
    return channel_get(AGENT_FEATURE_HEAP) ? clock_now_ns() : 0;
}

AGENT_WORK void heap_end_release(const void *block, uint64_t began_ns, bool is_released) {
    if (!began_ns) return;
    if (is_released) send_freed(block, began_ns);
    else heap_mark(block);
}

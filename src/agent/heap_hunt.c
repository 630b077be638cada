#include "agent/heap_hunt.h"

/* A stratum that keeps more than one part in this many has enough samples among those. */
enum { CHURN_TO_LASTING = 16 };
/* In the search for a leak, a cell is the stratum's bytes over this. */
#define SEARCH_SAMPLES 16384.0
/* It is not worth its cost for fewer than this many times the usual samples. */
#define LEAST_SEARCH_GAIN 4.0
/* A leak gets about this many samples, unless it is less than a small part of them all. */
#define LEAK_SAMPLES 2048.0
enum { SMALL_PART = 20 };
/* What a thread may spend on each in a period, and also at once. */
#define SEARCHING_NS 3e6
#define FOLLOWING_NS 250e6
#define PERIOD_NS 2e9
/* Roughly what a watch costs. It is several times that once the caches have had other work. */
#define WATCH_NS 120.0
#define WATCH_NS_PER_BYTE (1 / 16.0)
#define COOLING (1 / 16.0)
#define COLDEST 8.0
/* A witness proves a leak from the first multiple of the total at its birth up to the second. */
enum { WITNESS_COUNT = 1024, PROOF_FROM = 2, PROOF_UNTIL = 8 };

/* Some of the sampled blocks, by address. */
static volatile struct witness {
    const void *block;
    struct hunt *hunt;
    uint64_t born_total, born_ns;
} witnesses[WITNESS_COUNT];
static AGENT_THREAD_LOCAL uint32_t next_witness;
static _Atomic uint64_t all_kept, started_ns;

static bool is_leaking(const struct hunt *hunt) {
    return hunt->total < hunt->leaks_until;
}

static void settle(struct hunt *hunt) {
    uint64_t returned = hunt->returned, kept = hunt->watched - MIN(returned, hunt->watched);
    if (kept == hunt->kept) return;
    all_kept += kept - hunt->kept;
    hunt->kept = kept;
}

/* Cells grow steeply once the allowance is spent. */
static double thrift(double spent_part) {
    double cube = spent_part * spent_part * spent_part, sixth = cube * cube;
    return 1 + sixth * sixth;
}

static bool may_be_watched(const struct hunt *hunt) {
    return (hunt->lasting + hunt->kept) * CHURN_TO_LASTING < hunt->total &&
           hunt->stack_bytes <= AGENT_WATCH_STACK_BYTES;
}

double hunt_choose_cell(struct hunt *hunt, const struct hunt_budget *budget, double cell) {
    settle(hunt);
    if (!may_be_watched(hunt)) return 0;
    bool leaks = is_leaking(hunt);
    /* Where there is one leak there are more: the other sizes of the same call, for a start. */
    double searching_ns = SEARCHING_NS + budget->following_ns;
    double wanted = leaks ? (double)MAX(hunt->kept, all_kept / SMALL_PART) * (1 / LEAK_SAMPLES)
                          : (double)hunt->total * (1 / SEARCH_SAMPLES);
    double fine =
        MAX(wanted, PACE_SHORTEST_CELL) * thrift(leaks ? budget->following_ns * (1 / FOLLOWING_NS)
                                                       : budget->searching_ns / searching_ns);
    return fine * (leaks ? 1 : LEAST_SEARCH_GAIN) < cell ? fine : 0;
}

void hunt_charge(struct hunt *hunt, struct hunt_budget *budget, struct snapshot_receipt sent,
                 double watch_count) {
    double passed_ns = MAX((double)(int64_t)(sent.time_ns - budget->charged_ns), 0);
    double kept = PERIOD_NS / (PERIOD_NS + passed_ns);
    double warm_ns = WATCH_NS + (double)sent.cost_bytes * WATCH_NS_PER_BYTE;
    double cost_ns = watch_count * MIN(warm_ns + passed_ns * COOLING, warm_ns * COLDEST);
    budget->searching_ns = budget->searching_ns * kept + (is_leaking(hunt) ? 0 : cost_ns);
    budget->following_ns = budget->following_ns * kept + (is_leaking(hunt) ? cost_ns : 0);
    budget->charged_ns = sent.time_ns;
    hunt->stack_bytes = (uint32_t)sent.cost_bytes;
}

static volatile struct witness *witness_for(const void *block) {
    return &witnesses[((uintptr_t)block * 0x9e3779b97f4a7c15 >> 32) % WITNESS_COUNT];
}

static bool is_proof(const struct hunt *hunt, uint64_t born_total) {
    return hunt->total >= PROOF_FROM * born_total;
}

static void hear(volatile struct witness *witness, uint64_t now_ns) {
    struct hunt *hunt = witness->hunt;
    uint64_t born_total = witness->born_total, until = PROOF_UNTIL * born_total;
    if (!witness->block || !hunt) return;
    /* Or those of strata that have gone quiet would stay for ever. */
    bool is_stale = (double)(int64_t)(now_ns - started_ns) >
                    PROOF_UNTIL * (double)(int64_t)(witness->born_ns - started_ns) + PERIOD_NS;
    if (is_proof(hunt, born_total)) hunt->leaks_until = MAX(hunt->leaks_until, until);
    if (is_stale || hunt->total >= until) witness->block = NULL;
}

void hunt_follow(struct hunt *hunt, const void *block, uint64_t now_ns) {
    if (!may_be_watched(hunt)) return;
    if (!started_ns) started_ns = now_ns;
    hear(&witnesses[next_witness++ % WITNESS_COUNT], now_ns);
    volatile struct witness *witness = witness_for(block);
    if (!witness->block) *witness = (struct witness){block, hunt, hunt->total, now_ns};
}

void hunt_forget(const void *block) {
    volatile struct witness *witness = witness_for(block);
    struct hunt *hunt = witness->hunt;
    if (witness->block != block || !hunt) return;
    /* Until another is heard. */
    if (is_proof(hunt, witness->born_total)) hunt->leaks_until = 0;
    witness->block = NULL;
}

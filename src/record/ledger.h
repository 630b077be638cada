/* Accounts for every instant of one thread's life, and turns it into weighted samples.
 *
 * How long the thread ran, waited for a CPU and was blocked is measured. The stacks only say whose
 * time it was: a tick stands for the running time around it, and a look for its own wait and for
 * the unseen waits of like length around it. So the weights add up whatever the rate of sampling,
 * and short waits get their share although few are seen. Time that no stack can stand for is
 * marked as such. The books are settled a few times a second, and no stack stands for time on both
 * sides of that. */
#pragma once

#include "record/stack_table.h"
#include "sampler/event.h"

/* Time that is about to become a sample. */
struct ledger_entry {
    uint64_t time_ns, weight_ns;
    uint32_t stack;  /* ID_NONE for a tick in the kernel, until it is placed. */
    uint32_t region; /* Of such a tick. */
    uint8_t state, wait, flags;
    bool has_cause;       /* A tick in the kernel that took its stack from one. */
    bool was_waiting;     /* A tick of a thread that was waiting for a CPU. */
    bool is_leaving;      /* The running time after this tick is not its stack's. */
    uint64_t position_ns; /* A tick's, in the thread's running time. */
    uint64_t runnable_ns; /* Waiting for a CPU, to be written beside it. */
    uint64_t borrowed_ns; /* The part of a look's weight that is for other waits. */
    uint64_t wait_count;  /* The ended waits that it stands for. */
};

struct ledger_entries {
    struct ledger_entry *items;
    size_t count, capacity;
};

/* Unseen waits of one range of lengths. */
struct ledger_pool {
    uint64_t first_ns, total_ns, count;
    uint32_t owner; /* One more than the index of the latest look of this length, or 0. */
};

/* Two for each doubling from 8 microseconds. */
enum { LEDGER_POOL_COUNT = 32 };

/* What the ledgers of a run share. */
struct ledger_book {
    struct stack_table *stacks;
    uint64_t period_ns;
    bool exact_activity; /* As in struct sampler. */
    bool paused; /* Time passes unrecorded. Settle every ledger wholly before changing this. */
    uint64_t resumed_ns; /* No thread's record begins before this. */
    uint64_t observation_count;
    VECTOR(struct store_sample) samples;
};

struct ledger_preemption {
    uint64_t position_ns, length_ns;
};

struct ledger_cause {
    uint64_t position_ns, claim_ns;
    uint32_t stack;
};

struct ledger {
    struct ledger_book *book;
    uint32_t thread;
    uint32_t region; /* Of the next tick without a stack, or ID_NONE. The caller sets it. */
    enum activity activity;
    uint64_t began_ns;     /* The present activity. */
    uint64_t accounted_ns; /* All before this is in the entries, the pools or the totals. */
    uint64_t written_ns;   /* The weights so far, from the start of the run. */
    uint64_t settled_ns;   /* The time of the last settlement. */

    uint64_t running_ns, settled_running_ns, last_running_ns;
    struct ledger_entries ticks;
    VECTOR(struct ledger_preemption) preemptions;
    VECTOR(struct ledger_cause) causes;
    double spare_claim_ns;
    struct ledger_entry last_tick; /* Of earlier settlements. Its stack is ID_NONE at first. */

    struct ledger_entry look; /* At the present wait. Its stack is ID_NONE if there is none. */
    bool look_was_missed;
    struct ledger_entries waits;
    bool pools_are_used; /* Since the last settlement. A parked thread need not touch them. */
    struct ledger_pool pools[LEDGER_POOL_COUNT];

    bool has_run_delay;
    uint64_t run_delay_ns;
    int64_t owed_delay_ns; /* Waiting for a CPU that no sample shows yet. */
};

/* Times count from the start of the run, and never go back. A thread that was `created` during the
 * run has waited for no CPU before. */
void ledger_open(struct ledger *ledger, struct ledger_book *book, uint32_t thread, uint64_t time_ns,
                 enum activity activity, bool created);
void ledger_switch(struct ledger *ledger, uint64_t time_ns, enum activity activity);
/* `stack` is ID_NONE for a tick in the kernel that has none. */
void ledger_tick(struct ledger *ledger, uint64_t time_ns, uint64_t late_ns, enum store_state state,
                 uint32_t stack, uint8_t flags);
/* A stop that found the thread waiting for a CPU. It stands for that wait, and has no say in how
 * much of the running time was in the kernel, or where. */
void ledger_waiting_tick(struct ledger *ledger, uint64_t time_ns, enum store_state state,
                         uint32_t stack);
/* The thread has been at its last tick's stack until now, and goes elsewhere. */
void ledger_leave(struct ledger *ledger, uint64_t time_ns, enum store_state state, uint32_t stack);
/* `stack` accounts for about `claim_ns` of the nearby ticks in the kernel. */
void ledger_cause(struct ledger *ledger, uint64_t time_ns, uint32_t stack, uint64_t claim_ns);
void ledger_look(struct ledger *ledger, enum store_wait wait, uint32_t stack);
/* The present wait is no fair draw from its like, so no other look is to stand for it. */
void ledger_miss(struct ledger *ledger);
void ledger_run_delay(struct ledger *ledger, uint64_t total_ns);

/* Writes samples up to `time_ns`. Unless `wholly`, a wait that has only just begun is kept for next
 * time, and so is running time whose ticks are overdue. */
void ledger_settle(struct ledger *ledger, uint64_t time_ns, bool wholly);
/* Writes all that is left, and frees the ledger. */
void ledger_close(struct ledger *ledger, uint64_t time_ns);

/* Decides how finely to watch a stratum that frees nearly all of its blocks.
 *
 * Its usual samples hold too few of the blocks that it keeps. So each such stratum is watched a
 * little, to see whether it leaks: whether a block outlives as many bytes again as came before it.
 * One that does is watched closely. None of this bears on bias, so threads may race for it. */
#pragma once

#include "agent/snapshot.h"

/* Of a stratum. Zeroed, it is ready. */
struct hunt {
    uint64_t total, lasting;   /* Of all its weights. */
    uint64_t watched, kept;    /* Of those of watched blocks. */
    _Atomic uint64_t returned; /* The part of `watched` that was soon freed, by any thread. */
    uint64_t leaks_until;      /* A total, up to which it counts as leaking. */
    uint32_t stack_bytes;      /* Of its last sample. */
};

/* What a thread's watches have cost of late. */
struct hunt_budget {
    double searching_ns, following_ns;
    uint64_t charged_ns;
};

/* The length of the cells to watch by, or 0 if the usual ones of `cell` will do. */
double hunt_choose_cell(struct hunt *hunt, const struct hunt_budget *budget, double cell);

/* After each sample. `watch_count` is its cost, in watches. */
void hunt_charge(struct hunt *hunt, struct hunt_budget *budget, struct snapshot_receipt sent,
                 double watch_count);

/* For each marked block. */
void hunt_follow(struct hunt *hunt, const void *block, uint64_t now_ns);
/* For any marked block that is freed. */
void hunt_forget(const void *block);

/* Samples that cost little if their block is soon freed. The stack goes into a slot of the shared
 * memory, where the recorder finds it only if the block lasts. So nearly every block of a busy call
 * can be followed, to find the few that it keeps. */
#pragma once

#include "agent/snapshot.h"

#include <stdbool.h>
#include <stddef.h>

struct heap_watch {
    const void *block;
    size_t size;
    uint64_t weight;
    uint64_t brief_weight;      /* In place of that if it does not last. Mostly 0. */
    _Atomic uint64_t *returned; /* Then gets `weight` added. */
};

/* For a marked block. False if there is no slot for it, or the stack does not fit one. */
bool heap_watch_begin(struct agent_shared *shared, const struct heap_watch *watch,
                      struct snapshot_receipt *receipt);

bool heap_watch_holds(const void *block);

/* For a block that is being freed. False if the recorder must be told, since it has the block as a
 * sample. */
bool heap_watch_end(const void *block);

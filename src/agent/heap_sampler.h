/* Chooses the blocks to report, and the bytes that each stands for.
 *
 * Requests are divided into strata by caller, stack depth and size, and each stratum's bytes are
 * cut into cells of its own. Cells start at a few bytes and grow with what has been allocated, so a
 * small heap is counted exactly, and a slow leak keeps short cells beside a busy neighbour. */
#pragma once

#include "agent/heap_marks.h"

#include <string.h>

enum { HEAP_STRATUM_BITS = 12, HEAP_STRATUM_COUNT = 1 << HEAP_STRATUM_BITS };

/* For each stratum: requests may take fewer bytes than this with no more ado. */
extern AGENT_THREAD_LOCAL uint32_t *heap_credits;

/* Names a stratum. In the hook itself, whose caller and depth it takes. */
#define HEAP_KEY(size) heap_key(size, __builtin_return_address(0), __builtin_dwarf_cfa())

/* No branch here depends on the request, since the CPU could not foresee it. */
AGENT_INLINE uint32_t heap_key(size_t size, const void *caller, const void *depth) {
    /* The exponent and two more bits: enough to tell the types of small objects apart. */
    float real = (float)(int64_t)size;
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    uint64_t place = ((uintptr_t)caller + (uintptr_t)depth) * 0x9e3779b97f4a7c15;
    /* The sizes of one place lie together, for the cache's sake. */
    return (uint32_t)(place >> (64 - HEAP_STRATUM_BITS)) ^ bits >> 21;
}

/* True if there is no more to do for the request. */
AGENT_INLINE bool heap_passes(size_t size, uint32_t key) {
    uint32_t *credit = &heap_credits[key];
    size_t bytes = *credit;
    if (AGENT_UNLIKELY(size >= bytes)) return false;
    *credit = (uint32_t)(bytes - size);
    return true;
}

/* For a request that did not pass. Returns `block`, which may be NULL. */
void *heap_sample(void *block, size_t size, uint32_t key, const void *caller);

AGENT_INLINE void *heap_granted(void *block, size_t size, uint32_t key, const void *caller) {
    block = heap_sample(block, size, key, caller);
    /* No tail call: a lone frame of this library would be hidden, and its time with it. */
    __asm__ volatile("");
    return block;
}

/* For a block that may be marked, before the allocator can hand its address to another thread. */
void heap_release(const void *block);

/* The same in two steps, around a call that may fail and leave the block as it was. */
uint64_t heap_begin_release(const void *block);
void heap_end_release(const void *block, uint64_t began_ns, bool is_released);

/* The body of a hook that allocates `size` bytes by `call`. */
#define HEAP_ALLOCATE(size, call)                                                                  \
    do {                                                                                           \
        uint32_t key_ = HEAP_KEY(size);                                                            \
        if (heap_passes(size, key_)) return call;                                                  \
        return heap_granted(call, size, key_, __builtin_return_address(0));                        \
    } while (0)

/* The body of one that moves or resizes `block`. A size of 0 frees it. */
#define HEAP_REALLOCATE(block, size, call)                                                         \
    do {                                                                                           \
        if (!heap_may_be_marked(block) || !heap_is_marked(block)) HEAP_ALLOCATE(size, call);       \
        uint64_t began_ns_ = heap_begin_release(block);                                            \
        void *moved_ = call;                                                                       \
        heap_end_release(block, began_ns_, moved_ || !(size));                                     \
        HEAP_ALLOCATE(size, moved_);                                                               \
    } while (0)

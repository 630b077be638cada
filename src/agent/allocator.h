/* The allocator that the program would have had without this library. */
#pragma once

#include "agent/agent.h"

#include <stdbool.h>

struct allocator {
    /* The code whose calls may be the loader's. Here, so that a hook reads one cache line. */
    _Alignas(64) uintptr_t loader_start;
    uintptr_t loader_size;
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void (*free)(void *block);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
    void *(*mmap)(void *address, size_t size, int protection, int flags, int file, off_t offset);
    int (*munmap)(void *address, size_t size);
    void *(*mremap)(void *address, size_t old_size, size_t size, int flags, ...);

    uintptr_t start, size; /* Of the library that it is in, unless that is the C library. */
    bool is_bypassed;      /* The program itself defines malloc. */
};

/* The first four functions and the last three may be called at any time. */
extern AGENT_HIDDEN struct allocator allocator;

/* Fills in the rest, and opens the channel, unless that has been done. */
void allocator_find(void);

/* What the allocator asks of itself or of the kernel is already counted in the program's blocks. */
AGENT_INLINE bool allocator_holds(const void *code) {
    return (uintptr_t)code - allocator.start < allocator.size;
}

/* The malloc family. The C and C++ libraries build strdup, reallocarray, new and the rest on it. */
#include "agent/allocator.h"
#include "agent/heap_sampler.h"
#include "agent/snapshot.h"

#include <malloc.h>
#include <stdlib.h>

/* Apart, so that the usual way through malloc saves no registers. */
AGENT_WORK static void *sample_malloc(size_t size, const void *caller, uint32_t key) {
    return heap_granted(allocator.malloc(size), size, key, caller);
}

AGENT_WORK static void release_and_free(void *block) {
    heap_release(block);
    allocator.free(block);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
 */
AGENT_EXPORT void *malloc(size_t size) {
    snapshot_watch_loader(__builtin_return_address(0));
    uint32_t key = HEAP_KEY(size);
    if (heap_passes(size, key)) return allocator.malloc(size);
    return sample_malloc(size, __builtin_return_address(0), key);
}

AGENT_EXPORT void *calloc(size_t count, size_t size) {
    snapshot_watch_loader(__builtin_return_address(0));
    HEAP_ALLOCATE(count * size, allocator.calloc(count, size));
}

AGENT_EXPORT void *realloc(void *block, size_t size) {
    HEAP_REALLOCATE(block, size, allocator.realloc(block, size));
}

AGENT_EXPORT void free(void *block) {
    if (heap_may_be_marked(block)) return release_and_free(block);
    allocator.free(block);
}

AGENT_EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    if (!allocator.posix_memalign) allocator_find();
    uint32_t key = HEAP_KEY(size);
    if (heap_passes(size, key)) return allocator.posix_memalign(block, alignment, size);
    int code = allocator.posix_memalign(block, alignment, size);
    if (!code) heap_granted(*block, size, key, __builtin_return_address(0));
    return code;
}

AGENT_EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    if (!allocator.aligned_alloc) allocator_find();
    HEAP_ALLOCATE(size, allocator.aligned_alloc(alignment, size));
}

AGENT_EXPORT void *memalign(size_t alignment, size_t size) {
    if (!allocator.memalign) allocator_find();
    HEAP_ALLOCATE(size, allocator.memalign(alignment, size));
}

AGENT_EXPORT void *valloc(size_t size) {
    if (!allocator.valloc) allocator_find();
    HEAP_ALLOCATE(size, allocator.valloc(size));
}

AGENT_EXPORT void *pvalloc(size_t size) {
    if (!allocator.pvalloc) allocator_find();
    HEAP_ALLOCATE(size, allocator.pvalloc(size));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

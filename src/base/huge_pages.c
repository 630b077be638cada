#include "base/huge_pages.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LINE_BYTES = 64, HUGE_PAGE_BYTES = 2 << 20 };

void *huge_pages_reserve(size_t count, size_t item_size) {
    size_t size;
    void *block;
    if (__builtin_mul_overflow(MAX(count, 1), item_size, &size) ||
        posix_memalign(&block, size < HUGE_PAGE_BYTES ? LINE_BYTES : HUGE_PAGE_BYTES, size))
        return memory_allocate(count, item_size);
    if (size >= HUGE_PAGE_BYTES) madvise(block, size, MADV_HUGEPAGE);
    return block;
}

void *huge_pages_allocate(size_t count, size_t item_size) {
    return memset(huge_pages_reserve(count, item_size), 0, count * item_size);
}

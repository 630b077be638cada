/* Fetches an object of several cache lines ahead of its use. */
#pragma once

#include <stddef.h>

/* Unless it is inlined, gcc drops the call as having no effect. */
__attribute__((always_inline)) static inline void prefetch_bytes(const void *bytes, size_t size) {
    enum { CACHE_LINE_BYTES = 64 };
#pragma GCC unroll 4
    for (size_t at = 0; at < size; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)bytes + at);
    __builtin_prefetch((const char *)bytes + size - 1);
}

#define PREFETCH_ALL(pointer) prefetch_bytes(pointer, sizeof *(pointer))

/* Memory for a large table that is all used at once, and at random. */
#pragma once

#include <stddef.h>

/* As memory_allocate, but aligned to a cache line, and in huge pages where the kernel has them. */
__attribute__((returns_nonnull, malloc)) void *huge_pages_allocate(size_t count, size_t item_size);
/* The same, but not zeroed, so the part that is never touched takes no memory. */
__attribute__((returns_nonnull, malloc)) void *huge_pages_reserve(size_t count, size_t item_size);

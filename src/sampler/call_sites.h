/* Finds the instructions in an x86-64 process's C library that make system calls. */
#pragma once

#include "base/vector.h"

#include <stdint.h>
#include <sys/types.h>

struct call_site_list {
    uint64_t *items; /* The address after each instruction. */
    size_t count, capacity;
};

/* The library that was searched last. Nearly every thread has the same one, and a search takes
 * long enough for a ring to overflow at a high frequency. */
struct call_site_cache {
    char *identity;
    struct call_site_list offsets;
};

/* Appends them, those of the calls that usually take the time first. Some may be bytes in the
 * middle of other instructions. */
void call_sites_find(struct call_site_cache *cache, pid_t pid, pid_t tid,
                     struct call_site_list *sites);
void call_site_cache_free(struct call_site_cache *cache);

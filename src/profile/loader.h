/* Fills a profile's tables from a file's records. Only profile/ includes this. */
#pragma once

#include "profile/sites.h"

/* It must not move while open. */
struct loader {
    struct site_index index;
    struct store_reader *reader;
    struct id_map metrics_by_name;
    VECTOR(uint32_t) metrics; /* The profile's id for each of the file's. */
    struct id_map counters_by_name;
    VECTOR(uint32_t) counters; /* Likewise. */
};

/* `profile` is zeroed. It and the descriptor stay the caller's. */
void loader_open(struct loader *loader, struct profile *profile, int descriptor);
/* Reads to the file's present end, and leaves the profile whole. A later call goes on from there.
 */
MUST_CHECK struct error *loader_read(struct loader *loader);
void loader_close(struct loader *loader);

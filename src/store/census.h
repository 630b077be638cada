/* A quick look through a file for how many samples each thread has, so that a reader can give each
 * its room at once. It checks little, and its counts are only hints. */
#pragma once

#include "base/vector.h"

struct store_census {
    VECTOR(size_t) sample_counts; /* By thread. */
};

/* Empty unless the descriptor is of a regular file. Its offset is left alone. */
struct store_census store_census_take(int descriptor);
void store_census_free(struct store_census *census);

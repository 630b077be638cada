/* Where threads keep their samples. Those that a large file holds when it is opened share one block
 * of the right size, in huge pages: growing a thousand arrays would take longer than reading. */
#pragma once

#include "store/census.h"
#include "store/records.h"

struct profile_thread;

/* Zeroed, it is empty, and every thread has its samples to itself. */
struct sample_room {
    struct store_census census;
    struct store_sample *block;
    size_t capacity, given;
};

struct sample_room sample_room_new(int descriptor);
void sample_room_append(struct sample_room *room, struct profile_thread *thread, uint32_t thread_id,
                        const struct store_sample *samples, size_t count);
/* Leaves the thread with no samples. */
void sample_room_release(const struct sample_room *room, struct profile_thread *thread);
void sample_room_free(struct sample_room *room);

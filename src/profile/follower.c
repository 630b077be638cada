#include "profile/follower.h"

#include "base/memory.h"
#include "profile/loader.h"

#include <string.h>

struct profile_follower {
    struct profile *profile;
    struct loader loader;
};

struct profile_follower *profile_follower_new(int descriptor) {
    struct profile_follower *follower = memory_allocate(1, sizeof *follower);
    follower->profile = memory_allocate(1, sizeof *follower->profile);
    loader_open(&follower->loader, follower->profile, descriptor);
    return follower;
}

const struct profile *profile_follower_profile(const struct profile_follower *follower) {
    return follower->profile;
}

struct error *profile_follower_update(struct profile_follower *follower) {
    return loader_read(&follower->loader);
}

/* Returns how many are left. */
static size_t drop_before(struct store_sample *samples, size_t count, bool are_points,
                          uint64_t time_ns) {
    size_t old = 0;
    while (old < count &&
           (are_points ? samples[old].start_ns : profile_sample_end_ns(&samples[old])) < time_ns)
        old++;
    if (old) memmove(samples, samples + old, (count - old) * sizeof *samples);
    return count - old;
}

void profile_follower_forget(struct profile_follower *follower, uint64_t time_ns) {
    VECTOR_FOR_EACH (counter, &follower->profile->counters) {
        size_t kept = 0;
        VECTOR_FOR_EACH (reading, &counter->readings)
            if (reading->span.end_ns >= time_ns) counter->readings.items[kept++] = *reading;
        counter->readings.count = kept;
    }
    VECTOR_FOR_EACH (thread, &follower->profile->threads) {
        thread->samples.count =
            drop_before(thread->samples.items, thread->samples.count, false, time_ns);
        if (!thread->samples.count) {
            sample_room_release(&follower->profile->sample_room, thread);
            VECTOR_FREE(&thread->idle);
        }
        VECTOR_FOR_EACH (series, &thread->series)
            series->events.count =
                drop_before(series->events.items, series->events.count, true, time_ns);
    }
}

void profile_follower_free(struct profile_follower *follower) {
    if (!follower) return;
    loader_close(&follower->loader);
    profile_free(follower->profile);
    free(follower);
}

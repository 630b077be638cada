/* Random profiles that a recording could have given: several runs, recursion, inlined frames, lines
 * that functions share, parked threads, pauses, regions, events, counters and counted calls. What
 * was written is also kept in plain arrays, from which a test can work out any answer the slow way.
 * Ids are those of the file. Equal seeds give equal profiles. */
#pragma once

#include "base/random.h"
#include "base/vector.h"
#include "store/call_records.h"
#include "store/counters.h"
#include "store/writer.h"

enum { INVENTED_FUNCTIONS = 12, INVENTED_FILES = 3, INVENTED_LINES = 9, INVENTED_INLINES = 3 };
enum { INVENTED_METRICS = 2, INVENTED_REGION_NAMES = 3 };

extern const char *const invented_functions[INVENTED_FUNCTIONS];
extern const char *const invented_files[INVENTED_FILES];
extern const char *const invented_metrics[INVENTED_METRICS];
extern const char *const invented_region_names[INVENTED_REGION_NAMES];

struct invented_frame {
    uint32_t function, file, line; /* Lines count from 1. */
};

struct invented_location {
    struct invented_frame frames[INVENTED_INLINES];
    size_t frame_count;
};

struct invented_stack {
    uint32_t parent, location;
    uint32_t region; /* Or ID_NONE. */
};

struct invented_region {
    uint32_t parent, name;
};

struct invented_thread {
    uint32_t run, process, tid;
    VECTOR(struct store_sample) samples;
    VECTOR(struct store_event) events[INVENTED_METRICS];
};

struct invented {
    uint64_t duration_ns; /* Of the longest run. */
    uint32_t run_count;
    VECTOR(struct invented_location) locations;
    VECTOR(struct invented_stack) stacks;
    VECTOR(struct invented_region) regions;
    VECTOR(struct invented_thread) threads;
    VECTOR(struct store_calls) calls;
    VECTOR(struct store_reading) readings; /* Each has one value, of the one counter. */
    uint64_t visits, marks, lost;          /* How many in all. */
};

/* Writes a whole profile of about `sample_count` samples, and leaves the descriptor at its start.
 */
struct invented invented_write(uint64_t seed, size_t sample_count, int descriptor);
void invented_free(struct invented *invented);

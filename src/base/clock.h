/* The clock that every recorded time is read from. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND_NS UINT64_C(1000)
#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

static inline uint64_t clock_read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now_ns(void) {
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* Times in a file are whole microseconds. */
static inline uint64_t clock_round_down_ns(uint64_t time_ns) {
    return time_ns / MICROSECOND_NS * MICROSECOND_NS;
}

static inline struct timespec clock_timespec(uint64_t span_ns) {
    return (struct timespec){(time_t)(span_ns / SECOND_NS), (long)(span_ns % SECOND_NS)};
}

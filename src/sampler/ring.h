/* One of the kernel's perf ring buffers, read in place. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RING_MAX_RECORD_BYTES = 1 << 16 };
/* Where the words that every sample begins with are, and where the rest starts. */
enum { RING_SAMPLE_THREAD = 8, RING_SAMPLE_TIME = 16, RING_SAMPLE_ID = 24, RING_SAMPLE_BODY = 32 };

struct ring {
    int descriptor;
    struct perf_event_mmap_page *control; /* NULL while not mapped. */
    const uint8_t *data;
    size_t size;
    size_t record_bytes;  /* With less room than this, the kernel may drop a record. */
    size_t trailer_bytes; /* Of a record that is no sample: its thread, its time, maybe more. */
    uint64_t position, head;
    /* The ring was seen full with its head here: records may be missing from the time of the one
     * before, until `gap_until_ns`. UINT64_MAX if not. */
    uint64_t gap_position, gap_until_ns;
};

/* `size` is a power of two, and at least a page. Returns 0 or an errno. Takes the descriptor.
 * The caller then sets `record_bytes` and `trailer_bytes`. */
int ring_map(struct ring *ring, int descriptor, size_t size);
void ring_close(struct ring *ring);

/* Notes how far the kernel has written. */
void ring_refresh(struct ring *ring);
/* Gives what has been read back to the kernel. */
void ring_release(struct ring *ring);

/* Copies bytes from `position`, which may wrap around the end. */
void ring_copy(const struct ring *ring, uint64_t position, void *bytes, size_t size);

static inline uint64_t ring_word(const struct ring *ring, uint64_t position) {
    return *(const uint64_t *)(ring->data + (position & (ring->size - 1)));
}

static inline const struct perf_event_header *ring_header(const struct ring *ring,
                                                          uint64_t position) {
    return (const void *)(ring->data + (position & (ring->size - 1)));
}

/* The time of the record at `position`. Every record is set up to carry its thread and time: a
 * sample at its start, and any other at its end. */
static inline uint64_t ring_time_ns(const struct ring *ring, uint64_t position) {
    const struct perf_event_header *header = ring_header(ring, position);
    return ring_word(ring, position + (header->type == PERF_RECORD_SAMPLE
                                           ? RING_SAMPLE_TIME
                                           : header->size - ring->trailer_bytes + 8));
}

/* The next record in one piece: in place, or in `scratch` if it wraps. */
const uint8_t *ring_record(const struct ring *ring, uint8_t scratch[RING_MAX_RECORD_BYTES]);

#include "sampler/ring.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Of a sample, before its stack: registers, and the deepest call chain of a kernel's stack. */
enum { MAX_HEAD_BYTES = 10 << 10 };

int ring_map(struct ring *ring, int descriptor, size_t size) {
    size_t page_bytes = (size_t)getpagesize();
    uint8_t *memory =
        mmap(NULL, page_bytes + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED) {
        int code = errno;
        close(descriptor);
        return code;
    }
    *ring = (struct ring){descriptor, (void *)memory, memory + page_bytes, size,
                          .gap_position = UINT64_MAX};
    return 0;
}

void ring_close(struct ring *ring) {
    if (!ring->control) return;
    munmap(ring->control, (size_t)getpagesize() + ring->size);
    close(ring->descriptor);
    ring->control = NULL;
}

/* The kernel reports a loss only with the next record that fits, which is too late to know how to
 * treat the time in between. So a full ring is taken as the start of one. */
static void note_if_full(struct ring *ring, uint64_t head) {
    if (ring->size - (head - ring->control->data_tail) > ring->record_bytes) return;
    ring->gap_position = ring->gap_position == UINT64_MAX ? head : ring->gap_position;
    ring->gap_until_ns = clock_now_ns();
}

void ring_refresh(struct ring *ring) {
    if (!ring->control) return;
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    note_if_full(ring, ring->head);
}

void ring_release(struct ring *ring) {
    if (!ring->control || ring->control->data_tail == ring->position) return;
    note_if_full(ring, __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE));
    __atomic_store_n(&ring->control->data_tail, ring->position, __ATOMIC_RELEASE);
}

void ring_copy(const struct ring *ring, uint64_t position, void *bytes, size_t size) {
    size_t offset = position & (ring->size - 1), first = MIN(size, ring->size - offset);
    memcpy(bytes, ring->data + offset, first);
    memcpy((uint8_t *)bytes + first, ring->data, size - first);
}

const uint8_t *ring_record(const struct ring *ring, uint8_t scratch[RING_MAX_RECORD_BYTES]) {
    size_t offset = ring->position & (ring->size - 1);
    size_t size = ring_header(ring, ring->position)->size;
    if (offset + size <= ring->size) return ring->data + offset;
    size_t last = size - sizeof(uint64_t), used = size;
    /* Most of a large sample is room for its stack. Its last word says how much is filled. */
    if (ring_header(ring, ring->position)->type == PERF_RECORD_SAMPLE && size > MAX_HEAD_BYTES)
        used = MIN(size, MAX_HEAD_BYTES + ring_word(ring, ring->position + last));
    ring_copy(ring, ring->position, scratch, used);
    ring_copy(ring, ring->position + last, scratch + last, sizeof(uint64_t));
    return scratch;
}

#include "profile/sample_room.h"

#include "base/memory.h"
#include "base/pair.h"
#include "profile/profile.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGE_FILE_BYTES = 1 << 20 };

struct pages {
    volatile char *start;
    size_t size;
};

static void *fault_in(void *context) {
    const struct pages *pages = context;
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t at = 0; at < pages->size; at += page_bytes) pages->start[at] = 0;
    return NULL;
}

struct sample_room sample_room_new(int descriptor) {
    struct sample_room room = {0};
    struct stat status;
    if (fstat(descriptor, &status) || status.st_size < LARGE_FILE_BYTES) return room;
    room.census = store_census_take(descriptor);
    VECTOR_FOR_EACH (count, &room.census.sample_counts) room.capacity += *count;
    size_t size = room.capacity * sizeof *room.block;
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) {
        store_census_free(&room.census);
        return (struct sample_room){0};
    }
    madvise(block, size, MADV_HUGEPAGE);
    /* Fresh memory costs as much as decoding into it, and two threads can ask for it. */
    pair_run(fault_in, &(struct pages){block, size / 2},
             &(struct pages){(char *)block + size / 2, size / 2});
    room.block = block;
    return room;
}

static bool is_lodger(const struct sample_room *room, const struct profile_thread *thread) {
    return (uintptr_t)thread->samples.items - (uintptr_t)room->block <
           room->capacity * sizeof *room->block;
}

/* Gives back the pages that hold nothing else. */
static void vacate(const struct profile_thread *thread) {
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = thread->samples.capacity * sizeof *thread->samples.items;
    size_t skipped = -(uintptr_t)thread->samples.items % page_bytes;
    if (size > skipped)
        madvise((char *)thread->samples.items + skipped, (size - skipped) / page_bytes * page_bytes,
                MADV_DONTNEED);
}

static void move_in(struct sample_room *room, struct profile_thread *thread, size_t *count) {
    thread->samples.items = room->block + room->given;
    thread->samples.capacity = *count;
    room->given += *count;
    *count = 0;
}

/* Not VECTOR_RESERVE: zeroing the spare room would make it resident. */
static void grow(const struct sample_room *room, struct profile_thread *thread, size_t needed) {
    size_t capacity = MAX(needed, thread->samples.capacity / 2 * 3);
    bool moves_out = is_lodger(room, thread);
    struct store_sample *items =
        memory_resize(moves_out ? NULL : thread->samples.items, capacity, sizeof *items);
    if (moves_out) {
        memcpy(items, thread->samples.items, thread->samples.count * sizeof *items);
        vacate(thread);
    }
    thread->samples.items = items;
    thread->samples.capacity = capacity;
}

void sample_room_append(struct sample_room *room, struct profile_thread *thread, uint32_t thread_id,
                        const struct store_sample *samples, size_t count) {
    if (!thread->samples.items && thread_id < room->census.sample_counts.count &&
        room->census.sample_counts.items[thread_id])
        move_in(room, thread, &room->census.sample_counts.items[thread_id]);
    size_t needed = thread->samples.count + count;
    if (needed > thread->samples.capacity || !thread->samples.items) grow(room, thread, needed);
    memcpy(thread->samples.items + thread->samples.count, samples, count * sizeof *samples);
    thread->samples.count = needed;
}

void sample_room_release(const struct sample_room *room, struct profile_thread *thread) {
    if (is_lodger(room, thread)) thread->samples.items = NULL;
    VECTOR_FREE(&thread->samples);
}

void sample_room_free(struct sample_room *room) {
    if (room->block) munmap(room->block, room->capacity * sizeof *room->block);
    store_census_free(&room->census);
}

#include "agent/heap_watch.h"

#include "agent/channel.h"
#include "agent/registers.h"
#include "agent/stack_bounds.h"
#include "base/clock.h"

/* Or programs that have no use for them would touch the keys. */
static _Atomic bool has_watched;

static size_t first_slot_for(const void *block) {
    return ((uintptr_t)block * 0x9e3779b97f4a7c15 >> 40) % AGENT_WATCH_SETS * AGENT_WATCH_WAYS;
}

static uint64_t key_for(const void *block, enum agent_watch_state state) {
    return agent_watch_key((uintptr_t)block, (uint32_t)channel_program()->identity, state);
}

/* The first that is free, so that an address that is used again finds its slot in the cache. */
static size_t take_slot(struct agent_shared *shared, const void *block) {
    for (size_t slot = first_slot_for(block), end = slot + AGENT_WATCH_WAYS; slot < end; slot++) {
        uint64_t none = 0;
        if (!shared->watch_keys[slot] &&
            atomic_compare_exchange_strong(&shared->watch_keys[slot], &none, AGENT_WATCH_BUSY))
            return slot;
    }
    return AGENT_WATCH_COUNT;
}

AGENT_WORK bool heap_watch_begin(struct agent_shared *shared, const struct heap_watch *watch,
                                 struct snapshot_receipt *receipt) {
    snapshot_update_maps();
    size_t slot = take_slot(shared, watch->block);
    if (slot == AGENT_WATCH_COUNT) return false;
    struct agent_watched *watched = &shared->watched[slot];
    uintptr_t pointer = registers_capture(&watched->stack.registers);
    uintptr_t top = stack_bounds_top(pointer), bottom = pointer & -(uintptr_t)AGENT_LINE_BYTES;
    size_t count = (top + AGENT_LINE_BYTES - 1 - bottom) / AGENT_LINE_BYTES;
    if (!top || count * AGENT_LINE_BYTES > sizeof watched->lines) {
        shared->watch_keys[slot] = 0;
        return false;
    }
    snapshot_copy_lines(watched->lines, (const void *)bottom, count);
    watched->stack.top = bottom + count * AGENT_LINE_BYTES;
    watched->stack.line_count = (uint32_t)count;
    channel_sign(&watched->record, AGENT_ALLOCATED);
    watched->record.address = (uintptr_t)watch->block;
    watched->record.size = watch->size;
    watched->record.weight = watch->weight;
    watched->brief_weight = watch->brief_weight;
    watched->maps_version = channel_program()->maps_version;
    watched->returned = watch->returned;
    *receipt = (struct snapshot_receipt){watched->record.time_ns, count * AGENT_LINE_BYTES};
    if (!has_watched) {
        shared->has_watched = true;
        has_watched = true;
    }
    atomic_store_explicit(&shared->watch_keys[slot], key_for(watch->block, AGENT_WATCH_HELD),
                          memory_order_release);
    return true;
}

/* For a slot that has been made busy. */
static bool end_slot(struct agent_watched *watched, _Atomic uint64_t *key, const void *block) {
    AGENT_KEEP_ERRNO;
    uint64_t next_key = 0;
    bool is_sent = false;
    *watched->returned += watched->record.weight;
    watched->record.weight = watched->brief_weight;
    if (watched->brief_weight && watched->maps_version == snapshot_maps_version) {
        snapshot_send_held(&watched->record, &watched->stack, watched->lines);
        is_sent = true;
    } else if (watched->brief_weight) {
        /* The recorder empties the slots before it takes new mappings. */
        watched->freed_ns = clock_now_ns();
        next_key = key_for(block, AGENT_WATCH_FREED);
    }
    atomic_store_explicit(key, next_key, memory_order_release);
    return !is_sent;
}

/* AGENT_WATCH_COUNT if it has none. */
static size_t find_slot(const struct agent_shared *shared, const void *block) {
    if (!shared) return AGENT_WATCH_COUNT;
    uint64_t held = key_for(block, AGENT_WATCH_HELD);
    for (size_t slot = first_slot_for(block), end = slot + AGENT_WATCH_WAYS; slot < end; slot++)
        /* A child has its parent's marks and addresses, and a key only part of a number. */
        if (shared->watch_keys[slot] == held &&
            shared->watched[slot].record.program == (uint32_t)channel_program()->identity)
            return slot;
    return AGENT_WATCH_COUNT;
}

bool heap_watch_holds(const void *block) {
    return has_watched && find_slot(channel_get(AGENT_FEATURE_HEAP), block) != AGENT_WATCH_COUNT;
}

bool heap_watch_end(const void *block) {
    struct agent_shared *shared = has_watched ? channel_get(AGENT_FEATURE_HEAP) : NULL;
    size_t slot = find_slot(shared, block);
    if (slot == AGENT_WATCH_COUNT) return false;
    uint64_t held = key_for(block, AGENT_WATCH_HELD);
    return atomic_compare_exchange_strong(&shared->watch_keys[slot], &held, AGENT_WATCH_BUSY) &&
           end_slot(&shared->watched[slot], &shared->watch_keys[slot], block);
}

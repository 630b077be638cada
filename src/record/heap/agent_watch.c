#include "record/heap/agent_watch.h"

#include "base/clock.h"

/* A block has lasted when it is this old, or sooner where its slot is needed. */
#define LASTING_NS (50 * MILLISECOND_NS)
#define CROWDED_LASTING_NS (2 * MILLISECOND_NS)
enum { CROWD = AGENT_WATCH_WAYS / 2 };

static void take(struct agent_shared *shared, size_t slot, uint64_t key,
                 agent_watch_handler *handle, void *context) {
    if (!atomic_compare_exchange_strong(&shared->watch_keys[slot], &key, AGENT_WATCH_BUSY)) return;
    struct agent_watched *watched = &shared->watched[slot];
    struct agent_record record = watched->record;
    size_t size = (size_t) * (volatile uint32_t *)&watched->stack.line_count * AGENT_LINE_BYTES;
    struct agent_stack stack = {watched->stack.registers, watched->stack.top};
    bool is_freed = agent_watch_state(key) == AGENT_WATCH_FREED;
    record.kind = AGENT_ALLOCATED;
    if (size <= sizeof watched->lines)
        handle(context, &record, &stack,
               &(struct stack_view){stack.top - size, watched->lines, size},
               is_freed ? MAX(watched->freed_ns, 1) : 0);
    atomic_store_explicit(&shared->watch_keys[slot], 0, memory_order_release);
}

static bool is_filled(uint64_t key) {
    return agent_watch_state(key) >= AGENT_WATCH_HELD;
}

void agent_watch_collect(struct agent_link *link, uint64_t drained_ns, agent_watch_handler *handle,
                         void *context) {
    struct agent_shared *shared = link->shared;
    if (!shared->has_watched || link->is_damaged) return;
    for (size_t first = 0; first < AGENT_WATCH_COUNT; first += AGENT_WATCH_WAYS) {
        size_t used = 0;
        for (size_t slot = first; slot < first + AGENT_WATCH_WAYS; slot++)
            used += shared->watch_keys[slot] != 0;
        uint64_t lasting_ns = used > CROWD ? CROWDED_LASTING_NS : LASTING_NS;
        for (size_t slot = first; used && slot < first + AGENT_WATCH_WAYS; slot++) {
            uint64_t key = shared->watch_keys[slot];
            uint64_t age_ns = agent_watch_state(key) == AGENT_WATCH_HELD ? lasting_ns : 0;
            if (is_filled(key) && shared->watched[slot].record.time_ns + age_ns < drained_ns)
                take(shared, slot, key, handle, context);
        }
    }
}

void agent_watch_empty(struct agent_link *link, uint32_t program, uint64_t until_ns,
                       agent_watch_handler *handle, void *context) {
    struct agent_shared *shared = link->shared;
    if (!shared->has_watched || link->is_damaged) return;
    for (size_t slot = 0; slot < AGENT_WATCH_COUNT; slot++) {
        uint64_t key = shared->watch_keys[slot];
        if (is_filled(key) && agent_watch_is_of(key, program) &&
            shared->watched[slot].record.time_ns < until_ns)
            take(shared, slot, key, handle, context);
    }
}

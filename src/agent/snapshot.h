/* Sends a record with the calling thread's registers and stack, for the recorder to unwind. Nothing
 * is unwound here, so bad unwind data cannot crash the program. The mappings go ahead of it
 * whenever they may have changed, so the stack is right even if the process is gone by then. */
#pragma once

#include "agent/allocator.h"
#include "agent/protocol.h"

#include <link.h>

extern AGENT_HIDDEN _Atomic uint32_t snapshot_maps_version;
extern AGENT_HIDDEN const struct r_debug *snapshot_loader;

void snapshot_find_loader(void);

/* The loader allocates after it has mapped a library, and before any of it runs. */
AGENT_INLINE void snapshot_watch_loader(const void *caller) {
    if (AGENT_UNLIKELY((uintptr_t)caller - allocator.loader_start < allocator.loader_size) &&
        snapshot_loader->r_state != RT_CONSISTENT)
        snapshot_maps_version++;
}

/* Sends the mappings, if they may have changed. */
void snapshot_update_maps(void);

/* Not with memcpy, in whose place a sanitizer may have put one that objects to reading a stack. */
void snapshot_copy_lines(void *to, const void *from, size_t count);

struct snapshot_receipt {
    uint64_t time_ns;
    size_t cost_bytes; /* The size of a stack that would have cost as much. */
};

/* Takes the kind, the address, the size and what follows them from `about`. */
struct snapshot_receipt snapshot_send(const struct agent_record *about);
/* Sends a record, and a stack that was copied earlier, as they are. */
void snapshot_send_held(const struct agent_record *record, const struct agent_stack *stack,
                        const void *lines);

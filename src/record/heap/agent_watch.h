/* The recorder's side of the slots in which the library holds the stacks of young blocks. */
#pragma once

#include "record/heap/agent_link.h"

/* Copies, which the program cannot change. `freed_ns` is 0 for a block that is still there. */
typedef void agent_watch_handler(void *context, const struct agent_record *record,
                                 const struct agent_stack *stack, struct stack_view *view,
                                 uint64_t freed_ns);

/* Takes the blocks that have lasted, and those that were freed and yet are samples. The lanes must
 * have been read up to `drained_ns`. */
void agent_watch_collect(struct agent_link *link, uint64_t drained_ns, agent_watch_handler *handle,
                         void *context);

/* Takes all of one program's from before `until_ns`, however young. */
void agent_watch_empty(struct agent_link *link, uint32_t program, uint64_t until_ns,
                       agent_watch_handler *handle, void *context);

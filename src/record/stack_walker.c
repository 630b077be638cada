#include "record/stack_walker.h"

#include "base/memory.h"

#include "record/heap/agent_frames.h"

/* The most that the preloaded library has on the stack when it sends one. */
enum { AGENT_FRAME_COUNT = 4 };

static enum store_marker marker_for(enum unwind_end end) {
    switch (end) {
    case UNWIND_STACK_UNREADABLE: return STORE_MARKER_STACK_UNREADABLE;
    case UNWIND_UNKNOWN_REGISTER: return STORE_MARKER_UNKNOWN_REGISTER;
    case UNWIND_BAD_FRAME: return STORE_MARKER_BAD_FRAME;
    case UNWIND_DEPTH_LIMIT: return STORE_MARKER_DEPTH_LIMIT;
    default: return STORE_MARKER_NO_UNWIND_DATA;
    }
}

static enum trust confirm(struct stack_walker *walker, const struct address_space *space,
                          struct event_stack *stack, bool complete, bool needs_stillness) {
    if (!stack->confirm) return TRUST_CERTAIN;
    walker->code_addresses.count = 0;
    if (stack->wants_code_addresses) {
        const struct module *previous = NULL;
        VECTOR_FOR_EACH (frame, &walker->frames) {
            if (frame->module == previous) continue;
            previous = frame->module;
            VECTOR_FOR_EACH (mapping, space) {
                uint64_t address = unwind_frame_site(*frame)->address + mapping->bias;
                if (mapping->module == previous && address >= mapping->start &&
                    address < mapping->end)
                    VECTOR_PUSH(&walker->code_addresses, address);
            }
        }
    }
    return stack->confirm(
        stack, &(struct stack_walk){walker->code_addresses.items, walker->code_addresses.count,
                                    complete, walker->frames.outermost_address, needs_stillness});
}

static uint32_t location_of(struct stack_walker *walker, struct unwind_frame frame, pid_t tid) {
    struct site *site = unwind_frame_site(frame);
    if (site->tag != ID_NONE) return site->tag;
    uint32_t image = images_define(walker->images, frame.module->owner, tid);
    struct store_location location = {STORE_LOCATION_CODE, image, site->address,
                                      site->function_address};
    if (site->is_vague) {
        location.kind = STORE_LOCATION_FUNCTION;
        location.address = site->function_address;
        return site->tag = stack_table_intern_location(walker->stacks, location);
    }
    return site->tag = stack_table_add_location(walker->stacks, location);
}

static uint32_t add_kernel_frames(struct stack_walker *walker, uint32_t id,
                                  const struct event_stack *stack) {
    if (!stack->kernel_frame_count) return id;
    if (!walker->kernel)
        walker->kernel = images_add_fileless(walker->images, STORE_IMAGE_KERNEL, NULL, 0);
    uint32_t image = images_define(walker->images, walker->kernel, 0);
    for (size_t i = stack->kernel_frame_count; i-- > 0;) {
        uint64_t address = stack->kernel_frames[i] - (i > 0);
        struct store_location location = {STORE_LOCATION_CODE, image, address, address};
        id = stack_table_intern(walker->stacks, id,
                                stack_table_intern_location(walker->stacks, location));
    }
    return id;
}

static uint32_t root_for(struct stack_walker *walker, enum unwind_end end) {
    return end == UNWIND_ROOT ? ID_NONE
                              : stack_table_mark(walker->stacks, ID_NONE, marker_for(end));
}

static uint32_t intern_frames(struct stack_walker *walker, enum unwind_end end, pid_t tid) {
    struct stack_table *stacks = walker->stacks;
    uint32_t id = root_for(walker, end);
    for (size_t i = walker->frames.count; i-- > 0;)
        id = stack_table_intern(stacks, id, location_of(walker, walker->frames.items[i], tid));
    if (!walker->frames.count && end != UNWIND_ROOT)
        id = stack_table_mark(stacks, id, STORE_MARKER_UNKNOWN_CODE);
    return id;
}

/* The stack with a language's own frames in it. */
static uint32_t intern_with_runtime(struct stack_walker *walker, const struct address_space *space,
                                    enum unwind_end end, pid_t tid) {
    struct runtime_stacks *runtimes = &walker->runtimes;
    const struct runtime_stack *stack = &runtimes->stack;
    runtime_stacks_resolve(runtimes, space);

    if (stack->frames.count > walker->max_frames || stack->end == RUNTIME_DEPTH_LIMIT)
        end = UNWIND_DEPTH_LIMIT;
    else if (stack->end == RUNTIME_MOVED) end = UNWIND_STACK_UNREADABLE;
    else if (stack->end == RUNTIME_BROKEN) end = UNWIND_BAD_FRAME;
    uint32_t id = root_for(walker, end);
    for (size_t i = MIN(stack->frames.count, walker->max_frames); i-- > 0;) {
        const struct runtime_frame *frame = &stack->frames.items[i];
        uint32_t location =
            frame->place
                ? runtime_stacks_locate(runtimes, walker->images, walker->stacks, frame->place)
                : location_of(walker, walker->frames.items[frame->native], tid);
        id = stack_table_intern(walker->stacks, id, location);
    }
    return id;
}

struct walked_stack stack_walker_walk(struct stack_walker *walker, struct address_space *space,
                                      pid_t tid, struct event_stack *stack, bool between_programs) {
    enum unwind_end end = UNWIND_ROOT;
    walker->frames.count = 0;
    walker->frames.is_inferred = false;
    struct unwind_request request = {stack->cpu,        space->items, space->count,
                                     &stack->registers, stack->view,  walker->max_frames};
    if (stack->cpu) {
        end = unwind_stack(&request, &walker->frames);
        if (between_programs && !walker->frames.count) end = UNWIND_ROOT;
    }
    bool has_runtime = runtime_stacks_read(&walker->runtimes, space, tid, &request, &walker->frames,
                                           stack->is_still);
    enum trust trust =
        confirm(walker, space, stack, end == UNWIND_ROOT && walker->frames.count, has_runtime);
    if (trust == TRUST_NONE) return (struct walked_stack){ID_NONE};
    struct stack_table *stacks = walker->stacks;
    if (walker->images->has_agent && !has_runtime) agent_frames_fold(&walker->frames);
    uint32_t id = has_runtime ? intern_with_runtime(walker, space, end, tid)
                              : intern_frames(walker, end, tid);
    runtime_stacks_write_notes(&walker->runtimes, stacks->writer, stack->will_be_still);
    id = add_kernel_frames(walker, id, stack);
    if (id == ID_NONE) id = stack_table_mark(stacks, id, STORE_MARKER_SYSTEM);
    return (struct walked_stack){id, trust == TRUST_INFERRED || walker->frames.is_inferred};
}

uint32_t stack_walker_walk_request(struct stack_walker *walker, const struct address_space *space,
                                   pid_t tid, const struct event_stack *stack) {
    struct unwind_request request = {stack->cpu,   space->items,
                                     space->count, &stack->registers,
                                     stack->view,  walker->max_frames + AGENT_FRAME_COUNT};
    enum unwind_end end = unwind_stack(&request, &walker->frames);
    agent_frames_drop(&walker->frames);
    if (walker->frames.count > walker->max_frames) end = UNWIND_DEPTH_LIMIT;
    walker->frames.count = MIN(walker->frames.count, walker->max_frames);
    return intern_frames(walker, end, tid);
}

void stack_walker_free(struct stack_walker *walker) {
    runtime_stacks_free(&walker->runtimes);
    VECTOR_FREE(&walker->frames);
    VECTOR_FREE(&walker->code_addresses);
}

#include "sampler/live_stack.h"

#include "base/clock.h"
#include "base/memory.h"
#include "sampler/proc.h"

enum { FIRST_READ_BYTES = 4096, SAVED_REGISTER_BYTES = 256, PAGE_BYTES = 4096 };

static bool read_from(struct live_stack *stack, uint64_t start) {
    /* Pages are the unit of cost, so a read ends where one does. */
    size_t size = stack->next_size - start % PAGE_BYTES + PAGE_BYTES;
    ssize_t got = proc_read_memory(stack->tid, start, stack->buffer, MIN(size, LIVE_STACK_BYTES));
    stack->view.start = start;
    stack->view.bytes = stack->buffer;
    stack->view.size = (size_t)MAX(got, 0);
    return got > 0;
}

static bool move(struct stack_view *view, uint64_t address, size_t size) {
    struct live_stack *stack = CONTAINER_OF(view, struct live_stack, view);
    /* A frame's saved registers lie just below its return address, which is read first. */
    if (!read_from(stack, address - SAVED_REGISTER_BYTES)) read_from(stack, address);
    stack->read_ns = clock_now_ns();
    stack->next_size = MIN(4 * stack->next_size, LIVE_STACK_BYTES);

    return stack_view_holds(view, address, size);
}

static bool peek(struct stack_view *view, uint64_t address, uint64_t *value) {
    struct live_stack *stack = CONTAINER_OF(view, struct live_stack, view);
    return proc_read_memory(stack->tid, address, value, sizeof *value) == sizeof *value;
}

void live_stack_begin(struct live_stack *stack, pid_t tid) {
    stack->view = (struct stack_view){.move = move, .peek = peek};
    stack->tid = tid;
    stack->next_size = FIRST_READ_BYTES;
    stack->read_ns = 0;
}

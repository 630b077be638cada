/* A window on a thread's stack, which is all that the unwinder sees of its memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct stack_view {
    uint64_t start;
    const uint8_t *bytes;
    size_t size;
    /* Moves the window so that it holds `size` bytes at `address`. NULL if it cannot move. */
    bool (*move)(struct stack_view *view, uint64_t address, size_t size);
    /* Reads eight bytes from elsewhere, and leaves the window alone. May be NULL. */
    bool (*peek)(struct stack_view *view, uint64_t address, uint64_t *value);
};

static inline bool stack_view_holds(const struct stack_view *view, uint64_t address, size_t size) {
    return view->size >= size && address - view->start <= view->size - size;
}

/* Reads an unsigned integer of up to eight bytes. */
static inline bool stack_view_read(struct stack_view *view, uint64_t address, size_t size,
                                   uint64_t *value) {
    if (!stack_view_holds(view, address, size) && !(view->move && view->move(view, address, size)))
        return false;
    const uint8_t *bytes = view->bytes + (address - view->start);
    *value = 0;
    /* Apart, so that the usual size is one load. */
    if (size == sizeof *value) memcpy(value, bytes, sizeof *value);
    else memcpy(value, bytes, size);
    return true;
}

/* Reads eight bytes that are not on the stack. */
static inline bool stack_view_peek(struct stack_view *view, uint64_t address, uint64_t *value) {
    return view->peek ? view->peek(view, address, value)
                      : stack_view_read(view, address, sizeof *value, value);
}

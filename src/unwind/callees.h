/* The functions that may be running in the frame that an ARM64 call has made: its target, and those
 * that this leaves for by jumps, through stubs and across libraries. */
#pragma once

#include "unwind/body.h"
#include "unwind/walk.h"

enum { CALLEES_MAX_COUNT = 24 };

struct callee {
    const struct unwind_mapping *mapping;
    const struct body *body;
};

struct callees {
    struct callee items[CALLEES_MAX_COUNT];
    size_t count;
    bool is_open; /* A pointer is involved, so there may be any others. */
};

/* For a call in `mapping`. Slots are read from the memory that `walk` sees. */
void callees_of_exit(const struct walk *walk, const struct unwind_mapping *mapping,
                     const struct body_exit *call, struct callees *callees);

/* For the call that the walk's present frame is in. */
void callees_of_frame(const struct walk *walk, struct callees *callees);

/* Whether one of them has the code of the walk's present frame. */
bool callees_include(const struct callees *callees, const struct walk *walk);

/* A depth-first walk through the frames of stacks, written down so that it can be replayed. */
#pragma once

#include "profile/profile.h"

/* Enters a frame, ends a stack in the innermost frame, and leaves frames. Each part is optional. */
struct step {
    uint32_t site;   /* Or ID_NONE. */
    uint32_t ending; /* A stack, or what steps_narrow made of it. Or ID_NONE. */
    uint32_t leaves;
};

struct steps {
    VECTOR(struct step) all;
    uint32_t most_frames; /* That are entered at once. */
};

/* Through the first `stack_count` stacks, inlined frames too. Callers that stacks share are entered
 * once. Hidden sites, which may be NULL, are passed over, but a stack that has no others keeps its
 * innermost. */
struct steps steps_new(const struct profile *profile, uint32_t stack_count, const bool *hidden);
/* Puts `endings[stack]` for each stack, and leaves out all that leads to ID_NONE alone. */
struct steps steps_narrow(const struct steps *steps, const uint32_t *endings);
void steps_free(struct steps *steps);

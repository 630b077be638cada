#include "query/steps.h"

#include "base/cleanup.h"
#include "base/memory.h"

enum { LOOK_AHEAD = 8 };

/* Going by sizes, and not from each stack to the next, lets the cache misses overlap. */
static uint32_t *order_stacks(const struct store_stack *stacks, uint32_t count) {
    uint32_t *order = memory_allocate(count + 3 * (size_t)LOOK_AHEAD, sizeof *order);
    /* The size of a stack's subtree, and later the place of its next child. */
    AUTO_FREE uint32_t *places = memory_allocate(count, sizeof *places);
    for (uint32_t i = count; i-- > 0;) {
        places[i]++;
        if (stacks[i].parent != ID_NONE) places[stacks[i].parent] += places[i];
    }
    for (uint32_t i = 0, total = 0; i < count; i++) {
        uint32_t size = places[i];
        uint32_t *next = stacks[i].parent == ID_NONE ? &total : &places[stacks[i].parent];
        order[*next] = i;
        places[i] = *next + 1;
        *next += size;
    }
    return order;
}

__attribute__((always_inline)) static inline void fetch_ahead(const struct profile *profile,
                                                              const uint32_t *order) {
    __builtin_prefetch(&profile->stacks.items[order[3 * (size_t)LOOK_AHEAD]]);
    __builtin_prefetch(&profile_stack_leaf(profile, order[2 * (size_t)LOOK_AHEAD])->first_frame);
    __builtin_prefetch(
        &profile->frames.items[profile_stack_leaf(profile, order[LOOK_AHEAD])->first_frame]);
}

/* Returns how many frames are entered after it, where `frames` were before. */
static uint32_t enter_stack(struct steps *steps, const struct profile *profile, const bool *hidden,
                            uint32_t stack, uint32_t frames) {
    const struct profile_location *leaf = profile_stack_leaf(profile, stack);
    uint32_t site = ID_NONE, entered = 0;
    for (uint32_t i = 0; i < leaf->frame_count; i++) {
        site = profile_location_site(profile, leaf, i);
        if (hidden && hidden[site]) continue;
        VECTOR_PUSH(&steps->all, {site, ID_NONE});
        entered++;
    }
    if (entered) VECTOR_LAST(&steps->all).ending = stack;
    else if (frames) VECTOR_PUSH(&steps->all, {ID_NONE, stack});
    /* With no caller to be charged, the time stays with the frame that it ended in. */
    else VECTOR_PUSH(&steps->all, {site, stack, 1});
    steps->most_frames = MAX(steps->most_frames, MAX(frames + entered, 1));
    return frames + entered;
}

struct steps steps_new(const struct profile *profile, uint32_t stack_count, const bool *hidden) {
    struct steps steps = {0};
    VECTOR_RESERVE(&steps.all, stack_count);
    AUTO_FREE uint32_t *order = order_stacks(profile->stacks.items, stack_count);
    struct open_stack {
        uint32_t stack, frames;
    };
    VECTOR(struct open_stack) open = {0};
    VECTOR_PUSH(&open, {ID_NONE});
    for (uint32_t i = 0; i < stack_count; i++) {
        fetch_ahead(profile, order + i);
        uint32_t frames = VECTOR_LAST(&open).frames;
        while (VECTOR_LAST(&open).stack != profile->stacks.items[order[i]].parent) open.count--;
        if (i) VECTOR_LAST(&steps.all).leaves += frames - VECTOR_LAST(&open).frames;
        frames = enter_stack(&steps, profile, hidden, order[i], VECTOR_LAST(&open).frames);
        VECTOR_PUSH(&open, {order[i], frames});
    }
    if (stack_count) VECTOR_LAST(&steps.all).leaves += VECTOR_LAST(&open).frames;
    VECTOR_FREE(&open);
    return steps;
}

struct steps steps_narrow(const struct steps *steps, const uint32_t *endings) {
    struct step *kept = memory_resize(NULL, steps->all.count, sizeof *kept);
    size_t count = 0, needed = 0; /* The steps from `needed` on have only entered frames. */
    VECTOR_FOR_EACH (step, &steps->all) {
        uint32_t ending = step->ending == ID_NONE ? ID_NONE : endings[step->ending];
        kept[count] = (struct step){step->site, ending};
        count += (step->site & ending) != ID_NONE;
        if (ending != ID_NONE) needed = count;
        size_t dropped = MIN(step->leaves, count - needed);
        count -= dropped;
        if (count) kept[count - 1].leaves += step->leaves - dropped;
    }
    return (struct steps){{kept, count, steps->all.count}, steps->most_frames};
}

void steps_free(struct steps *steps) {
    VECTOR_FREE(&steps->all);
}

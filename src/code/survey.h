/* What the advice rules share: whose line a stack is charged to, which loop it is in, and the way
 * to propose a piece of advice. A rule gathers findings, and proposes those that hold up.
 *
 * Shares within a function's code are judged by samples, because waiting for a CPU is added to the
 * time of whichever sample is nearest. */
#pragma once

#include "code/advice.h"
#include "code/atlas.h"

#define SURVEY_LEAST_PERCENT 2.0

/* One frame of a stack's last location, counted from the outermost. `stack` may be ID_NONE. */
struct frame {
    uint32_t stack, index;
};

struct loop_point {
    const struct routine *routine; /* NULL if there is no loop. */
    uint32_t loop, instruction;
};

#define SCOPE_LOOP ((struct scope){"loop", "the loop"})

struct proposal {
    struct spot spot;
    struct cost evidence;  /* The time that shows the problem. */
    struct scope scope;    /* Zeroed for the line alone. */
    const bool *locations; /* Those that the scope has beyond the line, or NULL. */
    struct loop_point loop;
    /* If the change would do away with many short calls, one of them. See `survey_propose`. */
    const struct frame *call;
    bool enters_kernel; /* Then the kernel time that has no line may be its too. */
};

struct proposed {
    struct advice advice;
    struct cost evidence;
    struct loop_point loop;
    size_t rule_order;
};

struct survey {
    /* Rules judge the code by all that its threads do, since a part can look quite unlike the
     * whole:
     * --focus may hide all but one of a call's targets. The selection says what is worth advice. */
    struct atlas atlas;
    const struct weights *selected;
    const struct profile *profile;
    uint64_t whole_ns;
    struct frame *own_frames; /* For each stack, the innermost of the user's own code. */
    bool *is_helper;          /* For each of the profile's code: see code/atomic_helpers.h. */
    bool *is_dense;           /* For each location: see `survey_is_dense`. */
    bool *is_spin;            /* For each location, whether it is known to wait for a spin lock. */
    struct cost *instruction_costs; /* For each location: see `survey_instruction_cost`. */
    const char *rule;
    size_t rule_order;
    VECTOR(struct proposed) proposed;
};

struct survey survey_new(const struct weights *context, const struct weights *selected);
/* Frees all but the texts of what was proposed. */
void survey_free(struct survey *survey);

/* Whether a cost is large enough, and was seen often enough, to advise on. */
bool survey_is_enough(const struct survey *survey, struct cost cost);
/* A cheap test of whether a cost could be a part of one that is enough. */
bool survey_is_notable(const struct survey *survey, struct cost cost);
/* Whether the code close to a location has enough time, with that of its direct callees, for a
 * short loop there to get advice. It saves decoding large functions whose time is spread thin. */
bool survey_is_dense(const struct survey *survey, uint32_t location);
/* The time of a stack's last instruction. That of an atomic helper goes to its call. */
struct cost survey_instruction_cost(const struct survey *survey, uint32_t stack);
double survey_percent(const struct survey *survey, struct cost cost);

uint32_t survey_site(const struct survey *survey, struct frame frame);
struct spot survey_spot(const struct survey *survey, uint32_t site);
/* The user's own line that an instruction of a location's routine was made from. It has no name if
 * the instruction is a library's. */
struct spot survey_spot_of_instruction(const struct survey *survey, uint32_t location,
                                       struct atlas_point point);
/* The user's own frame outside a stack's last location, or outside a frame. */
struct frame survey_own_caller(const struct survey *survey, uint32_t stack);
struct frame survey_own_outer(const struct survey *survey, struct frame frame);
/* The user's own frame at a stack's last location or at its caller's. It may be no frame. */
struct frame survey_own_near(const struct survey *survey, uint32_t stack);
/* What the line of an own frame calls on the way to `stack`. NULL if that is the frame's own. */
const char *survey_entry_name(struct survey *survey, struct frame own, uint32_t stack);
/* Sets each location that is on a line. */
void survey_mark_line(const struct survey *survey, const struct spot *spot, bool *locations);
/* The time of the stacks that hold a line, or any of the `locations`, which may be NULL. */
struct cost survey_cost(const struct survey *survey, const struct spot *spot,
                        const bool *locations);

/* The innermost loop around a stack's last location, within that many of its frames. */
struct loop_point survey_loop(struct survey *survey, uint32_t stack, size_t frame_count);

/* Flags each location in a loop. The caller frees the result. */
bool *survey_mark_loop(struct survey *survey, struct loop_point point);
/* A short loop with none inside it. Its instructions overlap in the CPU, so a change to one of its
 * lines also saves time that was sampled on the others. */
bool survey_is_tight(struct loop_point point);

/* Takes both texts. The proposal is dropped unless its evidence is enough.
 *
 * The instructions between short calls run faster once the calls are gone: laps overlap in the CPU,
 * values stay in registers, and branches are predicted. So where such calls outweigh the rest of
 * their loop or function, the scope takes in that rest, but for its other calls. */
void survey_propose(struct survey *survey, const struct proposal *proposal, char *evidence,
                    char *remedy);

static inline uint32_t survey_location(const struct survey *survey, uint32_t stack) {
    return survey->profile->stacks.items[stack].location;
}

static inline uint32_t survey_parent(const struct survey *survey, uint32_t stack) {
    return survey->profile->stacks.items[stack].parent;
}

/* The function, not an inlined one, that a stack ends in. */
static inline const struct profile_function *survey_function(const struct survey *survey,
                                                             uint32_t stack) {
    return profile_site_function(survey->profile, survey_site(survey, (struct frame){stack, 0}));
}

static inline const struct routine_loop *survey_loop_of(struct loop_point point) {
    return &point.routine->loops.items[point.loop];
}

/* Steps `stack` through those that have time. */
#define SURVEY_FOR_EACH_STACK(stack, survey)                                                       \
    for (uint32_t stack = 0; stack < (survey)->profile->stacks.count; stack++)                     \
        if ((survey)->atlas.below[stack].time_ns)

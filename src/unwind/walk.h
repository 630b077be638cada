/* A walk in progress, shared by the steps that need only rules and those that have to search. */
#pragma once

#include "unwind/unwind.h"

struct walk {
    const struct unwind_request *request;
    struct frame frame;
    struct unwind_frame at;
    const struct unwind_mapping *mapping; /* Of `at`. */
    uint64_t address_mask; /* The other bits of an ARM64 return address may hold its signature. */
    unsigned stack_switches;
    unsigned search_depth; /* Searches under way that this walk is a trial of. */
    bool is_inferred;
};

static inline const struct unwind_mapping *walk_find_mapping(const struct walk *walk,
                                                             uint64_t address) {
    return unwind_find_mapping(walk->request->mappings, walk->request->mapping_count, address);
}

/* Moves to a return address, and leaves the stack pointer as it is. False if it is none. */
bool walk_return_to(struct walk *walk, uint64_t address);

/* Moves to the caller by `rule`, and checks that it is one. After UNWIND_UNKNOWN_REGISTER the walk
 * is as it was; after another failure it is of no further use. */
enum unwind_end walk_step_by(struct walk *walk, const struct rule *rule);

/* Moves to the caller by whatever means the site needs. */
enum unwind_end walk_step(struct walk *walk);

/* The step where the site has no unwind data. */
enum unwind_end walk_step_unaided(struct walk *walk);

/* The step by `rule`, which needs a register that is not known. */
enum unwind_end walk_step_recovering(struct walk *walk, const struct rule *rule);

/* The step by `rule`, which needs a link register that is not known. */
enum unwind_end walk_step_from_leaf(struct walk *walk, const struct rule *rule);

/* The step by ARM64's frame pointer. */
enum unwind_end walk_step_by_frame_record(struct walk *walk);

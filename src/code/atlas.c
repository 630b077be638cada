#include "code/atlas.h"

#include "base/cleanup.h"
#include "base/id_array.h"
#include "code/atomic_helpers.h"

struct cost atlas_self(const struct atlas *atlas, uint32_t stack) {
    const struct tally *tally = weights_of_stack(atlas->weights, stack);
    return tally ? (struct cost){tally->total_ns, tally->samples} : (struct cost){0};
}

uint32_t atlas_next_below(const struct atlas *atlas, uint32_t root, uint32_t stack) {
    if (atlas->first_child[stack] != ID_NONE) return atlas->first_child[stack];
    while (stack != root && atlas->next_sibling[stack] == ID_NONE)
        stack = atlas->profile->stacks.items[stack].parent;
    return stack == root ? ID_NONE : atlas->next_sibling[stack];
}

static void link_stacks(struct atlas *atlas) {
    for (uint32_t id = (uint32_t)atlas->profile->stacks.count; id-- > 0;) {
        const struct store_stack *stack = &atlas->profile->stacks.items[id];
        cost_add(&atlas->below[id], atlas_self(atlas, id));
        if (!atlas->below[id].time_ns) continue;
        cost_add(&atlas->by_location[stack->location], atlas->below[id]);
        cost_add(&atlas->self_by_location[stack->location], atlas_self(atlas, id));
        cost_add(&atlas->near_by_location[stack->location], atlas_self(atlas, id));
        atlas->next_stack[id] = atlas->first_stack[stack->location];
        atlas->first_stack[stack->location] = id;
        if (stack->parent == ID_NONE) continue;
        cost_add(&atlas->below[stack->parent], atlas->below[id]);
        cost_add(&atlas->near_by_location[atlas->profile->stacks.items[stack->parent].location],
                 atlas_self(atlas, id));
        atlas->next_sibling[id] = atlas->first_child[stack->parent];
        atlas->first_child[stack->parent] = id;
    }
}

/* Merged builds that have no build id share an image. Where their code overlaps, neither is right
 * for all of the samples. */
uint32_t atlas_find_code(const struct atlas *atlas, uint32_t image, uint64_t address) {
    uint32_t found = ID_NONE;
    for (uint32_t id = 0; id < atlas->profile->code.count; id++) {
        const struct profile_code *code = &atlas->profile->code.items[id];
        if (code->image != image || address - code->stored.address >= code->stored.size) continue;
        if (found != ID_NONE && !*atlas->profile->images.items[image].file.build_id) return ID_NONE;
        if (found == ID_NONE) found = id;
    }
    return found;
}

/* Most locations share their function, and so their answer, with another. */
static void place_locations(struct atlas *atlas) {
    CLEANUP(id_map_free) struct id_map seen = {0};
    const struct profile_location *locations = atlas->profile->locations.items;
    for (uint32_t id = 0; id < atlas->profile->locations.count; id++) {
        const struct store_location *at = &locations[id].code;
        if (at->image == ID_NONE || atlas->first_stack[id] == ID_NONE) continue;
        uint32_t twin = id_map_intern(&seen, at->function_address, id);
        uint32_t code = atlas->code_of_location[twin];
        const struct store_code *stored =
            code == ID_NONE ? NULL : &atlas->profile->code.items[code].stored;
        bool is_same = twin != id && locations[twin].code.image == at->image &&
                       (!stored || at->address - stored->address < stored->size);
        atlas->code_of_location[id] =
            is_same ? code : atlas_find_code(atlas, at->image, at->address);
    }
}

struct atlas atlas_new(const struct weights *weights) {
    const struct profile *profile = weights_profile(weights);
    struct atlas atlas = {
        .weights = weights,
        .profile = profile,
        .below = memory_allocate(profile->stacks.count, sizeof(struct cost)),
        .by_location = memory_allocate(profile->locations.count, sizeof(struct cost)),
        .self_by_location = memory_allocate(profile->locations.count, sizeof(struct cost)),
        .near_by_location = memory_allocate(profile->locations.count, sizeof(struct cost)),
        .code_of_location = id_array_new(profile->locations.count),
        .first_stack = id_array_new(profile->locations.count),
        .next_stack = id_array_new(profile->stacks.count),
        .first_child = id_array_new(profile->stacks.count),
        .next_sibling = id_array_new(profile->stacks.count),
        .routines = memory_allocate(profile->code.count, sizeof(struct routine *)),
    };
    link_stacks(&atlas);
    place_locations(&atlas);
    return atlas;
}

void atlas_free(struct atlas *atlas) {
    for (size_t i = 0; i < atlas->profile->code.count; i++) {
        if (atlas->routines[i]) routine_free(atlas->routines[i]);
        free(atlas->routines[i]);
    }
    free(atlas->routines);
    free(atlas->below);
    free(atlas->by_location);
    free(atlas->self_by_location);
    free(atlas->near_by_location);
    free(atlas->code_of_location);
    free(atlas->first_stack);
    free(atlas->next_stack);
    free(atlas->first_child);
    free(atlas->next_sibling);
}

static uint32_t instruction_at(const struct atlas *atlas, const struct routine *routine,
                               uint32_t location) {
    const struct store_location *at = &atlas->profile->locations.items[location].code;
    return at->kind == STORE_LOCATION_CODE ? routine_find(routine, at->address) : ID_NONE;
}

/* A stack that ends in the routine being weighed. */
struct visit {
    uint32_t instruction;
    uint32_t outer; /* The visit of its nearest caller that is in the routine too, or ID_NONE. */
};

/* Adds a visit's time to whatever none of the outer visits has counted it in. */
static void add_total(struct routine *routine, const struct visit *visits, struct visit visit,
                      struct cost cost) {
    if (visit.outer == ID_NONE) cost_add(&routine->total, cost);
    if (visit.instruction == ID_NONE) return;
    struct routine_instruction *instruction = &routine->instructions.items[visit.instruction];
    uint32_t counted = ID_NONE; /* The innermost loop that an outer visit is in too. */
    for (uint32_t outer = visit.outer; outer != ID_NONE; outer = visits[outer].outer) {
        uint32_t other = visits[outer].instruction, loop = instruction->loop;
        if (other == visit.instruction) return;
        while (other != ID_NONE && loop != counted && !routine_loop_holds(routine, loop, other))
            loop = routine->loops.items[loop].parent;
        if (other != ID_NONE) counted = loop;
    }
    cost_add(&instruction->total, cost);
    for (uint32_t at = instruction->loop; at != counted; at = routine->loops.items[at].parent)
        cost_add(&routine->loops.items[at].total, cost);
}

static void add_self(struct routine *routine, uint32_t instruction, struct cost cost) {
    cost_add(&routine->self, cost);
    if (instruction == ID_NONE) return;
    cost_add(&routine->instructions.items[instruction].self, cost);
    for (uint32_t at = routine->instructions.items[instruction].loop; at != ID_NONE;
         at = routine->loops.items[at].parent)
        cost_add(&routine->loops.items[at].self, cost);
}

static void weigh(const struct atlas *atlas, uint32_t code, struct routine *routine) {
    const struct profile *profile = atlas->profile;
    AUTO_FREE uint32_t *nearest = id_array_new(profile->stacks.count);
    VECTOR(struct visit) visits = {0};
    VECTOR_RESERVE(&visits, 1);
    for (uint32_t id = 0; id < profile->stacks.count; id++) {
        const struct store_stack *stack = &profile->stacks.items[id];
        if (stack->parent != ID_NONE) nearest[id] = nearest[stack->parent];
        if (atlas->code_of_location[stack->location] != code || !atlas->below[id].time_ns) continue;
        struct visit visit = {instruction_at(atlas, routine, stack->location), nearest[id]};
        add_self(routine, visit.instruction, atlas_self(atlas, id));
        add_total(routine, visits.items, visit, atlas->below[id]);
        nearest[id] = (uint32_t)visits.count;
        VECTOR_PUSH(&visits, visit);
    }
    VECTOR_FREE(&visits);
}

const struct routine *atlas_routine(struct atlas *atlas, uint32_t code) {
    if (atlas->routines[code]) return atlas->routines[code];
    struct routine *routine = atlas->routines[code] = memory_allocate(1, sizeof *routine);
    *routine = routine_decode(&atlas->profile->code.items[code]);
    atomic_helpers_mark_calls(atlas, routine);
    weigh(atlas, code, routine);
    return routine;
}

struct atlas_point atlas_point(struct atlas *atlas, uint32_t location) {
    uint32_t code = atlas->code_of_location[location];
    const struct routine *routine = code == ID_NONE ? NULL : atlas_routine(atlas, code);
    if (!routine || !routine->set) return (struct atlas_point){NULL, ID_NONE};
    return (struct atlas_point){routine, instruction_at(atlas, routine, location)};
}

static int compare_callees(const void *first, const void *second) {
    const struct atlas_callee *a = first, *b = second;
    if (a->total.time_ns != b->total.time_ns) return a->total.time_ns < b->total.time_ns ? 1 : -1;
    return a->function > b->function ? 1 : -1;
}

static void add_callee(const struct atlas *atlas, struct atlas_callees *callees, uint32_t stack) {
    const struct profile *profile = atlas->profile;
    const struct profile_location *leaf = profile_stack_leaf(profile, stack);
    if (leaf->code.image == ID_NONE ||
        profile->images.items[leaf->code.image].file.kind == STORE_IMAGE_KERNEL)
        return;
    uint32_t function = profile->sites.items[profile_location_site(profile, leaf, 0)].function;
    size_t at = 0;
    while (at < callees->list.count && callees->list.items[at].function != function) at++;
    if (at == callees->list.count)
        VECTOR_PUSH(&callees->list, {function, profile->stacks.items[stack].location});
    cost_add(&callees->list.items[at].total, atlas->below[stack]);
    cost_add(&callees->list.items[at].self, atlas_self(atlas, stack));
}

struct atlas_callees atlas_callees(const struct atlas *atlas, uint32_t location) {
    struct atlas_callees callees = {0};
    ATLAS_FOR_EACH_STACK (stack, atlas, location)
        for (uint32_t at = atlas->first_child[stack]; at != ID_NONE; at = atlas->next_sibling[at])
            add_callee(atlas, &callees, at);
    if (callees.list.count)
        qsort(callees.list.items, callees.list.count, sizeof *callees.list.items, compare_callees);
    return callees;
}

void atlas_callees_free(struct atlas_callees *callees) {
    VECTOR_FREE(&callees->list);
}

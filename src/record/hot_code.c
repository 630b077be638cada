#include "record/hot_code.h"

#include "record/stack_table.h"

enum {
    REVIEW_SAMPLES = 1500,
    LEAST_SAMPLES = 3,
    /* In thousandths. Advice starts at 2%, and needs the callers' loops as well as the leaves. */
    HOT_SELF = 10,
    HOT_NEAR_CALLER = 15,
    NEAR_FRAMES = 4,
    /* Farther callers are only wanted for listings, so they count for a twentieth. */
    FAR_DISCOUNT = 20,
    FAR_FRAMES = 64,
    /* The samples of a tiny function fall mostly on its caller, and it costs little to store. */
    TINY_BYTES = 96,
};

static void add_weight(struct hot_weight *sum, const struct hot_weight *more, uint64_t divisor) {
    sum->time_ns[0] += more->time_ns[0] / divisor;
    sum->time_ns[1] += more->time_ns[1] / divisor;
    sum->samples += more->samples;
}

void hot_code_weigh(struct hot_code *hot, const struct store_sample *samples, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct store_sample *sample = &samples[i];
        if (sample->flags & STORE_SAMPLE_DERIVED && sample->state != STORE_STATE_SYSTEM) continue;
        struct hot_weight weight = {.samples = 1};
        weight.time_ns[sample->state == STORE_STATE_BLOCKED] = sample->weight_ns;
        uint32_t at = id_map_intern(&hot->stack_places, sample->stack, (uint32_t)hot->stacks.count);
        if (at == hot->stacks.count) VECTOR_PUSH(&hot->stacks, {sample->stack});
        add_weight(&hot->stacks.items[at].weight, &weight, 1);
        add_weight(&hot->whole, &weight, 1);
    }
}

static void find_functions(struct hot_code *hot, const struct stack_table *table) {
    for (size_t id = hot->function_of_location.count; id < table->locations.count; id++) {
        const struct store_location *location = &table->locations.items[id];
        /* Only a kernel's addresses reach the top bits, and its code is not stored. */
        uint64_t key = location->function_address ^ (uint64_t)location->image << 40;
        uint32_t at = id_map_intern(&hot->function_places, key, (uint32_t)hot->functions.count);
        if (at == hot->functions.count) VECTOR_PUSH(&hot->functions, {(uint32_t)id, ID_NONE});
        VECTOR_PUSH(&hot->function_of_location, at);
    }
}

static bool reaches(const struct hot_weight *part, const struct hot_weight *whole,
                    uint64_t thousandths) {
    /* The waits of a program that hardly waits are not hot. */
    uint64_t waiting_ns = whole->time_ns[0] + whole->time_ns[1];
    return part->samples >= LEAST_SAMPLES &&
           (part->time_ns[0] > whole->time_ns[0] / 1000 * thousandths ||
            part->time_ns[1] > waiting_ns / 1000 * thousandths);
}

static struct hot_function *function_of(struct hot_code *hot, const struct stack_node *node) {
    return &hot->functions.items[hot->function_of_location.items[node->location]];
}

static bool is_hot_itself(const struct hot_code *hot, const struct hot_function *function) {
    return reaches(&function->self, &hot->whole, HOT_SELF);
}

/* A caller is near if it is just above a hot function, or above a call into another image. The
 * callers of many lukewarm functions, which are most of a compiler, are not. */
static void spread(struct hot_code *hot, const struct stack_table *table,
                   const struct hot_stack *weighed) {
    const struct stack_node *node = &table->nodes.items[weighed->stack];
    const struct store_location *at = &table->locations.items[node->location];
    struct hot_function *leaf = function_of(hot, node);
    bool is_near_start = at->address - at->function_address < TINY_BYTES;
    leaf->is_large |= !is_near_start;
    leaf->has_hot_caller |= node->parent != ID_NONE &&
                            is_hot_itself(hot, function_of(hot, &table->nodes.items[node->parent]));
    size_t near_end = is_hot_itself(hot, leaf) ? NEAR_FRAMES : is_near_start ? 2 : 0;
    for (size_t depth = 0; depth < FAR_FRAMES; depth++) {
        struct hot_function *function = function_of(hot, node);
        if (table->locations.items[node->location].image != at->image)
            near_end = depth + NEAR_FRAMES;
        at = &table->locations.items[node->location];
        if (function->last_stack != weighed->stack)
            add_weight(&function->total, &weighed->weight, depth < near_end ? 1 : FAR_DISCOUNT);
        function->last_stack = weighed->stack;
        if (node->parent == ID_NONE) break;
        node = &table->nodes.items[node->parent];
    }
}

void hot_code_review(struct hot_code *hot, const struct stack_table *table, bool wholly) {
    if (!hot->stacks.count || (!wholly && hot->whole.samples < REVIEW_SAMPLES)) return;
    find_functions(hot, table);
    VECTOR_FOR_EACH (weighed, &hot->stacks)
        add_weight(&function_of(hot, &table->nodes.items[weighed->stack])->self, &weighed->weight,
                   1);
    VECTOR_FOR_EACH (weighed, &hot->stacks) spread(hot, table, weighed);
    VECTOR_FOR_EACH (function, &hot->functions) {
        bool is_hot = is_hot_itself(hot, function) ||
                      (function->has_hot_caller && !function->is_large) ||
                      reaches(&function->total, &hot->whole, HOT_NEAR_CALLER);
        if (is_hot && !function->is_asked_for && table->namer)
            namer_add_code(table->namer, &table->locations.items[function->location]);
        *function = (struct hot_function){function->location, ID_NONE,
                                          function->is_asked_for || is_hot, function->is_large};
    }
    hot->whole = (struct hot_weight){0};
    hot->stacks.count = 0;
    id_map_free(&hot->stack_places);
}

void hot_code_free(struct hot_code *hot) {
    VECTOR_FREE(&hot->stacks);
    VECTOR_FREE(&hot->functions);
    VECTOR_FREE(&hot->function_of_location);
    id_map_free(&hot->stack_places);
    id_map_free(&hot->function_places);
}

#include "query/tree.h"

#include "base/cleanup.h"
#include "base/huge_pages.h"
#include "base/id_array.h"
#include "query/regions.h"

struct node {
    uint32_t parent; /* An earlier node, or ID_NONE. */
    uint32_t key;
    uint32_t open_frames; /* While it grows. */
    struct row row;
};

struct forest {
    VECTOR(struct node) nodes;
};

static uint32_t add_node(struct forest *forest, uint32_t parent, uint32_t key, uint32_t site) {
    uint32_t depth = parent == ID_NONE ? 0 : forest->nodes.items[parent].row.depth + 1;
    VECTOR_PUSH(&forest->nodes, {parent, key, 0, {site, ID_NONE, depth}});
    return (uint32_t)forest->nodes.count - 1;
}

struct grower {
    const struct profile *profile;
    const struct tree_options *options;
    struct forest forest;
    struct id_map children;
    uint32_t current;
    uint64_t last_call; /* The lines of one function come together, and need one look-up. */
    uint32_t last_callee;
    const uint32_t *keys;     /* Of each site. ID_NONE for those that repeat their functions. */
    VECTOR(uint32_t) callers; /* For each entered frame, the node that was current before it. */
};

/* The node that a recursive call goes back to, or ID_NONE. */
static uint32_t find_recursion(const struct grower *grower, uint32_t key) {
    const struct node *nodes = grower->forest.nodes.items;
    if (grower->options->recursion == TREE_FOLD_NONE) return ID_NONE;
    for (uint32_t at = grower->current; at != ID_NONE; at = nodes[at].parent) {
        if (nodes[at].key == key) return at;
        if (grower->options->recursion == TREE_FOLD_DIRECT) break;
    }
    return ID_NONE;
}

/* A code mark has the line, file and module of its function, and would look like recursion. */
static bool repeats_its_function(const struct grower *grower, uint32_t site) {
    enum grouping by = grower->options->by;
    return by != GROUP_FUNCTION && by != GROUP_NAME &&
           function_is_code_mark(profile_site_function(grower->profile, site));
}

static uint32_t find_callee(struct grower *grower, uint32_t site) {
    uint32_t key = grower->keys[site];
    uint64_t call = id_pair(grower->current, key);
    if (call == grower->last_call) return grower->last_callee;
    uint32_t id = id_map_get(&grower->children, call);
    if (id == ID_NONE) {
        id = find_recursion(grower, key);
        if (id == ID_NONE) id = add_node(&grower->forest, grower->current, key, site);
        id_map_put(&grower->children, call, id);
    }
    grower->last_call = call;
    return grower->last_callee = id;
}

static void enter_frame(void *context, uint32_t site, __attribute__((unused)) uint32_t caller) {
    struct grower *grower = context;
    if (grower->keys[site] == ID_NONE) return;
    uint32_t id = find_callee(grower, site);
    VECTOR_PUSH(&grower->callers, grower->current);
    grower->current = id;
    struct node *node = &grower->forest.nodes.items[id];
    node->open_frames++;
    node->row.repeats = MAX(node->row.repeats, node->open_frames);
}

static void end_stack(void *context, __attribute__((unused)) uint32_t site,
                      const struct tally *tally) {
    struct grower *grower = context;
    struct row *row = &grower->forest.nodes.items[grower->current].row;
    tally_add(&row->tally, tally);
    row->self_ns += tally->total_ns;
}

static void leave_frame(void *context, uint32_t site, __attribute__((unused)) uint32_t caller) {
    struct grower *grower = context;
    if (grower->keys[site] == ID_NONE) return;
    grower->forest.nodes.items[grower->current].open_frames--;
    grower->current = grower->callers.items[--grower->callers.count];
}

/* The top-down tree, where each node's tally is only that of the stacks that end in it. */
static struct forest grow(const struct weights *weights, const struct tree_options *options) {
    struct grower grower = {weights_profile(weights), options, .current = ID_NONE,
                            .last_call = UINT64_MAX};
    AUTO_FREE uint32_t *keys = memory_allocate(grower.profile->sites.count, sizeof *keys);
    for (uint32_t site = 0; site < grower.profile->sites.count; site++)
        keys[site] = repeats_its_function(&grower, site)
                         ? ID_NONE
                         : grouping_key(grower.profile, options->by, site);
    grower.keys = keys;
    /* Not VECTOR_RESERVE: zeroing the room that is never used would make it resident. */
    grower.forest.nodes.capacity = grower.profile->stacks.count;
    grower.forest.nodes.items =
        huge_pages_reserve(grower.forest.nodes.capacity, sizeof(struct node));
    static const struct weights_visitor visitor = {enter_frame, end_stack, leave_frame};
    weights_walk(weights, &visitor, &grower);
    id_map_free(&grower.children);
    VECTOR_FREE(&grower.callers);
    return grower.forest;
}

static void add_callees_to_callers(struct forest *forest) {
    struct node *nodes = forest->nodes.items;
    for (size_t i = forest->nodes.count; i-- > 0;)
        if (nodes[i].parent != ID_NONE)
            tally_add(&nodes[nodes[i].parent].row.tally, &nodes[i].row.tally);
}

static bool strays(const struct tree_options *options, const struct node *node) {
    return node->row.depth < options->path_length && node->key != options->path[node->row.depth];
}

/* The least total that a row beneath the path needs. It is final once the path's end is there. */
static uint64_t find_minimum(const struct forest *forest, const struct tree_options *options,
                             uint64_t whole_ns) {
    uint32_t reached = ID_NONE;
    for (uint32_t i = 0, depth = 0; i < forest->nodes.count && depth < options->path_length; i++) {
        const struct node *node = &forest->nodes.items[i];
        if (node->parent != reached || strays(options, node)) continue;
        reached = i;
        depth++;
        whole_ns = node->row.tally.total_ns;
    }
    uint64_t part_ns = options->least_one_in ? whole_ns / options->least_one_in : 0;
    return MAX(MAX(options->minimum_ns, part_ns), 1);
}

/* A stack on its way from its leaf to its root, through the top-down tree. */
struct climber {
    uint32_t leaf, at;
    uint32_t inverted_parent, key;
};

static int compare_climbers(const void *first, const void *second) {
    const struct climber *a = first, *b = second;
    uint64_t x = id_pair(a->inverted_parent, a->key), y = id_pair(b->inverted_parent, b->key);
    return x != y ? (x > y) - (x < y) : (a->leaf > b->leaf) - (a->leaf < b->leaf);
}

/* Adds one level to the inverted tree. */
static void add_level(const struct forest *top_down, struct forest *inverted,
                      struct climber *climbers, size_t count) {
    const struct node *from = top_down->nodes.items;
    qsort(climbers, count, sizeof *climbers, compare_climbers);
    uint32_t id = ID_NONE;
    for (struct climber *climber = climbers; climber < climbers + count; climber++) {
        const struct row *frame = &from[climber->at].row, *leaf = &from[climber->leaf].row;
        if (id == ID_NONE || inverted->nodes.items[id].key != climber->key ||
            inverted->nodes.items[id].parent != climber->inverted_parent)
            id = add_node(inverted, climber->inverted_parent, climber->key, frame->subject);
        struct row *row = &inverted->nodes.items[id].row;
        tally_add(&row->tally, &leaf->tally);
        if (!row->depth) row->self_ns += leaf->self_ns;
        row->repeats = MAX(row->repeats, frame->repeats);
        climber->inverted_parent = id;
    }
}

/* Moves each climber to its caller. Returns how many go on: not those that have reached a root,
 * nor those whose branch is too light to show. */
static size_t climb(const struct forest *top_down, const struct forest *inverted,
                    struct climber *climbers, size_t count, const struct tree_options *options,
                    uint64_t minimum_ns) {
    const struct node *from = top_down->nodes.items;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t caller = from[climbers[i].at].parent, reached = climbers[i].inverted_parent;
        const struct node *node = &inverted->nodes.items[reached];
        if (caller != ID_NONE && node->row.tally.total_ns >= minimum_ns && !strays(options, node))
            climbers[kept++] =
                (struct climber){climbers[i].leaf, caller, reached, from[caller].key};
    }
    return kept;
}

static void invert(struct forest *forest, const struct tree_options *options, uint64_t whole_ns) {
    AUTO_FREE struct climber *climbers = memory_allocate(forest->nodes.count, sizeof *climbers);
    size_t count = 0;
    for (uint32_t i = 0; i < forest->nodes.count; i++)
        if (forest->nodes.items[i].row.self_ns)
            climbers[count++] = (struct climber){i, i, ID_NONE, forest->nodes.items[i].key};
    struct forest inverted = {0};
    VECTOR_RESERVE(&inverted.nodes, count);
    uint64_t minimum_ns = 0;
    for (size_t levels = 1; count; levels++) {
        add_level(forest, &inverted, climbers, count);
        if (levels == MAX(options->path_length, 1))
            minimum_ns = find_minimum(&inverted, options, whole_ns);
        count = climb(forest, &inverted, climbers, count, options, minimum_ns);
    }
    VECTOR_FREE(&forest->nodes);
    *forest = inverted;
}

struct sibling {
    uint64_t self_ns, total_ns;
    uint32_t node;
};

static int compare_lightest_first(const void *first, const void *second) {
    const struct sibling *a = first, *b = second;
    if (a->self_ns != b->self_ns) return a->self_ns < b->self_ns ? -1 : 1;
    if (a->total_ns != b->total_ns) return a->total_ns < b->total_ns ? -1 : 1;
    return (a->node < b->node) - (a->node > b->node);
}

static void list_depth_first(struct forest *forest, const struct tree_options *options,
                             struct table *tree) {
    struct node *nodes = forest->nodes.items;
    uint64_t minimum_ns = find_minimum(forest, options, tree->weights->whole.total_ns);
    AUTO_FREE struct sibling *ranking = memory_allocate(forest->nodes.count, sizeof *ranking);
    size_t count = 0;
    for (uint32_t i = 0; i < forest->nodes.count; i++) {
        const struct row *row = &nodes[i].row;
        uint64_t self_ns = options->order == TABLE_BY_SELF ? row->self_ns : 0;
        if (nodes[i].parent != ID_NONE)
            nodes[nodes[i].parent].row.children_ns += row->tally.total_ns;
        if (row->tally.total_ns >= minimum_ns && !strays(options, &nodes[i]))
            ranking[count++] = (struct sibling){self_ns, row->tally.total_ns, i};
    }
    qsort(ranking, count, sizeof *ranking, compare_lightest_first);
    AUTO_FREE uint32_t *first_child = id_array_new(forest->nodes.count);
    AUTO_FREE uint32_t *next_sibling = id_array_new(forest->nodes.count);
    uint32_t at = ID_NONE;
    for (size_t i = 0; i < count; i++) {
        uint32_t node = ranking[i].node, parent = nodes[node].parent;
        uint32_t *first = parent == ID_NONE ? &at : &first_child[parent];
        next_sibling[node] = *first;
        *first = node;
    }
    VECTOR_RESERVE(&tree->rows, count);
    while (at != ID_NONE) {
        VECTOR_PUSH(&tree->rows, nodes[at].row);
        uint32_t next = first_child[at];
        for (; next == ID_NONE && at != ID_NONE; at = nodes[at].parent) next = next_sibling[at];
        at = next;
    }
}

struct table tree_new(const struct weights *weights, const struct tree_options *options) {
    struct forest forest = grow(weights, options);
    if (options->inverted) invert(&forest, options, weights->whole.total_ns);
    else add_callees_to_callers(&forest);
    struct table tree = {weights, options->by, .is_tree = true};
    list_depth_first(&forest, options, &tree);
    VECTOR_FREE(&forest.nodes);
    return tree;
}

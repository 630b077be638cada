#include "query/wait_lines.h"

#include "profile/origin.h"

struct charged {
    uint32_t site, callee;
};

struct wait_counter {
    const struct profile *profile;
    VECTOR(struct charged) path; /* At each depth, the innermost own frame so far. */
    struct id_map index;
    struct wait_lines found;
};

static void enter_frame(void *context, uint32_t site, __attribute__((unused)) uint32_t caller) {
    struct wait_counter *counter = context;
    struct charged charged = VECTOR_LAST(&counter->path);
    if (origin_is_own(counter->profile, site)) charged = (struct charged){site, ID_NONE};
    else if (charged.site != ID_NONE && charged.callee == ID_NONE) charged.callee = site;
    VECTOR_PUSH(&counter->path, charged);
}

static void end_stack(void *context, uint32_t site, const struct tally *tally) {
    struct wait_counter *counter = context;
    struct charged charged = VECTOR_LAST(&counter->path);
    if (charged.site == ID_NONE) charged.site = site;
    uint32_t line = counter->profile->sites.items[charged.site].line_id;
    for (uint32_t activity = 0; activity < ACTIVITY_COUNT; activity++) {
        uint64_t time_ns = tally->activity_ns[activity];
        if (!time_ns || !activity_is_wait(activity)) continue;
        uint32_t next = (uint32_t)counter->found.all.count;
        uint32_t id = id_map_intern(&counter->index, id_pair(activity, line), next);
        if (id == next) VECTOR_PUSH(&counter->found.all, {0});
        struct wait_line *found = &counter->found.all.items[id];
        if (time_ns > found->heaviest_stack_ns)
            *found = (struct wait_line){activity, charged.site, charged.callee, found->total_ns,
                                        time_ns};
        found->total_ns += time_ns;
    }
}

static void leave_frame(void *context, __attribute__((unused)) uint32_t site,
                        __attribute__((unused)) uint32_t caller) {
    ((struct wait_counter *)context)->path.count--;
}

static int compare_lines(const void *first, const void *second) {
    const struct wait_line *a = first, *b = second;
    if (a->total_ns != b->total_ns) return a->total_ns > b->total_ns ? -1 : 1;
    return (a->site > b->site) - (a->site < b->site);
}

struct wait_lines wait_lines_new(const struct weights *weights) {
    const struct profile *profile = weights_profile(weights);
    struct wait_counter counter = {profile};
    VECTOR_PUSH(&counter.path, {ID_NONE, ID_NONE});
    static const struct weights_visitor visitor = {enter_frame, end_stack, leave_frame};
    weights_walk(weights, &visitor, &counter);
    VECTOR_FREE(&counter.path);
    id_map_free(&counter.index);
    if (counter.found.all.count)
        qsort(counter.found.all.items, counter.found.all.count, sizeof(struct wait_line),
              compare_lines);
    return counter.found;
}

void wait_lines_free(struct wait_lines *lines) {
    VECTOR_FREE(&lines->all);
}

/* Rows of time by line, function, thread and so on. A stack that holds a row several times, as in
 * recursion, counts toward it once. A tree is a table too: see query/tree.h. */
#pragma once

#include "query/grouping.h"
#include "query/weights.h"

enum table_order { TABLE_BY_TOTAL, TABLE_BY_SELF };

#define TABLE_ORDER_NAMES "total|self"

struct row {
    uint32_t subject; /* See enum grouping. Of several sites, the heaviest. */
    /* In a table: the key of the one row that this is always called from, or ID_NONE. */
    uint32_t sole_caller;
    uint32_t depth;   /* In a tree, from 0. In a table, the least at which it was seen. */
    uint32_t repeats; /* In a tree: the most frames of direct recursion that it stands for. */
    uint64_t self_ns;
    struct tally tally;
    uint64_t children_ns; /* In a tree: the total of its children, even those left out. */
};

struct table {
    const struct weights *weights;
    enum grouping by;
    bool is_tree;
    VECTOR(struct row) rows;
    struct region_durations *durations; /* Only by region. */
};

/* Heaviest first, and of equals the outermost. The weights must outlive the table. */
struct table table_new(const struct weights *weights, enum grouping by, enum table_order order);
/* By total, and from the samples even where the program measured a region's. */
struct table table_new_sampled(const struct weights *weights, enum grouping by);
/* Keeps the `limit` heaviest rows. In a tree they stay in place, and keep their callers. */
void table_limit(struct table *table, size_t limit);
/* For each key, the place of its row or ID_NONE. The caller frees it. */
uint32_t *table_index(const struct table *table);
void table_free(struct table *table);

static inline const struct profile *table_profile(const struct table *table) {
    return weights_profile(table->weights);
}

static inline struct label table_label(const struct table *table, const struct row *row) {
    return grouping_label(table_profile(table), table->by, row->subject);
}

static inline uint32_t table_key(const struct table *table, const struct row *row) {
    return grouping_key(table_profile(table), table->by, row->subject);
}

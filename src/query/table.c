#include "query/table.h"

#include "base/cleanup.h"
#include "base/huge_pages.h"
#include "base/id_array.h"
#include "base/ranking.h"
#include "query/cutoff.h"
#include "query/frame_rows.h"
#include "query/region_durations.h"
#include "query/region_shares.h"
#include "query/regions.h"

static void count_samples(struct table *table) {
    const struct profile *profile = table_profile(table);
    uint32_t key_count = grouping_key_count(profile, table->by);
    CLEANUP(id_map_free) struct id_map programs = {0};
    VECTOR_RESERVE(&table->rows, key_count);
    for (uint32_t key = 0; key < key_count; key++) VECTOR_PUSH(&table->rows, {key, ID_NONE});
    bool is_by_wait = table->by == GROUP_WAIT;
    for (uint32_t key = 0; is_by_wait && key < key_count; key++)
        table->rows.items[key].tally = table->weights->activities[key];
    for (uint32_t thread = 0; !is_by_wait && thread < profile->threads.count; thread++) {
        uint32_t key = table->by == GROUP_THREAD ? thread : profile->threads.items[thread].process;
        /* Equal names are one string. */
        if (table->by == GROUP_PROGRAM)
            key = id_map_intern(&programs, (uintptr_t)profile->processes.items[key].name, key);
        tally_add(&table->rows.items[key].tally, &table->weights->thread_tallies[thread]);
    }
    VECTOR_FOR_EACH (row, &table->rows) row->self_ns = row->tally.total_ns;
}

static int compare_totals(const void *first, const void *second) {
    const struct row *a = first, *b = second;
    if (a->tally.total_ns != b->tally.total_ns)
        return a->tally.total_ns > b->tally.total_ns ? -1 : 1;
    if (a->depth != b->depth) return a->depth < b->depth ? -1 : 1;
    return (a->subject > b->subject) - (a->subject < b->subject);
}

/* It also drops the rows that have no time. */
static void sort_rows(struct table *table, enum table_order order) {
    enum { LOOK_AHEAD = 8 };
    AUTO_FREE struct row *unsorted = table->rows.items;
    AUTO_FREE struct ranked *ranking = memory_resize(NULL, table->rows.count, sizeof *ranking);
    size_t count = 0;
    for (size_t i = 0; i < table->rows.count; i++)
        if (unsorted[i].tally.total_ns || table->by == GROUP_REGION)
            ranking[count++] = (struct ranked){
                order == TABLE_BY_SELF ? unsorted[i].self_ns : unsorted[i].tally.total_ns, i};
    ranking_sort(ranking, count);
    struct row *rows = table->rows.items = huge_pages_reserve(count, sizeof *rows);
    table->rows.count = table->rows.capacity = count;
    for (size_t i = 0, first_equal = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count) PREFETCH_ALL(&unsorted[ranking[i + LOOK_AHEAD].item]);
        rows[i] = unsorted[ranking[i].item];
        if (i + 1 < count && ranking[i + 1].weight == ranking[i].weight) continue;
        if (i > first_equal)
            qsort(rows + first_equal, i + 1 - first_equal, sizeof *rows, compare_totals);
        first_equal = i + 1;
    }
}

static struct table unsorted_table(const struct weights *weights, enum grouping by) {
    struct table table = {weights, by};
    if (grouping_is_of_frames(by)) frame_rows_add(&table);
    else if (by == GROUP_REGION) regions_add_rows(&table);
    else count_samples(&table);
    return table;
}

struct table table_new(const struct weights *weights, enum grouping by, enum table_order order) {
    struct table table = unsorted_table(weights, by);
    if (by == GROUP_REGION) region_shares_measure(&table);
    sort_rows(&table, order);
    return table;
}

struct table table_new_sampled(const struct weights *weights, enum grouping by) {
    struct table table = unsorted_table(weights, by);
    sort_rows(&table, TABLE_BY_TOTAL);
    return table;
}

/* A caller is at least as heavy as its callees, and comes first, so it is never the one cut. */
static void limit_tree(struct table *tree, size_t limit) {
    AUTO_FREE uint64_t *totals = memory_allocate(tree->rows.count, sizeof *totals);
    for (size_t i = 0; i < tree->rows.count; i++) totals[i] = tree->rows.items[i].tally.total_ns;
    struct cutoff cutoff = cutoff_new(totals, tree->rows.count, limit);
    size_t kept = 0;
    VECTOR_FOR_EACH (row, &tree->rows)
        if (cutoff_admits(&cutoff, row->tally.total_ns)) tree->rows.items[kept++] = *row;
}

void table_limit(struct table *table, size_t limit) {
    if (table->rows.count <= limit) return;
    if (table->is_tree) limit_tree(table, limit);
    table->rows.count = limit;
}

uint32_t *table_index(const struct table *table) {
    uint32_t *index = id_array_new(grouping_key_count(table_profile(table), table->by));
    for (uint32_t i = 0; i < table->rows.count; i++)
        index[table_key(table, &table->rows.items[i])] = i;
    return index;
}

void table_free(struct table *table) {
    VECTOR_FREE(&table->rows);
    region_durations_free(TAKE(table->durations));
}

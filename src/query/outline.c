#include "query/outline.h"

#include "base/cleanup.h"
#include "base/id_array.h"
#include "base/ranking.h"
#include "profile/origin.h"
#include "query/cutoff.h"

#include <string.h>

/* A table shows so many of the user's own rows in a chain one by one, and a tree fewer. */
enum { SHORT_CHAIN = 4 };
/* Rows with this share are the trunk that nearly all stacks have in common. */
enum { TRUNK_PERCENT = 90 };

/* To within 1%: a few samples of start-up should not break the chain from _start to main. */
static bool holds_same_samples(const struct row *outer, const struct row *inner) {
    return outer->tally.total_ns - inner->tally.total_ns <= outer->tally.total_ns / 100;
}

static struct outline_entry entry_of(const struct table *table, const struct row *row) {
    bool is_own =
        grouping_is_of_frames(table->by) && origin_is_own(table_profile(table), row->subject);
    return (struct outline_entry){row, row, 1, is_own};
}

/* For each key, the time that ended under it with none of the user's code in between. */
struct tail_counter {
    const struct table *table;
    const bool *own_sites; /* Unlike the sites themselves, these stay in the cache. */
    uint64_t *tail_ns;
    uint64_t *open_ns; /* Of the innermost frame, after those of its callers and of the root. */
};

static void enter_tail(void *context, __attribute__((unused)) uint32_t site,
                       __attribute__((unused)) uint32_t caller) {
    *++((struct tail_counter *)context)->open_ns = 0;
}

static void end_tail(void *context, __attribute__((unused)) uint32_t site,
                     const struct tally *tally) {
    *((struct tail_counter *)context)->open_ns += tally->total_ns;
}

static void leave_tail(void *context, uint32_t site, __attribute__((unused)) uint32_t caller) {
    struct tail_counter *counter = context;
    uint64_t tail_ns = *counter->open_ns--;
    if (counter->own_sites[site]) return;
    counter->tail_ns[grouping_key(table_profile(counter->table), counter->table->by, site)] +=
        tail_ns;
    *counter->open_ns += tail_ns;
}

static uint64_t *count_tails(const struct table *table) {
    const struct profile *profile = table_profile(table);
    AUTO_FREE bool *own_sites = memory_allocate(profile->sites.count, sizeof *own_sites);
    for (uint32_t site = 0; site < profile->sites.count; site++)
        own_sites[site] = origin_is_own(profile, site);
    uint64_t *tail_ns = memory_allocate(grouping_key_count(profile, table->by), sizeof *tail_ns);
    AUTO_FREE uint64_t *open_ns =
        memory_allocate(weights_steps(table->weights)->most_frames + (size_t)1, sizeof *open_ns);
    struct tail_counter counter = {table, own_sites, tail_ns, open_ns};
    static const struct weights_visitor visitor = {enter_tail, end_tail, leave_tail};
    weights_walk(table->weights, &visitor, &counter);
    return tail_ns;
}

/* For each row, the next one inward in its chain. Callers come before their callees. */
static uint32_t *link_chains(const struct table *table, uint32_t *heads) {
    const struct row *rows = table->rows.items;
    AUTO_FREE uint32_t *index = table_index(table);
    uint32_t *next = id_array_new(table->rows.count);
    for (uint32_t i = 0; i < table->rows.count; i++) {
        heads[i] = i;
        uint32_t caller = rows[i].sole_caller == ID_NONE ? ID_NONE : index[rows[i].sole_caller];
        if (caller >= i || next[caller] != ID_NONE) continue;
        if (!holds_same_samples(&rows[heads[caller]], &rows[i])) continue;
        next[caller] = i;
        heads[i] = heads[caller];
    }
    return next;
}

static void extend(struct outline_entry *entry, struct outline_entry inner) {
    if (entry->row) {
        inner.first = entry->first;
        inner.length += entry->length;
    }
    *entry = inner;
}

/* Makes one entry of the `count` from `start` on, if they are many. The innermost stays apart, so
 * that the line that does the work and the line that calls it are both seen. */
static void fold_entries(struct outline *outline, size_t start, size_t count) {
    if (count <= SHORT_CHAIN) return;
    struct outline_entry *chain = outline->entries.items + start;
    for (size_t i = 1; i < count - 1; i++) extend(&chain[0], chain[i]);
    memmove(chain + 1, chain + count - 1,
            (outline->entries.count - start - count + 1) * sizeof *chain);
    outline->entries.count -= count - 2;
}

/* A chain's own rows become entries. The library rows inside the last of them become one entry,
 * unless they mostly lead back to own code, as _start does. */
static void fold_chain(struct outline *outline, uint32_t head, const uint32_t *next,
                       const uint64_t *tail_ns) {
    const struct table *table = outline->table;
    size_t start = outline->entries.count;
    struct outline_entry library = {0};
    for (uint32_t i = head; i != ID_NONE; i = next[i]) {
        struct outline_entry entry = entry_of(table, &table->rows.items[i]);
        if (entry.is_own) {
            VECTOR_PUSH(&outline->entries, entry);
            library = (struct outline_entry){0};
        } else {
            extend(&library, entry);
        }
    }
    fold_entries(outline, start, outline->entries.count - start);
    if (library.row && tail_ns[table_key(table, library.row)] > library.row->tally.total_ns / 10)
        VECTOR_PUSH(&outline->entries, library);
}

/* And then in the order of their rows. */
static void put_own_first(struct outline *outline) {
    size_t count = outline->entries.count;
    AUTO_FREE struct outline_entry *unsorted = outline->entries.items;
    AUTO_FREE struct ranked *ranking = memory_resize(NULL, count, sizeof *ranking);
    for (size_t i = 0; i < count; i++) {
        uint32_t row = (uint32_t)(unsorted[i].row - outline->table->rows.items);
        ranking[i] = (struct ranked){id_pair(unsorted[i].is_own, ~row), i};
    }
    ranking_sort(ranking, count);
    outline->entries.items = memory_resize(NULL, count, sizeof *unsorted);
    outline->entries.capacity = count;
    for (size_t i = 0; i < count; i++) outline->entries.items[i] = unsorted[ranking[i].item];
}

/* In a large program, start-up and recursion break the trunk into many chains. They fold too. */
static void fold_trunk(struct outline *outline) {
    uint64_t whole_ns = outline->table->weights->whole.total_ns;
    size_t count = 0;
    VECTOR_FOR_EACH (entry, &outline->entries) {
        if (entry->is_own != outline->entries.items[0].is_own ||
            percent_of(entry->row->tally.total_ns, whole_ns) < TRUNK_PERCENT)
            break;
        count++;
    }
    fold_entries(outline, 0, count);
}

static void fold_table(struct outline *outline) {
    const struct table *table = outline->table;
    AUTO_FREE uint32_t *heads = id_array_new(table->rows.count);
    AUTO_FREE uint32_t *next = link_chains(table, heads);
    AUTO_FREE uint64_t *tail_ns = count_tails(table);
    for (uint32_t i = 0; i < table->rows.count; i++)
        if (heads[i] == i) fold_chain(outline, i, next, tail_ns);
    put_own_first(outline);
    fold_trunk(outline);
    VECTOR_FOR_EACH (entry, &outline->entries) outline->own_count += entry->is_own;
}

static size_t count_heavy(const struct outline *outline, size_t from, size_t to,
                          uint64_t least_ns) {
    size_t at = from;
    while (at < to && outline->entries.items[at].row->tally.total_ns >= least_ns) at++;
    return at - from;
}

/* Libraries get a quarter of the entries, and whatever own code does not need. */
static void limit_table(struct outline *outline, const struct outline_options *options) {
    if (!outline->entries.count) return;
    size_t own = count_heavy(outline, 0, outline->own_count, options->minimum_ns);
    size_t other =
        count_heavy(outline, outline->own_count, outline->entries.count, options->minimum_ns);
    own = MIN(own, options->limit - MIN(other, options->limit / 4));
    other = MIN(other, options->limit - own);
    for (size_t i = 0; i < other; i++)
        outline->entries.items[own + i] = outline->entries.items[outline->own_count + i];
    outline->left_out = outline->entries.count - own - other;
    outline->entries.count = own + other;
    outline->own_count = own;
}

/* Of a long chain in a tree, a few own rows and the innermost stay, and the rest run together. */
static void fold_branch(struct outline *outline, const struct row *first, const struct row *last,
                        uint32_t level) {
    size_t own_count = 0, own_seen = 0;
    for (const struct row *row = first; row <= last; row++)
        own_count += entry_of(outline->table, row).is_own;
    bool in_run = false;
    for (const struct row *row = first; row <= last; row++) {
        struct outline_entry entry = entry_of(outline->table, row);
        entry.level = level;
        own_seen += entry.is_own;
        bool is_key =
            entry.is_own && (own_count < SHORT_CHAIN || own_seen == 1 || own_seen == own_count);
        bool stays = is_key || row->self_ns > row->tally.total_ns / 2 || row->repeats > 1;
        if (in_run && !stays) {
            entry.continues = entry.is_same = VECTOR_LAST(&outline->entries).is_same;
            extend(&VECTOR_LAST(&outline->entries), entry);
        } else {
            entry.continues = entry.is_same = row != first;
            VECTOR_PUSH(&outline->entries, entry);
        }
        in_run = !stays;
    }
}

static uint32_t *count_children(const struct table *tree) {
    uint32_t *children = memory_allocate(tree->rows.count, sizeof *children);
    AUTO_FREE uint32_t *at_depth = id_array_new(tree->rows.count);
    for (uint32_t i = 0; i < tree->rows.count; i++) {
        uint32_t depth = tree->rows.items[i].depth;
        at_depth[depth] = i;
        if (depth) children[at_depth[depth - 1]]++;
    }
    return children;
}

static void fold_tree(struct outline *outline, bool folds) {
    const struct table *tree = outline->table;
    const struct row *rows = tree->rows.items;
    AUTO_FREE uint32_t *children = count_children(tree);
    AUTO_FREE uint32_t *level_at_depth = memory_allocate(tree->rows.count, sizeof(uint32_t));
    for (size_t first = 0, last = 0; first < tree->rows.count; first = ++last) {
        while (folds && children[last] == 1 && holds_same_samples(&rows[first], &rows[last + 1]))
            last++;
        uint32_t level = rows[first].depth ? level_at_depth[rows[first].depth - 1] + 1 : 0;
        level_at_depth[rows[last].depth] = level;
        fold_branch(outline, &rows[first], &rows[last], level);
    }
}

static void limit_branches(struct outline *outline, size_t limit) {
    size_t count = outline->entries.count, kept = 0;
    struct outline_entry *entries = outline->entries.items;
    AUTO_FREE uint64_t *totals = memory_allocate(count, sizeof *totals);
    for (size_t i = 0; i < count; i++) totals[i] = entries[i].row->tally.total_ns;
    struct cutoff cutoff = cutoff_new(totals, count, limit);
    for (size_t i = 0; i < count; i++)
        if (cutoff_admits(&cutoff, entries[i].row->tally.total_ns)) entries[kept++] = entries[i];
    outline->left_out = count - kept;
    outline->entries.count = kept;
}

/* An only child needs no level of its own. Which are only children is known once the limit is. */
static void straighten_branches(struct outline *outline) {
    size_t count = outline->entries.count;
    struct outline_entry *entries = outline->entries.items;
    AUTO_FREE uint32_t *last_on_level = id_array_new(count), *parents = id_array_new(count);
    AUTO_FREE uint32_t *children = memory_allocate(count, sizeof *children);
    for (uint32_t i = 0; i < count; i++) {
        if (entries[i].continues) parents[i] = i - 1;
        else if (entries[i].level) parents[i] = last_on_level[entries[i].level - 1];
        if (parents[i] != ID_NONE) children[parents[i]]++;
        last_on_level[entries[i].level] = i;
    }
    for (size_t i = 0; i < count; i++) {
        if (parents[i] == ID_NONE) continue;
        entries[i].continues = children[parents[i]] == 1;
        entries[i].level = entries[parents[i]].level + !entries[i].continues;
    }
}

struct outline outline_new(const struct table *table, const struct outline_options *options) {
    struct outline outline = {table};
    VECTOR_RESERVE(&outline.entries, table->rows.count);
    if (table->is_tree) {
        fold_tree(&outline, options->folds);
        limit_branches(&outline, options->limit);
        if (options->folds) straighten_branches(&outline);
        return outline;
    }
    if (options->folds) fold_table(&outline);
    else
        VECTOR_FOR_EACH (row, &table->rows) VECTOR_PUSH(&outline.entries, entry_of(table, row));
    limit_table(&outline, options);
    return outline;
}

void outline_free(struct outline *outline) {
    VECTOR_FREE(&outline->entries);
}

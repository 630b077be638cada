/* A row's total is what ended between entering its outermost frame and leaving it: the difference
 * of two readings of one running sum. */
#include "query/frame_rows.h"

#include "base/cleanup.h"
#include "base/huge_pages.h"
#include "base/id_array.h"
#include "base/place.h"

#include <string.h>

/* While rows are counted, `sole_caller` is a row, and `repeats` the frames that are entered now. */
struct counter {
    struct row *rows; /* One for each key that a site has. */
    struct site_count {
        uint32_t row, frames;
        uint64_t total_ns;
    } * sites;
    uint32_t depth;
    struct tally ended;
    /* Most frames call nothing, and need no readings. So the first is put off until a callee comes:
     * this is the row that still lacks it, and the one stack that has ended in it since. */
    struct row *unread;
    const struct tally *unread_ending;
};

static inline struct row *row_of_site(const struct counter *counter, uint32_t site) {
    return &counter->rows[counter->sites[site].row];
}

__attribute__((always_inline)) static inline void fetch_site(void *context, uint32_t soon,
                                                             uint32_t later) {
    const struct counter *counter = context;
    if (later != ID_NONE) __builtin_prefetch(&counter->sites[later], 1);
    if (soon != ID_NONE) PREFETCH_ALL(row_of_site(counter, soon));
}

static inline void take_reading(struct counter *counter) {
    if (!counter->unread) return;
    if (counter->unread_ending) tally_add(&counter->unread->tally, counter->unread_ending);
    tally_subtract(&TAKE(counter->unread)->tally, &counter->ended);
}

static inline void enter_frame(void *context, uint32_t site, uint32_t caller) {
    struct counter *counter = context;
    struct site_count *count = &counter->sites[site];
    struct row *row = &counter->rows[count->row];
    uint32_t depth = counter->depth++;
    take_reading(counter);
    if (!count->frames++) count->total_ns -= counter->ended.total_ns;
    if (row->repeats++) return;
    uint32_t calling_row = caller == ID_NONE ? ID_NONE : counter->sites[caller].row;
    if (row->subject == ID_NONE) {
        row->subject = site;
        row->sole_caller = calling_row;
    }
    if (row->sole_caller != calling_row) row->sole_caller = ID_NONE;
    row->depth = MIN(row->depth, depth);
    counter->unread = row;
    counter->unread_ending = NULL;
}

static inline void end_stack(void *context, uint32_t site, const struct tally *tally) {
    struct counter *counter = context;
    if (counter->unread_ending) take_reading(counter);
    counter->unread_ending = tally;
    tally_add(&counter->ended, tally);
    row_of_site(counter, site)->self_ns += tally->total_ns;
}

static inline void leave_frame(void *context, uint32_t site,
                               __attribute__((unused)) uint32_t caller) {
    struct counter *counter = context;
    struct site_count *count = &counter->sites[site];
    counter->depth--;
    if (!--count->frames) count->total_ns += counter->ended.total_ns;
    if (--row_of_site(counter, site)->repeats) return;
    const struct tally *held = TAKE(counter->unread) ? counter->unread_ending : &counter->ended;
    if (held) tally_add(&row_of_site(counter, site)->tally, held);
}

static void choose_subjects(const struct counter *counter, const struct table *table) {
    const struct profile *profile = table_profile(table);
    for (uint32_t site = 0; site < profile->sites.count; site++) {
        uint64_t total_ns = counter->sites[site].total_ns;
        if (!total_ns) continue;
        struct row *row = row_of_site(counter, site);
        uint64_t heaviest_ns = counter->sites[row->subject].total_ns;
        /* A line of generated C has a frame for its function, and another that marks it. */
        if (total_ns > heaviest_ns ||
            (total_ns == heaviest_ns && site != row->subject && table->by == GROUP_LINE &&
             strstr(profile_site_function(profile, site)->name, PLACE_GENERATED_MARK)))
            row->subject = site;
    }
}

/* Gives each site its row. Returns the key of each row, of which there are `count`. */
static uint32_t *number_rows(const struct table *table, struct site_count *sites, size_t *count) {
    const struct profile *profile = table_profile(table);
    AUTO_FREE uint32_t *row_of_key = id_array_new(grouping_key_count(profile, table->by));
    uint32_t *keys = memory_resize(NULL, profile->sites.count, sizeof *keys), next = 0;
    for (uint32_t site = 0; site < profile->sites.count; site++) {
        uint32_t key = keys[next] = grouping_key(profile, table->by, site);
        if (row_of_key[key] == ID_NONE) row_of_key[key] = next++;
        sites[site].row = row_of_key[key];
    }
    *count = next;
    return keys;
}

void frame_rows_add(struct table *table) {
    AUTO_FREE struct site_count *sites =
        memory_allocate(table_profile(table)->sites.count, sizeof *sites);
    AUTO_FREE uint32_t *keys = number_rows(table, sites, &table->rows.count);
    table->rows.capacity = table->rows.count;
    table->rows.items = huge_pages_reserve(table->rows.count, sizeof(struct row));
    static const struct row unseen = {ID_NONE, ID_NONE, UINT32_MAX};
    VECTOR_FOR_EACH (row, &table->rows) *row = unseen;
    struct counter counter = {table->rows.items, sites};
    static const struct weights_visitor visitor = {enter_frame, end_stack, leave_frame, fetch_site};
    weights_walk(table->weights, &visitor, &counter);
    choose_subjects(&counter, table);
    VECTOR_FOR_EACH (row, &table->rows)
        if (row->sole_caller != ID_NONE) row->sole_caller = keys[row->sole_caller];
}

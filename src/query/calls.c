#include "query/calls.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "query/call_focus.h"
#include "query/call_regions.h"
#include "query/imported.h"
#include "query/tracks.h"

#include <string.h>

struct builder {
    struct call_table *table;
    const struct profile *profile;
    struct call_focus focus;
    struct call_stretches *regions;
    struct call_samples samples;
    struct id_map row_by_function, caller_by_key;
};

/* How much of `amount`, spread evenly from `first_ns` to `last_ns`, comes before `time_ns`. */
static uint64_t before(uint64_t amount, uint64_t first_ns, uint64_t last_ns, uint64_t time_ns) {
    if (time_ns <= first_ns) return 0;
    if (time_ns > last_ns) return amount;
    return (uint64_t)((unsigned __int128)amount * (time_ns - first_ns) / (last_ns - first_ns + 1));
}

static uint64_t within(uint64_t amount, uint64_t first_ns, uint64_t last_ns, struct span span) {
    return before(amount, first_ns, last_ns, span.end_ns) -
           before(amount, first_ns, last_ns, span.start_ns);
}

static void add_figures(struct call_figures *sum, const struct call_figures *more) {
    sum->calls += more->calls;
    sum->untimed += more->untimed;
    sum->cut += more->cut;
    sum->total_ns += more->total_ns;
    sum->self_ns += more->self_ns;
    sum->longest_ns = MAX(sum->longest_ns, more->longest_ns);
    sum->doubts |= more->doubts;
}

static void add_span(struct call_figures *sum, const struct store_calls *calls, struct span span) {
    if (span.start_ns >= span.end_ns) return;
    bool is_cut = (span.start_ns > calls->first_ns && span.start_ns <= calls->last_ns) ||
                  (span.end_ns > calls->first_ns && span.end_ns <= calls->last_ns);
    add_figures(
        sum, &(struct call_figures){within(calls->calls, calls->first_ns, calls->last_ns, span),
                                    within(calls->untimed, calls->first_ns, calls->last_ns, span),
                                    within(calls->cut, calls->end_ns, calls->end_ns, span),
                                    within(calls->total_ns, calls->start_ns, calls->end_ns, span),
                                    within(calls->self_ns, calls->start_ns, calls->end_ns, span),
                                    within(calls->longest_ns, calls->end_ns, calls->end_ns, span),
                                    is_cut && calls->calls ? CALL_DOUBT_RANGE : 0});
}

static void add_stretches(struct call_figures *sum, const struct store_calls *calls,
                          struct span range, const struct call_stretches *stretches) {
    for (size_t i = call_stretches_from(stretches, calls->start_ns);
         i < stretches->spans.count && stretches->spans.items[i].start_ns <= calls->end_ns; i++) {
        struct span span = stretches->spans.items[i];
        add_span(sum, calls,
                 (struct span){MAX(span.start_ns, range.start_ns), MIN(span.end_ns, range.end_ns)});
    }
    if (stretches->are_sampled) sum->doubts |= CALL_DOUBT_RANGE;
}

static struct span range_of(const struct selection *selection, uint32_t thread) {
    struct span range = selection_slices(selection, thread).range;
    /* In a file that ends early, the last counts may be later than the last sample. */
    if (range.end_ns >= selection->profile->duration_ns) range.end_ns = UINT64_MAX;
    return range;
}

/* Small counts are many, so they are rounded up at a `dither` that is spread over 0 to 1. */
static uint64_t scale(uint64_t amount, double part, double dither) {
    return part >= 1 ? amount : (uint64_t)((double)amount * part + dither);
}

static struct call_figures select_calls(const struct builder *builder,
                                        const struct store_calls *calls) {
    const struct selection *selection = builder->table->selection;
    struct call_figures figures = {0};
    struct span range = range_of(selection, calls->thread);
    if (builder->regions) add_stretches(&figures, calls, range, &builder->regions[calls->thread]);
    else add_span(&figures, calls, range);
    bool is_estimate = false;
    double part = 1;
    if (builder->regions && figures.doubts && call_samples_part(&builder->samples, calls, &part)) {
        /* The selection's stacks allow for --focus and --ignore too. */
        figures = (struct call_figures){.doubts = figures.doubts};
        add_span(&figures, calls, range);
    } else if (figures.calls | figures.total_ns | figures.self_ns)
        part = call_focus_part(&builder->focus, calls, &is_estimate);
    double dither = (double)(calls->first_ns * 0x9e3779b97f4a7c15 >> 40) / (1 << 24);
    return (struct call_figures){scale(figures.calls, part, dither),
                                 scale(figures.untimed, part, dither),
                                 scale(figures.cut, part, dither),
                                 scale(figures.total_ns, part, dither),
                                 scale(figures.self_ns, part, dither),
                                 part > 0 ? figures.longest_ns : 0,
                                 figures.doubts | (is_estimate ? CALL_DOUBT_STACKS : 0)};
}

static struct call_caller caller_of(const struct profile *profile,
                                    const struct store_calls *calls) {
    if (calls->caller == ID_NONE) return (struct call_caller){ID_NONE};
    const struct profile_location *location = &profile->locations.items[calls->caller];
    uint32_t frame = location->frame_count - 1;
    if (calls->flags & STORE_CALLS_INLINED && frame) frame--;
    if (calls->flags & STORE_CALLS_TAIL) frame = 0;
    return (struct call_caller){profile_location_site(profile, location, frame),
                                calls->flags & STORE_CALLS_TAIL};
}

static void add_calls(struct builder *builder, const struct store_calls *calls,
                      const struct call_figures *figures) {
    const struct profile *profile = builder->profile;
    struct call_table *table = builder->table;
    uint32_t site = profile_location_site(profile, &profile->locations.items[calls->function], 0);
    uint32_t index = id_map_intern(&builder->row_by_function, profile->sites.items[site].function,
                                   (uint32_t)table->rows.count);
    if (index == table->rows.count) VECTOR_PUSH(&table->rows, {site});
    struct call_row *row = &table->rows.items[index];
    struct call_caller caller = caller_of(profile, calls);
    uint32_t place =
        id_map_intern(&builder->caller_by_key, id_pair(index << 1 | caller.is_tail, caller.site),
                      (uint32_t)row->callers.count);
    if (place == row->callers.count) VECTOR_PUSH(&row->callers, caller);
    add_figures(&row->callers.items[place].figures, figures);
    add_figures(&row->figures, figures);
}

static unsigned doubts_of_all(const struct profile *profile) {
    VECTOR_FOR_EACH (remark, &profile->calls.remarks)
        if (remark->kind == STORE_CALL_LEFT_OUT) return CALL_DOUBT_LEFT_OUT;
    return profile->summary.ending == STORE_ENDING_FINISHED ? 0 : CALL_DOUBT_LEFT_OUT;
}

static void add_remarked_doubts(struct call_table *table) {
    const struct profile *profile = table->selection->profile;
    const struct string_table *strings = &profile->calls.strings;
    CLEANUP(id_map_free) struct id_map doubts = {0};
    VECTOR_FOR_EACH (remark, &profile->calls.remarks)
        if (remark->kind <= STORE_CALL_SHARED)
            id_map_intern(&doubts,
                          id_pair(string_table_find(strings, remark->path),
                                  string_table_find(strings, remark->symbol)),
                          remark->kind == STORE_CALL_SHARED ? CALL_DOUBT_SHARED
                                                            : CALL_DOUBT_PARTIAL);
    table->whole.doubts |= doubts_of_all(profile);
    VECTOR_FOR_EACH (row, &table->rows) {
        const char *path = profile_site_module(profile, row->site)->path;
        const char *symbol = profile_site_function(profile, row->site)->symbol;
        uint32_t doubt = id_map_get(&doubts, id_pair(string_table_find(strings, path ? path : ""),
                                                     string_table_find(strings, symbol)));
        row->figures.doubts |=
            (doubt == ID_NONE ? 0 : doubt) | (table->whole.doubts & CALL_DOUBT_LEFT_OUT);
    }
    VECTOR_FOR_EACH (row, &table->rows) table->whole.doubts |= row->figures.doubts;
}

static void add_cost(struct call_table *table) {
    const struct profile *profile = table->selection->profile;
    uint64_t sum_ps = 0;
    VECTOR_FOR_EACH (counting, &profile->calls.countings) {
        sum_ps += counting->call_ps;
        table->held_ns += counting->held_ns;
    }
    table->call_ps = sum_ps / MAX(profile->calls.countings.count, 1);
    table->cost_ns = (uint64_t)((unsigned __int128)table->whole.calls * table->call_ps / 1000);
}

static int compare_down(uint64_t a, uint64_t b) {
    return (a < b) - (a > b);
}

static int compare_callers(const void *left, const void *right) {
    const struct call_caller *a = left, *b = right;
    int order = compare_down(a->figures.calls, b->figures.calls);
    return order ? order : compare_down(b->site, a->site);
}

static int compare_rows(const void *left, const void *right, void *context) {
    const struct call_row *a = left, *b = right;
    enum call_order by = *(enum call_order *)context;
    int order = by == CALLS_BY_TOTAL  ? compare_down(a->figures.total_ns, b->figures.total_ns)
                : by == CALLS_BY_SELF ? compare_down(a->figures.self_ns, b->figures.self_ns)
                                      : 0;
    if (!order) order = compare_down(a->figures.calls, b->figures.calls);
    return order ? order : compare_down(b->site, a->site);
}

struct error *call_table_check(const struct profile *profile) {
    if (profile_calls_exist(&profile->calls)) return NULL;
    const char *format = imported_format(profile);
    if (format)
        return error_new("this profile is from %s, and has no call counts; `dwell record --count "
                         "GLOB` takes them",
                         format);
    return error_new("this profile has no call counts; record with --count GLOB");
}

struct call_table call_table_new(const struct selection *selection, const struct selector *selector,
                                 enum call_order order) {
    struct call_table table = {selection};
    struct builder builder = {&table, selection->profile, call_focus_new(selection, selector),
                              call_regions_new(selection), call_samples_new(selection)};
    VECTOR_FOR_EACH (calls, &selection->profile->calls.counts) {
        if (!selection->threads[calls->thread]) continue;
        struct call_figures figures = select_calls(&builder, calls);
        add_figures(&table.whole, &figures);
        if (figures.calls | figures.total_ns | figures.self_ns)
            add_calls(&builder, calls, &figures);
    }
    call_focus_free(&builder.focus);
    call_samples_free(&builder.samples);
    call_regions_free(builder.regions, selection->profile->threads.count);
    id_map_free(&builder.row_by_function);
    id_map_free(&builder.caller_by_key);
    add_remarked_doubts(&table);
    add_cost(&table);
    VECTOR_FOR_EACH (row, &table.rows)
        qsort(row->callers.items, row->callers.count, sizeof *row->callers.items, compare_callers);
    if (table.rows.count)
        qsort_r(table.rows.items, table.rows.count, sizeof *table.rows.items, compare_rows, &order);
    return table;
}

void call_table_free(struct call_table *table) {
    VECTOR_FOR_EACH (row, &table->rows) VECTOR_FREE(&row->callers);
    VECTOR_FREE(&table->rows);
}

struct label call_caller_label(const struct profile *profile, const struct call_caller *caller) {
    if (caller->site == ID_NONE) return (struct label){"[unknown]"};
    struct label label = grouping_label(profile, GROUP_LINE, caller->site);
    if (caller->is_tail) label.line = 0;
    return label;
}

void call_tracks_add(struct tracks *tracks) {
    const struct selection *selection = tracks->selection;
    if (!selection->profile->calls.counts.count) return;
    struct track *track = tracks_add_counter(tracks, "calls", "Counted calls", "events/s");
    track_add_level(tracks, track, selection->range, 0);
    track->total = 0;
    VECTOR_FOR_EACH (calls, &selection->profile->calls.counts) {
        if (!selection->threads[calls->thread] || !calls->calls) continue;
        struct span span = {calls->first_ns, calls->last_ns + 1};
        track_add_level(tracks, track, span,
                        (double)calls->calls * 1e9 / (double)(span.end_ns - span.start_ns));
        track->total +=
            (double)within(calls->calls, calls->first_ns, calls->last_ns, selection->range);
    }
}

#include "query/diff.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/id_array.h"
#include "query/gaps.h"
#include "query/imported.h"
#include "query/region_durations.h"
#include "query/regions.h"

#include <math.h>

struct builder {
    struct diff *diff;
    struct string_table keys; /* Their ids are those of the rows. */
    struct buffer key;
    uint32_t *row_of_key[DIFF_SIDES]; /* By grouping_key. */
};

static void put_partnered(struct builder *builder, enum diff_kind kind, enum diff_side side,
                          uint32_t id) {
    buffer_put_u8(&builder->key, (uint8_t)kind);
    buffer_put_varint(&builder->key, diff_match_shared_id(&builder->diff->match, kind, side, id));
}

/* Ids differ from run to run, so tasks go by name. The program itself may have been renamed. */
static void put_task(struct builder *builder, enum diff_side side, const char *name) {
    const struct profile *const *profiles = builder->diff->match.profiles;
    const struct profile *after = profiles[DIFF_AFTER];
    bool is_renamed = side == DIFF_BEFORE && after->processes.count &&
                      !strcmp(name, profiles[side]->processes.items[0].name);
    for (size_t i = 0; is_renamed && i < after->processes.count; i++)
        is_renamed = strcmp(after->processes.items[i].name, name) != 0;
    buffer_put_string(&builder->key, is_renamed ? after->processes.items[0].name : name);
}

static void put_site_key(struct builder *builder, enum diff_side side, uint32_t id) {
    struct diff *diff = builder->diff;
    const struct profile *profile = diff->match.profiles[side];
    const struct profile_site *site = &profile->sites.items[id];
    if (diff->by == GROUP_LINE && site->line) {
        struct diff_place place = {site->file, site->line};
        if (side == DIFF_BEFORE) place = diff_match_line(&diff->match, side, id);
        buffer_put_u8(&builder->key, DIFF_KINDS + !place.line);
        buffer_put_varint(&builder->key, place.line ? id_pair(place.file, place.line) : id);
    } else if (diff->by == GROUP_LINE || diff->by == GROUP_FUNCTION) {
        put_partnered(builder, DIFF_FUNCTIONS, side, site->function);
    } else if (diff->by == GROUP_FILE && site->file != ID_NONE) {
        put_partnered(builder, DIFF_FILES, side, site->file);
    } else {
        put_partnered(builder, DIFF_MODULES, side, profile_site_function(profile, id)->module);
    }
}

static void put_region_key(struct builder *builder, const struct profile *profile,
                           uint32_t subject) {
    struct label label = grouping_label(profile, GROUP_REGION, subject);
    buffer_put_string(&builder->key, label.name);
    buffer_put_string(&builder->key, label.symbol);
}

static uint32_t row_of_subject(struct builder *builder, enum diff_side side, uint32_t subject) {
    struct diff *diff = builder->diff;
    const struct profile *profile = diff->match.profiles[side];
    builder->key.size = 0;
    if (grouping_is_of_frames(diff->by)) put_site_key(builder, side, subject);
    else if (diff->by == GROUP_WAIT)
        buffer_put_string(&builder->key, grouping_label(profile, diff->by, subject).name);
    else if (diff->by == GROUP_REGION) put_region_key(builder, profile, subject);
    else put_task(builder, side, grouping_label(profile, diff->by, subject).name);
    uint32_t id = string_table_intern_bytes(&builder->keys, builder->key.data, builder->key.size);
    if (id == diff->rows.count) VECTOR_PUSH(&diff->rows, {{0}});
    return id;
}

static void place_line(struct diff *diff, struct diff_row *row, enum diff_side side) {
    uint32_t id = row->rows[side]->subject;
    const struct profile_site *site = &diff->match.profiles[side]->sites.items[id];
    if (!site->line) return;
    struct diff_place other = diff_match_line(&diff->match, side, id);
    row->places[side] = (struct diff_place){site->file, site->line};
    row->places[diff_other(side)] = other;
    if (other.line && !other.is_guessed) row->edit = other.is_edited ? DIFF_EDITED : DIFF_KEPT;
    /* Without a partner, the file may only have had no samples. */
    if (!other.line && other.file != ID_NONE)
        row->edit = side == DIFF_BEFORE ? DIFF_REMOVED : DIFF_ADDED;
}

static void add_side(struct builder *builder, enum diff_side side) {
    struct diff *diff = builder->diff;
    const struct table *table = &diff->tables[side];
    builder->row_of_key[side] = id_array_new(grouping_key_count(table_profile(table), diff->by));
    VECTOR_FOR_EACH (own, &table->rows) {
        uint32_t id = row_of_subject(builder, side, own->subject);
        builder->row_of_key[side][table_key(table, own)] = id;
        struct diff_row *row = &diff->rows.items[id];
        tally_add(&row->amounts[side].tally, &own->tally);
        row->amounts[side].self_ns += own->self_ns;
        if (row->rows[side]) continue;
        row->rows[side] = own;
        if (diff->by == GROUP_LINE && (side == DIFF_BEFORE || !row->rows[DIFF_BEFORE]))
            place_line(diff, row, side);
    }
}

/* A table of regions has the totals that the program measured, if its selection allows. One of a
 * narrower or wider selection may not, so the two cannot be subtracted from each other. */
static bool has_measured_totals(const struct table *table) {
    return table->durations && table->durations->gives_shares;
}

static bool is_measured(const struct diff *diff, const struct diff_row *row, enum diff_side side) {
    return has_measured_totals(&diff->tables[side]) && row->rows[side] &&
           !region_subject_is_code_mark(row->rows[side]->subject);
}

static void add_idle(struct builder *builder, enum diff_side side) {
    struct diff *diff = builder->diff;
    struct selection all = *diff_weights(diff, side)->selection;
    if (all.state != SELECTION_ACTIVE || !diff_weights(diff, side)->idle_ns) return;
    all.state = SELECTION_ALL;
    CLEANUP(weights_free) struct weights weights = weights_new(&all);
    CLEANUP(table_free) struct table table = table_new_sampled(&weights, diff->by);
    VECTOR_FOR_EACH (own, &table.rows) {
        uint32_t id = builder->row_of_key[side][table_key(&table, own)];
        if (id == ID_NONE) id = row_of_subject(builder, side, own->subject);
        diff->rows.items[id].amounts[side].idle_ns += own->tally.total_ns;
    }
    VECTOR_FOR_EACH (row, &diff->rows) {
        struct diff_amount *amount = &row->amounts[side];
        /* A region is measured only if it holds no idle time. */
        if (is_measured(diff, row, side)) amount->idle_ns = 0;
        else amount->idle_ns -= amount->tally.total_ns;
    }
}

static struct tally cpu_waits_of_measured(const struct tally *tally) {
    uint64_t waits_ns = tally->activity_ns[ACTIVITY_RUNNABLE];
    return (struct tally){waits_ns, .activity_ns[ACTIVITY_RUNNABLE] = waits_ns};
}

/* The samples say only what share of a measured total the waits have, with a binomial's error. */
static void scale_cpu_waits(struct diff_amount *amount) {
    struct tally sampled = amount->cpu_waits;
    amount->cpu_waits = cpu_waits_of_measured(&amount->tally);
    double scale = percent_of(amount->cpu_waits.total_ns, sampled.total_ns) / 100;
    double rest = 1 - percent_of(amount->cpu_waits.total_ns, amount->tally.total_ns) / 100;
    amount->split_variance = scale * scale * sampled.squares * rest;
}

static void add_cpu_waits(struct builder *builder, enum diff_side side) {
    struct diff *diff = builder->diff;
    const struct weights *all = diff_weights(diff, side);
    if (diff->noise.is_of_cpu_waits || !all->whole.activity_ns[ACTIVITY_RUNNABLE]) return;
    struct selection waits = *all->selection;
    waits.state = SELECTION_RUNNABLE;
    CLEANUP(weights_free) struct weights weights = weights_new(&waits);
    CLEANUP(table_free) struct table table = table_new(&weights, diff->by, TABLE_BY_TOTAL);
    VECTOR_FOR_EACH (own, &table.rows) {
        uint32_t id = builder->row_of_key[side][table_key(&table, own)];
        if (id != ID_NONE) tally_add(&diff->rows.items[id].amounts[side].cpu_waits, &own->tally);
    }
    VECTOR_FOR_EACH (row, &diff->rows)
        if (is_measured(diff, row, side)) scale_cpu_waits(&row->amounts[side]);
    diff->noise.cpu_waits[side] = weights.whole;
}

static void drop_idle_rows(struct diff *diff) {
    size_t kept = 0;
    VECTOR_FOR_EACH (row, &diff->rows)
        if (row->rows[DIFF_BEFORE] || row->rows[DIFF_AFTER]) diff->rows.items[kept++] = *row;
    diff->rows.count = kept;
}

static struct diff_gaps gaps_of(const struct weights *weights) {
    struct gaps gaps = gaps_find(weights);
    return (struct diff_gaps){gaps.lineless_system_ns,
                              gaps.incomplete.time_ns + gaps.markers[STORE_MARKER_LOST].time_ns +
                                  gaps.markers[STORE_MARKER_HIDDEN].time_ns +
                                  gaps.markers[STORE_MARKER_UNSAMPLED].time_ns};
}

static uint64_t sampled_ns(const struct selection *selection, uint32_t run) {
    struct span range = selection->run_ranges ? selection->run_ranges[run] : selection->range;
    uint64_t total_ns = 0;
    VECTOR_FOR_EACH (window, &selection->profile->runs.items[run].windows) {
        uint64_t start_ns = MAX(window->start_ns, range.start_ns);
        total_ns += MAX(MIN(window->end_ns, range.end_ns), start_ns) - start_ns;
    }
    return total_ns;
}

/* False for a run that the selection leaves out, or that did not record the metric. */
static bool select_run(const struct selection *selection, uint32_t run, bool *threads) {
    const struct profile *profile = selection->profile;
    bool has_threads = false, has_metric = !selection->metric;
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        threads[thread] = profile_thread_run(profile, thread) == run;
        if (!threads[thread]) continue;
        VECTOR_FOR_EACH (series, &profile->threads.items[thread].series)
            has_metric |= &profile->metrics.items[series->metric] == selection->metric;
        threads[thread] = selection->threads[thread];
        has_threads |= threads[thread];
    }
    return has_threads && has_metric;
}

struct run_total {
    double all, work; /* With and without the waits for a CPU. */
};

static void add_to_run_total(const struct diff *diff, struct run_total *total,
                             const struct tally *tally) {
    total->all += (double)tally->total_ns;
    total->work += (double)tally->total_ns;
    if (!diff->noise.is_of_cpu_waits) total->work -= (double)tally->activity_ns[ACTIVITY_RUNNABLE];
}

static void add_squares(struct diff_amount *amount, struct run_total total) {
    amount->run_squares += total.all * total.all;
    amount->work_run_squares += total.work * total.work;
}

/* Returns the run's whole. */
static struct tally add_run_squares(struct builder *builder, enum diff_side side,
                                    const struct selection *run) {
    struct diff *diff = builder->diff;
    CLEANUP(weights_free) struct weights weights = weights_new(run);
    CLEANUP(table_free)
    struct table table = has_measured_totals(&diff->tables[side])
                             ? table_new(&weights, diff->by, TABLE_BY_TOTAL)
                             : table_new_sampled(&weights, diff->by);
    AUTO_FREE struct run_total *totals = memory_allocate(diff->rows.count, sizeof *totals);
    VECTOR_FOR_EACH (row, &table.rows)
        add_to_run_total(diff, &totals[builder->row_of_key[side][table_key(&table, row)]],
                         &row->tally);
    for (size_t i = 0; i < diff->rows.count; i++)
        add_squares(&diff->rows.items[i].amounts[side], totals[i]);
    return weights.whole;
}

/* The duration is measured. It is taken to have been spent as the threads' time was. */
static struct tally tally_of_duration(const struct tally *whole, uint64_t duration_ns) {
    struct tally tally = {.total_ns = duration_ns};
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        tally.activity_ns[i] = (uint64_t)(percent_of(whole->activity_ns[i], whole->total_ns) / 100 *
                                          (double)duration_ns);
    return tally;
}

static void add_runs(struct builder *builder, enum diff_side side) {
    struct diff *diff = builder->diff;
    const struct weights *weights = diff_weights(diff, side);
    const struct profile *profile = weights_profile(weights);
    AUTO_FREE bool *threads = memory_allocate(profile->threads.count, sizeof *threads);
    struct selection one = *weights->selection;
    one.threads = threads;
    struct diff_amount *overall = &diff->overall.amounts[side];
    uint32_t runs = 0;
    for (uint32_t run = 0; run < profile->runs.count; run++) {
        if (!select_run(weights->selection, run, threads)) continue;
        runs++;
        uint64_t duration_ns = sampled_ns(&one, run);
        diff->durations_ns[side] += duration_ns;
        struct tally whole =
            profile->runs.count > 1 ? add_run_squares(builder, side, &one) : weights->whole;
        if (diff->is_overall_duration) whole = tally_of_duration(&whole, duration_ns);
        struct run_total total = {0};
        add_to_run_total(diff, &total, &whole);
        add_squares(overall, total);
        if (diff->is_overall_duration) tally_add(&overall->tally, &whole);
    }
    diff->noise.runs[side] = MAX(runs, 1);
    diff->noise.wholes[side] = weights->whole;
    if (diff->is_overall_duration) {
        overall->cpu_waits = cpu_waits_of_measured(&overall->tally);
    } else {
        overall->tally = weights->whole;
        overall->cpu_waits = diff->noise.cpu_waits[side];
    }
}

static int compare_rows(const void *first, const void *second) {
    const struct diff_row *a = first, *b = second;
    if (a->verdict.is_significant != b->verdict.is_significant)
        return b->verdict.is_significant - a->verdict.is_significant;
    if (diff_change_size(a) != diff_change_size(b))
        return diff_change_size(a) > diff_change_size(b) ? -1 : 1;
    for (int side = 0; side < DIFF_SIDES; side++)
        if (a->rows[side] != b->rows[side])
            return (uintptr_t)a->rows[side] < (uintptr_t)b->rows[side] ? -1 : 1;
    return 0;
}

static void judge_row(const struct diff *diff, struct diff_row *row) {
    for (int side = 0; side < DIFF_SIDES; side++)
        row->values[side] = diff_value(diff, side, row->amounts[side].tally.total_ns);
    row->verdict = diff_judge(&diff->noise, row->amounts);
}

/* These rows say how the recording went, and nothing of the program. */
static bool is_about_sampling(const struct diff *diff, const struct diff_row *row) {
    const char *name = diff_label(diff, row).name;
    return name && (!strcmp(name, "[unsampled]") || !strcmp(name, "[lost]"));
}

/* The edits are known before any figure is, so the few edited lines need not stand out among all
 * the others. */
static void judge_family(struct diff *diff, bool of_edits) {
    AUTO_FREE struct diff_verdict **verdicts =
        memory_allocate(diff->rows.count, sizeof(struct diff_verdict *));
    size_t count = 0;
    VECTOR_FOR_EACH (row, &diff->rows)
        if (diff_is_edit(row) == of_edits) verdicts[count++] = &row->verdict;
    diff_judge_together(verdicts, count);
}

static void judge(struct diff *diff) {
    diff->is_per_run = diff->noise.runs[DIFF_BEFORE] != diff->noise.runs[DIFF_AFTER];
    for (int side = 0; side < DIFF_SIDES; side++)
        diff->durations_ns[side] = diff_value(diff, side, diff->durations_ns[side]);
    judge_row(diff, &diff->overall);
    /* Only from here on, since no booking changes the whole. */
    for (int side = 0; grouping_is_of_frames(diff->by) && side < DIFF_SIDES; side++)
        diff->noise.gaps[side] = gaps_of(diff_weights(diff, side));
    VECTOR_FOR_EACH (row, &diff->rows) {
        judge_row(diff, row);
        if (is_about_sampling(diff, row)) row->verdict.is_testable = false;
    }
    judge_family(diff, true);
    judge_family(diff, false);
    qsort(diff->rows.items, diff->rows.count, sizeof(struct diff_row), compare_rows);
}

bool diff_ran_to_the_end(const struct profile *profile) {
    VECTOR_FOR_EACH (run, &profile->runs)
        if (!run->ended || run->start.attached || run->is_system_wide ||
            (run->end.exit_code < 0 && !run->end.signal))
            return false;
    return true;
}

bool diff_is_narrowed(const struct selector *selector) {
    return selector->threads.count || selector->processes.count || selector->focus.count ||
           selector->ignore.count || selector->regions.count || selector->state > SELECTION_ALL;
}

struct error *diff_check_comparable(const struct selection *before, const struct selection *after) {
    struct profile_metric old = selection_metric(before), new = selection_metric(after);
    if (strcmp(old.name, new.name) != 0)
        return error_new("one profile measures %s and the other %s; name a metric that both have "
                         "with --metric, or record both in the same way",
                         old.name, new.name);
    if (!strcmp(old.unit, new.unit)) return NULL;
    return error_new("%s is in %s before and in %s after; record both in the same way", old.name,
                     old.unit, new.unit);
}

struct diff diff_new(const struct weights *before, const struct weights *after,
                     const struct diff_options *options) {
    const struct profile *old = weights_profile(before), *new = weights_profile(after);
    struct diff diff = {
        .by = options->by,
        .tables = {table_new(before, options->by, TABLE_BY_TOTAL),
                   table_new(after, options->by, TABLE_BY_TOTAL)},
        .match = diff_match_new(old, new),
        .noise = {.variation = options->variation,
                  .is_of_sums = !imported_has_margins(before->selection) ||
                                !imported_has_margins(after->selection),
                  .is_of_cpu_waits = after->selection->state == SELECTION_RUNNABLE},
        .is_overall_duration = !options->is_narrowed && !after->selection->metric &&
                               diff_ran_to_the_end(old) && diff_ran_to_the_end(new),
    };
    VECTOR_RESERVE(&diff.rows, 1);
    struct builder builder = {&diff};
    for (int side = 0; side < DIFF_SIDES; side++) add_side(&builder, side);
    for (int side = 0; side < DIFF_SIDES; side++) {
        add_idle(&builder, side);
        add_cpu_waits(&builder, side);
        add_runs(&builder, side);
        free(builder.row_of_key[side]);
    }
    string_table_free(&builder.keys);
    buffer_free(&builder.key);
    drop_idle_rows(&diff);
    judge(&diff);
    return diff;
}

void diff_free(struct diff *diff) {
    for (int side = 0; side < DIFF_SIDES; side++) table_free(&diff->tables[side]);
    diff_match_free(&diff->match);
    VECTOR_FREE(&diff->rows);
}

uint64_t diff_value(const struct diff *diff, enum diff_side side, uint64_t total) {
    uint32_t runs = diff->is_per_run ? diff->noise.runs[side] : 1;
    return total / runs + (total % runs * 2 >= runs);
}

uint64_t diff_margin(const struct diff *diff, const struct diff_row *row) {
    double runs = diff->is_per_run ? 1 : diff->noise.runs[DIFF_AFTER];
    return (uint64_t)fmin(row->verdict.margin * runs, (double)(UINT64_MAX / 2));
}

struct label diff_side_label(const struct diff *diff, const struct diff_row *row,
                             enum diff_side side) {
    const struct diff_place *place = &row->places[side];
    if (!row->rows[side] && !place->line) return (struct label){0};
    enum diff_side named = row->rows[side] ? side : diff_other(side);
    struct label label = table_label(&diff->tables[named], row->rows[named]);
    if (place->line) {
        label.file = profile_file_path(diff->match.profiles[side], place->file);
        label.line = place->line;
    }
    /* A row stands for all the threads or processes of its name. */
    return (struct label){label.name, label.symbol, label.module, label.file, label.line};
}

struct label diff_label(const struct diff *diff, const struct diff_row *row) {
    struct label label = diff_side_label(diff, row, DIFF_AFTER);
    return label.name ? label : diff_side_label(diff, row, DIFF_BEFORE);
}

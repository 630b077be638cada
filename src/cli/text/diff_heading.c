#include "cli/text/diff_heading.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "cli/text/figures.h"
#include "cli/text/grid.h"
#include "cli/text/heading.h"
#include "profile/origin.h"
#include "query/coverage.h"
#include "query/imported.h"

#include <math.h>
#include <string.h>

enum { BAR_WIDTH = 20, FEW_SAMPLES = 100, NOTABLE_PERCENT = 5 };

#define CAVEAT(page, ...) page_put_paragraph(page, STYLE_WARNING, "! ", __VA_ARGS__)

static const char *const side_names[] = {"before", "after"};

static void print_sides(const struct page *page, const struct diff *diff,
                        const char *const paths[DIFF_SIDES]) {
    static const struct grid_column columns[] = {{"", GRID_LEFT},      {"", GRID_RIGHT},
                                                 {"", GRID_LEFT},      {"", GRID_RIGHT},
                                                 {"", GRID_CUT_START}, {"", GRID_CUT_END}};
    CLEANUP(grid_free) struct grid grid = {page, columns, ARRAY_LENGTH(columns)};
    const uint64_t *values = diff->overall.values;
    for (int side = 0; side < DIFF_SIDES; side++) {
        const struct weights *weights = diff_weights(diff, side);
        const struct profile *profile = weights_profile(weights);
        grid_add_row(&grid);
        grid_set(&grid, 0, STYLE_FAINT, side == DIFF_BEFORE ? "Before" : "After");
        grid_set(&grid, 1, STYLE_STRONG, "%s",
                 figure_weight(weights->selection, values[side]).text);
        struct tally shown = weights->whole;
        CLEANUP(buffer_free) struct buffer bar = {0};
        double scale = percent_of(shown.total_ns, values[side]) / 100;
        uint64_t full = (uint64_t)(scale * (double)MAX(values[DIFF_BEFORE], values[DIFF_AFTER]));
        size_t width = bar_append(page, &bar, &shown, full, MIN(page->width / 5, BAR_WIDTH));
        grid_set_drawn(&grid, 2, buffer_string(&bar), width);
        if (page->width >= 70 && imported_has_margins(weights->selection))
            grid_set(&grid, 3, STYLE_PLAIN, "%s",
                     figure_of(weights->whole.samples, "sample", "samples").text);
        grid_set(&grid, 4, STYLE_FAINT, "%s", paths[side]);
        AUTO_FREE char *command = profile->runs.count ? heading_command(profile->runs.items) : NULL;
        if (command) grid_set(&grid, 5, STYLE_STRONG, "%s", command);
    }
    grid_print(&grid);
}

static void print_verdict(const struct page *page, const struct diff *diff) {
    const struct selection *selection = diff_weights(diff, DIFF_AFTER)->selection;
    const struct diff_row *overall = &diff->overall;
    uint64_t before = overall->values[DIFF_BEFORE], after = overall->values[DIFF_AFTER];
    const char *subject = selection->metric ? selection->metric->name : "selected time";
    if (diff->is_overall_duration) subject = "run time";
    AUTO_FREE char *change =
        memory_format("%s %s %s (%s%s)", figure_weight(selection, diff_change_size(overall)).text,
                      after > before ? "more" : "less", subject, page_glyph(page, "±", "+-"),
                      figure_weight(selection, diff_margin(diff, overall)).text);
    double factor = percent_of(MAX(before, after), MIN(before, after)) / 100;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (factor && !selection->metric)
        buffer_printf(&text, "%.*f times as %s: ", (factor < 9.995) + (factor < 99.95), factor,
                      after > before ? "slow" : "fast");
    page_put_paragraph(page, STYLE_STRONG, "", "%s%s%s.", buffer_string(&text), change,
                       overall->verdict.is_significant ? "" : ", which is within the noise");
}

static void print_scale(const struct page *page, const struct diff *diff) {
    const uint32_t *runs = diff->noise.runs;
    if (diff->is_per_run)
        page_put_paragraph(
            page, STYLE_PLAIN, "", "All figures are per run: the means of %s before and %s after.",
            figure_of(runs[DIFF_BEFORE], "run", "runs").text, figure_count(runs[DIFF_AFTER]).text);
    else if (runs[DIFF_AFTER] > 1)
        page_put_paragraph(page, STYLE_PLAIN, "", "All figures are the sums of %s runs.",
                           figure_count(runs[DIFF_AFTER]).text);
    const struct weights *old = diff_weights(diff, DIFF_BEFORE),
                         *new = diff_weights(diff, DIFF_AFTER);
    if (diff->is_overall_duration &&
        (old->thread_count > runs[DIFF_BEFORE] || new->thread_count > runs[DIFF_AFTER]))
        page_put_paragraph(page, STYLE_FAINT, "",
                           "Rows add up the time of all threads: %s before and %s after.",
                           figure_time(diff_value(diff, DIFF_BEFORE, old->whole.total_ns)).text,
                           figure_time(diff_value(diff, DIFF_AFTER, new->whole.total_ns)).text);
}

static void print_side_caveats(const struct page *page, const struct diff *diff,
                               enum diff_side side) {
    const struct weights *weights = diff_weights(diff, side);
    const struct profile *profile = weights_profile(weights);
    VECTOR_FOR_EACH (run, &profile->runs) {
        if (run->ended && !run->end.signal && run->end.exit_code <= 0) continue;
        AUTO_FREE char *ending = heading_ending(run);
        CAVEAT(page, "A run %s may not have done all its work: %s.", side_names[side], ending);
        break;
    }
    uint64_t unplaced = diff->noise.gaps[side].stackless_ns;
    if (percent_of(unplaced, weights->whole.total_ns) >= NOTABLE_PERCENT)
        CAVEAT(page, "%s of the time %s has no whole stack, so rows lack it; see `dwell info`.",
               figure_share(unplaced, weights->whole.total_ns).text, side_names[side]);
}

static bool has_pauses(const struct diff *diff, enum diff_side side) {
    const struct selection *selection = diff_weights(diff, side)->selection;
    return coverage_of(selection->profile, selection->range).paused_ns;
}

static void print_conditions(const struct page *page, const struct diff *diff) {
    const struct profile *old = diff->match.profiles[DIFF_BEFORE];
    const struct profile *new = diff->match.profiles[DIFF_AFTER];
    if (!old->runs.count || !new->runs.count) return;
    const struct store_run *a = &old->runs.items[0].start, *b = &new->runs.items[0].start;
    if (diff->noise.is_of_sums)
        CAVEAT(
            page,
            "A file does not say how many samples it has, so the noise may be larger than shown.");
    for (int side = 0; side < DIFF_SIDES; side++)
        if (imported_format(diff->match.profiles[side]))
            VECTOR_FOR_EACH (note, &diff->match.profiles[side]->notes)
                page_put_paragraph(page, STYLE_WARNING, side ? "! After: " : "! Before: ", "%s",
                                   *note);
    if (*a->host && *b->host && strcmp(a->host, b->host) != 0)
        CAVEAT(page, "The profiles are from different hosts, %s and %s.", a->host, b->host);
    if (strcmp(a->sampler, b->sampler) != 0)
        CAVEAT(page, "The samplers differ, %s and %s, and so does their cost.", a->sampler,
               b->sampler);
    else if (a->kernel_stacks != b->kernel_stacks)
        CAVEAT(page,
               "Only one profile has kernel stacks, so the kernel's rows are not comparable.");
    if (a->lacks || b->lacks) return;
    if (!diff_ran_to_the_end(old) || !diff_ran_to_the_end(new) || has_pauses(diff, DIFF_BEFORE) ||
        has_pauses(diff, DIFF_AFTER))
        CAVEAT(page,
               "These are parts of runs, of %s and %s, and comparable only if they did the "
               "same work.",
               figure_time(diff->durations_ns[DIFF_BEFORE]).text,
               figure_time(diff->durations_ns[DIFF_AFTER]).text);
}

static void print_doubts(const struct page *page, const struct diff *diff) {
    const struct tally *old = &diff->noise.wholes[DIFF_BEFORE],
                       *new = &diff->noise.wholes[DIFF_AFTER];
    double old_waits = percent_of(old->activity_ns[ACTIVITY_RUNNABLE], old->total_ns);
    double new_waits = percent_of(new->activity_ns[ACTIVITY_RUNNABLE], new->total_ns);
    if (!diff->noise.is_of_cpu_waits && fmax(old_waits, new_waits) >= 2 * NOTABLE_PERCENT)
        CAVEAT(page,
               "Waiting for a CPU took %.0f%% of the time before and %.0f%% after. A change "
               "in that alone counts as noise.",
               old_waits, new_waits);
    if (MAX(old->samples, new->samples) < FEW_SAMPLES && old->estimated_ns > old->total_ns / 10)
        CAVEAT(page,
               "So few samples show only large changes; record with --repeat or a higher -F.");
    VECTOR_FOR_EACH (row, &diff->rows) {
        const struct diff_place *place = &row->places[DIFF_AFTER];
        if (!place->is_guessed ||
            !origin_is_own(diff->match.profiles[DIFF_BEFORE], row->rows[DIFF_BEFORE]->subject))
            continue;
        CAVEAT(page,
               "A profile lacks the text of %s, so its lines are matched by their place in "
               "their function; --by function is safer.",
               profile_file_path(diff->match.profiles[DIFF_AFTER], place->file));
        break;
    }
}

void diff_heading_print_caveats(const struct page *page, const struct diff *diff) {
    for (int side = 0; side < DIFF_SIDES; side++) print_side_caveats(page, diff, side);
    print_conditions(page, diff);
    print_doubts(page, diff);
}

void diff_heading_print(const struct page *page, const struct diff *diff,
                        const char *const paths[DIFF_SIDES], const char *selected) {
    print_sides(page, diff, paths);
    if (*selected) page_put_paragraph(page, STYLE_PLAIN, "Selected: ", "%s", selected);
    print_verdict(page, diff);
    print_scale(page, diff);
    diff_heading_print_caveats(page, diff);
}

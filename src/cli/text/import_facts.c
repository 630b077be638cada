#include "cli/text/import_facts.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cli/text/figures.h"
#include "cli/text/heading.h"
#include "query/gaps.h"
#include "query/imported.h"
#include "store/fractions.h"

#include <string.h>

enum { FEW_SAMPLES = 100, MOST_NOTES = 5, LEAD_BYTES = 16 };

#define CAVEAT(page, ...) page_put_paragraph(page, STYLE_WARNING, "! ", __VA_ARGS__)

static char *describe_contents(const struct weights *weights) {
    const struct profile *profile = weights_profile(weights);
    uint32_t lacks = imported_lacks(weights->selection);
    struct buffer text = {0};
    AUTO_FREE char *length = heading_length(profile);
    if (!(lacks & STORE_LACKS_DURATION)) buffer_printf(&text, "%s, ", length);
    else if (profile->runs.count > 1)
        buffer_printf(&text, "%s runs, ", figure_count(profile->runs.count).text);
    buffer_printf(&text, "%s",
                  lacks & STORE_LACKS_MARGINS
                      ? figure_of(weights->whole.samples, "stack", "stacks").text
                      : figure_of(weights->whole.samples, "sample", "samples").text);
    if (!(lacks & STORE_LACKS_THREADS))
        buffer_printf(&text, ", %s", figure_of(profile->threads.count, "thread", "threads").text);
    if (!(lacks & STORE_LACKS_PROCESSES) && profile->processes.count > 1)
        buffer_printf(&text, " in %s processes", figure_count(profile->processes.count).text);
    return buffer_take_string(&text);
}

/* "wall-clock time, timeline or states", or "". */
static char *describe_lacks(const struct selection *selection) {
    uint32_t left = imported_lacks(selection) & ~(uint32_t)STORE_LACKS_WALL_TIME;
    struct buffer text = {0};
    if (!imported_has_wall_metric(selection->profile)) buffer_printf(&text, "wall-clock time");
    for (; left; left &= left - 1) {
        const char *name = imported_lack_name(left & -left);
        const char *joint = left & (left - 1) ? ", " : " or ";
        if (name) buffer_printf(&text, "%s%s", text.size ? joint : "", name);
    }
    return buffer_take_string(&text);
}

void import_facts_print_lacks(const struct page *page, const struct selection *selection) {
    if (!imported_format(selection->profile)) return;
    AUTO_FREE char *lacking = describe_lacks(selection);
    if (*lacking) page_put_paragraph(page, STYLE_FAINT, "", "The file has no %s.", lacking);
}

static char *describe_total(const struct weights *weights) {
    struct profile_metric metric = selection_metric(weights->selection);
    struct figure total = figure_weight(weights->selection, weights->whole.total_ns);
    if (!strcmp(metric.name, "count")) return memory_format("%s in all", total.text);
    return memory_format(strcmp(metric.unit, "samples") ? "%s %s" : "%s samples of %s", total.text,
                         metric.name);
}

static void print_other_metrics(const struct page *page, const struct selection *selection) {
    CLEANUP(buffer_free) struct buffer names = {0};
    VECTOR_FOR_EACH (metric, &selection->profile->metrics)
        if (metric != selection->metric)
            buffer_printf(&names, "%s--metric %s", names.size ? ", " : "", metric->name);
    if (names.size)
        page_put_paragraph(page, STYLE_FAINT, "", "Also in the file: %s.", buffer_string(&names));
}

bool import_facts_print_heading(const struct page *page, const struct weights *weights,
                                const char *selected) {
    const struct profile *profile = weights_profile(weights);
    const char *format = imported_format(profile);
    if (!format) return false;
    AUTO_FREE char *command = heading_command(profile->runs.items);
    AUTO_FREE char *contents = describe_contents(weights), *total = describe_total(weights);
    uint32_t lacks = imported_lacks(weights->selection);
    if (*command) page_put_cut(page, STYLE_STRONG, command);
    page_put_paragraph(page, STYLE_PLAIN, "", "From %s: %s", format, contents);
    if (*selected) page_put_paragraph(page, STYLE_PLAIN, "Selected: ", "%s", selected);
    if (lacks & STORE_LACKS_STATES || !strcmp(weights->selection->metric->unit, "samples"))
        page_put_paragraph(page, STYLE_STRONG, "", "%s", total);
    else heading_print_split(page, weights);
    if (weights->whole.total_ns && !(lacks & STORE_LACKS_TIMELINE))
        heading_print_timeline(page, weights->selection);
    import_facts_print_lacks(page, weights->selection);
    print_other_metrics(page, weights->selection);
    return true;
}

static void print_gaps(const struct page *page, const struct weights *weights) {
    struct gaps gaps = gaps_find(weights);
    uint64_t whole = weights->whole.total_ns;
    uint64_t unknown = gaps.markers[STORE_MARKER_UNKNOWN_CODE].time_ns;
    uint64_t too_deep = gaps.markers[STORE_MARKER_STACK_UNREADABLE].time_ns;
    if (percent_of(gaps.incomplete.time_ns, whole) >= 0.5)
        CAVEAT(page, "%s is in [incomplete] stacks, which their outer callers do not get%s.",
               figure_share(gaps.incomplete.time_ns, whole).text,
               too_deep > gaps.incomplete.time_ns / 2
                   ? "; have perf copy more, with --call-graph dwarf,65528"
                   : "");
    if (percent_of(unknown, whole) >= 1)
        CAVEAT(page, "%s is in [unknown] code, of which the file says nothing.",
               figure_share(unknown, whole).text);
    if (weights->lost)
        CAVEAT(page, "The kernel dropped %s, so a share may be off by up to %.1f points.",
               figure_of(weights->lost, "sample", "samples").text,
               percent_of(weights->lost, weights->lost + weights->whole.samples));
}

bool import_facts_print_caveats(const struct page *page, const struct weights *weights) {
    const struct profile *profile = weights_profile(weights);
    if (!imported_format(profile)) return false;
    for (size_t i = 0; i < MIN(profile->notes.count, MOST_NOTES); i++)
        CAVEAT(page, "%s", profile->notes.items[i]);
    if (profile->notes.count > MOST_NOTES)
        CAVEAT(page, "`dwell info` has %s.",
               figure_of(profile->notes.count - MOST_NOTES, "more note", "more notes").text);
    print_gaps(page, weights);
    if (imported_lacks(weights->selection) & STORE_LACKS_CALLERS)
        CAVEAT(page, "There are no callers, so each row has only its own share.");
    if (imported_has_margins(weights->selection) && weights->whole.samples < FEW_SAMPLES)
        CAVEAT(page, "Shares from %s are rough.",
               figure_of(weights->whole.samples, "sample", "samples").text);
    return true;
}

static void print_fact(const struct page *page, const char *title, const char *text) {
    char lead[LEAD_BYTES];
    snprintf(lead, sizeof lead, "%-12s", title);
    if (*text) page_put_paragraph(page, STYLE_PLAIN, lead, "%s", text);
}

bool import_facts_print_info(const struct page *page, const struct weights *weights) {
    const struct profile *profile = weights_profile(weights);
    if (!imported_format(profile)) return false;
    const struct store_run *run = &profile->runs.items[0].start;
    AUTO_FREE char *command = heading_command(profile->runs.items);
    AUTO_FREE char *contents = describe_contents(weights), *total = describe_total(weights);
    AUTO_FREE char *lacking = describe_lacks(weights->selection);
    AUTO_FREE char *missing = memory_format("no %s", lacking);
    char date[64] = "";
    time_t started = (time_t)(run->started_unix_ns / SECOND_NS);
    struct tm local;
    if (started && localtime_r(&started, &local)) strftime(date, sizeof date, "%F %T %z", &local);
    CLEANUP(buffer_free) struct buffer metrics = {0};
    VECTOR_FOR_EACH (metric, &profile->metrics)
        buffer_printf(&metrics, "%s%s (%s)", metrics.size ? ", " : "", metric->name,
                      fraction_whole_unit(metric->unit));
    print_fact(page, "Format", imported_format(profile));
    print_fact(page, "Command", command);
    print_fact(page, "Started", date);
    print_fact(page, "Host", run->host);
    print_fact(page, "CPU", run->architecture);
    print_fact(page, "Holds", contents);
    if (*lacking) print_fact(page, "Lacks", missing);
    print_fact(page, "Metrics", buffer_string(&metrics));
    print_fact(page, "Total", total);
    if (weights->lost) print_fact(page, "Lost", figure_of(weights->lost, "sample", "samples").text);
    uint64_t incomplete = gaps_find(weights).incomplete.samples;
    if (incomplete) print_fact(page, "Incomplete", figure_of(incomplete, "stack", "stacks").text);
    return true;
}

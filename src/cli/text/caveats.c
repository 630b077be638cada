#include "cli/text/caveats.h"

#include "agent/protocol.h"
#include "base/cleanup.h"
#include "base/memory.h"
#include "base/place.h"
#include "cli/text/figures.h"
#include "cli/text/import_facts.h"
#include "profile/origin.h"
#include "query/gaps.h"
#include "query/heap.h"
#include "query/imported.h"
#include "query/table.h"

#include <math.h>
#include <string.h>

enum { FEW_SAMPLES = 100, MOST_NOTES = 3, MOST_MODULES = 2, HOT_PERCENT = 10 };

#define CAVEAT(page, ...) page_put_paragraph(page, STYLE_WARNING, "! ", __VA_ARGS__)

static char *caveat_after_dump(const struct profile *profile) {
    const struct store_summary *summary = &profile->summary;
    bool is_in_last_run = summary->dump_run + 1 == profile->runs.count;
    if (is_in_last_run && VECTOR_LAST(&profile->runs).duration_ns <= summary->dump_ns) return NULL;
    AUTO_FREE char *run = memory_format(" of run %u", summary->dump_run + 1);
    return memory_format("complete up to its dump at %s%s; what follows may lack its latest "
                         "samples and names",
                         figure_time(summary->dump_ns).text, profile->runs.count > 1 ? run : "");
}

char *caveats_of_file(const struct profile *profile) {
    const struct store_summary *summary = &profile->summary;
    struct figure time = figure_time(profile->duration_ns);
    switch (summary->ending) {
    case STORE_ENDING_UNFINISHED:
        if (summary->has_dump) return caveat_after_dump(profile);
        return memory_format("unfinished: the recorder was killed or is still running, or the file "
                             "was cut short; showing the first %s",
                             time.text);
    case STORE_ENDING_CUT:
        return memory_format("cut short after byte %s; showing the first %s",
                             figure_count(summary->good_bytes).text, time.text);
    case STORE_ENDING_DAMAGED:
        return memory_format("damaged after byte %s (%s); showing the first %s",
                             figure_count(summary->good_bytes).text, summary->damage, time.text);
    default: return NULL;
    }
}

char *caveats_of_module(const struct profile *profile, const struct profile_module *module) {
    if (module->path && imported_format(profile) &&
        profile->images.items[module->image].file.kind != STORE_IMAGE_ELF)
        return profile->images.items[module->image].naming == STORE_NAMING_LINES
                   ? NULL
                   : memory_format("the %s that this was imported from gave none",
                                   imported_format(profile));
    if (!module->path || *module->path == '[') return NULL;
    const struct profile_image *image = &profile->images.items[module->image];
    if (!image->has_naming)
        return memory_format("the file ends before the names of %s", module->name);
    if (image->naming == STORE_NAMING_LINES) return NULL;
    if (image->naming == STORE_NAMING_NOTHING)
        return memory_format("%s could not be read for names", module->name);
    bool is_stripped = image->naming == STORE_NAMING_EXPORTS;
    if (origin_is_installed(module->path))
        return memory_format("%s has no %s; install its debug symbols, or set DEBUGINFOD_URLS, and "
                             "run `dwell symbolize`",
                             module->name, is_stripped ? "symbols" : "lines");
    if (is_stripped)
        return memory_format("%s is stripped, so it has no names or lines; give its unstripped "
                             "build with --symbols DIR, or build it with -g and record again",
                             module->name);
    return memory_format("%s has no line numbers; rebuild it with -g and record again",
                         module->name);
}

/* A library's lines matter if time ends in it. The user's own matter if it is on the stack. */
static void print_lineless_modules(const struct page *page, const struct weights *weights,
                                   bool is_live) {
    const struct profile *profile = weights_profile(weights);
    CLEANUP(table_free) struct table modules = table_new(weights, GROUP_MODULE, TABLE_BY_TOTAL);
    size_t printed = 0;
    VECTOR_FOR_EACH (row, &modules.rows) {
        const struct profile_module *module = profile_site_module(profile, row->subject);
        AUTO_FREE char *caveat = caveats_of_module(profile, module);
        if (!strcmp(module->name, AGENT_LIBRARY_NAME)) continue;
        if (!caveat || (is_live && !profile->images.items[module->image].has_naming)) continue;
        uint64_t time_ns = row->tally.total_ns;
        if (origin_is_installed(module->path))
            time_ns = MIN(row->self_ns, row->tally.activity_ns[ACTIVITY_USER]);
        if (percent_of(time_ns, weights->whole.total_ns) >= HOT_PERCENT && printed++ < MOST_MODULES)
            CAVEAT(page, "%s.", caveat);
    }
}

static void print_losses(const struct page *page, const struct weights *weights) {
    uint64_t dropped = weights->lost - weights->lost_by_ptrace;
    if (dropped)
        CAVEAT(
            page,
            "The kernel dropped %s; a lower -F, longer -e periods or a higher `ulimit -l` helps.",
            figure_of(dropped, "sample", "samples").text);
    /* Events come in bursts, and a burst is what overflows a buffer. */
    if (dropped && weights->selection->metric)
        CAVEAT(page,
               "Losses fall unevenly on the rows, so a share may be off by up to %.1f points, "
               "whatever its margin.",
               percent_of(dropped, dropped + weights->whole.samples));
    if (weights->lost_records)
        CAVEAT(page,
               "The kernel dropped %s of what threads did, so whole threads and processes may be "
               "missing; a less busy machine or a higher `ulimit -l` helps.",
               figure_of(weights->lost_records, "record", "records").text);
    if (weights->lost_by_ptrace)
        CAVEAT(page,
               "The recorder missed %s while it was stopped or had no CPU; leave it running, on a "
               "less busy machine.",
               figure_of(weights->lost_by_ptrace, "sample", "samples").text);
}

static void print_gaps(const struct page *page, const struct weights *weights, bool is_live) {
    struct gaps gaps = gaps_find(weights);
    const struct {
        uint64_t time_ns;
        double least_percent;
        const char *text;
    } kinds[] = {
        {gaps.markers[STORE_MARKER_LOST].time_ns, 0, "is [lost]: the recorder fell behind"},
        {gaps.markers[STORE_MARKER_HIDDEN].time_ns, 0,
         "is [hidden], in a setuid or non-dumpable process; record as root to see it"},
        {gaps.incomplete.time_ns, 0.5,
         "is in [incomplete] stacks, which their outer callers do not get; see `dwell info`"},
        {gaps.markers[STORE_MARKER_UNSAMPLED].time_ns, 1,
         "is [unsampled]: it was measured, but no sample fell in it"},
        {gaps.lineless_system_ns, 3,
         "is [system] time that has no line; record as root to see where it went"},
        {gaps.markers[STORE_MARKER_UNKNOWN_CODE].time_ns, 1,
         "is in [unknown] code, outside any known mapping"},
        {is_live || weights->selection->state == SELECTION_RUNNABLE
             ? 0
             : weights->whole.activity_ns[ACTIVITY_RUNNABLE],
         10, "was spent waiting for a CPU; --state running leaves that out"},
    };
    uint64_t whole_ns = weights->whole.total_ns;
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (kinds[i].time_ns && percent_of(kinds[i].time_ns, whole_ns) >= kinds[i].least_percent)
            CAVEAT(page, "%s %s.", figure_share(kinds[i].time_ns, whole_ns).text, kinds[i].text);
    print_losses(page, weights);
}

static void print_few_samples(const struct page *page, const struct weights *weights) {
    const struct profile *profile = weights_profile(weights);
    const struct profile_metric *metric = weights->selection->metric;
    const struct tally *whole = &weights->whole;
    if (metric &&
        (!strcmp(metric->name, METRIC_IO_BYTES) || !strcmp(metric->name, METRIC_IO_CALLS)))
        return CAVEAT(
            page, "This is an estimate, and can be off by more than its margins: %s",
            heap_is_recorded(profile)
                ? "samples divide each thread's total among lines. It leaves out mmap."
                : "each thread's total is the kernel's count, and samples divide it among "
                  "lines. It leaves out mmap, and send and recv unless you record with "
                  "--memory.");
    /* One long wait is known exactly. Running time never is, even where no sample fell in it. */
    uint64_t uncertain_ns =
        MAX(whole->estimated_ns, metric ? 0 : whole->activity_ns[ACTIVITY_USER]);
    if (whole->samples >= FEW_SAMPLES || uncertain_ns <= whole->total_ns / 10) return;
    const char *advice = "add up runs with --repeat N, or raise -F";
    if (profile->runs.items[0].start.attached) advice = "record for longer, or raise -F";
    if (metric) advice = "record with a shorter period, as in -e EVENT:PERIOD";
    if (heap_has_metric(metric) && sqrt(whole->squares) < (double)whole->total_ns / 50) return;
    if (heap_has_metric(metric)) advice = "add up runs with --repeat N";
    if (!whole->samples) CAVEAT(page, "No sample was taken; %s.", advice);
    else
        CAVEAT(page, "Shares from %s are rough; %s.",
               figure_of(whole->samples, "sample", "samples").text, advice);
}

static bool explains_ptrace(const struct profile *profile) {
    VECTOR_FOR_EACH (note, &profile->notes)
        if (!strncmp(*note, PLACE_PTRACE_NOTE, strlen(PLACE_PTRACE_NOTE))) return true;
    return false;
}

void caveats_print(const struct page *page, const struct weights *weights) {
    if (import_facts_print_caveats(page, weights)) return;
    const struct profile *profile = weights_profile(weights);
    for (size_t i = 0; i < MIN(profile->notes.count, MOST_NOTES); i++)
        CAVEAT(page, "%s", profile->notes.items[i]);
    if (profile->notes.count > MOST_NOTES)
        CAVEAT(page, "`dwell info` has %s.",
               figure_of(profile->notes.count - MOST_NOTES, "more note", "more notes").text);
    print_gaps(page, weights, false);
    print_lineless_modules(page, weights, false);
    print_few_samples(page, weights);
    if (profile->runs.count && !strcmp(profile->runs.items[0].start.sampler, "ptrace") &&
        !explains_ptrace(profile))
        page_put_paragraph(page, STYLE_FAINT, "",
                           "Sampled with ptrace; `dwell doctor` says whether perf can be used.");
}

void caveats_print_live(const struct page *page, const struct weights *weights) {
    const struct profile *profile = weights_profile(weights);
    print_lineless_modules(page, weights, true);
    print_gaps(page, weights, true);
    for (size_t i = 0; i < MIN(profile->notes.count, MOST_NOTES); i++)
        CAVEAT(page, "%s", profile->notes.items[i]);
}

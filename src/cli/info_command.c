/* dwell info: what a profile holds, and what it lacks. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/text/counter_facts.h"
#include "cli/text/figures.h"
#include "cli/text/grid.h"
#include "cli/text/heading.h"
#include "cli/text/import_facts.h"
#include "cli/text/moments.h"
#include "formats/imported_json.h"
#include "formats/json.h"
#include "query/coverage.h"
#include "query/gaps.h"
#include "query/imported.h"

static const struct {
    const char *key, *text;
} incomplete_reasons[] = {
    [STORE_MARKER_NO_UNWIND_DATA] = {"no_unwind_data", "code with no unwind data"},
    [STORE_MARKER_STACK_UNREADABLE] = {"stack_unreadable", "the stack could not be read"},
    [STORE_MARKER_UNKNOWN_REGISTER] = {"unknown_register", "a register was not known"},
    [STORE_MARKER_BAD_FRAME] = {"bad_frame", "a frame made no sense"},
    [STORE_MARKER_DEPTH_LIMIT] = {"depth_limit", "the depth limit was reached"},
};

static const char *naming_name(const struct profile_image *image) {
    static const char *const names[] = {"nothing", "exports", "symbols", "lines"};
    return image->has_naming ? names[image->naming] : "missing";
}

static const char *ending_name(const struct profile *profile) {
    static const char *const names[] = {"finished", "unfinished", "cut", "damaged"};
    return names[profile->summary.ending];
}

/* A file may end before its run. */
static const struct profile_run *first_run(const struct profile *profile) {
    static const struct profile_run none = {
        .start = {.directory = "", .host = "", .architecture = "", .sampler = ""}};
    return profile->runs.count ? &profile->runs.items[0] : &none;
}

static size_t count_sources(const struct profile *profile) {
    size_t count = 0;
    for (size_t i = 0; i < profile->files.count; i++) count += profile->files.items[i].size != 0;
    return count;
}

static void set_number(json_t *object, const char *key, uint64_t number) {
    json_object_set_new(object, key, json_integer((json_int_t)MIN(number, INT64_MAX)));
}

static void set_run(json_t *info, const struct profile_run *run) {
    json_t *command = json_array();
    for (uint32_t i = 0; i < run->start.argument_count; i++)
        json_array_append_new(command, json_from_text(run->start.arguments[i]));
    json_object_set_new(info, "command", command);
    json_object_set_new(info, "directory", json_from_text(run->start.directory));
    json_object_set_new(info, "host", json_from_text(run->start.host));
    json_object_set_new(info, "architecture", json_from_text(run->start.architecture));
    set_number(info, "started_unix_ns", run->start.started_unix_ns);
    json_object_set_new(info, "sampler", json_from_text(run->start.sampler));
    set_number(info, "frequency_hz", run->start.frequency_hz);
    json_object_set_new(info, "attached", json_boolean(run->start.attached));
    json_object_set_new(info, "kernel_stacks", json_boolean(run->start.kernel_stacks));
    bool exited = run->ended && run->end.exit_code >= 0, killed = run->ended && run->end.signal;
    json_object_set_new(info, "exit_code", exited ? json_integer(run->end.exit_code) : json_null());
    json_object_set_new(info, "signal", killed ? json_integer(run->end.signal) : json_null());
}

static void set_samples(json_t *info, const struct weights *weights) {
    struct gaps gaps = gaps_find(weights);
    set_number(info, "samples", weights->whole.samples);
    set_number(info, "lost", weights->lost);
    set_number(info, "lost_records", weights->lost_records);
    set_number(info, "incomplete", gaps.incomplete.samples);
    json_t *reasons = json_object();
    for (size_t i = 0; i < ARRAY_LENGTH(incomplete_reasons); i++)
        set_number(reasons, incomplete_reasons[i].key, gaps.markers[i].samples);
    json_object_set_new(info, "incomplete_by_reason", reasons);
    set_number(info, "inferred", weights->inferred);
    set_number(info, "total_ns", weights->whole.total_ns);
    set_number(info, "idle_ns", weights->idle_ns);
    set_number(info, "incomplete_ns", gaps.incomplete.time_ns);
    set_number(info, "placed_ns", weights->placed_ns);
    set_number(info, "lineless_system_ns", gaps.lineless_system_ns);
    set_number(info, "unsampled_ns", gaps.markers[STORE_MARKER_UNSAMPLED].time_ns);
    set_number(info, "lost_ns", gaps.markers[STORE_MARKER_LOST].time_ns);
    set_number(info, "hidden_ns", gaps.markers[STORE_MARKER_HIDDEN].time_ns);
}

static void set_contents(json_t *info, const struct profile *profile) {
    set_number(info, "sample_bytes", profile->summary.sample_bytes);
    set_number(info, "name_bytes", profile->summary.name_bytes);
    set_number(info, "source_bytes", profile->summary.source_bytes);
    set_number(info, "code_bytes", profile->summary.code_bytes);
    set_number(info, "sources", count_sources(profile));
    json_t *images = json_array(), *notes = json_array();
    VECTOR_FOR_EACH (image, &profile->images) {
        json_array_append_new(images,
                              json_pack("{s:o, s:o, s:s}", "path", json_from_text(image->file.path),
                                        "build_id", json_from_text(image->file.build_id), "naming",
                                        naming_name(image)));
    }
    for (size_t i = 0; i < profile->notes.count; i++)
        json_array_append_new(notes, json_from_text(profile->notes.items[i]));
    json_object_set_new(info, "images", images);
    json_object_set_new(info, "notes", notes);
}

static void set_moments(json_t *info, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    json_t *windows = json_array(), *marks = json_array(), *metrics = json_array();
    for (size_t run = 0; run < profile->runs.count; run++) {
        VECTOR_FOR_EACH (window, &profile->runs.items[run].windows) {
            json_t *item = json_object();
            set_number(item, "run", run);
            set_number(item, "start_ns", window->start_ns);
            set_number(item, "end_ns", window->end_ns);
            json_array_append_new(windows, item);
        }
    }
    VECTOR_FOR_EACH (mark, &profile->marks) {
        json_t *item = json_pack("{s:o}", "text", json_from_text(mark->text));
        set_number(item, "run", mark->run);
        set_number(item, "time_ns", mark->time_ns);
        json_array_append_new(marks, item);
    }
    json_array_append_new(metrics, json_pack("{s:s, s:s}", "name", "time", "unit", "ns"));
    VECTOR_FOR_EACH (metric, &profile->metrics)
        json_array_append_new(metrics, json_pack("{s:o, s:o}", "name", json_from_text(metric->name),
                                                 "unit", json_from_text(metric->unit)));
    set_number(info, "sampled_ns", coverage_of(profile, selection->range).sampled_ns);
    json_object_set_new(info, "windows", windows);
    json_object_set_new(info, "marks", marks);
    json_object_set_new(info, "metrics", metrics);
}

static void set_run_list(json_t *info, const struct profile *profile) {
    json_t *list = json_array();
    VECTOR_FOR_EACH (run, &profile->runs) {
        json_t *item = json_object();
        set_run(item, run);
        set_number(item, "duration_ns", run->duration_ns);
        json_object_set_new(item, "finished", json_boolean(run->ended));
        json_array_append_new(list, item);
    }
    json_object_set_new(info, "run_list", list);
}

static void print_json(const struct weights *weights) {
    const struct profile *profile = weights_profile(weights);
    json_auto_t *info = json_object();
    set_number(info, "schema", 1);
    set_number(info, "format_version", profile->summary.format_version);
    json_object_set_new(info, "finished",
                        json_boolean(profile->summary.ending == STORE_ENDING_FINISHED));
    json_object_set_new(info, "ending", json_string(ending_name(profile)));
    json_object_set_new(info, "dumped_ns", json_null());
    if (profile->summary.has_dump) set_number(info, "dumped_ns", profile->summary.dump_ns);
    set_run(info, first_run(profile));
    set_number(info, "duration_ns", profile->duration_ns);
    set_number(info, "runs", profile->runs.count);
    set_number(info, "processes", profile->processes.count);
    set_number(info, "threads", profile->threads.count);
    set_samples(info, weights);
    set_moments(info, weights->selection);
    json_object_set_new(info, "counters", counter_facts_json(weights->selection));
    set_contents(info, profile);
    set_run_list(info, profile);
    imported_json_amend(info, weights->selection);
    json_dumpf(info, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}

#define FACT(page, title, ...)                                                                     \
    do {                                                                                           \
        char lead_[16];                                                                            \
        snprintf(lead_, sizeof lead_, "%-12s", title);                                             \
        page_put_paragraph(page, STYLE_PLAIN, lead_, __VA_ARGS__);                                 \
    } while (0)

/* A repeat raises the rate for short runs, and a merge may mix rates. */
static char *describe_frequencies(const struct profile *profile) {
    uint32_t lowest_hz = first_run(profile)->start.frequency_hz, highest_hz = lowest_hz;
    VECTOR_FOR_EACH (run, &profile->runs) {
        lowest_hz = MIN(lowest_hz, run->start.frequency_hz);
        highest_hz = MAX(highest_hz, run->start.frequency_hz);
    }
    if (lowest_hz == highest_hz) return memory_format("%u Hz", lowest_hz);
    return memory_format("%u to %u Hz", lowest_hz, highest_hz);
}

static void print_run(const struct page *page, const struct profile *profile) {
    const struct profile_run *run = first_run(profile);
    AUTO_FREE char *command = heading_command(run), *ending = heading_ending(run);
    char date[64] = "";
    time_t started = (time_t)(run->start.started_unix_ns / SECOND_NS);
    struct tm local;
    if (localtime_r(&started, &local)) strftime(date, sizeof date, "%F %T %z", &local);
    FACT(page, run->start.attached ? "Attached to" : "Command", "%s", command);
    FACT(page, "Directory", "%s", run->start.directory);
    FACT(page, "Started", "%s on %s (%s)", date, run->start.host, run->start.architecture);
    AUTO_FREE char *length = heading_length(profile);
    FACT(page, "Duration", "%s, %s", length, profile->runs.count > 1 ? "listed below" : ending);
    AUTO_FREE char *frequencies = describe_frequencies(profile);
    FACT(page, "Sampler", "%s at %s, %s kernel stacks", run->start.sampler, frequencies,
         run->start.kernel_stacks ? "with" : "without");
    FACT(page, "Threads", "%s in %s", figure_count(profile->threads.count).text,
         figure_of(profile->processes.count, "process", "processes").text);
}

static void print_time(const struct page *page, const char *title, uint64_t time_ns,
                       const struct weights *weights, const char *meaning) {
    if (!time_ns) return;
    FACT(page, title, "%s (%s), %s", figure_weight(weights->selection, time_ns).text,
         figure_share(time_ns, weights->whole.total_ns).text, meaning);
}

static void print_samples(const struct page *page, const struct weights *weights) {
    struct gaps gaps = gaps_find(weights);
    uint64_t samples = weights->whole.samples;
    FACT(page, "Samples", "%s, and %s lost", figure_count(samples).text,
         figure_count(weights->lost).text);
    if (weights->lost_records)
        FACT(page, "Dropped", "%s of what threads did, so whole threads may be missing",
             figure_of(weights->lost_records, "record", "records").text);
    FACT(page, "Incomplete", "%s (%s) did not reach the root",
         figure_of(gaps.incomplete.samples, "stack", "stacks").text,
         figure_share(gaps.incomplete.samples, samples).text);
    for (size_t i = 0; i < ARRAY_LENGTH(incomplete_reasons); i++)
        if (gaps.markers[i].samples)
            FACT(page, "", "%s: %s", figure_count(gaps.markers[i].samples).text,
                 incomplete_reasons[i].text);
    if (weights->inferred)
        FACT(page, "Inferred", "%s (%s) had callers deduced, or read a moment after the sample",
             figure_of(weights->inferred, "stack", "stacks").text,
             figure_share(weights->inferred, samples).text);
    if (weights->selection->metric)
        FACT(page, "Total", "%s", figure_weight(weights->selection, weights->whole.total_ns).text);
    else
        FACT(page, "Thread time", "%s; idle time is %s", figure_time(weights->whole.total_ns).text,
             figure_time(weights->idle_ns).text);
    print_time(page, "Placed", weights->placed_ns, weights,
               "given a stack from the samples around it");
    print_time(page, "System", gaps.lineless_system_ns, weights, "in the kernel, with no line");
    print_time(page, "Unsampled", gaps.markers[STORE_MARKER_UNSAMPLED].time_ns, weights,
               "measured, but with no stack");
    print_time(page, "Lost", gaps.markers[STORE_MARKER_LOST].time_ns, weights,
               "while the recorder was behind");
    print_time(page, "Hidden", gaps.markers[STORE_MARKER_HIDDEN].time_ns, weights,
               "in processes that may not be inspected");
}

static void print_moments(const struct page *page, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO_FREE char *windows = moments_of_windows(profile, selection->range, SIZE_MAX);
    AUTO_FREE char *marks = moments_of_marks(profile, selection->range, SIZE_MAX);
    if (windows) FACT(page, "Sampled", "%s", windows);
    if (marks) FACT(page, "Marks", "%s", marks);
    CLEANUP(buffer_free) struct buffer names = {0};
    VECTOR_FOR_EACH (metric, &profile->metrics)
        buffer_printf(&names, ", %s (%s)", metric->name, metric->unit);
    if (names.size) FACT(page, "Metrics", "time%s", buffer_string(&names));
}

static void print_contents(const struct page *page, const struct profile *profile) {
    const struct store_summary *summary = &profile->summary;
    if (!imported_format(profile))
        FACT(page, "File", "version %u, %s; %s of samples, %s of names, %s of code, %s of %s",
             summary->format_version, ending_name(profile),
             figure_bytes(summary->sample_bytes).text, figure_bytes(summary->name_bytes).text,
             figure_bytes(summary->code_bytes).text, figure_bytes(summary->source_bytes).text,
             figure_of(count_sources(profile), "source file", "source files").text);
    for (size_t i = 0; i < profile->notes.count; i++)
        FACT(page, "Note", "%s", profile->notes.items[i]);
    static const struct grid_column columns[] = {
        {"Names", GRID_LEFT}, {"Build id", GRID_LEFT}, {"Image", GRID_CUT_START}};
    CLEANUP(grid_free) struct grid grid = {page, columns, ARRAY_LENGTH(columns)};
    VECTOR_FOR_EACH (image, &profile->images) {
        grid_add_row(&grid);
        grid_set(&grid, 0, STYLE_PLAIN, "%s", naming_name(image));
        grid_set(&grid, 1, STYLE_FAINT, "%.12s", image->file.build_id);
        grid_set(&grid, 2, STYLE_PLAIN, "%s", image->file.path);
    }
    if (grid.rows.count) fputc('\n', page->out);
    grid_print(&grid);
}

static void print_run_list(const struct page *page, const struct profile *profile) {
    static const struct grid_column columns[] = {
        {"Run", GRID_RIGHT},    {"Duration", GRID_RIGHT}, {"Hz", GRID_RIGHT},
        {"Host", GRID_CUT_END}, {"Ending", GRID_CUT_END}, {"Command", GRID_CUT_END}};
    CLEANUP(grid_free) struct grid grid = {page, columns, ARRAY_LENGTH(columns)};
    VECTOR_FOR_EACH (run, &profile->runs) {
        AUTO_FREE char *command = heading_command(run), *ending = heading_ending(run);
        grid_add_row(&grid);
        grid_set(&grid, 0, STYLE_PLAIN, "%zu", grid.rows.count);
        grid_set(&grid, 1, STYLE_PLAIN, "%s", figure_time(run->duration_ns).text);
        grid_set(&grid, 2, STYLE_PLAIN, "%u", run->start.frequency_hz);
        grid_set(&grid, 3, STYLE_PLAIN, "%s", run->start.host);
        grid_set(&grid, 4, STYLE_PLAIN, "%s", ending);
        grid_set(&grid, 5, STYLE_PLAIN, "%s", command);
    }
    fputc('\n', page->out);
    grid_print(&grid);
}

static int run_info(const struct arguments *arguments) {
    size_t count;
    CLEANUP(reading_close) struct reading reading = {.selector.state = SELECTION_ALL};
    int status = reading_open(&reading, arguments, arguments_operands(arguments, &count)[0]);
    if (status) return status;
    if (*reading.selected) reading_warn_if_empty(&reading);
    if (arguments_choice(arguments, "format", 0)) {
        print_json(&reading.weights);
        return EXIT_SUCCESS;
    }
    struct page page = page_open(stdout);
    bool is_imported = import_facts_print_info(&page, &reading.weights);
    if (!is_imported) print_run(&page, reading.profile);
    if (*reading.selected) FACT(&page, "Selected", "%s", reading.selected);
    if (!is_imported) print_moments(&page, &reading.selection);
    if (!is_imported) print_samples(&page, &reading.weights);
    AUTO_FREE char *counters = counter_facts_text(&reading.selection);
    if (counters) FACT(&page, "Counters", "%s", counters);
    print_contents(&page, reading.profile);
    if (reading.profile->runs.count > 1) print_run_list(&page, reading.profile);
    return EXIT_SUCCESS;
}

static const struct command_option info_options[] = {
    {"format", 0, "NAME", "text|json", "The default is text"},
    {0},
};

const struct command info_command = {
    .name = "info",
    .operands = "[FILE]",
    .summary = "Show what a profile holds, and what it lacks",
    .description = "Counts cover idle time too, unless --state says otherwise.",
    .examples = "dwell info\n"
                "dwell info server.dwell --format json\n",
    .groups = (const struct command_option_group[]){{"Options", info_options},
                                                    {"Selecting", reading_options},
                                                    {0}},
    .max_operands = 1,
    .run = run_info,
};

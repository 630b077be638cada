/* api/summary. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/text/caveats.h"
#include "cli/text/import_facts.h"
#include "formats/imported_json.h"
#include "query/coverage.h"
#include "serve/request.h"

static void add_run(json_t *answer, const struct profile_run *run) {
    const struct store_run *start = &run->start;
    json_t *command = answer_add_list(answer, "command");
    for (uint32_t i = 0; i < start->argument_count; i++)
        json_array_append_new(command, json_from_text(start->arguments[i]));
    answer_set(answer, "directory", json_from_text(start->directory));
    answer_set(answer, "host", json_from_text(start->host));
    answer_set(answer, "architecture", json_from_text(start->architecture));
    answer_set(answer, "sampler", json_from_text(start->sampler));
    answer_set_count(answer, "frequency_hz", start->frequency_hz);
    answer_set_count(answer, "started_unix_ms", start->started_unix_ns / MILLISECOND_NS);
    answer_set(answer, "attached", json_boolean(start->attached));
    bool has_exited = run->ended && run->end.exit_code >= 0;
    answer_set(answer, "exit_code", has_exited ? json_integer(run->end.exit_code) : json_null());
    answer_set(answer, "signal",
               run->ended && run->end.signal ? json_integer(run->end.signal) : json_null());
}

static void add_metrics(json_t *list, const struct profile *profile) {
    json_array_append_new(list, json_pack("{s:s, s:s}", "name", "time", "unit", "ns"));
    VECTOR_FOR_EACH (metric, &profile->metrics)
        json_array_append_new(list, json_pack("{s:o, s:o}", "name", json_from_text(metric->name),
                                              "unit", json_from_text(metric->unit)));
}

/* The ids have been checked, in making the selection. */
static void add_focused(json_t *list, const struct request *request) {
    size_t count;
    const char *const *ids =
        request->options.values(request->options.context, "focus-function", &count);
    for (size_t i = 0; i < count; i++) {
        size_t id = strtoul(ids[i], NULL, 10);
        const char *name = request->profile->functions.items[id].name;
        json_array_append_new(
            list, json_pack("{s:o, s:o}", "id", json_from_count(id), "name", json_from_text(name)));
    }
}

static void print_caveats(const struct page *page, const void *subject) {
    const struct weights *weights = subject;
    const struct profile *profile = weights_profile(weights);
    AUTO_FREE char *ending = caveats_of_file(profile);
    if (profile->summary.ending == STORE_ENDING_DAMAGED)
        page_put_paragraph(page, STYLE_WARNING, "", "The file is %s.", ending);
    import_facts_print_lacks(page, weights->selection);
    if (profile->runs.count) caveats_print(page, weights);
}

static struct error *answer_summary(struct request *request) {
    const struct weights *weights;
    TRY(request_weights(request, &weights));
    const struct profile *profile = request->profile;
    json_t *answer = request->answer;
    add_run(answer, profile->runs.count ? profile->runs.items : &(struct profile_run){0});
    answer_set_count(answer, "duration_ns", profile->duration_ns);
    answer_set_count(answer, "runs", profile->runs.count);
    answer_set_count(answer, "processes", profile->processes.count);
    answer_set_count(answer, "threads", profile->threads.count);
    answer_set_count(answer, "selected_threads", weights->thread_count);
    struct coverage coverage = coverage_of(profile, weights->selection->range);
    answer_set_count(answer, "sampled_ns", coverage.sampled_ns);
    answer_set_count(answer, "paused_ns", coverage.paused_ns);
    add_metrics(answer_add_list(answer, "metrics"), profile);
    add_focused(answer_add_list(answer, "focused"), request);
    imported_json_amend(answer, weights->selection);
    answer_set_caveats(answer, print_caveats, weights);
    return NULL;
}

const struct route summary_route = {"summary", answer_summary, .selects = true};

#include "profile/loader.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "profile/idle.h"
#include "profile/origin.h"

#include <string.h>

static struct site_index *index_of(void *context) {
    return &((struct loader *)context)->index;
}

static struct profile *profile_of(void *context) {
    return index_of(context)->profile;
}

static void extend_run(struct profile *profile, uint32_t run, uint64_t time_ns) {
    profile->runs.items[run].duration_ns = MAX(profile->runs.items[run].duration_ns, time_ns);
    profile->duration_ns = MAX(profile->duration_ns, time_ns);
}

/* Such a run has the option that asked for it in place of a command. */
static bool is_system_wide(const struct store_run *run) {
    const char *first = run->argument_count ? run->arguments[0] : "";
    return !strcmp(first, "-a") || !strncmp(first, "--cgroup", strlen("--cgroup"));
}

static const char *keep(struct profile *profile, const char *text) {
    return string_table_get(&profile->strings, string_table_intern(&profile->strings, text));
}

static void on_run(void *context, const struct store_run *run) {
    struct profile *profile = profile_of(context);
    const char **arguments =
        arena_allocate(&profile->arena, (run->argument_count + (size_t)1) * sizeof *arguments);
    for (uint32_t i = 0; i < run->argument_count; i++)
        arguments[i] = keep(profile, run->arguments[i]);
    struct store_run start = *run;
    start.arguments = arguments;
    start.directory = keep(profile, run->directory);
    start.host = keep(profile, run->host);
    start.architecture = keep(profile, run->architecture);
    start.sampler = keep(profile, run->sampler);
    VECTOR_PUSH(&profile->runs, {.start = start, .is_system_wide = is_system_wide(run)});
}

static void on_run_end(void *context, const struct store_run_end *end) {
    struct profile *profile = profile_of(context);
    profile->runs.items[end->run].end = *end;
    profile->runs.items[end->run].ended = true;
    extend_run(profile, end->run, end->duration_ns);
}

static void on_process(void *context, const struct store_process *process) {
    VECTOR_PUSH(&profile_of(context)->processes, {process->run, process->parent, process->pid, ""});
}

static void on_process_name(void *context, uint32_t process, const char *name) {
    profile_of(context)->processes.items[process].name = keep(profile_of(context), name);
}

static void on_thread(void *context, const struct store_thread *thread) {
    VECTOR_PUSH(&profile_of(context)->threads, {thread->process, thread->tid, ""});
}

static void on_thread_name(void *context, uint32_t thread, const char *name) {
    profile_of(context)->threads.items[thread].name = keep(profile_of(context), name);
    profile_of(context)->threads.items[thread].has_own_name = *name;
}

static void on_image(void *context, const struct store_image *image) {
    site_index_add_image(index_of(context), image);
}

static void on_location(void *context, const struct store_location *location) {
    VECTOR_PUSH(&profile_of(context)->locations, {.code = *location});
}

static void on_stacks(void *context, const struct store_stack *stacks, size_t count) {
    struct profile *profile = profile_of(context);
    for (size_t i = 0; i < count; i++) VECTOR_PUSH(&profile->stacks, stacks[i]);
}

static void on_samples(void *context, uint32_t thread_id, const struct store_sample *samples,
                       size_t count) {
    if (!count) return;
    struct profile *profile = profile_of(context);
    sample_room_append(&profile->sample_room, &profile->threads.items[thread_id], thread_id,
                       samples, count);
    extend_run(profile, profile_thread_run(profile, thread_id),
               profile_sample_end_ns(&samples[count - 1]));
}

static void on_loss(void *context, const struct store_loss *loss) {
    VECTOR_PUSH(&profile_of(context)->losses, *loss);
}

static void on_note(void *context, const char *text) {
    struct profile *profile = profile_of(context);
    VECTOR_PUSH(&profile->notes, keep(profile, text));
}

static void on_naming(void *context, uint32_t image, enum store_naming naming) {
    profile_of(context)->images.items[image].has_naming = true;
    profile_of(context)->images.items[image].naming = naming;
}

static void on_frames(void *context, uint32_t location, const struct store_frame *frames,
                      size_t count) {
    site_index_name_location(index_of(context), location, frames, count);
}

static void on_source(void *context, const char *path, const void *text, size_t size) {
    struct profile *profile = profile_of(context);
    uint32_t file = site_index_file(index_of(context), path);
    if (file == ID_NONE) return;
    profile->files.items[file].text = arena_copy(&profile->arena, text, size);
    profile->files.items[file].size = size;
}

static void on_code(void *context, uint32_t image, const struct store_code *code) {
    struct profile *profile = profile_of(context);
    /* Going through the encoding again is the shortest way to a copy of every string. */
    CLEANUP(buffer_free) struct buffer encoded = {0};
    store_code_encode(code, &encoded);
    VECTOR_PUSH(&profile->code, {image});
    store_code_parse(arena_copy(&profile->arena, encoded.data, encoded.size), encoded.size,
                     &VECTOR_LAST(&profile->code).stored);
}

static void on_metric(void *context, const struct store_metric *metric) {
    struct loader *loader = context;
    struct profile *profile = profile_of(context);
    uint64_t key = id_pair(string_table_intern(&profile->strings, metric->name),
                           string_table_intern(&profile->strings, metric->unit));
    uint32_t id = id_map_intern(&loader->metrics_by_name, key, (uint32_t)profile->metrics.count);
    if (id == profile->metrics.count)
        VECTOR_PUSH(&profile->metrics, {keep(profile, metric->name), keep(profile, metric->unit)});
    VECTOR_PUSH(&loader->metrics, id);
}

static struct profile_series *series_of(struct profile_thread *thread, uint32_t metric) {
    VECTOR_FOR_EACH (series, &thread->series)
        if (series->metric == metric) return series;
    VECTOR_PUSH(&thread->series, {metric});
    return &VECTOR_LAST(&thread->series);
}

static void on_events(void *context, uint32_t thread, uint32_t metric,
                      const struct store_event *events, size_t count) {
    struct loader *loader = context;
    struct profile *profile = profile_of(context);
    struct profile_series *series =
        series_of(&profile->threads.items[thread], loader->metrics.items[metric]);
    /* There, a weight of 1 may be a sample whose period is not known. */
    bool is_imported = profile->runs.items[profile_thread_run(profile, thread)].start.lacks;
    for (const struct store_event *event = events; event < events + count; event++) {
        uint64_t time_ns = MIN(event->time_ns, UINT64_MAX - 1);
        series->is_unsorted |=
            series->events.count && VECTOR_LAST(&series->events).start_ns > time_ns;
        /* An event that stands only for itself is no estimate. */
        VECTOR_PUSH(&series->events,
                    {time_ns, event->weight, event->stack, event->state,
                     .flags = event->is_exact || (event->weight == 1 && !is_imported)
                                  ? STORE_SAMPLE_EXACT
                                  : 0});
        extend_run(profile, profile_thread_run(profile, thread), time_ns + 1);
    }
}

static void on_calls(void *context, const struct store_call_record *record) {
    profile_calls_add(&profile_of(context)->calls, record);
}

static void on_counter(void *context, const struct store_counter *counter) {
    struct loader *loader = context;
    struct profile *profile = profile_of(context);
    uint64_t key =
        id_pair(string_table_intern(&profile->strings, counter->name),
                string_table_intern(&profile->strings, counter->unit) << 1 | counter->kind);
    uint32_t id = id_map_intern(&loader->counters_by_name, key, (uint32_t)profile->counters.count);
    if (id == profile->counters.count)
        VECTOR_PUSH(&profile->counters,
                    {keep(profile, counter->name), keep(profile, counter->unit), counter->kind});
    VECTOR_PUSH(&loader->counters, id);
}

static void on_reading(void *context, const struct store_reading *reading) {
    struct loader *loader = context;
    /* An amount that came in no time at all still came. */
    struct span span = {reading->start_ns -
                            (reading->start_ns && reading->start_ns == reading->end_ns),
                        MAX(reading->end_ns, 1)};
    for (size_t i = 0; i < reading->count; i++) {
        uint32_t id = loader->counters.items[reading->values[i].counter];
        VECTOR_PUSH(&profile_of(context)->counters.items[id].readings,
                    {span, reading->values[i].value, reading->process});
    }
}

static void on_mark(void *context, const struct store_mark *mark) {
    struct profile *profile = profile_of(context);
    const struct store_mark kept = {mark->run, mark->time_ns, keep(profile, mark->text)};
    VECTOR_PUSH(&profile->marks, kept);
    struct store_mark *at = &VECTOR_LAST(&profile->marks);
    for (; at > profile->marks.items &&
           (at[-1].run == kept.run ? at[-1].time_ns > kept.time_ns : at[-1].run > kept.run);
         at--)
        *at = at[-1];
    *at = kept;
    extend_run(profile, mark->run, mark->time_ns);
}

static void on_sampling(void *context, const struct store_sampling *sampling) {
    struct profile *profile = profile_of(context);
    VECTOR_PUSH(&profile->runs.items[sampling->run].switches, *sampling);
    extend_run(profile, sampling->run, sampling->time_ns);
}

static void on_region(void *context, const struct store_region_record *record) {
    profile_regions_add(&profile_of(context)->regions, record);
}

static const struct store_visitor visitor = {
    .run = on_run,
    .run_end = on_run_end,
    .process = on_process,
    .process_name = on_process_name,
    .thread = on_thread,
    .thread_name = on_thread_name,
    .image = on_image,
    .location = on_location,
    .stacks = on_stacks,
    .samples = on_samples,
    .loss = on_loss,
    .note = on_note,
    .naming = on_naming,
    .frames = on_frames,
    .source = on_source,
    .metric = on_metric,
    .events = on_events,
    .mark = on_mark,
    .sampling = on_sampling,
    .region = on_region,
    .code = on_code,
    .calls = on_calls,
    .counter = on_counter,
    .reading = on_reading,
};

static int compare_starts(const void *first, const void *second) {
    const struct store_sample *a = first, *b = second;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void sort_series(struct profile_series *series) {
    if (series->is_unsorted)
        qsort(series->events.items, series->events.count, sizeof *series->events.items,
              compare_starts);
    series->is_unsorted = false;
}

static void add_window(struct profile_run *run, struct span window) {
    if (window.start_ns == window.end_ns) return;
    if (run->windows.count && VECTOR_LAST(&run->windows).end_ns == window.start_ns)
        VECTOR_LAST(&run->windows).end_ns = window.end_ns;
    else VECTOR_PUSH(&run->windows, window);
}

static void find_windows(struct profile_run *run) {
    uint64_t since_ns = 0;
    bool on = true;
    run->windows.count = 0;
    VECTOR_FOR_EACH (change, &run->switches) {
        uint64_t time_ns = MAX(change->time_ns, since_ns);
        if (on) add_window(run, (struct span){since_ns, time_ns});
        since_ns = time_ns;
        on = change->on;
    }
    if (on) add_window(run, (struct span){since_ns, run->duration_ns});
}

static void finish(struct site_index *index) {
    struct profile *profile = index->profile;
    site_index_name_rest(index);
    origin_find_own(profile);
    VECTOR_FOR_EACH (process, &profile->processes)
        if (!*process->name) process->name = "[unnamed]";
    VECTOR_FOR_EACH (thread, &profile->threads) {
        if (!thread->has_own_name) thread->name = profile->processes.items[thread->process].name;
        VECTOR_FOR_EACH (series, &thread->series) sort_series(series);
    }
    VECTOR_FOR_EACH (run, &profile->runs) find_windows(run);
    idle_find(profile);
}

void loader_open(struct loader *loader, struct profile *profile, int descriptor) {
    *loader = (struct loader){.index.profile = profile};
    profile->sample_room = sample_room_new(descriptor);
    loader->reader = store_reader_new(descriptor, &visitor, loader);
}

struct error *loader_read(struct loader *loader) {
    TRY(store_reader_read(loader->reader, &loader->index.profile->summary));
    finish(&loader->index);
    return NULL;
}

void loader_close(struct loader *loader) {
    store_reader_free(loader->reader);
    site_index_free(&loader->index);
    id_map_free(&loader->metrics_by_name);
    VECTOR_FREE(&loader->metrics);
    id_map_free(&loader->counters_by_name);
    VECTOR_FREE(&loader->counters);
}

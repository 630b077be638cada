/* Writes what a builder could not until it had seen the whole file. */
#include "base/cleanup.h"
#include "base/id_array.h"
#include "formats/import/builder.h"

#include <inttypes.h>

/* Far beyond any run, and leaves room to compute with. */
#define LONGEST_RUN_NS (UINT64_C(1) << 62)

static void note_skipped_lines(struct builder *builder) {
    if (builder->skipped_lines == 1)
        builder_note(builder, "1 line was skipped, as it is not %s: line %" PRIu64 ".",
                     builder->run.sampler, builder->first_skipped_line);
    else if (builder->skipped_lines)
        builder_note(builder,
                     "%" PRIu64
                     " lines were skipped, as they are not %s; the first is line %" PRIu64 ".",
                     builder->skipped_lines, builder->run.sampler, builder->first_skipped_line);
}

static void write_run(struct builder *builder) {
    bool has_callers = false;
    VECTOR_FOR_EACH (node, &builder->stacks.nodes) has_callers |= node->parent != ID_NONE;
    if (!has_callers) builder->run.lacks |= STORE_LACKS_CALLERS;
    builder->run.arguments = builder->command.items;
    builder->run.argument_count = (uint32_t)builder->command.count;
    store_write_run(builder->writer, &builder->run);
}

/* A process takes its main thread's name, or else its first thread's. */
static void name_processes(struct builder *builder) {
    CLEANUP(id_map_free) struct id_map namers = {0};
    for (uint32_t i = 0; i < builder->threads.count; i++) {
        const struct builder_thread *thread = &builder->threads.items[i];
        if (*thread->name && thread->pid == thread->tid) id_map_put(&namers, thread->pid, i);
        else if (*thread->name) id_map_intern(&namers, thread->pid, i);
    }
    VECTOR_FOR_EACH (thread, &builder->threads) {
        uint32_t namer = id_map_get(&namers, thread->pid);
        if (!*thread->process_name && namer != ID_NONE &&
            !(builder->run.lacks & STORE_LACKS_PROCESSES))
            thread->process_name = builder->threads.items[namer].name;
    }
}

/* Returns each thread's id in the profile. Those with no sample are left out. */
static uint32_t *write_threads(struct builder *builder) {
    CLEANUP(id_map_free) struct id_map processes = {0};
    uint32_t *ids = id_array_new(builder->threads.count);
    name_processes(builder);
    AUTO_FREE bool *is_used = memory_allocate(builder->threads.count, sizeof *is_used);
    VECTOR_FOR_EACH (sample, &builder->samples) is_used[sample->thread] = true;
    *is_used |= builder->calls.count > 0;
    for (size_t i = 0; i < builder->threads.count; i++) {
        if (!is_used[i]) continue;
        const struct builder_thread *thread = &builder->threads.items[i];
        uint32_t next = (uint32_t)processes.count;
        uint32_t name = string_table_intern(&builder->strings, thread->process_name);
        uint32_t process = id_map_intern(&processes, id_pair(thread->pid, name), next);
        if (process == next) {
            store_write_process(builder->writer, &(struct store_process){0, ID_NONE, thread->pid});
            store_write_process_name(builder->writer, process, thread->process_name);
        }
        ids[i] = store_write_thread(builder->writer, &(struct store_thread){process, thread->tid});
        store_write_thread_name(builder->writer, ids[i], thread->name);
    }
    return ids;
}

static uint32_t write_metric(struct builder *builder, const struct builder_metric *metric) {
    return store_write_metric(builder->writer, &(struct store_metric){metric->name, metric->unit});
}

/* Returns each metric's id in the profile, where the default is the first. */
static uint32_t *write_metrics(struct builder *builder) {
    const struct builder_metric *metrics = builder->metrics.items;
    uint32_t *ids = id_array_new(builder->metrics.count), first = builder->default_metric;
    for (uint32_t i = 0; i < builder->metrics.count; i++)
        if (first == ID_NONE || (!metrics[first].total && metrics[i].total)) first = i;
    ids[first] = write_metric(builder, &metrics[first]);
    for (uint32_t i = 0; i < builder->metrics.count; i++)
        if (i != first) ids[i] = write_metric(builder, &metrics[i]);
    return ids;
}

static void write_samples(struct builder *builder) {
    AUTO_FREE uint32_t *threads = write_threads(builder), *metrics = write_metrics(builder);
    bool has_times = !(builder->run.lacks & STORE_LACKS_TIMELINE);
    VECTOR_FOR_EACH (sample, &builder->samples)
        builder->origin_ns = MIN(builder->origin_ns, sample->time_ns);
    VECTOR_FOR_EACH (sample, &builder->samples) {
        struct store_event event = {
            .time_ns = has_times ? MIN(sample->time_ns - builder->origin_ns, LONGEST_RUN_NS) : 0,
            .weight = sample->weight / sample->parts,
            .stack = sample->stack,
            .is_exact = builder->run.lacks & STORE_LACKS_MARGINS,
            .state = builder->run.lacks & STORE_LACKS_STATES ? STORE_STATE_UNKNOWN : sample->state};
        builder->duration_ns = MAX(builder->duration_ns, event.time_ns);
        for (uint32_t i = 0; i < sample->parts; i++)
            store_write_events(builder->writer, threads[sample->thread], metrics[sample->metric],
                               &event, 1);
    }
}

struct error *builder_finish(struct builder *builder) {
    TRY(builder_check(builder));
    if (!builder->samples.count && !builder->calls.count)
        return error_new("it is %s, but holds no samples; record for longer", builder->run.sampler);
    if (builder->run.lacks & STORE_LACKS_TIMELINE && !builder->duration_ns)
        builder->run.lacks |= STORE_LACKS_DURATION;
    note_skipped_lines(builder);
    write_run(builder);
    write_samples(builder);
    VECTOR_FOR_EACH (calls, &builder->calls)
        store_write_calls(builder->writer,
                          &(struct store_call_record){STORE_CALL_COUNTS, .calls = *calls});
    VECTOR_FOR_EACH (image, &builder->images)
        store_write_naming(builder->writer, image->id, image->naming);
    if (builder->lost_samples)
        store_write_loss(builder->writer, &(struct store_loss){.samples = builder->lost_samples});
    store_write_run_end(builder->writer,
                        &(struct store_run_end){0, MIN(builder->duration_ns, LONGEST_RUN_NS), -1});
    return store_writer_close(TAKE(builder->writer));
}

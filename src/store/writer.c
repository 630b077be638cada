#include "store/writer.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "store/calls.h"
#include "store/code.h"
#include "store/counters.h"
#include "store/events.h"
#include "store/hints.h"
#include "store/locations.h"
#include "store/output.h"
#include "store/samples.h"
#include "store/stacks.h"
#include "store/tagged.h"

enum {
    /* Tagged records go out unasked once there are this many bytes of one block. */
    GATHERED_BYTES = 1 << 20,
    MAX_SOURCE_BYTES = STORE_MAX_PAYLOAD_BYTES / 2,
};

struct store_writer {
    struct store_output *output;
    struct store_counts defined;
    struct buffer records, calls, regions, names, sources, code, counters, hints;
    struct store_location_codec locations;
    struct store_stack_codec stacks;
    struct store_sample_codec samples;
    struct store_event_codec events;
};

struct error *store_writer_open(int descriptor, struct store_writer **writer) {
    return store_writer_resume(descriptor, 0, writer);
}

struct error *store_writer_resume(int descriptor, uint64_t size, struct store_writer **writer) {
    struct store_output *output = NULL;
    TRY(store_output_open(descriptor, size, &output));
    *writer = memory_allocate(1, sizeof **writer);
    (*writer)->output = output;
    return NULL;
}

static void send_bytes(struct store_writer *writer, enum store_block_type type,
                       struct buffer *bytes) {
    if (!bytes->size) return;
    store_output_add(writer->output, type, &(struct store_columns){{*bytes}, 1});
    *bytes = (struct buffer){0};
}

static void send_gathered(struct store_writer *writer) {
    struct store_columns columns = {0};
    send_bytes(writer, STORE_BLOCK_RECORDS, &writer->records);
    send_bytes(writer, STORE_BLOCK_REGIONS, &writer->regions);
    send_bytes(writer, STORE_BLOCK_HINTS, &writer->hints);
    if (writer->locations.locations.count) {
        store_locations_encode(&writer->locations, &columns);
        store_output_add(writer->output, STORE_BLOCK_LOCATIONS, &columns);
    }
    if (writer->stacks.stacks.count) {
        store_stacks_encode(&writer->stacks, &columns);
        store_output_add(writer->output, STORE_BLOCK_STACKS, &columns);
    }
    if (writer->samples.samples.count) {
        store_samples_encode(&writer->samples, &columns);
        store_output_add(writer->output, STORE_BLOCK_SAMPLES, &columns);
    }
    send_bytes(writer, STORE_BLOCK_NAMES, &writer->names);
    send_bytes(writer, STORE_BLOCK_SOURCES, &writer->sources);
    send_bytes(writer, STORE_BLOCK_CODE, &writer->code);
    send_bytes(writer, STORE_BLOCK_COUNTERS, &writer->counters);
    send_bytes(writer, STORE_BLOCK_CALLS, &writer->calls);
    if (writer->events.events.count) {
        store_events_encode(&writer->events, &columns);
        store_output_add(writer->output, STORE_BLOCK_EVENTS, &columns);
    }
}

static struct buffer *begin_record(struct store_writer *writer, struct buffer *block,
                                   enum store_tag tag) {
    if (block->size >= GATHERED_BYTES) send_gathered(writer);
    buffer_put_u8(block, (uint8_t)tag);
    return block;
}

uint32_t store_write_run(struct store_writer *writer, const struct store_run *run) {
    struct buffer *out = begin_record(writer, &writer->records, STORE_TAG_RUN);
    buffer_put_varint(out, run->argument_count);
    for (uint32_t i = 0; i < run->argument_count; i++) buffer_put_string(out, run->arguments[i]);
    buffer_put_string(out, run->directory);
    buffer_put_string(out, run->host);
    buffer_put_string(out, run->architecture);
    buffer_put_string(out, run->sampler);
    buffer_put_varint(out, run->frequency_hz);
    buffer_put_varint(out, run->started_unix_ns);
    buffer_put_varint(out, (run->attached ? STORE_RUN_ATTACHED : 0) |
                               (run->kernel_stacks ? STORE_RUN_KERNEL_STACKS : 0) |
                               (uint64_t)run->lacks << STORE_RUN_LACKS_SHIFT);
    return writer->defined.runs++;
}

uint32_t store_write_process(struct store_writer *writer, const struct store_process *process) {
    struct buffer *out = begin_record(writer, &writer->records, STORE_TAG_PROCESS);
    buffer_put_varint(out, process->run);
    store_put_optional_id(out, process->parent);
    buffer_put_varint(out, process->pid);
    return writer->defined.processes++;
}

uint32_t store_write_thread(struct store_writer *writer, const struct store_thread *thread) {
    struct buffer *out = begin_record(writer, &writer->records, STORE_TAG_THREAD);
    buffer_put_varint(out, thread->process);
    buffer_put_varint(out, thread->tid);
    return writer->defined.threads++;
}

uint32_t store_write_image(struct store_writer *writer, const struct store_image *image) {
    struct buffer *out = begin_record(writer, &writer->records, STORE_TAG_IMAGE);
    buffer_put_varint(out, image->kind);
    buffer_put_string(out, image->path);
    buffer_put_string(out, image->build_id);
    return writer->defined.images++;
}

uint32_t store_write_metric(struct store_writer *writer, const struct store_metric *metric) {
    struct buffer *out = begin_record(writer, &writer->records, STORE_TAG_METRIC);
    buffer_put_string(out, metric->name);
    buffer_put_string(out, metric->unit);
    return writer->defined.metrics++;
}

uint32_t store_write_location(struct store_writer *writer, const struct store_location *location) {
    if (writer->locations.locations.count == STORE_MAX_BLOCK_ITEMS) send_gathered(writer);
    VECTOR_PUSH(&writer->locations.locations, *location);
    return writer->defined.locations++;
}

uint32_t store_write_stack(struct store_writer *writer, const struct store_stack *stack) {
    if (writer->stacks.stacks.count == STORE_MAX_BLOCK_ITEMS) send_gathered(writer);
    VECTOR_PUSH(&writer->stacks.stacks, *stack);
    return writer->defined.stacks++;
}

static void write_name(struct store_writer *writer, enum store_tag tag, uint32_t id,
                       const char *name) {
    struct buffer *out = begin_record(writer, &writer->records, tag);
    buffer_put_varint(out, id);
    buffer_put_string(out, name);
}

void store_write_process_name(struct store_writer *writer, uint32_t process, const char *name) {
    write_name(writer, STORE_TAG_PROCESS_NAME, process, name);
}

void store_write_thread_name(struct store_writer *writer, uint32_t thread, const char *name) {
    write_name(writer, STORE_TAG_THREAD_NAME, thread, name);
}

void store_write_samples(struct store_writer *writer, uint32_t thread,
                         const struct store_sample *samples, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (writer->samples.samples.count == STORE_MAX_BLOCK_ITEMS) send_gathered(writer);
        store_samples_add(&writer->samples, thread, &samples[i]);
    }
}

void store_write_events(struct store_writer *writer, uint32_t thread, uint32_t metric,
                        const struct store_event *events, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (writer->events.events.count == STORE_MAX_BLOCK_ITEMS) send_gathered(writer);
        store_events_add(&writer->events, thread, metric, &events[i]);
    }
}

void store_write_mark(struct store_writer *writer, const struct store_mark *mark) {
    struct buffer *out = begin_record(writer, &writer->records, STORE_TAG_MARK);
    buffer_put_varint(out, mark->run);
    buffer_put_varint(out, mark->time_ns);
    buffer_put_string(out, mark->text);
}

void store_write_sampling(struct store_writer *writer, const struct store_sampling *sampling) {
    struct buffer *out = begin_record(writer, &writer->records, STORE_TAG_SAMPLING);
    buffer_put_varint(out, sampling->run);
    buffer_put_varint(out, sampling->time_ns);
    buffer_put_varint(out, sampling->on);
}

void store_write_region(struct store_writer *writer, const struct store_region_record *record) {
    if (writer->regions.size >= GATHERED_BYTES) send_gathered(writer);
    store_regions_encode(&writer->regions, record);
}

void store_write_loss(struct store_writer *writer, const struct store_loss *loss) {
    struct buffer *out = begin_record(writer, &writer->records, STORE_TAG_LOSS);
    buffer_put_varint(out, loss->run);
    buffer_put_varint(out, loss->time_ns);
    buffer_put_varint(out, loss->samples);
    buffer_put_varint(out, loss->other_records);
}

void store_write_note(struct store_writer *writer, const char *text) {
    buffer_put_string(begin_record(writer, &writer->records, STORE_TAG_NOTE), text);
}

void store_write_naming(struct store_writer *writer, uint32_t image, enum store_naming naming) {
    struct buffer *out = begin_record(writer, &writer->names, STORE_TAG_NAMING);
    buffer_put_varint(out, image);
    buffer_put_varint(out, naming);
}

void store_write_frames(struct store_writer *writer, uint32_t location,
                        const struct store_frame *frames, size_t count) {
    struct buffer *out = begin_record(writer, &writer->names, STORE_TAG_FRAMES);
    buffer_put_varint(out, location);
    buffer_put_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        buffer_put_string(out, frames[i].symbol);
        buffer_put_string(out, frames[i].name);
        buffer_put_string(out, frames[i].function_file);
        buffer_put_varint(out, frames[i].function_line);
        buffer_put_string(out, frames[i].file);
        buffer_put_varint(out, frames[i].line);
    }
}

void store_write_source(struct store_writer *writer, const char *path, const void *text,
                        size_t size) {
    if (size > MAX_SOURCE_BYTES) {
        AUTO_FREE char *note = memory_format("The text of %s is left out: it is over %d MiB.", path,
                                             MAX_SOURCE_BYTES >> 20);
        store_write_note(writer, note);
        return;
    }
    struct buffer *out = begin_record(writer, &writer->sources, STORE_TAG_SOURCE);
    buffer_put_string(out, path);
    buffer_put_varint(out, size);
    buffer_append(out, text, size);
}

void store_write_code(struct store_writer *writer, uint32_t image, const struct store_code *code) {
    CLEANUP(buffer_free) struct buffer encoded = {0};
    store_code_encode(code, &encoded);
    if (encoded.size > MAX_SOURCE_BYTES) return;
    if (writer->code.size >= GATHERED_BYTES) send_gathered(writer);
    buffer_put_varint(&writer->code, image);
    buffer_put_varint(&writer->code, encoded.size);
    buffer_append(&writer->code, encoded.data, encoded.size);
}

uint32_t store_write_counter(struct store_writer *writer, const struct store_counter *counter) {
    store_counter_encode(counter, &writer->counters);
    return writer->defined.counters++;
}

void store_write_reading(struct store_writer *writer, const struct store_reading *reading) {
    if (writer->counters.size >= GATHERED_BYTES) send_gathered(writer);
    store_reading_encode(reading, &writer->counters);
}

void store_write_calls(struct store_writer *writer, const struct store_call_record *record) {
    if (writer->calls.size >= GATHERED_BYTES) send_gathered(writer);
    store_calls_put(&writer->calls, record);
}

void store_write_hint(struct store_writer *writer, const struct store_hint *hint) {
    store_hints_put(&writer->hints, hint);
}

void store_write_block(struct store_writer *writer, const struct store_block *block) {
    if (block->header.type == STORE_BLOCK_END || block->header.type == STORE_BLOCK_DUMP)
        send_gathered(writer);
    send_bytes(writer, STORE_BLOCK_HINTS, &writer->hints);
    store_output_add_stored(writer->output, block);
}

void store_write_run_end(struct store_writer *writer, const struct store_run_end *end) {
    struct buffer out = {0};
    buffer_put_varint(&out, end->run);
    buffer_put_varint(&out, end->duration_ns);
    buffer_put_u32(&out, (uint32_t)end->exit_code);
    buffer_put_u32(&out, (uint32_t)end->signal);
    send_gathered(writer);
    send_bytes(writer, STORE_BLOCK_END, &out);
}

void store_write_dump(struct store_writer *writer, uint32_t run, uint64_t time_ns) {
    struct buffer out = {0};
    buffer_put_varint(&out, run);
    buffer_put_varint(&out, time_ns);
    send_gathered(writer);
    send_bytes(writer, STORE_BLOCK_DUMP, &out);
}

struct error *store_writer_flush(struct store_writer *writer) {
    struct error *earlier = store_output_check(writer->output);
    send_gathered(writer);
    return earlier;
}

void store_writer_wait(struct store_writer *writer) {
    store_output_wait(writer->output);
}

struct error *store_writer_close(struct store_writer *writer) {
    if (!writer) return NULL;
    send_gathered(writer);
    struct error *error = store_output_close(writer->output);
    store_location_codec_free(&writer->locations);
    store_stack_codec_free(&writer->stacks);
    store_sample_codec_free(&writer->samples);
    store_event_codec_free(&writer->events);
    free(writer);
    return error;
}

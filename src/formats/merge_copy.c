#include "formats/merge_copy.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/memory.h"
#include "store/call_records.h"
#include "store/code.h"
#include "store/counters.h"
#include "store/fractions.h"
#include "store/hints.h"

/* So many samples may wait to be written. */
enum { MOST_QUEUED_SAMPLES = 1 << 18 };

struct copier {
    struct merge_result *result;
    struct store_writer *writer;
    struct merge_catalog catalog;
    /* Runs, processes and threads are never shared, so their ids only shift. */
    uint32_t first_run, first_process, first_thread;
    VECTOR(uint32_t) images, locations, stacks, metrics, counters;
    VECTOR(uint32_t) regions;
    VECTOR(uint64_t) factors; /* For each metric, from its unit to the result's. */
    struct id_map region_by_root;
    struct buffer key;
    struct id_map placed; /* From an image and a path of the catalog to one of `paths`. */
    VECTOR(const char *) paths;
    VECTOR(struct store_hint) places; /* They come before their locations. */
    struct id_map place_by_location;
    struct arena place_texts;
    size_t queued;
    uint32_t ends_left;
    bool has_overflowed;
    bool has_changed; /* The file no longer agrees with its catalog. */
};

static uint32_t intern_key(struct copier *copier, struct string_table *table, bool *is_new) {
    size_t known = table->entries.count;
    uint32_t id = string_table_intern_bytes(table, copier->key.data, copier->key.size);
    copier->key.size = 0;
    *is_new = id == known;
    return id;
}

static void on_run(void *context, const struct store_run *run) {
    struct copier *copier = context;
    copier->result->runs = store_write_run(copier->writer, run) + 1;
}

static void on_run_end(void *context, const struct store_run_end *end) {
    struct copier *copier = context;
    if (!copier->ends_left) return;
    copier->ends_left--;
    struct store_run_end moved = *end;
    moved.run += copier->first_run;
    store_write_run_end(copier->writer, &moved);
}

static void on_process(void *context, const struct store_process *process) {
    struct copier *copier = context;
    struct store_process moved = *process;
    moved.run += copier->first_run;
    if (moved.parent != ID_NONE) moved.parent += copier->first_process;
    copier->result->processes = store_write_process(copier->writer, &moved) + 1;
}

static void on_process_name(void *context, uint32_t process, const char *name) {
    struct copier *copier = context;
    store_write_process_name(copier->writer, copier->first_process + process, name);
}

static void on_thread(void *context, const struct store_thread *thread) {
    struct copier *copier = context;
    struct store_thread moved = *thread;
    moved.process += copier->first_process;
    copier->result->threads = store_write_thread(copier->writer, &moved) + 1;
}

static void on_thread_name(void *context, uint32_t thread, const char *name) {
    struct copier *copier = context;
    store_write_thread_name(copier->writer, copier->first_thread + thread, name);
}

/* With no build id, only names can show that two addresses are the same code. */
static bool can_be_shared(const struct store_image *image, uint32_t naming) {
    if (image->kind == STORE_IMAGE_JIT) return false;
    return *image->build_id || naming == STORE_NAMING_SYMBOLS || naming == STORE_NAMING_LINES;
}

static void on_image(void *context, const struct store_image *image) {
    struct copier *copier = context;
    struct string_table *images = &copier->result->images;
    bool is_new, is_listed = copier->images.count < copier->catalog.images.count;
    uint32_t naming =
        is_listed ? copier->catalog.images.items[copier->images.count].naming : ID_NONE;
    buffer_put_varint(&copier->key, image->kind);
    buffer_put_varint(&copier->key, naming);
    buffer_put_string(&copier->key, image->path);
    buffer_put_string(&copier->key, image->build_id);
    if (!can_be_shared(image, naming)) buffer_put_varint(&copier->key, images->entries.count);
    uint32_t id = intern_key(copier, images, &is_new);
    VECTOR_PUSH(&copier->images, id);
    if (is_new) store_write_image(copier->writer, image);
    if (is_new && naming != ID_NONE) store_write_naming(copier->writer, id, naming);
}

static const char *place(struct copier *copier, uint32_t image, const char *path) {
    const struct merge_catalog *catalog = &copier->catalog;
    if (image == ID_NONE) return path;
    uint32_t next = (uint32_t)copier->paths.count;
    uint64_t key = id_pair(image, string_table_find(&catalog->strings, path));
    uint32_t id = id_map_intern(&copier->placed, key, next);
    if (id == next)
        VECTOR_PUSH(&copier->paths, merge_sources_place(&copier->result->sources, catalog, path,
                                                        catalog->images.items[image].file.build_id,
                                                        copier->writer));
    return copier->paths.items[id];
}

static void put_frame(struct buffer *key, const struct store_frame *frame) {
    buffer_put_string(key, frame->symbol);
    buffer_put_string(key, frame->name);
    buffer_put_string(key, frame->function_file);
    buffer_put_varint(key, frame->function_line);
    buffer_put_string(key, frame->file);
    buffer_put_varint(key, frame->line);
}

/* The names are part of the key. So each input's time keeps the rows that it had, and the idle
 * rule, which reads names, finds what it found. */
static void on_location(void *context, const struct store_location *location) {
    struct copier *copier = context;
    struct merge_location named = {location->image};
    if (copier->locations.count < copier->catalog.locations.count)
        named = copier->catalog.locations.items[copier->locations.count];
    copier->has_changed |= named.image != location->image;
    struct store_location moved = *location;
    if (moved.image != ID_NONE) moved.image = copier->images.items[moved.image];
    buffer_put_varint(&copier->key, moved.kind);
    buffer_put_varint(&copier->key, moved.image);
    buffer_put_varint(&copier->key, moved.address);
    buffer_put_varint(&copier->key, moved.function_address);
    AUTO_FREE struct store_frame *frames = memory_allocate(named.frame_count, sizeof *frames);
    for (uint32_t i = 0; i < named.frame_count; i++) {
        frames[i] = named.frames[i];
        frames[i].function_file = place(copier, named.image, frames[i].function_file);
        frames[i].file = place(copier, named.image, frames[i].file);
        put_frame(&copier->key, &frames[i]);
    }
    bool is_new;
    uint32_t id = intern_key(copier, &copier->result->locations, &is_new);
    uint32_t hint = id_map_get(&copier->place_by_location, copier->locations.count);
    VECTOR_PUSH(&copier->locations, id);
    if (is_new) store_write_location(copier->writer, &moved);
    if (is_new && hint != ID_NONE) {
        copier->places.items[hint].subject = id;
        store_write_hint(copier->writer, &copier->places.items[hint]);
    }
    if (is_new && named.frame_count)
        store_write_frames(copier->writer, id, frames, named.frame_count);
}

static void on_region(void *context, const struct store_region_record *record) {
    struct copier *copier = context;
    struct store_region_record moved = *record;
    if (record->kind == STORE_REGION_ROOT) {
        id_map_put(&copier->region_by_root, record->root.stack,
                   copier->regions.items[record->root.region]);
    } else if (record->kind == STORE_REGION_VISITS) {
        moved.visits.thread += copier->first_thread;
        moved.visits.region = copier->regions.items[record->visits.region];
        store_write_region(copier->writer, &moved);
    } else {
        bool is_new;
        if (moved.definition.parent != ID_NONE)
            moved.definition.parent = copier->regions.items[record->definition.parent];
        buffer_put_varint(&copier->key, moved.definition.parent);
        buffer_put_string(&copier->key, moved.definition.name);
        VECTOR_PUSH(&copier->regions, intern_key(copier, &copier->result->regions, &is_new));
        if (is_new) store_write_region(copier->writer, &moved);
    }
}

static void on_stacks(void *context, const struct store_stack *stacks, size_t count) {
    struct copier *copier = context;
    struct id_map *known = &copier->result->stacks;
    for (size_t i = 0; i < count; i++) {
        struct store_stack moved = {stacks[i].parent, copier->locations.items[stacks[i].location]};
        if (moved.parent != ID_NONE) moved.parent = copier->stacks.items[moved.parent];
        uint32_t next = (uint32_t)known->count;
        uint32_t region = moved.parent == ID_NONE
                              ? id_map_get(&copier->region_by_root, copier->stacks.count)
                              : ID_NONE;
        uint32_t id = id_map_intern(known, store_stack_key(moved, region), next);
        if (id == next && region != ID_NONE)
            store_write_region(copier->writer, &(struct store_region_record){STORE_REGION_ROOT,
                                                                             .root = {id, region}});
        if (id == next) store_write_stack(copier->writer, &moved);
        VECTOR_PUSH(&copier->stacks, id);
    }
}

/* The writer never waits by itself, so on a slow disk its queue would come to hold everything. */
static void keep_pace(struct copier *copier, size_t count) {
    copier->queued += count;
    if (copier->queued < MOST_QUEUED_SAMPLES) return;
    copier->queued = 0;
    store_writer_wait(copier->writer);
}

static void on_samples(void *context, uint32_t thread, const struct store_sample *samples,
                       size_t count) {
    struct copier *copier = context;
    for (size_t i = 0; i < count; i++) {
        struct store_sample moved = samples[i];
        moved.stack = copier->stacks.items[moved.stack];
        store_write_samples(copier->writer, copier->first_thread + thread, &moved, 1);
    }
    keep_pace(copier, count);
}

static void on_metric(void *context, const struct store_metric *metric) {
    struct copier *copier = context;
    bool is_new;
    uint32_t name = string_table_find(&copier->result->metric_names, metric->name);
    const char *unit = name == ID_NONE ? metric->unit : copier->result->units.items[name];
    VECTOR_PUSH(&copier->factors, fraction_parts(unit) / fraction_parts(metric->unit));
    buffer_put_string(&copier->key, metric->name);
    buffer_put_string(&copier->key, unit);
    VECTOR_PUSH(&copier->metrics, intern_key(copier, &copier->result->metrics, &is_new));
    if (is_new) store_write_metric(copier->writer, &(struct store_metric){metric->name, unit});
}

static void on_events(void *context, uint32_t thread, uint32_t metric,
                      const struct store_event *events, size_t count) {
    struct copier *copier = context;
    for (size_t i = 0; i < count; i++) {
        struct store_event moved = events[i];
        copier->has_overflowed |=
            __builtin_mul_overflow(moved.weight, copier->factors.items[metric], &moved.weight);
        moved.stack = copier->stacks.items[moved.stack];
        store_write_events(copier->writer, copier->first_thread + thread,
                           copier->metrics.items[metric], &moved, 1);
    }
    keep_pace(copier, count);
}

static void on_loss(void *context, const struct store_loss *loss) {
    struct copier *copier = context;
    struct store_loss moved = *loss;
    moved.run += copier->first_run;
    store_write_loss(copier->writer, &moved);
}

static void on_mark(void *context, const struct store_mark *mark) {
    struct copier *copier = context;
    struct store_mark moved = *mark;
    moved.run += copier->first_run;
    store_write_mark(copier->writer, &moved);
}

static void on_sampling(void *context, const struct store_sampling *sampling) {
    struct copier *copier = context;
    struct store_sampling moved = *sampling;
    moved.run += copier->first_run;
    store_write_sampling(copier->writer, &moved);
}

static void on_code(void *context, uint32_t image, const struct store_code *code) {
    struct copier *copier = context;
    bool is_new;
    if (image >= copier->catalog.images.count) return;
    buffer_put_varint(&copier->key, copier->images.items[image]);
    buffer_put_varint(&copier->key, code->address);
    buffer_append(&copier->key, code->bytes, code->size);
    intern_key(copier, &copier->result->code, &is_new);
    if (!is_new) return;
    struct store_code moved = *code;
    memset(&moved.places, 0, sizeof moved.places);
    VECTOR_FOR_EACH (line, &code->places) {
        VECTOR_PUSH(&moved.places, *line);
        /* A file that no sample fell in has no versions to keep apart. */
        if (string_table_find(&copier->catalog.strings, line->file) != ID_NONE)
            VECTOR_LAST(&moved.places).file = place(copier, image, line->file);
    }
    store_write_code(copier->writer, copier->images.items[image], &moved);
    VECTOR_FREE(&moved.places);
}

static void on_counter(void *context, const struct store_counter *counter) {
    struct copier *copier = context;
    VECTOR_PUSH(&copier->counters, store_write_counter(copier->writer, counter));
}

static void on_reading(void *context, const struct store_reading *reading) {
    struct copier *copier = context;
    struct store_reading moved = *reading;
    moved.process += copier->first_process;
    for (size_t i = 0; i < moved.count; i++)
        moved.values[i].counter = copier->counters.items[moved.values[i].counter];
    store_write_reading(copier->writer, &moved);
}

static void on_calls(void *context, const struct store_call_record *record) {
    struct copier *copier = context;
    struct store_call_record moved = *record;
    if (moved.kind == STORE_CALL_COUNTING) moved.counting.run += copier->first_run;
    if (moved.kind == STORE_CALL_COUNTS) {
        moved.calls.thread += copier->first_thread;
        moved.calls.function = copier->locations.items[moved.calls.function];
        if (moved.calls.caller != ID_NONE)
            moved.calls.caller = copier->locations.items[moved.calls.caller];
    }
    store_write_calls(copier->writer, &moved);
}

static void on_note(void *context, const char *text) {
    merge_result_note(((struct copier *)context)->result, text);
}

static void on_hint(void *context, const struct store_hint *hint) {
    struct copier *copier = context;
    struct store_hint moved = *hint;
    if (hint->kind == STORE_HINT_PLACE) {
        moved.place = place_copy(&copier->place_texts, hint->place);
        id_map_put(&copier->place_by_location, hint->subject, (uint32_t)copier->places.count);
        VECTOR_PUSH(&copier->places, moved);
        return;
    }
    struct string_table *notes = &copier->result->notes;
    size_t known = notes->entries.count;
    moved.subject = copier->images.items[hint->subject];
    if (hint->kind != STORE_HINT_NOTE || string_table_intern(notes, hint->note) == known)
        store_write_hint(copier->writer, &moved);
}

/* Namings, frames and sources come from the catalog. */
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
    .metric = on_metric,
    .events = on_events,
    .mark = on_mark,
    .sampling = on_sampling,
    .region = on_region,
    .code = on_code,
    .calls = on_calls,
    .counter = on_counter,
    .reading = on_reading,
    .hint = on_hint,
};
_Static_assert(sizeof visitor == 25 * sizeof visitor.run,
               "a new kind of record must be merged too");

static void copier_free(struct copier *copier) {
    merge_catalog_free(&copier->catalog);
    VECTOR_FREE(&copier->images);
    VECTOR_FREE(&copier->locations);
    VECTOR_FREE(&copier->stacks);
    VECTOR_FREE(&copier->metrics);
    VECTOR_FREE(&copier->factors);
    VECTOR_FREE(&copier->regions);
    id_map_free(&copier->region_by_root);
    VECTOR_FREE(&copier->counters);
    VECTOR_FREE(&copier->paths);
    id_map_free(&copier->placed);
    VECTOR_FREE(&copier->places);
    id_map_free(&copier->place_by_location);
    arena_free(&copier->place_texts);
    buffer_free(&copier->key);
}

struct error *merge_copy(struct merge_result *result, const struct merge_input *input) {
    CLEANUP(copier_free)
    struct copier copier = {result, result->writer, .first_run = result->runs, result->processes,
                            result->threads};
    const struct merge_catalog *catalog = &copier.catalog;
    TRY(merge_catalog_read(&copier.catalog, input));
    /* A run without an end is what marks a file as unfinished, so a cut input must leave one. */
    copier.ends_left = catalog->ended_runs;
    if (catalog->summary.ending == STORE_ENDING_CUT && catalog->ended_runs == catalog->runs.count)
        copier.ends_left--;
    for (uint32_t i = 0; i < catalog->source_texts.count; i++)
        merge_sources_place(&result->sources, catalog, string_table_get(&catalog->source_paths, i),
                            "", result->writer);
    struct store_summary summary;
    TRY(merge_input_read(input, &visitor, &copier, &summary));
    /* A recording that is still going on may have grown, and only lacks its latest names. */
    if (copier.has_changed || catalog->runs.items[0].started_unix_ns != input->started_unix_ns ||
        (catalog->summary.ending == STORE_ENDING_FINISHED &&
         summary.good_bytes != catalog->summary.good_bytes))
        return error_new("%s changed while it was being read; merge again", input->path);
    if (copier.has_overflowed)
        return error_new(
            "the counts of %s are too large to add to ones with decimals; merge them apart",
            input->path);
    store_writer_wait(result->writer);
    return store_writer_flush(result->writer);
}

void merge_result_note(struct merge_result *result, const char *text) {
    size_t known = result->notes.entries.count;
    if (string_table_intern(&result->notes, text) == known) store_write_note(result->writer, text);
}

void merge_result_free(struct merge_result *result) {
    merge_sources_free(&result->sources);
    string_table_free(&result->images);
    string_table_free(&result->locations);
    string_table_free(&result->metrics);
    string_table_free(&result->metric_names);
    VECTOR_FOR_EACH (unit, &result->units) free(*unit);
    VECTOR_FREE(&result->units);
    string_table_free(&result->regions);
    string_table_free(&result->notes);
    string_table_free(&result->code);
    id_map_free(&result->stacks);
}

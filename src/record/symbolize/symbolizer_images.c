/* Follows the input's images and locations, asks the namer about them, and sums up. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "record/symbolize/symbolizer_state.h"

#include <inttypes.h>
#include <string.h>

static struct symbolizer_image *image_of(void *context, uint32_t id) {
    return &((struct symbolizer *)context)->images.items[id];
}

static void on_run(void *context, const struct store_run *run) {
    ((struct symbolizer *)context)->is_imported |= run->lacks & STORE_LACKS_WALL_TIME;
}

static void on_image(void *context, const struct store_image *given) {
    struct symbolizer *symbolizer = context;
    struct symbolizer_image image = {{given->kind, symbolizer_keep(symbolizer, given->path),
                                      symbolizer_keep(symbolizer, given->build_id)},
                                     .finding = {NAMER_FOUND_NOTHING, ""}};
    /* It becomes part of paths and addresses. */
    if (!given->build_id[strspn(given->build_id, "0123456789abcdef")])
        snprintf(image.identity.build_id.hex, sizeof image.identity.build_id.hex, "%s",
                 given->build_id);
    image.is_nameable = given->kind == STORE_IMAGE_ELF ||
                        (given->kind == STORE_IMAGE_UNREAD && identity_is_known(&image.identity));
    VECTOR_PUSH(&symbolizer->images, image);
}

static void on_location(void *context, const struct store_location *location) {
    struct symbolizer *symbolizer = context;
    uint32_t id = (uint32_t)symbolizer->locations.count;
    uint32_t place = id_map_get(&symbolizer->place_by_location, id);
    struct symbolizer_location state = {place == ID_NONE ? NULL : symbolizer->places.items[place]};
    if (location->image != ID_NONE) {
        struct symbolizer_image *image = image_of(context, location->image);
        image->has_locations = true;
        state.is_waiting = image->is_nameable;
        if (state.is_waiting) VECTOR_PUSH(&image->unasked, id);
    }
    VECTOR_PUSH(&symbolizer->locations, state);
    VECTOR_PUSH(&symbolizer->stacks.locations, *location);
}

static void on_stacks(void *context, const struct store_stack *stacks, size_t count) {
    struct stack_table *table = &((struct symbolizer *)context)->stacks;
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&table->nodes, {.parent = stacks[i].parent, .location = stacks[i].location});
}

static void on_samples(void *context, uint32_t thread, const struct store_sample *samples,
                       size_t count) {
    (void)thread;
    hot_code_weigh(&((struct symbolizer *)context)->stacks.hot, samples, count);
}

static void on_events(void *context, uint32_t thread, uint32_t metric,
                      const struct store_event *events, size_t count) {
    (void)metric;
    for (size_t i = 0; ((struct symbolizer *)context)->is_imported && i < count; i++)
        on_samples(context, thread, &(struct store_sample){0, events[i].weight, events[i].stack},
                   1);
}

static void write_naming(struct symbolizer *symbolizer, uint32_t id, enum store_naming naming) {
    struct symbolizer_image *image = image_of(symbolizer, id);
    if (image->has_written_naming && naming <= image->written_naming) return;
    store_write_naming(symbolizer->writer, id, naming);
    image->has_written_naming = true;
    image->written_naming = naming;
}

static void on_old_naming(void *context, uint32_t id, enum store_naming naming) {
    struct symbolizer_image *image = image_of(context, id);
    image->has_old_naming = true;
    image->old_naming = naming;
    /* A later record may also say less, as when a file was overwritten during the run. */
    image->has_written_naming = false;
    write_naming(context, id, MAX(naming, image->new_naming));
}

static void on_source(void *context, const char *path, const void *text, size_t size) {
    struct symbolizer *symbolizer = context;
    store_write_source(symbolizer->writer, path, text, size);
    string_table_intern(&symbolizer->old_sources, path);
    namer_skip_source(symbolizer->namer, path);
}

/* A text that comes later, from the input or the namer, takes the empty one's place. */
static void bar_source(struct symbolizer *symbolizer, const char *path) {
    size_t known = symbolizer->old_sources.entries.count;
    if (symbolizer->distrusts_paths && *path &&
        string_table_intern(&symbolizer->old_sources, path) == known)
        store_write_source(symbolizer->writer, path, "", 0);
}

static void on_old_frames(void *context, uint32_t id, const struct store_frame *frames,
                          size_t count) {
    for (size_t i = 0; i < count; i++) {
        bar_source(context, frames[i].file);
        bar_source(context, frames[i].function_file);
    }
    symbolizer_take_old_frames(context, id, frames, count);
}

static bool is_new_note(struct symbolizer *symbolizer, const char *text) {
    size_t known = symbolizer->notes.entries.count;
    return string_table_intern(&symbolizer->notes, text) == known;
}

static void on_old_note(void *context, const char *text) {
    is_new_note(context, text);
}

static void keep_place(struct symbolizer *symbolizer, uint32_t location, struct place place) {
    struct place *kept = arena_allocate(&symbolizer->arena, sizeof place);
    *kept = place_copy(&symbolizer->arena, place);
    bar_source(symbolizer, place.file);
    id_map_put(&symbolizer->place_by_location, location, (uint32_t)symbolizer->places.count);
    VECTOR_PUSH(&symbolizer->places, kept);
}

static void on_hint(void *context, const struct store_hint *hint) {
    struct symbolizer *symbolizer = context;
    if (hint->kind == STORE_HINT_NOTE) {
        VECTOR_PUSH(&image_of(context, hint->subject)->old_notes,
                    symbolizer_keep(symbolizer, hint->note));
        return;
    }
    store_write_hint(symbolizer->writer, hint);
    if (hint->kind == STORE_HINT_PLACE) return keep_place(symbolizer, hint->subject, hint->place);
    struct identity *identity = &image_of(context, hint->subject)->identity;
    identity->contents = hint->checksums.contents;
    identity->debug_link = hint->checksums.debug_link;
}

const struct store_visitor symbolizer_visitor = {
    .run = on_run,
    .image = on_image,
    .location = on_location,
    .stacks = on_stacks,
    .samples = on_samples,
    .events = on_events,
    .note = on_old_note,
    .naming = on_old_naming,
    .frames = on_old_frames,
    .source = on_source,
    .code = symbolizer_take_old_code,
    .hint = on_hint,
};

static void on_new_naming(void *context, uint32_t id, enum store_naming naming) {
    image_of(context, id)->new_naming = naming;
    if (naming != STORE_NAMING_NOTHING) write_naming(context, id, naming);
}

static void on_new_note(void *context, uint32_t id, const char *text) {
    struct symbolizer *symbolizer = context;
    if (id != ID_NONE) image_of(context, id)->new_note = symbolizer_keep(symbolizer, text);
    else if (is_new_note(symbolizer, text)) store_write_note(symbolizer->writer, text);
}

static void on_finding(void *context, uint32_t id, const struct namer_finding *finding) {
    image_of(context, id)->finding =
        (struct namer_finding){finding->kind, symbolizer_keep(context, finding->path)};
}

const struct namer_listener symbolizer_listener = {
    .frames = symbolizer_take_new_frames,
    .code = symbolizer_take_new_code,
    .naming = on_new_naming,
    .note = on_new_note,
    .finding = on_finding,
};

/* The checksums of an image without a build id come before its naming, if at all. */
static bool add_image(struct symbolizer *symbolizer, uint32_t id) {
    struct symbolizer_image *image = image_of(symbolizer, id);
    if (image->is_added || !image->is_nameable) return image->is_added;
    if (!identity_is_known(&image->identity) && !image->has_old_naming && !symbolizer->is_finishing)
        return false;
    namer_add_absent_image(symbolizer->namer, id, &image->description, &image->identity,
                           image->old_naming == STORE_NAMING_LINES);
    return image->is_added = true;
}

void symbolizer_ask(struct symbolizer *symbolizer) {
    for (uint32_t id = 0; id < symbolizer->images.count; id++) {
        if (!add_image(symbolizer, id)) continue;
        struct symbolizer_image *image = image_of(symbolizer, id);
        VECTOR_FOR_EACH (each, &image->unasked) {
            const struct store_location *location = &symbolizer->stacks.locations.items[*each];
            const struct place *place = symbolizer->locations.items[*each].place;
            if (place) namer_add_place(symbolizer->namer, *each, location, place);
            else namer_add_location(symbolizer->namer, *each, location);
        }
        image->unasked.count = 0;
        symbolizer_ask_for_code(symbolizer, id);
    }
    symbolizer_ask_for_locks(symbolizer);
}

static void write_image_note(struct symbolizer *symbolizer, uint32_t id, const char *text) {
    if (is_new_note(symbolizer, text))
        store_write_hint(symbolizer->writer,
                         &(struct store_hint){STORE_HINT_NOTE, id, .note = text});
}

/* The notes that hold are those of the naming that the frames came from. */
static void write_notes(struct symbolizer *symbolizer, uint32_t id) {
    const struct symbolizer_image *image = image_of(symbolizer, id);
    bool is_renamed = image->has_gained || image->new_naming > image->old_naming;
    if (!is_renamed)
        VECTOR_FOR_EACH (note, &image->old_notes) write_image_note(symbolizer, id, *note);
    /* A file that was found and gave no lines has a note that says why. */
    bool is_explained =
        is_renamed || (image->old_naming < STORE_NAMING_LINES && !image->old_notes.count);
    if (image->new_note && is_explained) write_image_note(symbolizer, id, image->new_note);
}

static void list_image(const struct symbolizer_image *image, struct symbolizer_outcome *outcome) {
    struct arena *texts = &outcome->texts;
    VECTOR_PUSH(&outcome->images,
                {arena_copy_string(texts, image->description.path),
                 arena_copy_string(texts, image->identity.build_id.hex),
                 identity_is_known(&image->identity),
                 MAX(image->old_naming, image->new_naming),
                 {image->finding.kind, arena_copy_string(texts, image->finding.path)},
                 image->has_gained,
                 image->new_note ? arena_copy_string(texts, image->new_note) : NULL});
}

void symbolizer_conclude(struct symbolizer *symbolizer, struct symbolizer_outcome *outcome) {
    CLEANUP(string_table_free) struct string_table listed = {0};
    for (uint32_t id = 0; id < symbolizer->images.count; id++) {
        const struct symbolizer_image *image = image_of(symbolizer, id);
        const struct store_image *description = &image->description;
        write_notes(symbolizer, id);
        if (!image->has_written_naming && image->has_locations &&
            outcome->input.ending == STORE_ENDING_FINISHED)
            write_naming(symbolizer, id, STORE_NAMING_NOTHING);
        bool has_file =
            description->kind == STORE_IMAGE_ELF || description->kind == STORE_IMAGE_UNREAD;
        if (!has_file || !image->has_locations || !*description->path) continue;
        AUTO_FREE char *key = memory_format("%s %" PRIx64 " %s", description->build_id,
                                            image->identity.contents, description->path);
        if (string_table_intern(&listed, key) == outcome->images.count) list_image(image, outcome);
    }
}

/* Chooses between a location's old frames and its new ones. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "record/symbolize/symbolizer_state.h"
#include "symbols/demangle.h"

#include <string.h>

#define MARK_PREFIX "M."

/* How much some frames tell. */
struct worth {
    bool has_name, has_line;
    uint32_t depth; /* Without marks. */
};

const char *symbolizer_demangle(struct symbolizer *symbolizer, const char *symbol) {
    const char *suffix = strrchr(symbol, '@');
    if (!suffix || (strcmp(suffix, "@plt") != 0 && strcmp(suffix, "@got") != 0))
        return demangle_symbol(&symbolizer->arena, symbol);
    AUTO_FREE char *target = memory_format("%.*s", (int)(suffix - symbol), symbol);
    AUTO_FREE char *name =
        memory_format("%s%s", demangle_symbol(&symbolizer->arena, target), suffix);
    return symbolizer_keep(symbolizer, name);
}

static bool is_mark(const struct store_frame *frame) {
    return !strncmp(frame->symbol, MARK_PREFIX, strlen(MARK_PREFIX)) && strchr(frame->symbol, '@');
}

static struct worth worth_of(const struct store_frame *frames, size_t count) {
    struct worth worth = {count && (*frames->symbol || *frames->name)};
    for (size_t i = 0; i < count; i++) {
        worth.has_line |= frames[i].line != 0;
        worth.depth += !is_mark(&frames[i]);
    }
    return worth;
}

static bool lacks_any_of(struct worth worth, struct worth other) {
    return worth.has_name < other.has_name || worth.has_line < other.has_line ||
           worth.depth < other.depth;
}

static struct symbolizer_image *image_at(struct symbolizer *symbolizer, uint32_t location) {
    uint32_t id = symbolizer->stacks.locations.items[location].image;
    return id == ID_NONE ? NULL : &symbolizer->images.items[id];
}

static void write_frames(struct symbolizer *symbolizer, uint32_t id,
                         const struct store_frame *frames, size_t count) {
    if (count) store_write_frames(symbolizer->writer, id, frames, count);
}

static struct store_frame *keep_frames(struct symbolizer *symbolizer, uint32_t id,
                                       const struct store_frame *frames, size_t count) {
    const struct symbolizer_image *image = image_at(symbolizer, id);
    bool has_symbols = image && image->description.kind == STORE_IMAGE_ELF &&
                       !symbolizer->locations.items[id].place;
    struct store_frame *kept = arena_allocate(&symbolizer->arena, count * sizeof *kept);
    for (size_t i = 0; i < count; i++) {
        kept[i] = frames[i];
        const char **texts[] = {&kept[i].symbol, &kept[i].name, &kept[i].function_file,
                                &kept[i].file};
        for (size_t j = 0; j < ARRAY_LENGTH(texts); j++)
            *texts[j] = symbolizer_keep(symbolizer, *texts[j]);
        if (has_symbols && kept[i].name == kept[i].symbol && !kept[i].line)
            kept[i].name = symbolizer_demangle(symbolizer, kept[i].name);
    }
    return kept;
}

/* Marks are found by following jumps, which takes the code. With only a debug file, those that the
 * recorder found are put into the new frames. `symbolizer->frames` holds the result. */
static bool carry_marks(struct symbolizer *symbolizer, uint32_t id) {
    const struct symbolizer_location *location = &symbolizer->locations.items[id];
    symbolizer_frames *frames = &symbolizer->frames;
    if (image_at(symbolizer, id)->finding.kind != NAMER_FOUND_DEBUG_FILE || !frames->count ||
        location->old_count != 2 || !is_mark(&location->old_frames[1]))
        return false;
    struct store_frame mark = frames->items[0];
    mark.name = location->old_frames[1].name;
    mark.function_line = location->old_frames[1].function_line;
    AUTO_FREE char *symbol = memory_format("%s@%s", mark.name, mark.symbol);
    mark.symbol =
        *mark.symbol ? symbolizer_keep(symbolizer, symbol) : location->old_frames[1].symbol;
    VECTOR_PUSH(frames, mark);
    memmove(frames->items + 2, frames->items + 1, (frames->count - 2) * sizeof mark);
    frames->items[1] = mark;
    return true;
}

static bool has_marks(const struct store_frame *frames, size_t count) {
    return worth_of(frames, count).depth < count;
}

static void choose(struct symbolizer *symbolizer, uint32_t id) {
    const struct symbolizer_location *location = &symbolizer->locations.items[id];
    struct symbolizer_image *image = image_at(symbolizer, id);
    symbolizer_frames *frames = &symbolizer->frames;
    frames->count = 0;
    for (size_t i = 0; i < location->new_count; i++) VECTOR_PUSH(frames, location->new_frames[i]);
    bool is_carried = carry_marks(symbolizer, id);
    struct worth old = worth_of(location->old_frames, location->old_count),
                 new = worth_of(frames->items, frames->count);
    bool loses_marks = image->finding.kind == NAMER_FOUND_DEBUG_FILE && !is_carried &&
                       has_marks(location->old_frames, location->old_count);
    bool is_richer = lacks_any_of(old, new);
    if (lacks_any_of(new, old) || loses_marks ||
        (!is_richer && image->new_naming < image->old_naming))
        return write_frames(symbolizer, id, location->old_frames, location->old_count);
    image->has_gained |= is_richer;
    write_frames(symbolizer, id, frames->items, frames->count);
}

void symbolizer_take_old_frames(void *context, uint32_t id, const struct store_frame *frames,
                                size_t count) {
    struct symbolizer *symbolizer = context;
    struct symbolizer_location *location = &symbolizer->locations.items[id];
    const struct symbolizer_image *image = image_at(symbolizer, id);
    if (!image && count == 1 && symbolizer_hold_lock(symbolizer, id, frames))
        location->is_waiting = true;
    else if (!image || !image->is_nameable) return write_frames(symbolizer, id, frames, count);
    location->old_frames = keep_frames(symbolizer, id, frames, count);
    location->old_count = (uint32_t)count;
    if (location->is_waiting) return;
    /* In a stream, the answer may have come first. */
    if (!location->new_count || has_marks(frames, count) ||
        lacks_any_of(worth_of(location->new_frames, location->new_count), worth_of(frames, count)))
        choose(symbolizer, id);
}

void symbolizer_take_new_frames(void *context, uint32_t id, const struct store_frame *frames,
                                size_t count) {
    struct symbolizer *symbolizer = context;
    struct symbolizer_location *location = &symbolizer->locations.items[id];
    location->is_waiting = false;
    if (!image_at(symbolizer, id))
        return symbolizer_write_lock(symbolizer, id, count ? frames->name : NULL);
    location->new_frames =
        location->old_count ? frames : keep_frames(symbolizer, id, frames, count);
    location->new_count = (uint32_t)count;
    choose(symbolizer, id);
    if (location->old_count) location->new_count = 0;
}

void symbolizer_release_frames(struct symbolizer *symbolizer) {
    for (uint32_t id = 0; id < symbolizer->locations.count; id++)
        if (symbolizer->locations.items[id].is_waiting)
            symbolizer_take_new_frames(symbolizer, id, NULL, 0);
}

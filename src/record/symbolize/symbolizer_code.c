/* Gives the input's hot functions their lines, and adds those that it lacks. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "record/symbolize/symbolizer_state.h"
#include "symbols/range_index.h"

static bool overlap(struct symbolizer_extent extent, const struct store_code *code) {
    return extent.start < code->address + code->size && code->address < extent.end;
}

static struct symbolizer_extent extent_of(const struct store_code *code) {
    return (struct symbolizer_extent){code->address, code->address + code->size};
}

/* A function is stored once. */
static void write_code(struct symbolizer *symbolizer, uint32_t id, const struct store_code *code) {
    struct symbolizer_image *image = &symbolizer->images.items[id];
    VECTOR_FOR_EACH (written, &image->written_code)
        if (overlap(*written, code)) return;
    VECTOR_PUSH(&image->written_code, extent_of(code));
    store_write_code(symbolizer->writer, id, code);
}

static void demangle_code(struct symbolizer *symbolizer, struct store_code *code) {
    code->name = symbolizer_demangle(symbolizer, code->name);
    VECTOR_FOR_EACH (place, &code->places)
        place->name = symbolizer_demangle(symbolizer, place->name);
    VECTOR_FOR_EACH (target, &code->targets)
        target->name = symbolizer_demangle(symbolizer, target->name);
}

static size_t count_lines(const struct store_code *code) {
    size_t count = 0;
    VECTOR_FOR_EACH (place, &code->places) count += place->line != 0;
    return count;
}

void symbolizer_take_old_code(void *context, uint32_t id, const struct store_code *code) {
    struct symbolizer *symbolizer = context;
    struct symbolizer_image *image = &symbolizer->images.items[id];
    if (!image->is_nameable) return store_write_code(symbolizer->writer, id, code);
    CLEANUP(buffer_free) struct buffer encoded = {0};
    store_code_encode(code, &encoded);
    VECTOR_PUSH(&image->old_code, {0});
    struct store_code *kept = &VECTOR_LAST(&image->old_code).code;
    store_code_parse(arena_copy(&symbolizer->arena, encoded.data, encoded.size), encoded.size,
                     kept);
    if (!count_lines(kept)) demangle_code(symbolizer, kept);
}

static bool has_target(const struct store_code *code, uint64_t address) {
    size_t count = RANGE_COUNT_UP_TO(&code->targets, address);
    return count && code->targets.items[count - 1].address == address;
}

/* A debug file does not name the stubs and slots that the code calls through. */
static void write_with_old_targets(struct symbolizer *symbolizer, uint32_t id,
                                   const struct store_code *code, const struct store_code *old) {
    struct store_code merged = *code;
    memset(&merged.targets, 0, sizeof merged.targets);
    VECTOR_FOR_EACH (target, &code->targets) VECTOR_PUSH(&merged.targets, *target);
    VECTOR_FOR_EACH (target, &old->targets)
        if (!has_target(code, target->address)) VECTOR_PUSH(&merged.targets, *target);
    RANGE_SORT(&merged.targets);
    write_code(symbolizer, id, &merged);
    VECTOR_FREE(&merged.targets);
}

void symbolizer_take_new_code(void *context, const struct store_location *location,
                              const struct store_code *code) {
    struct symbolizer *symbolizer = context;
    struct symbolizer_image *image = &symbolizer->images.items[location->image];
    bool is_usable = code && image->new_naming >= image->old_naming;
    VECTOR_FOR_EACH (old, &image->old_code) {
        bool is_same = is_usable && overlap(extent_of(code), &old->code);
        if (old->is_settled ||
            !(is_same || (old->is_asked_for && old->code.address == location->address)))
            continue;
        old->is_settled = true;
        if (is_same && count_lines(code) >= count_lines(&old->code))
            write_with_old_targets(symbolizer, location->image, code, &old->code);
        write_code(symbolizer, location->image, &old->code);
    }
    if (is_usable) write_code(symbolizer, location->image, code);
}

void symbolizer_review_code(struct symbolizer *symbolizer, bool wholly) {
    struct stack_table *stacks = &symbolizer->stacks;
    hot_code_review(&stacks->hot, stacks, wholly);
    if (stacks->hot.stacks.count) return;
    VECTOR_FOR_EACH (function, &stacks->hot.functions) {
        uint32_t image = stacks->locations.items[function->location].image;
        if (!function->is_asked_for || image == ID_NONE ||
            id_map_get(&symbolizer->hot_functions, function->location) != ID_NONE)
            continue;
        id_map_put(&symbolizer->hot_functions, function->location, 0);
        VECTOR_PUSH(&symbolizer->images.items[image].unasked_hot, function->location);
    }
}

void symbolizer_ask_for_code(struct symbolizer *symbolizer, uint32_t id) {
    struct symbolizer_image *image = &symbolizer->images.items[id];
    VECTOR_FOR_EACH (old, &image->old_code) {
        if (!old->is_asked_for) namer_add_stored_code(symbolizer->namer, id, &old->code);
        old->is_asked_for = true;
    }
    VECTOR_FOR_EACH (location, &image->unasked_hot)
        namer_add_code(symbolizer->namer, &symbolizer->stacks.locations.items[*location]);
    image->unasked_hot.count = 0;
}

void symbolizer_release_code(struct symbolizer *symbolizer, uint32_t id) {
    VECTOR_FOR_EACH (old, &symbolizer->images.items[id].old_code)
        if (!old->is_settled) write_code(symbolizer, id, &old->code);
}

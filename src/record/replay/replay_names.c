/* Names what a replay has found, once all of it is known. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "image/file_view.h"
#include "record/replay/replay_state.h"
#include "symbols/jit_symbols.h"

enum { MOST_LISTED_FILES = 3 };

static void note_files(struct replay *replay, enum replay_proof proof, const char *before,
                       const char *after) {
    CLEANUP(buffer_free) struct buffer text = {0};
    size_t count = 0;
    buffer_printf(&text, "%s", before);
    VECTOR_FOR_EACH (file, &replay->files)
        if (file->proof == proof && file->image->id != ID_NONE &&
            file->image->kind != STORE_IMAGE_KERNEL && count++ < MOST_LISTED_FILES)
            buffer_printf(&text, "%s%s", count > 1 ? ", " : "", file_base_name(file->image->path));
    if (count > MOST_LISTED_FILES) buffer_printf(&text, " and %zu more", count - MOST_LISTED_FILES);
    buffer_printf(&text, "%s", after);
    if (count) store_write_note(replay->images.writer, buffer_string(&text));
}

static void write_notes(struct replay *replay) {
    note_files(
        replay, REPLAY_OTHER_BUILD, "No names for ",
        ": another build is there now. Give the recorded one with --binary PATH or --symbols DIR.");
    note_files(replay, REPLAY_MISSING, "No names for ",
               ": not found here. Give each with --binary PATH or --symbols DIR, or import the "
               "text of `perf "
               "script` from where it was recorded.");
    note_files(replay, REPLAY_UNPROVEN, "No names for ",
               ": the file has no build id to prove a binary by. Record with `perf record "
               "--buildid-mmap`, or import the text of `perf script`.");
    note_files(replay, REPLAY_BY_INODE, "The file has no build id for ",
               ", so each was known by its inode and time of change. Names are wrong if one was "
               "overwritten unnoticed; `perf record --buildid-mmap` rules that out.");
    VECTOR_FOR_EACH (file, &replay->files) {
        if (file->image->id == ID_NONE || file->image->kind != STORE_IMAGE_KERNEL || replay->kernel)
            continue;
        store_write_note(replay->images.writer,
                         "No names for the kernel: it is not the running one, or /proc/kallsyms "
                         "hides its addresses from this user.");
        break;
    }
}

/* Returns whether the process left a map. */
static bool read_jit_map(const struct replay *replay, const struct recorded_image *image,
                         struct jit_symbols *symbols) {
    AUTO_FREE char *path = memory_format("/tmp/perf-%d.map", image->jit_pid);
    AUTO_CLOSE int descriptor =
        replay->host.is_this_host ? file_view_open_unlinked(FILE_VIEW_OWN, path) : -1;
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) ||
        (status.st_uid && status.st_uid != geteuid()))
        return false;
    jit_symbols_read_map(symbols, descriptor, true);
    /* That is no proof either: a JVM writes its map when asked, and a server goes on adding. */
    AUTO_FREE char *note = memory_format(
        "JIT code is named from %s, which %s.", path,
        replay_is_later(status.st_mtim, replay->host.ended)
            ? "was written after the recording; the names are wrong if another process had that id"
            : "nothing proves to be from this run");
    store_write_note(replay->images.writer, note);
    return true;
}

/* A map has no times, so where code was replaced it cannot say which of the two a sample was in. */
static void note_replaced_code(struct replay *replay, const struct recorded_image *image,
                               struct jit_symbols *symbols) {
    CLEANUP(range_index_free) struct range_index earliest = {0};
    VECTOR_FOR_EACH (range, &symbols->by_address.ranges)
        range_index_add(&earliest, range->start, range->end, range->id, ~range->rank);
    const struct jit_function *functions = symbols->functions.items;
    size_t count = 0;
    VECTOR_FOR_EACH (location, &replay->stacks->locations) {
        if (location->image != image->id) continue;
        uint32_t first = range_index_find(&earliest, location->address);
        uint32_t last = range_index_find(&symbols->by_address, location->address);
        count += first != last && functions[first].name != functions[last].name;
    }
    if (!count) return;
    AUTO_FREE char *note =
        memory_format("The map of process %d has several names for %zu of the sampled addresses. "
                      "The latest is shown, and may be wrong.",
                      image->jit_pid, count);
    store_write_note(replay->images.writer, note);
}

static enum store_naming name_jit(struct replay *replay, const struct recorded_image *image) {
    CLEANUP(jit_symbols_free) struct jit_symbols symbols = {0};
    if (!read_jit_map(replay, image, &symbols)) return STORE_NAMING_NOTHING;
    note_replaced_code(replay, image, &symbols);
    symbols_frames found = {0};
    for (uint32_t id = 0; id < replay->stacks->locations.count; id++) {
        const struct store_location *location = &replay->stacks->locations.items[id];
        if (location->image != image->id) continue;
        jit_symbols_find(&symbols, location->address, &found);
        if (found.count)
            store_write_frames(
                replay->images.writer, id,
                &(struct store_frame){found.items->symbol, found.items->name, "", 0, "", 0}, 1);
    }
    VECTOR_FREE(&found);
    return STORE_NAMING_SYMBOLS;
}

void replay_finish(struct replay *replay) {
    struct stack_table *stacks = replay->stacks;
    struct namer_options options = {.embed_sources = true};
    if (replay->host.naming) options = *replay->host.naming;
    struct namer *namer = namer_new(&options, stacks->writer);
    CLEANUP(id_map_free) struct id_map nameable = {0};
    write_notes(replay);
    VECTOR_FOR_EACH (each, &replay->images.all) {
        const struct recorded_image *image = *each;
        if (image->id == ID_NONE) continue;
        if (!image->file && image != replay->kernel) {
            store_write_naming(stacks->writer, image->id,
                               image->kind == STORE_IMAGE_JIT ? name_jit(replay, image)
                                                              : STORE_NAMING_NOTHING);
            continue;
        }
        id_map_put(&nameable, image->id, image->id);
        namer_add_image(namer, image->id,
                        &(struct store_image){image->kind, image->path, image->build_id.hex},
                        image->file ? image->file->descriptor : -1, getpid());
    }
    for (uint32_t id = 0; id < stacks->locations.count; id++)
        if (id_map_get(&nameable, stacks->locations.items[id].image) != ID_NONE)
            namer_add_location(namer, id, &stacks->locations.items[id]);
    hot_code_review(&stacks->hot, stacks, true);
    VECTOR_FOR_EACH (function, &stacks->hot.functions) {
        const struct store_location *location = &stacks->locations.items[function->location];
        if (function->is_asked_for && id_map_get(&nameable, location->image) != ID_NONE)
            namer_add_code(namer, location);
    }
    namer_finish(namer, -1);
}

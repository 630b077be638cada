/* What the parts of a symbolizer share. Only record/symbolize/ includes this.
 * "Old" is what the input has, and "new" what the namer answers. */
#pragma once

#include "record/stack_table.h"
#include "record/symbolize/symbolizer.h"
#include "store/block.h"
#include "store/code.h"
#include "store/hints.h"

typedef VECTOR(struct store_frame) symbolizer_frames;

struct symbolizer_location {
    const struct place *place; /* Or NULL. */
    /* Held back until the answer comes, so that a live reader sees one name and not two. */
    const struct store_frame *old_frames;
    const struct store_frame *new_frames; /* Kept only while the old ones may yet come. */
    uint32_t old_count, new_count;
    bool is_waiting;
};

struct symbolizer_extent {
    uint64_t start, end;
};

struct symbolizer_old_code {
    struct store_code code;
    bool is_asked_for, is_settled;
};

struct symbolizer_image {
    struct store_image description;
    struct identity identity;
    bool is_nameable; /* It is of a kind that has files. */
    bool is_added;    /* To the namer. */
    bool has_locations, has_old_naming, has_written_naming;
    bool has_gained; /* Some frames have been replaced by richer ones. */
    enum store_naming old_naming, new_naming, written_naming;
    struct namer_finding finding;
    VECTOR(const char *) old_notes;
    const char *new_note;
    VECTOR(uint32_t) unasked, unasked_hot; /* Locations. */
    VECTOR(struct symbolizer_old_code) old_code;
    VECTOR(struct symbolizer_extent) written_code;
};

/* A block that claims that what comes before it is complete, and so waits for names. */
struct symbolizer_held_block {
    struct store_block block;
    size_t question_count; /* SIZE_MAX until its questions have been asked. */
};

struct symbolizer {
    struct store_reader *reader;
    struct store_writer *writer;
    struct namer *namer;
    struct store_summary summary;
    uint64_t fed_bytes;
    bool is_imported, is_finishing, distrusts_paths;
    VECTOR(struct symbolizer_image) images;
    VECTOR(struct symbolizer_location) locations;
    struct stack_table stacks; /* Only for choosing the hot code. */
    struct id_map hot_functions;
    VECTOR(uint32_t) unasked_locks; /* Locations. */
    VECTOR(const struct place *) places;
    struct id_map place_by_location;
    VECTOR(struct symbolizer_held_block) dumps;
    struct store_block end; /* The latest block, if that is a run's end. */
    symbolizer_frames frames;
    struct string_table texts, notes;
    struct string_table
        old_sources; /* The paths that the input has a record for, or was given one. */
    struct arena arena;
};

static inline const char *symbolizer_keep(struct symbolizer *symbolizer, const char *text) {
    return string_table_get(&symbolizer->texts, string_table_intern(&symbolizer->texts, text));
}

/* A recorder on a device leaves symbols as they are. */
const char *symbolizer_demangle(struct symbolizer *symbolizer, const char *symbol);

/* These take the symbolizer as their context. `id` is a location, or for code an image. */
void symbolizer_take_old_frames(void *context, uint32_t id, const struct store_frame *frames,
                                size_t count);
void symbolizer_take_new_frames(void *context, uint32_t id, const struct store_frame *frames,
                                size_t count);
void symbolizer_take_old_code(void *context, uint32_t id, const struct store_code *code);
void symbolizer_take_new_code(void *context, const struct store_location *location,
                              const struct store_code *code);

/* Given the frame of a marker, whether it is a lock with no name. If so, it is queued. */
bool symbolizer_hold_lock(struct symbolizer *symbolizer, uint32_t id,
                          const struct store_frame *frame);
void symbolizer_ask_for_locks(struct symbolizer *symbolizer);
/* `variable` is NULL if none was found. */
void symbolizer_write_lock(struct symbolizer *symbolizer, uint32_t id, const char *variable);

/* Asks for the code that the input has of an image, and for what is hot there. */
void symbolizer_ask_for_code(struct symbolizer *symbolizer, uint32_t id);
/* Finds the functions that have become hot. */
void symbolizer_review_code(struct symbolizer *symbolizer, bool wholly);
/* These write what is still held back, for want of an answer. */
void symbolizer_release_frames(struct symbolizer *symbolizer);
void symbolizer_release_code(struct symbolizer *symbolizer, uint32_t id);

/* The reader's visitor, and the namer's listener. */
extern const struct store_visitor symbolizer_visitor;
extern const struct namer_listener symbolizer_listener;
/* Asks the namer about all that has arrived, but for images that cannot be told yet. */
void symbolizer_ask(struct symbolizer *symbolizer);
/* Writes the notes that still hold, and lists what became of each image. */
void symbolizer_conclude(struct symbolizer *symbolizer, struct symbolizer_outcome *outcome);

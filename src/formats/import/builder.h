/* Makes a profile of one run from what an importer finds, in any order. It enforces the limits of
 * formats/import/bounds.h: past one, `error` is set and stays set, and every id that it gives is
 * still safe to pass back. So an importer checks once for each sample. */
#pragma once

#include "base/buffer.h"
#include "formats/import/bounds.h"
#include "formats/import/words.h"
#include "record/stack_table.h"
#include "store/call_records.h"

/* What a file says of a function. Any part may be empty. */
struct builder_frame {
    struct words symbol;
    struct words name; /* If empty, the symbol, demangled. */
    struct words file;
    uint32_t line, function_line;
    bool is_defined_in_file;    /* Otherwise the file may be that of code inlined into it. */
    struct words function_file; /* Where it is defined instead, if that is known. */
};

struct builder_sample {
    uint64_t time_ns; /* On any clock. */
    uint64_t weight;
    uint32_t thread, metric, stack;
    uint8_t state;  /* enum store_state */
    uint32_t parts; /* How many like samples share the weight. 0 is taken as 1. */
};

struct builder_thread {
    uint32_t pid, tid;
    const char *name, *process_name;
};

struct builder_metric {
    const char *name, *unit;
    uint64_t total;
};

struct builder_image {
    uint32_t id;
    enum store_naming naming;
};

struct builder {
    /* For the importer to fill in. */
    struct store_run run;
    VECTOR(const char *) command;
    uint64_t duration_ns;    /* If the file has one. Otherwise it is up to the last sample. */
    uint64_t origin_ns;      /* When the run began. Otherwise it is at the first sample. */
    uint32_t default_metric; /* Otherwise it is the first that has any weight. */
    uint64_t lost_samples;
    VECTOR(struct store_calls) calls; /* All of the first thread. */

    struct error *error;
    struct store_writer *writer;
    struct stack_table stacks;
    struct string_table strings, image_keys, location_keys;
    VECTOR(struct builder_image) images;
    struct id_map image_places; /* From an image's id to its place in `images`. */
    VECTOR(uint32_t) locations;
    VECTOR(struct builder_thread) threads;
    struct id_map thread_ids;
    VECTOR(struct builder_metric) metrics;
    VECTOR(struct builder_sample) samples;
    uint64_t sample_count, name_bytes;
    uint64_t skipped_lines, first_skipped_line;
    struct buffer key;
};

/* The descriptor stays the caller's. The builder may be freed even if this fails. */
MUST_CHECK struct error *builder_open(struct builder *builder, const char *format, int descriptor);
/* Fails if there was no sample, or a limit was passed. */
MUST_CHECK struct error *builder_finish(struct builder *builder);
void builder_free(struct builder *builder);

/* Returns `error`, and leaves the builder without one. */
MUST_CHECK struct error *builder_check(struct builder *builder);
/* Takes `error`, and keeps it unless there is an earlier one. */
void builder_fail(struct builder *builder, struct error *error);

/* A copy that lasts as long as the builder. */
const char *builder_keep(struct builder *builder, struct words text);
__attribute__((format(printf, 2, 3))) void builder_note(struct builder *builder, const char *format,
                                                        ...);
/* Counts a line that meant nothing. */
void builder_skip_line(struct builder *builder, uint64_t number);

/* An empty path is code of which the file does not say where it is. */
uint32_t builder_image(struct builder *builder, enum store_image_kind kind, struct words path,
                       struct words build_id);
/* `frames` are outermost first. With none, the location is known by its address alone. */
uint32_t builder_location(struct builder *builder, uint32_t image, uint64_t address,
                          const struct builder_frame *frames, size_t count);
uint32_t builder_marker(struct builder *builder, enum store_marker marker);
/* `parent` is ID_NONE for a root. */
uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t location);
/* The stack of locations that are given leaf first. With none, it is [unknown]. */
uint32_t builder_stack_from_leaf(struct builder *builder, const uint32_t *locations, size_t count);

/* An id of 0 is one that is not known. */
uint32_t builder_thread(struct builder *builder, uint32_t pid, uint32_t tid);
/* One that is told from others by its names as well. */
uint32_t builder_named_thread(struct builder *builder, uint32_t pid, uint32_t tid,
                              struct words name, struct words process_name);
void builder_name_thread(struct builder *builder, uint32_t thread, struct words name);

/* A unit is "ns", "bytes", or the word for what is counted. */
uint32_t builder_metric(struct builder *builder, struct words name, struct words unit);
void builder_add(struct builder *builder, struct builder_sample sample);

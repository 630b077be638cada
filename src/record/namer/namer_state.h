/* What namer.c and namer_answers.c share. */
#pragma once

#include "record/namer/namer_process.h"

struct namer_entry {
    uint32_t id; /* ID_NONE for a question about code. */
    bool answered;
    struct store_location location;
    uint32_t place_offset, place_size; /* In `places`. */
    uint32_t code_offset, code_size;   /* In the catalog's stored code. */
    bool is_variable;
};

struct namer_image_state {
    bool has_naming, has_note;
    enum store_naming naming;
};

/* What starts afresh with each helper. */
struct namer_session {
    struct namer_process process;
    bool is_behind; /* It missed an addition to the catalog, so only a new helper can go on. */
    bool told_to_finish;
    size_t next_entry;
    uint64_t steps, last_step_ns;
};

struct namer {
    struct namer_options options;
    struct store_writer *writer;
    const struct namer_listener *listener; /* Or NULL. */
    void *listener_context;
    struct namer_catalog catalog;
    struct namer_session session;
    VECTOR(struct namer_entry) entries;
    VECTOR(struct namer_image_state) images;
    struct buffer received, places;
    VECTOR(struct store_frame) frames;
    struct string_table notes;
    uint32_t newer_source_count, first_newer_source;
    size_t code_bytes, stored_code_bytes;
    char *failure;
    int blameless_deaths;
    bool finishing, done;
};

/* Writes at most one note on an image, which may be ID_NONE, and no text twice. */
__attribute__((format(printf, 3, 4))) void namer_write_note(struct namer *namer, uint32_t image,
                                                            const char *format, ...);
void namer_write_answer(struct namer *namer, struct namer_answer *answer);
/* Writes what can be said only once all is answered. */
void namer_write_last_words(struct namer *namer);

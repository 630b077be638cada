/* Reads a profile from its start, handing each record to a visitor. The reader trusts nothing: it
 * checks every checksum, id, enumeration and sample order, so a visitor need not. A block is
 * handed over whole or not at all. Pointers are valid during the call only. */
#pragma once

#include "base/error.h"
#include "store/records.h"
#include "store/regions.h"

struct store_block;
struct store_call_record;
struct store_code;
struct store_counter;
struct store_hint;
struct store_reading;

/* A member left NULL skips its records. Definitions come in the order of their ids. */
struct store_visitor {
    void (*run)(void *context, const struct store_run *run);
    void (*run_end)(void *context, const struct store_run_end *end);
    void (*process)(void *context, const struct store_process *process);
    void (*process_name)(void *context, uint32_t process, const char *name);
    void (*thread)(void *context, const struct store_thread *thread);
    void (*thread_name)(void *context, uint32_t thread, const char *name);
    void (*image)(void *context, const struct store_image *image);
    void (*location)(void *context, const struct store_location *location);
    void (*stacks)(void *context, const struct store_stack *stacks, size_t count);
    void (*samples)(void *context, uint32_t thread, const struct store_sample *samples,
                    size_t count);
    void (*loss)(void *context, const struct store_loss *loss);
    void (*note)(void *context, const char *text);
    void (*naming)(void *context, uint32_t image, enum store_naming naming);
    void (*frames)(void *context, uint32_t location, const struct store_frame *frames,
                   size_t count);
    void (*source)(void *context, const char *path, const void *text, size_t size);
    void (*metric)(void *context, const struct store_metric *metric);
    /* Each thread's events of each metric come in the order in which they were written. */
    void (*events)(void *context, uint32_t thread, uint32_t metric,
                   const struct store_event *events, size_t count);
    void (*mark)(void *context, const struct store_mark *mark);
    void (*sampling)(void *context, const struct store_sampling *sampling);
    void (*region)(void *context, const struct store_region_record *record);
    void (*code)(void *context, uint32_t image, const struct store_code *code);
    void (*counter)(void *context, const struct store_counter *counter);
    void (*reading)(void *context, const struct store_reading *reading);
    void (*calls)(void *context, const struct store_call_record *record);
    void (*hint)(void *context, const struct store_hint *hint);
};

enum store_ending {
    STORE_ENDING_FINISHED,   /* Every run has its end. */
    STORE_ENDING_UNFINISHED, /* Whole blocks, but a run has no end: killed, or still recording. */
    STORE_ENDING_CUT,        /* The file stops inside a block. */
    STORE_ENDING_DAMAGED,    /* A block is wrong. Nothing from it onwards was read. */
};

struct store_summary {
    enum store_ending ending;
    uint32_t format_version;
    uint64_t good_bytes; /* Up to the end of the last block that was read. */
    const char *damage;  /* With STORE_ENDING_DAMAGED, what is wrong. Static text. */
    /* The latest dump. The file is complete up to that time in that run. */
    bool has_dump;
    uint32_t dump_run;
    uint64_t dump_ns;
    /* Bytes of the file by what they hold. */
    uint64_t sample_bytes; /* Samples, stacks, locations, threads and the rest. */
    uint64_t name_bytes, source_bytes, code_bytes;
};

struct store_reader;

/* The descriptor stays the caller's, and may be a pipe. */
struct store_reader *store_reader_new(int descriptor, const struct store_visitor *visitor,
                                      void *context);

/* For a reader whose descriptor is -1: adds to what there is to read. */
void store_reader_feed(struct store_reader *reader, const void *bytes, size_t size);
/* Has each good block handed over as it is stored, known or not, after the visitor has seen it. */
void store_reader_tap(struct store_reader *reader,
                      void (*tap)(void *context, const struct store_block *block));

/* Reads up to the present end of the file. A later call goes on from there, which follows a file
 * that is growing. Fails if the file cannot be read, is empty, is no profile, stops inside its
 * header, or needs a later dwell; the message does not name the file. */
MUST_CHECK struct error *store_reader_read(struct store_reader *reader,
                                           struct store_summary *summary);

void store_reader_free(struct store_reader *reader);

/* Passes the input's blocks on, holding back those that must wait for names. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "record/symbolize/symbolizer_state.h"

#include <errno.h>

enum { READ_BYTES = 1 << 20 };

static struct store_block copy_block(struct symbolizer *symbolizer,
                                     const struct store_block *block) {
    return (struct store_block){
        block->header,
        (const uint8_t *)arena_copy(&symbolizer->arena, block->stored, block->header.stored_size)};
}

static void release_end(struct symbolizer *symbolizer) {
    if (symbolizer->end.stored) store_write_block(symbolizer->writer, &symbolizer->end);
    symbolizer->end.stored = NULL;
}

/* The visitor has seen its records. A live reader stops at the last end, so that comes last. */
static void on_block(void *context, const struct store_block *block) {
    struct symbolizer *symbolizer = context;
    uint8_t type = block->header.type;
    if (type == STORE_BLOCK_NAMES || type == STORE_BLOCK_SOURCES || type == STORE_BLOCK_CODE ||
        type == STORE_BLOCK_HINTS)
        return;
    release_end(symbolizer);
    if (type == STORE_BLOCK_END) symbolizer->end = copy_block(symbolizer, block);
    else if (type == STORE_BLOCK_DUMP)
        VECTOR_PUSH(&symbolizer->dumps, {copy_block(symbolizer, block), SIZE_MAX});
    else store_write_block(symbolizer->writer, block);
    if (type == STORE_BLOCK_SAMPLES || type == STORE_BLOCK_END || type == STORE_BLOCK_DUMP)
        symbolizer_review_code(symbolizer, type != STORE_BLOCK_SAMPLES);
}

struct error *symbolizer_open(int output, const struct namer_options *options,
                              struct symbolizer **result) {
    struct store_writer *writer;
    TRY(store_writer_open(output, &writer));
    struct symbolizer *symbolizer = *result = memory_allocate(1, sizeof *symbolizer);
    symbolizer->writer = writer;
    symbolizer->summary.ending = STORE_ENDING_UNFINISHED;
    symbolizer->reader = store_reader_new(-1, &symbolizer_visitor, symbolizer);
    store_reader_tap(symbolizer->reader, on_block);
    symbolizer->namer = namer_new(options, writer);
    namer_listen(symbolizer->namer, &symbolizer_listener, symbolizer);
    return NULL;
}

void symbolizer_distrust_paths(struct symbolizer *symbolizer) {
    symbolizer->distrusts_paths = true;
}

struct error *symbolizer_feed(struct symbolizer *symbolizer, const void *bytes, size_t size) {
    if (symbolizer->summary.damage) return NULL;
    store_reader_feed(symbolizer->reader, bytes, size);
    symbolizer->fed_bytes += size;
    if (symbolizer->fed_bytes < STORE_FILE_HEADER_BYTES) return NULL;
    return store_reader_read(symbolizer->reader, &symbolizer->summary);
}

static void release_dumps(struct symbolizer *symbolizer) {
    size_t kept = 0;
    VECTOR_FOR_EACH (dump, &symbolizer->dumps) {
        if (symbolizer->namer && dump->question_count == SIZE_MAX)
            dump->question_count = namer_location_count(symbolizer->namer);
        if (symbolizer->namer && !namer_has_named(symbolizer->namer, dump->question_count))
            symbolizer->dumps.items[kept++] = *dump;
        else store_write_block(symbolizer->writer, &dump->block);
    }
    symbolizer->dumps.count = kept;
}

struct error *symbolizer_tend(struct symbolizer *symbolizer) {
    symbolizer_ask(symbolizer);
    namer_exchange(symbolizer->namer);
    if (namer_failure(symbolizer->namer)) symbolizer_release_frames(symbolizer);
    release_dumps(symbolizer);
    return store_writer_flush(symbolizer->writer);
}

const struct store_summary *symbolizer_summary(const struct symbolizer *symbolizer) {
    return &symbolizer->summary;
}

bool symbolizer_is_written(struct symbolizer *symbolizer) {
    symbolizer_ask(symbolizer);
    if (symbolizer->dumps.count ||
        !namer_has_named(symbolizer->namer, namer_location_count(symbolizer->namer)))
        return false;
    store_writer_wait(symbolizer->writer);
    return true;
}

static void free_symbolizer(struct symbolizer *symbolizer) {
    VECTOR_FOR_EACH (image, &symbolizer->images) {
        VECTOR_FOR_EACH (old, &image->old_code) store_code_free(&old->code);
        VECTOR_FREE(&image->old_code);
        VECTOR_FREE(&image->written_code);
        VECTOR_FREE(&image->old_notes);
        VECTOR_FREE(&image->unasked);
        VECTOR_FREE(&image->unasked_hot);
    }
    store_reader_free(symbolizer->reader);
    VECTOR_FREE(&symbolizer->images);
    VECTOR_FREE(&symbolizer->locations);
    stack_table_free(&symbolizer->stacks);
    id_map_free(&symbolizer->hot_functions);
    VECTOR_FREE(&symbolizer->unasked_locks);
    VECTOR_FREE(&symbolizer->places);
    id_map_free(&symbolizer->place_by_location);
    VECTOR_FREE(&symbolizer->dumps);
    VECTOR_FREE(&symbolizer->frames);
    string_table_free(&symbolizer->texts);
    string_table_free(&symbolizer->notes);
    string_table_free(&symbolizer->old_sources);
    arena_free(&symbolizer->arena);
    free(symbolizer);
}

struct error *symbolizer_finish(struct symbolizer *symbolizer, int cancel,
                                struct symbolizer_outcome *result) {
    CLEANUP(symbolizer_outcome_free) struct symbolizer_outcome unwanted = {0};
    struct symbolizer_outcome *outcome = result ? result : &unwanted;
    *outcome = (struct symbolizer_outcome){symbolizer->summary};
    symbolizer->is_finishing = true;
    symbolizer_review_code(symbolizer, true);
    symbolizer_ask(symbolizer);
    namer_await(symbolizer->namer, cancel);
    const char *failure = namer_failure(symbolizer->namer);
    if (failure) outcome->failure = arena_copy_string(&outcome->texts, failure);
    namer_finish(TAKE(symbolizer->namer), -1);
    symbolizer_release_frames(symbolizer);
    for (uint32_t id = 0; id < symbolizer->images.count; id++)
        symbolizer_release_code(symbolizer, id);
    symbolizer_conclude(symbolizer, outcome);
    release_dumps(symbolizer);
    /* A run without an end is what shows that the input was not whole. */
    if (outcome->input.ending == STORE_ENDING_FINISHED ||
        outcome->input.ending == STORE_ENDING_UNFINISHED)
        release_end(symbolizer);
    struct error *error = store_writer_close(symbolizer->writer);
    free_symbolizer(symbolizer);
    return error;
}

/* No question is asked until all has been read, so that nothing is fetched that the input has. */
static struct error *feed_all(struct symbolizer *symbolizer, int input) {
    AUTO_FREE void *bytes = memory_allocate(READ_BYTES, 1);
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(input, bytes, READ_BYTES)));) {
        if (got < 0) return error_from_errno(errno, "reading failed");
        TRY(symbolizer_feed(symbolizer, bytes, (size_t)got));
        store_writer_wait(symbolizer->writer);
    }
    /* This is what refuses an input that is too short to have been looked at. */
    return store_reader_read(symbolizer->reader, &symbolizer->summary);
}

struct error *symbolizer_run(int input, int output, const struct namer_options *options,
                             struct symbolizer_outcome *outcome) {
    struct symbolizer *symbolizer;
    TRY(symbolizer_open(output, options, &symbolizer));
    struct error *error = feed_all(symbolizer, input);
    struct error *later = symbolizer_finish(symbolizer, -1, outcome);
    if (!error) return later;
    error_free(later);
    return error;
}

void symbolizer_outcome_free(struct symbolizer_outcome *outcome) {
    VECTOR_FREE(&outcome->images);
    arena_free(&outcome->texts);
}

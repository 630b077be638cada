#include "store/output.h"

#include "base/memory.h"
#include "base/vector.h"
#include "store/records.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 3,
    /* A shorter column does not repay the Huffman table of a zstd block of its own. */
    SEPARATE_COLUMN_BYTES = 48,
};

struct queued_block {
    enum store_block_type type;
    struct store_columns columns;
    bool is_stored; /* Then its one column is the stored bytes, and this is its header. */
    struct store_block_header header;
};

typedef VECTOR(struct queued_block) block_queue;

struct store_output {
    pthread_t thread;
    bool failure_reported;

    pthread_mutex_t lock; /* Guards this group. */
    pthread_cond_t changed;
    block_queue queue;
    bool is_writing; /* The thread has taken blocks from the queue, and not finished with them. */
    bool header_done, closing;
    int failure; /* An errno. */

    /* The thread's own. */
    int descriptor;
    uint64_t offset;
    ZSTD_CCtx *compressor;
    struct buffer stored, bytes;
};

/* Unlike file_write_all, this waits on a descriptor that whoever shares it made non-blocking. */
static int write_bytes(struct store_output *output) {
    for (size_t done = 0; done < output->bytes.size;) {
        ssize_t wrote =
            write(output->descriptor, output->bytes.data + done, output->bytes.size - done);
        if (wrote > 0) done += (size_t)wrote;
        else if (!wrote) return ENOSPC;
        else if (errno == EAGAIN) poll(&(struct pollfd){output->descriptor, POLLOUT}, 1, -1);
        else if (errno != EINTR) return errno;
    }
    output->offset += output->bytes.size;
    output->bytes.size = 0;
    return 0;
}

static bool compress(struct store_output *output, const struct buffer *bytes,
                     ZSTD_EndDirective directive) {
    ZSTD_inBuffer in = {bytes->data, bytes->size, 0};
    size_t unflushed;
    do {
        size_t room = ZSTD_CStreamOutSize();
        ZSTD_outBuffer out = {buffer_reserve(&output->stored, room), room, 0};
        unflushed = ZSTD_compressStream2(output->compressor, &out, &in, directive);
        if (ZSTD_isError(unflushed)) return false;
        output->stored.size += out.pos;
    } while (in.pos < in.size || (unflushed && directive != ZSTD_e_continue));
    return true;
}

static bool compress_columns(struct store_output *output, const struct store_columns *columns,
                             size_t *payload_size) {
    struct buffer prefix = {0};
    bool compressed = true;
    output->stored.size = 0;
    /* Told the size, zstd clears and fills tables to match, which for most blocks are tiny. */
    for (size_t i = 0; i < columns->count; i++) {
        buffer_put_varint(&prefix, columns->column[i].size);
        *payload_size += columns->column[i].size;
    }
    *payload_size += prefix.size;
    ZSTD_CCtx_setPledgedSrcSize(output->compressor, *payload_size);
    for (size_t i = 0; compressed && i < columns->count; i++) {
        const struct buffer *column = &columns->column[i];
        ZSTD_EndDirective after =
            column->size < SEPARATE_COLUMN_BYTES ? ZSTD_e_continue : ZSTD_e_flush;
        prefix.size = 0;
        buffer_put_varint(&prefix, column->size);
        compressed = compress(output, &prefix, ZSTD_e_continue) &&
                     compress(output, column, i + 1 == columns->count ? ZSTD_e_end : after);
    }
    buffer_free(&prefix);
    return compressed;
}

static int write_stored(struct store_output *output, const struct store_block_header *header,
                        const struct buffer *stored) {
    store_block_header_put(&output->bytes, header, output->offset);
    buffer_append(&output->bytes, stored->data, stored->size);
    return write_bytes(output);
}

static int write_block(struct store_output *output, const struct queued_block *block) {
    if (block->is_stored) return write_stored(output, &block->header, block->columns.column);
    size_t payload_size = 0;
    if (!compress_columns(output, &block->columns, &payload_size)) return ENOMEM;
    if (MAX(payload_size, output->stored.size) > STORE_MAX_PAYLOAD_BYTES) return EMSGSIZE;
    bool skippable = block->type == STORE_BLOCK_REGIONS || block->type == STORE_BLOCK_NAMES ||
                     block->type == STORE_BLOCK_SOURCES || block->type == STORE_BLOCK_DUMP ||
                     block->type == STORE_BLOCK_CODE || block->type == STORE_BLOCK_COUNTERS ||
                     block->type == STORE_BLOCK_CALLS || block->type == STORE_BLOCK_HINTS;
    struct store_block_header header = {
        .type = (uint8_t)block->type,
        .flags = skippable ? STORE_BLOCK_SKIPPABLE : 0,
        .stored_size = (uint32_t)output->stored.size,
        .payload_size = (uint32_t)payload_size,
        .stored_checksum = store_checksum(output->stored.data, output->stored.size),
    };
    return write_stored(output, &header, &output->stored);
}

/* Publishes `failure`, then waits for blocks. An empty queue means that the output is closing. */
static block_queue take_queue(struct store_output *output, int failure) {
    pthread_mutex_lock(&output->lock);
    output->failure = failure;
    output->header_done = true;
    output->is_writing = false;
    pthread_cond_broadcast(&output->changed);
    while (!output->queue.count && !output->closing)
        pthread_cond_wait(&output->changed, &output->lock);
    block_queue taken = output->queue;
    output->queue = (block_queue){0};
    output->is_writing = taken.count;
    pthread_cond_broadcast(&output->changed);
    pthread_mutex_unlock(&output->lock);
    return taken;
}

static void *run_thread(void *argument) {
    struct store_output *output = argument;
    if (!output->offset) store_file_header_put(&output->bytes, STORE_FORMAT_VERSION);
    int failure = output->compressor ? write_bytes(output) : ENOMEM;
    for (block_queue queue; (queue = take_queue(output, failure)).count;) {
        VECTOR_FOR_EACH (block, &queue) {
            if (!failure) failure = write_block(output, block);
            store_columns_free(&block->columns);
        }
        VECTOR_FREE(&queue);
    }
    return NULL;
}

static int start_thread(struct store_output *output) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&output->thread, NULL, run_thread, output);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

static void output_free(struct store_output *output) {
    ZSTD_freeCCtx(output->compressor);
    buffer_free(&output->stored);
    buffer_free(&output->bytes);
    pthread_cond_destroy(&output->changed);
    pthread_mutex_destroy(&output->lock);
    free(output);
}

struct error *store_output_open(int descriptor, uint64_t offset, struct store_output **result) {
    struct store_output *output = memory_allocate(1, sizeof *output);
    output->descriptor = descriptor;
    output->offset = offset;
    output->compressor = ZSTD_createCCtx();
    if (output->compressor)
        ZSTD_CCtx_setParameter(output->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    pthread_mutex_init(&output->lock, NULL);
    pthread_cond_init(&output->changed, NULL);
    int code = start_thread(output);
    if (code) {
        output_free(output);
        return error_from_errno(code, "cannot start the thread that writes the profile");
    }
    pthread_mutex_lock(&output->lock);
    while (!output->header_done) pthread_cond_wait(&output->changed, &output->lock);
    bool failed = output->failure;
    pthread_mutex_unlock(&output->lock);
    if (failed) return store_output_close(output);
    *result = output;
    return NULL;
}

static void enqueue(struct store_output *output, const struct queued_block *block) {
    pthread_mutex_lock(&output->lock);
    VECTOR_PUSH(&output->queue, *block);
    pthread_mutex_unlock(&output->lock);
    pthread_cond_broadcast(&output->changed);
}

void store_output_add(struct store_output *output, enum store_block_type type,
                      struct store_columns *columns) {
    enqueue(output, &(struct queued_block){type, *columns});
    *columns = (struct store_columns){0};
}

void store_output_add_stored(struct store_output *output, const struct store_block *block) {
    struct queued_block queued = {.columns.count = 1, .is_stored = true, .header = block->header};
    buffer_append(queued.columns.column, block->stored, block->header.stored_size);
    enqueue(output, &queued);
}

void store_output_wait(struct store_output *output) {
    pthread_mutex_lock(&output->lock);
    while (output->queue.count || output->is_writing)
        pthread_cond_wait(&output->changed, &output->lock);
    pthread_mutex_unlock(&output->lock);
}

static struct error *describe_failure(int code) {
    struct error *error = error_from_errno(code, "cannot write the profile");
    switch (code) {
    case ENOSPC:
    case EDQUOT: return error_advise(error, "free some space, or write it elsewhere with -o");
    case EFBIG: return error_advise(error, "raise the limit on file size (ulimit -f)");
    case EPIPE: return error_advise(error, "the program that was reading it has gone");
    default: return error;
    }
}

struct error *store_output_check(struct store_output *output) {
    pthread_mutex_lock(&output->lock);
    int failure = output->failure;
    pthread_mutex_unlock(&output->lock);
    if (!failure || output->failure_reported) return NULL;
    output->failure_reported = true;
    return describe_failure(failure);
}

struct error *store_output_close(struct store_output *output) {
    pthread_mutex_lock(&output->lock);
    output->closing = true;
    pthread_mutex_unlock(&output->lock);
    pthread_cond_broadcast(&output->changed);
    pthread_join(output->thread, NULL);
    struct error *error = store_output_check(output);
    output_free(output);
    return error;
}

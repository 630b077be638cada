#include "remote/intake.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

/* As long as a local dump waits for its names. */
#define NAMES_PATIENCE_NS (10 * SECOND_NS)

enum { TEND_MS = 100, URGENT_TEND_MS = 10 };

struct work {
    struct buffer bytes;
    bool wants_written, is_last;
};

struct intake {
    pthread_t thread;
    int wake, news, hurry; /* Event descriptors. */

    pthread_mutex_t lock;
    struct work waiting;
    struct intake_progress progress;

    /* The thread's own, until it is done. */
    struct symbolizer *symbolizer;
    struct symbolizer_outcome outcome;
    struct error *error;
};

static void clear_event(int descriptor) {
    eventfd_t count;
    eventfd_read(descriptor, &count);
}

static struct work take_work(struct intake *intake) {
    if (poll(&(struct pollfd){intake->wake, POLLIN}, 1, TEND_MS) > 0) clear_event(intake->wake);
    pthread_mutex_lock(&intake->lock);
    struct work work = intake->waiting;
    intake->waiting = (struct work){0};
    pthread_mutex_unlock(&intake->lock);
    return work;
}

static void publish(struct intake *intake, struct intake_progress progress) {
    pthread_mutex_lock(&intake->lock);
    intake->progress = progress;
    pthread_mutex_unlock(&intake->lock);
    eventfd_write(intake->news, 1);
}

static struct error *do_work(struct symbolizer *symbolizer, const struct work *work) {
    if (work->bytes.size) TRY(symbolizer_feed(symbolizer, work->bytes.data, work->bytes.size));
    TRY(symbolizer_tend(symbolizer));
    uint64_t deadline_ns = clock_now_ns() + NAMES_PATIENCE_NS;
    while (work->wants_written && !symbolizer_is_written(symbolizer) &&
           clock_now_ns() < deadline_ns) {
        poll(NULL, 0, URGENT_TEND_MS);
        TRY(symbolizer_tend(symbolizer));
    }
    return work->wants_written ? symbolizer_tend(symbolizer) : NULL;
}

static void *run_thread(void *argument) {
    struct intake *intake = argument;
    size_t fed_bytes = 0, written_bytes = 0;
    for (bool is_last = false; !is_last && !intake->error;) {
        struct work work = take_work(intake);
        intake->error = do_work(intake->symbolizer, &work);
        fed_bytes += work.bytes.size;
        is_last = work.is_last;
        buffer_free(&work.bytes);
        if (work.wants_written && !intake->error) written_bytes = fed_bytes;
        if (work.wants_written || intake->error)
            publish(intake, (struct intake_progress){written_bytes, intake->error});
    }
    struct error *error = symbolizer_finish(intake->symbolizer, intake->hurry, &intake->outcome);
    if (intake->error) error_free(error);
    else intake->error = error;
    publish(intake, (struct intake_progress){written_bytes, intake->error, true});
    return NULL;
}

static void free_intake(struct intake *intake) {
    cleanup_close(&intake->wake);
    cleanup_close(&intake->news);
    cleanup_close(&intake->hurry);
    buffer_free(&intake->waiting.bytes);
    free(intake);
}

static struct error *start(struct intake *intake, int output, const struct namer_options *options) {
    if (intake->wake < 0 || intake->news < 0 || intake->hurry < 0)
        return error_from_errno(errno, "cannot start naming");
    TRY(symbolizer_open(output, options, &intake->symbolizer));
    symbolizer_distrust_paths(intake->symbolizer);
    int code = pthread_create(&intake->thread, NULL, run_thread, intake);
    if (!code) return NULL;
    error_free(symbolizer_finish(intake->symbolizer, -1, NULL));
    return error_from_errno(code, "cannot start naming");
}

struct error *intake_open(int output, const struct namer_options *options, struct intake **result) {
    const int flags = EFD_CLOEXEC | EFD_NONBLOCK;
    struct intake *intake = memory_allocate(1, sizeof *intake);
    *intake = (struct intake){.wake = eventfd(0, flags),
                              .news = eventfd(0, flags),
                              .hurry = eventfd(0, flags),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    struct error *error = start(intake, output, options);
    if (error) free_intake(intake);
    else *result = intake;
    return error;
}

static void add_work(struct intake *intake, const void *bytes, size_t size, bool wants_written,
                     bool is_last) {
    pthread_mutex_lock(&intake->lock);
    if (size && !intake->progress.has_failed) buffer_append(&intake->waiting.bytes, bytes, size);
    intake->waiting.wants_written |= wants_written;
    intake->waiting.is_last |= is_last;
    pthread_mutex_unlock(&intake->lock);
    eventfd_write(intake->wake, 1);
}

void intake_feed(struct intake *intake, const void *bytes, size_t size) {
    add_work(intake, bytes, size, false, false);
}

void intake_ask_written(struct intake *intake) {
    add_work(intake, NULL, 0, true, false);
}

void intake_end(struct intake *intake) {
    add_work(intake, NULL, 0, false, true);
}

void intake_hurry(struct intake *intake) {
    eventfd_write(intake->hurry, 1);
}

int intake_descriptor(const struct intake *intake) {
    return intake->news;
}

struct intake_progress intake_progress(struct intake *intake) {
    clear_event(intake->news);
    pthread_mutex_lock(&intake->lock);
    struct intake_progress progress = intake->progress;
    pthread_mutex_unlock(&intake->lock);
    return progress;
}

struct error *intake_close(struct intake *intake, struct symbolizer_outcome *outcome) {
    pthread_join(intake->thread, NULL);
    struct error *error = intake->error;
    *outcome = intake->outcome;
    free_intake(intake);
    return error;
}

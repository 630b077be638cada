#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "image/elf_symbols.h"
#include "record/heap/heap_recorder.h"
#include "record/session_state.h"

#include <fcntl.h>
#include <inttypes.h>

/* A paused sampler hardly wakes, but frees go on coming. */
#define LONGEST_PACE_NS (20 * MILLISECOND_NS)

/* The loader of a program for another CPU would complain of the library on its stderr. */
static const char *find_hindrance(const char *program, bool *may_preload) {
    struct stat status;
    *may_preload = true;
    if (stat(program, &status)) return NULL;
    struct image *image = image_open(open(program, O_RDONLY | O_CLOEXEC));
    if (!image) return NULL;
    bool is_static = !elf_symbols_has_interpreter(image->elf);
    *may_preload = image->cpu->kind == AGENT_CPU;
    image_close(image);
    if (!*may_preload) return "is a 32-bit program, which --memory cannot see into";
    if (is_static)
        return "is statically linked, so --memory cannot see its allocations; link it dynamically";
    bool changes_user = (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
                        (status.st_mode & S_ISGID && status.st_gid != getgid());
    return changes_user ? "is setuid or setgid, so --memory cannot see its allocations" : NULL;
}

struct error *session_heap_prepare_run(struct session *session) {
    struct session_heap *heap = &session->heap;
    bool may_preload;
    if (!session->options->samples_heap) return NULL;
    if (!session->options->command) {
        heap->hindrance = memory_copy_string(
            "--memory sees only a command that dwell starts, so this profile has time alone.");
        return NULL;
    }
    const char *program = session->launch.program;
    const char *hindrance = find_hindrance(program, &may_preload);
    if (hindrance && !session->runs_begun)
        heap->hindrance =
            memory_format("%s %s. Its time is recorded.", file_base_name(program), hindrance);
    if (!may_preload) return NULL;
    TRY(agent_link_open(&heap->link, AGENT_FEATURE_HEAP));
    heap->link.shared->is_paused = session->paused;
    session->launch.agent = &heap->link;
    return NULL;
}

static void tell(const struct session *session, const char *text) {
    if (session->options->progress) session->options->progress(0, 0);
    session->options->warn("%s", text);
    store_write_note(session->writer, text);
}

void session_heap_begin_run(struct session *session) {
    struct session_heap *heap = &session->heap;
    if (heap->hindrance && session->runs_begun == 1) tell(session, heap->hindrance);
    if (!heap->link.shared) return;
    heap->recorder = recorder_heap(session->recorder);
    heap->due_ns = session->started_ns;
    heap_recorder_begin_run(heap->recorder, &heap->link, session->run, session->started_ns);
}

void session_heap_poll(struct session *session) {
    struct session_heap *heap = &session->heap;
    if (!heap->link.shared) return;
    heap->link.shared->is_paused = session->paused;
    uint64_t rest_ns = heap_recorder_drain(heap->recorder, session->now_ns);
    heap->due_ns = session->now_ns + MIN(rest_ns, LONGEST_PACE_NS);
}

void session_heap_settle(struct session *session) {
    if (!session->heap.link.shared) return;
    agent_link_tidy(&session->heap.link);
    heap_recorder_settle(session->heap.recorder);
}

static void tell_of_losses(const struct session *session) {
    const struct agent_link *link = &session->heap.link;
    uint64_t dropped = link->shared->dropped_count;
    if (link->is_damaged)
        tell(session, "The program overwrote the memory that it shares with dwell, so the heap's "
                      "figures stop there.");
    if (!dropped) return;
    AUTO_FREE char *text = memory_format(
        "%" PRIu64 " sampled allocations and frees were dropped while the recorder was stopped, so "
        "the heap's figures lack blocks, and show leaks that are none.",
        dropped);
    tell(session, text);
}

static void tell_of_gaps(const struct session *session, bool has_heard) {
    const struct session_heap *heap = &session->heap;
    const struct session_options *options = session->options;
    /* The command may have been named already, and in a whole system most are not its own. */
    bool skips_unseen = !has_heard || options->whole_system || options->cgroup;
    for (enum heap_gap gap = 0; gap < HEAP_GAP_COUNT; gap++) {
        AUTO_FREE char *text = heap_gaps_describe(heap_recorder_gaps(heap->recorder), gap);
        if (text && !(gap == HEAP_GAP_UNSEEN && skips_unseen)) tell(session, text);
    }
}

void session_heap_end_run(struct session *session) {
    struct session_heap *heap = &session->heap;
    if (!heap->link.shared) return;
    heap->link.shared->is_closed = true;
    while (!heap_recorder_drain(heap->recorder, session->now_ns)) continue;
    bool has_heard = heap_recorder_end_run(heap->recorder);
    if (!has_heard && !heap->hindrance && session->runs_begun == 1)
        tell(session, "The command did not load dwell's library, so there are no heap figures; "
                      "--memory needs a dynamically linked program that honours LD_PRELOAD.");
    tell_of_gaps(session, has_heard);
    tell_of_losses(session);
    agent_link_close(&heap->link);
}

void session_heap_close(struct session_heap *heap) {
    agent_link_close(&heap->link);
    free(heap->hindrance);
}

/* Stands in for this folder and count/, in a build that cannot patch code. */
#include "record/calls/call_reader.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

struct error *call_reader_check(void) {
    return error_new("--count is not available: this build of dwell cannot patch code on this CPU; "
                     "record without it");
}

struct call_reader *call_reader_new(const char *const *globs, size_t count, const char *path) {
    return NULL;
}

void call_reader_begin(struct call_reader *reader, struct images *images,
                       struct stack_table *stacks) {
}

void call_reader_watch(struct call_reader *reader, pid_t pid, bool is_running) {
}

void call_reader_begin_run(struct call_reader *reader, uint32_t run, uint64_t started_ns,
                           bool sees_every_exec) {
}

void call_reader_add_thread(struct call_reader *reader, struct call_thread thread) {
}

void call_reader_end_thread(struct call_reader *reader, pid_t tid, uint64_t time_ns) {
}

void call_reader_end_process(struct call_reader *reader, pid_t pid, const char *name,
                             const struct address_space *space) {
}

size_t call_reader_map(struct call_reader *reader, const struct event_map *map,
                       struct unwind_mapping mappings[2]) {
    return 0;
}

bool call_reader_hides(const struct call_reader *reader, const struct address_space *space,
                       const struct event_stack *stack) {
    return false;
}

uint64_t call_reader_deadline_ns(const struct call_reader *reader) {
    return UINT64_MAX;
}

void call_reader_poll(struct call_reader *reader, bool wholly) {
}

void call_reader_set_paused(struct call_reader *reader, bool paused) {
}

void call_reader_end_run(struct call_reader *reader, uint64_t time_ns) {
}

void call_reader_finish(struct call_reader *reader) {
}

void call_reader_free(struct call_reader *reader) {
}

// NOLINTEND(misc-unused-parameters)

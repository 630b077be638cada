/* The recorder's side of --count: has processes patched, reads their counters now and then, and
 * writes what has changed to the profile. Times are on the clock of the events. Every function
 * that takes a reader accepts NULL, and then does nothing. */
#pragma once

#include "record/address_space.h"
#include "record/images.h"
#include "record/stack_table.h"

struct call_reader;

/* NULL if there are no globs, unless `path` is a program built to have its calls counted. */
struct call_reader *call_reader_new(const char *const *globs, size_t count, const char *path);
void call_reader_begin(struct call_reader *reader, struct images *images,
                       struct stack_table *stacks);

/* For a command that is held before its exec, or for a process that is running. */
void call_reader_watch(struct call_reader *reader, pid_t pid, bool is_running);
/* With `sees_every_exec`, the mappings that the sampler reports are never out of date. */
void call_reader_begin_run(struct call_reader *reader, uint32_t run, uint64_t started_ns,
                           bool sees_every_exec);

struct call_thread {
    pid_t pid, tid;
    uint32_t process, thread; /* In the profile. */
    uint64_t ended_ns;        /* 0 while it lives. */
};

void call_reader_add_thread(struct call_reader *reader, struct call_thread thread);
void call_reader_end_thread(struct call_reader *reader, pid_t tid, uint64_t time_ns);
/* Remarks on a process that ran a program which was never patched. `pid` is the process that
 * `space` was read from, which may be an ancestor that was about to be patched. */
void call_reader_end_process(struct call_reader *reader, pid_t pid, const char *name,
                             const struct address_space *space);

/* If the mapping is of dwell's own code, fills in what it stands for and returns how many. */
size_t call_reader_map(struct call_reader *reader, const struct event_map *map,
                       struct unwind_mapping mappings[2]);

/* Whether the thread is making a system call for the recorder, and has no stack of its own. */
bool call_reader_hides(const struct call_reader *reader, const struct address_space *space,
                       const struct event_stack *stack);

/* When call_reader_poll next has work. */
uint64_t call_reader_deadline_ns(const struct call_reader *reader);
/* Reads the counters if that is due, or if `wholly`. */
void call_reader_poll(struct call_reader *reader, bool wholly);
/* Calls during a pause are dropped. */
void call_reader_set_paused(struct call_reader *reader, bool paused);

/* Stops the counting. The run's threads must have been ended. */
void call_reader_end_run(struct call_reader *reader, uint64_t time_ns);
/* After the last run: writes what is known only then. */
void call_reader_finish(struct call_reader *reader);
void call_reader_free(struct call_reader *reader);

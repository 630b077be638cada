/* Records the regions of programs that use dwell.h: takes each thread's block, writes its counts,
 * says which region a sample is in, and notes whatever is missing. Times are on the clock of the
 * events. Every function accepts NULL, for a recording that has no live program. */
#pragma once

#include "image/image.h"
#include "store/writer.h"

#include <sys/types.h>

/* In place of a time, for a thread that is held still. */
#define REGIONS_NOW UINT64_MAX

struct regions_target {
    pid_t pid; /* Of the process that is attached to, or 0. */
    bool whole_system, cgroup;
};

struct regions;

struct regions *regions_new(struct store_writer *writer, struct regions_target target);
/* Before the command starts. Calls raise SIGIO from here on. */
void regions_open(struct regions *regions);
void regions_begin_run(struct regions *regions, uint32_t run, uint64_t started_ns);

/* What the sampler sees. `process` and `thread` are ids in the file. */
void regions_start_thread(struct regions *regions, pid_t pid, pid_t tid, uint32_t process,
                          uint32_t thread);
void regions_end_thread(struct regions *regions, pid_t pid, pid_t tid, uint64_t time_ns);
void regions_end_process(struct regions *regions, pid_t pid);
void regions_map(struct regions *regions, pid_t pid, const struct image *image, uint64_t bias);
/* The process may have called exec. */
void regions_unmap_all(struct regions *regions, pid_t pid, uint64_t time_ns);

/* The region that a thread was in, or ID_NONE. It `was_held` if an interrupt, a stop or a wait held
 * it up at that time. */
uint32_t regions_find(struct regions *regions, pid_t pid, pid_t tid, uint64_t time_ns,
                      bool was_held);

/* Does what is due. Call it after each poll; `was_called` if SIGIO has come. For each dwell_pause
 * and dwell_resume it calls `steer`, and then lets the program go on. */
void regions_tend(struct regions *regions, bool was_called, void (*steer)(void *, bool paused),
                  void *context);
/* Whether a call is left for a later regions_tend, which should then come soon. */
bool regions_are_waiting(const struct regions *regions);
/* By when the recorder should wake for their sake, or UINT64_MAX. */
uint64_t regions_deadline_ns(const struct regions *regions, uint64_t now_ns);

void regions_settle(struct regions *regions);
void regions_set_paused(struct regions *regions, bool paused);
/* Before the threads that still run are ended. They go on as if never recorded. */
void regions_end_run(struct regions *regions, uint64_t time_ns);
void regions_free(struct regions *regions);

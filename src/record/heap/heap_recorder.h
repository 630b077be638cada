/* Turns the preloaded library's records into the events of the heap's metrics, and of send and
 * recv. It keeps mappings of its own, as the library reports them, since a sampler may see a
 * process late or never. */
#pragma once

#include "record/heap/agent_link.h"
#include "record/heap/heap_gaps.h"
#include "record/regions/regions.h"
#include "record/stack_walker.h"
#include "record/waits/io_ledger.h"

struct heap_recorder;

/* Defines the metrics. One serves all runs. */
struct heap_recorder *heap_recorder_new(struct stack_walker *walker, struct regions *regions,
                                        struct io_book *io);
void heap_recorder_begin_run(struct heap_recorder *heap, struct agent_link *link, uint32_t run,
                             uint64_t started_ns);

/* Takes some of the records from before `until_ns`. Returns how long the rest can wait. */
uint64_t heap_recorder_drain(struct heap_recorder *heap, uint64_t until_ns);
/* Hands the writer what has been drained. */
void heap_recorder_settle(struct heap_recorder *heap);
/* After the last drain. False if the library never reported. */
bool heap_recorder_end_run(struct heap_recorder *heap);
struct heap_gaps *heap_recorder_gaps(struct heap_recorder *heap);

/* What the sampler has found. These accept NULL, and their times count from the start of the run.
 */
void heap_recorder_add_thread(struct heap_recorder *heap, pid_t pid, pid_t tid, uint32_t process,
                              uint32_t thread);
void heap_recorder_end_process(struct heap_recorder *heap, pid_t pid, const char *name,
                               const struct address_space *space, uint64_t time_ns);
void heap_recorder_add_jit(struct heap_recorder *heap, pid_t pid, struct unwind_mapping mapping);
/* See images_sweep. */
void heap_recorder_keep_images(const struct heap_recorder *heap);
void heap_recorder_free(struct heap_recorder *heap);

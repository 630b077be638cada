/* Appends a profile to a descriptor, which may be a pipe. Records gather in memory until a flush,
 * which writes them as checksummed, compressed blocks, definitions first. Nothing is ever
 * rewritten. One thread uses a writer. */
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
struct store_writer;

/* Writes the file's header at once. The descriptor stays the caller's. */
MUST_CHECK struct error *store_writer_open(int descriptor, struct store_writer **writer);
/* Goes on after `size` bytes of whole blocks. It knows nothing of what they define, so it is good
 * only for marks, notes and the ends of runs. */
MUST_CHECK struct error *store_writer_resume(int descriptor, uint64_t size,
                                             struct store_writer **writer);

/* Each of these defines something, and returns its id. */
uint32_t store_write_run(struct store_writer *writer, const struct store_run *run);
uint32_t store_write_process(struct store_writer *writer, const struct store_process *process);
uint32_t store_write_thread(struct store_writer *writer, const struct store_thread *thread);
uint32_t store_write_image(struct store_writer *writer, const struct store_image *image);
uint32_t store_write_metric(struct store_writer *writer, const struct store_metric *metric);
uint32_t store_write_location(struct store_writer *writer, const struct store_location *location);
uint32_t store_write_stack(struct store_writer *writer, const struct store_stack *stack);
uint32_t store_write_counter(struct store_writer *writer, const struct store_counter *counter);

/* A later name replaces an earlier one. */
void store_write_process_name(struct store_writer *writer, uint32_t process, const char *name);
void store_write_thread_name(struct store_writer *writer, uint32_t thread, const char *name);

void store_write_samples(struct store_writer *writer, uint32_t thread,
                         const struct store_sample *samples, size_t count);
/* In order for each thread and metric. A small step back costs a few bytes, and does no harm. */
void store_write_events(struct store_writer *writer, uint32_t thread, uint32_t metric,
                        const struct store_event *events, size_t count);
void store_write_reading(struct store_writer *writer, const struct store_reading *reading);
void store_write_mark(struct store_writer *writer, const struct store_mark *mark);
void store_write_sampling(struct store_writer *writer, const struct store_sampling *sampling);
void store_write_region(struct store_writer *writer, const struct store_region_record *record);
void store_write_loss(struct store_writer *writer, const struct store_loss *loss);
/* One sentence for the report's heading, on something that the profile lacks. */
void store_write_note(struct store_writer *writer, const char *text);

void store_write_naming(struct store_writer *writer, uint32_t image, enum store_naming naming);
/* The functions at a location, outermost first: the real one, then those inlined into it. */
void store_write_frames(struct store_writer *writer, uint32_t location,
                        const struct store_frame *frames, size_t count);
/* The bytes of a source file, under the path that frames have for it. */
void store_write_source(struct store_writer *writer, const char *path, const void *text,
                        size_t size);
void store_write_code(struct store_writer *writer, uint32_t image, const struct store_code *code);

void store_write_calls(struct store_writer *writer, const struct store_call_record *record);

/* A place is written just after its location, and reaches the file just before it. */
void store_write_hint(struct store_writer *writer, const struct store_hint *hint);
/* Copies a block of another profile. The writer does not learn what it defines, so it is then good
 * only for names, sources, code, notes and hints. */
void store_write_block(struct store_writer *writer, const struct store_block *block);

void store_write_run_end(struct store_writer *writer, const struct store_run_end *end);
/* Says that all which is written so far makes the run complete up to `time_ns`. */
void store_write_dump(struct store_writer *writer, uint32_t run, uint64_t time_ns);

/* Hands what has gathered to a background thread, which compresses and writes it, so that a slow
 * disk or pipe does not hold up sampling. Reports a failure of an earlier flush, once; after that
 * the writer discards everything, and the file ends in whole blocks or one cut block. */
MUST_CHECK struct error *store_writer_flush(struct store_writer *writer);

/* Waits until all that was flushed is written, which also bounds a fast producer's memory. */
void store_writer_wait(struct store_writer *writer);

/* Flushes, waits until all is written, and frees the writer. Accepts NULL. */
MUST_CHECK struct error *store_writer_close(struct store_writer *writer);

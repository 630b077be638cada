/* On the desk: names the profile as it arrives, and writes it. That is done on a thread of its own,
 * so that a slow disk or a large debug file never holds up the command's output or the beats. */
#pragma once

#include "record/symbolize/symbolizer.h"

struct intake;

struct intake_progress {
    size_t
        written_bytes; /* So much of the input is named and in the file. See intake_ask_written. */
    bool has_failed, is_done;
};

/* Writes the header at once. `output` stays the caller's. The caller's blocked signals stay so. */
MUST_CHECK struct error *intake_open(int output, const struct namer_options *options,
                                     struct intake **result);
void intake_feed(struct intake *intake, const void *bytes, size_t size);
/* Has `written_bytes` catch up with all that was fed. */
void intake_ask_written(struct intake *intake);
/* No more will be fed. */
void intake_end(struct intake *intake);
/* After the end, gives up on the names that have not come. */
void intake_hurry(struct intake *intake);

/* Readable when the progress has changed. */
int intake_descriptor(const struct intake *intake);
struct intake_progress intake_progress(struct intake *intake);

/* Once it is done: returns the first failure, and frees it. */
MUST_CHECK struct error *intake_close(struct intake *intake, struct symbolizer_outcome *outcome);

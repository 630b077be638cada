/* Names a profile that was recorded elsewhere or earlier, as its bytes arrive, and writes the
 * result as a growing file. Every block is copied as it is, but for names, sources and code. Of
 * those it keeps the better, so the result is never poorer than the input. Files are read by a
 * namer's helper. */
#pragma once

#include "record/namer/namer.h"
#include "store/reader.h"

/* What became of an image that has code in the profile. */
struct symbolized_image {
    const char *path, *build_id;
    bool is_identified; /* The profile has something to know its files by. */
    enum store_naming naming;
    struct namer_finding finding;
    bool has_gained;  /* Some of its frames are richer than they were. */
    const char *note; /* On what was wrong with the files that were found, or NULL. */
};

struct symbolizer_outcome {
    struct store_summary input;
    VECTOR(struct symbolized_image) images; /* Each build of each file once. */
    const char *failure;                    /* Why the naming stopped early, or NULL. */
    struct arena texts;
};

struct symbolizer;

/* Writes the file's header at once. The descriptor stays the caller's, and what `options` point to
 * must outlive the symbolizer. */
MUST_CHECK struct error *symbolizer_open(int output, const struct namer_options *options,
                                         struct symbolizer **symbolizer);
/* For an input that comes from another machine, whose paths say nothing of the files here. Each
 * source that it names and does not bring is stored as empty, so that no reader opens one. */
void symbolizer_distrust_paths(struct symbolizer *symbolizer);
/* Takes the next bytes of the input, cut anywhere. Fails if they are no profile that can be read.
 */
MUST_CHECK struct error *symbolizer_feed(struct symbolizer *symbolizer, const void *bytes,
                                         size_t size);
/* Asks for names, and writes those that have come. It never waits. For a live result, call it after
 * each feed and ten times a second. Fails once if the result cannot be written. */
MUST_CHECK struct error *symbolizer_tend(struct symbolizer *symbolizer);
/* Of the input so far. */
const struct store_summary *symbolizer_summary(const struct symbolizer *symbolizer);
/* Whether all that was fed is named, and in the file. It waits for the disk, but not for names. */
bool symbolizer_is_written(struct symbolizer *symbolizer);
/* Waits for the remaining names, as namer_finish does, completes the file, and frees the
 * symbolizer. The input may have stopped anywhere. `outcome` may be NULL, and is filled in even on
 * failure. */
MUST_CHECK struct error *symbolizer_finish(struct symbolizer *symbolizer, int cancel,
                                           struct symbolizer_outcome *outcome);

/* All of the above, from the rest of `input`. The message does not name the files. */
MUST_CHECK struct error *symbolizer_run(int input, int output, const struct namer_options *options,
                                        struct symbolizer_outcome *outcome);

void symbolizer_outcome_free(struct symbolizer_outcome *outcome);

/* Opens other tools' profiles, told apart by their content. Each is turned into a dwell profile in
 * memory, so whatever reads one reads them all. It holds only what the format does: its weights are
 * metrics, never wall-clock time, and its run says what is lacking. */
#pragma once

#include "profile/profile.h"
#include "record/symbolize/symbolizer.h"

/* Zeroed, it names nothing. */
struct import_options {
    /* Programs and libraries: the one that wrote a gmon.out, or those that a perf.data names. */
    const char *const *binaries;
    size_t binary_count;
    /* Whether a profile of any kind is named afresh, in memory, and how. */
    bool names_anew;
    struct namer_options naming;
    void (*tell)(const struct symbolizer_outcome *outcome); /* May be NULL. */
};

/* Opens `path`, or standard input for "-", and gives a seekable descriptor on a dwell profile.
 * `is_copy` is false if that is the file itself. The error names the file. */
MUST_CHECK struct error *import_open(const char *path, const struct import_options *options,
                                     int *descriptor, bool *is_copy);
/* The same for a reader that does not seek. A dwell profile in a pipe is left to stream through it,
 * and counts as a copy. */
MUST_CHECK struct error *import_open_once(const char *path, const struct import_options *options,
                                          int *descriptor, bool *is_copy);
/* Like import_open_once, for a caller that does the naming itself. */
MUST_CHECK struct error *import_open_unnamed(const char *path, const struct import_options *options,
                                             int *descriptor, bool *is_copy);
/* The same as import_open, read into memory. */
MUST_CHECK struct error *import_load(const char *path, const struct import_options *options,
                                     struct profile **profile);
/* Converts the bytes of a file, and writes the profile to `descriptor`. */
MUST_CHECK struct error *import_convert(const void *bytes, size_t size,
                                        const struct import_options *options, int descriptor);

/* The file that a recording goes to. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct output {
    int descriptor;
    char *path;     /* With %p and %h filled in. "-" for stdout. */
    char *old_path; /* Where an earlier profile was moved to, or NULL. */
    bool is_file;   /* A regular file that was made for this recording. */
};

/* Creates the file, private to the user, and keeps an existing one as PATH.old. A device or a pipe
 * is written as it is. A failure changes nothing. */
MUST_CHECK struct error *output_open(struct output *output, const char *pattern, pid_t pid);
/* The same for a recording on another host. */
MUST_CHECK struct error *output_open_for(struct output *output, const char *pattern, pid_t pid,
                                         const char *host);

/* For a reader of a profile: the process that is recording into it now, or 0. */
pid_t output_recorder(int descriptor);

/* Hands a file that was made for this recording to another user. */
MUST_CHECK struct error *output_give(const struct output *output, uid_t user, gid_t group);

/* For a recording that never began: removes the file and puts the earlier one back. */
void output_discard(struct output *output);

/* Frees everything but `path`. */
MUST_CHECK struct error *output_close(struct output *output);

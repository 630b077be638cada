/* The desk's side of `record --host`: one recording from the login to the finished file. Like a
 * local session, it takes over the calling process's signals, stdin and stdout. */
#pragma once

#include "record/session.h"
#include "record/symbolize/symbolizer.h"

struct desk_options {
    const char *target, *ssh_command; /* As for ssh_start. */
    uint64_t patience_ns;             /* A connection that is silent for longer is lost. */
    char *const *words;               /* For the recorder: what follows `record`, then NULL. */
    /* For the file, the naming and the messages, and whether there is a command. */
    const struct session_options *session;
};

struct desk_result {
    int status; /* To exit with, unless there is an error. */
    char *path; /* Of the profile, or NULL if there is none. */
    bool is_file;
    struct symbolizer_outcome naming;
};

/* Fills in `result` after a failure too: a lost connection leaves a profile. */
MUST_CHECK struct error *desk_record(const struct desk_options *options,
                                     struct desk_result *result);
void desk_result_free(struct desk_result *result);

/* On the device: starts the recording in a process group of its own, as a shell starts a job, with
 * pipes or a terminal for the command's standard descriptors. */
#pragma once

#include "record/session.h"
#include "remote/channels.h"

/* Runs in the job's process, and returns its exit status. `words` are what follows `record`. */
typedef int relay_job_function(char *const *words, const struct session_relay *relay);

struct relay_job {
    pid_t pid;
    /* A socket. The recorder first sends a pid_t for the file's name, and waits for a byte. Then it
     * sends the profile. */
    int profile;
    struct control_listing control;
    /* Both sides of its terminal, or -1. Kept open, they last while the command has closed its own,
     * which would otherwise hang the terminal up. */
    int master, terminal;
};

/* Adds this side's ends to `channels`. The job starts with no signal blocked or ignored. */
MUST_CHECK struct error *relay_job_start(struct relay_job *job, const struct protocol_start *start,
                                         relay_job_function *run, struct channels *channels);
void relay_job_close(struct relay_job *job);

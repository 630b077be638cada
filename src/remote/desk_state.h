/* What the parts of the desk's side share. */
#pragma once

#include "record/output.h"
#include "remote/desk.h"
#include "remote/intake.h"
#include "remote/ssh.h"
#include "remote/steering.h"
#include "remote/streams.h"

#include <signal.h>

struct desk {
    const struct desk_options *options;
    struct desk_result *result;
    struct ssh ssh;
    struct streams streams;
    struct steering steering;
    int signals;
    sigset_t earlier_mask;
    bool is_connected; /* The device may have more to say. */
    bool is_to_suspend;
    struct error *error; /* The first. */

    struct output output;
    struct intake *intake; /* NULL before the file is opened, and once it is closed. */
    size_t profile_bytes;
    bool has_profile_ended;
};

/* desk.c. Keeps the first error, and frees any other. Accepts NULL. */
void desk_fail(struct desk *desk, struct error *error);
/* Ends the connection. `failure` is NULL if the device has told how the job ended. */
void desk_disconnect(struct desk *desk, struct error *failure, bool is_stuck);

/* desk_file.c: the profile. */
MUST_CHECK struct error *desk_open_file(struct desk *desk, struct cursor *message);
void desk_end_profile(struct desk *desk);
/* Answers `dwell ctl`, and closes the file once it is complete. */
void desk_tend_file(struct desk *desk);

/* desk_signals.c. Until the job has started, only the signals that ask for an end are watched. */
MUST_CHECK struct error *desk_watch_signals(struct desk *desk, bool has_job);
/* The next of those that have come, or 0. */
int desk_take_signal(struct desk *desk, bool *is_from_terminal);
void desk_handle_signals(struct desk *desk);
/* Stops as the job has, and continues that when continued. */
void desk_suspend(struct desk *desk);
void desk_release_signals(struct desk *desk);

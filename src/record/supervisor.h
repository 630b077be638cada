/* Stands between the shell and the command without getting in the way: collects exit statuses,
 * passes signals on, and stops when the command is suspended. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <stdbool.h>

struct supervisor {
    int descriptor; /* Readable when there is something to handle. */
    sigset_t earlier_mask;
    pid_t command; /* 0 if there is none, or once it has ended. */
    pid_t relay;   /* Unless 0, a process whose kill reaches the whole job, as a terminal's does. */
    int exit_code; /* As in struct store_run_end. */
    int signal;
    bool interrupted; /* By Ctrl-C, or by a signal that asks for an end. */
    bool suspending;  /* dwell itself was sent a signal to stop. */
    bool may_have_zombies;
    bool is_alone; /* The sampler has gone, so a thread that comes to its stop late is let go here.
                    */
    bool has_requests; /* SIGIO has come. The caller clears this. */
    /* Unless NULL, called while the command is a zombie. */
    void (*before_reaping)(void *context);
    /* Unless NULL, called before dwell stops itself. */
    void (*before_suspending)(void *context);
    void *context;
};

/* Takes over the signals, and adopts the orphans of commands if there will be any. */
MUST_CHECK struct error *supervisor_open(struct supervisor *supervisor, bool runs_commands);

/* The command of the next run. */
void supervisor_watch(struct supervisor *supervisor, pid_t command);

/* Handles the signals that have come if `readable`, and the children that have ended. */
void supervisor_handle(struct supervisor *supervisor, bool readable);

/* Goes on until the command has ended. */
void supervisor_wait(struct supervisor *supervisor);

/* From here on the descriptor is readable only if the user interrupts again. */
void supervisor_listen_for_interrupt(struct supervisor *supervisor);

void supervisor_close(struct supervisor *supervisor);

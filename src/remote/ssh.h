/* Runs the user's ssh, with sh at its other end. It keeps the terminal for its prompts, and dwell's
 * standard error for its messages, but ignores the terminal's signals: those are for the command.
 */
#pragma once

#include "remote/link.h"

struct ssh {
    pid_t pid; /* 0 once it has been collected. */
    int wait_status;
    struct link link;
};

/* `command` is for the shell, such as "ssh -p 2222", or NULL. */
MUST_CHECK struct error *ssh_start(struct ssh *ssh, const char *command, const char *target);

/* Closes the link, and gives ssh a moment to end. One that stays is killed if `is_stuck`. Otherwise
 * it is left, since other sessions may share its connection. */
void ssh_close(struct ssh *ssh, bool is_stuck);

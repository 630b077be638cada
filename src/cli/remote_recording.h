/* record --host: its options, and which of the others go to the device. */
#pragma once

#include "cli/command.h"
#include "remote/desk.h"

struct remote_recording {
    struct desk_options options; /* With no target, the recording is local. */
    VECTOR(char *) words;
};

extern const struct command_option remote_recording_options[];

/* `recording` is zeroed. An error is one of usage. */
MUST_CHECK struct error *remote_recording_read(struct remote_recording *recording,
                                               const struct arguments *arguments,
                                               const struct session_options *session);
void remote_recording_free(struct remote_recording *recording);

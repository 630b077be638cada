/* On the desk: joins dwell's standard descriptors to channels, so that the command finds a terminal
 * where it would have had one here. While the command's terminal is typed into, this one passes on
 * each key, but still turns Ctrl-C and its like into signals. */
#pragma once

#include "remote/channels.h"

#include <termios.h>

struct streams {
    struct channels channels;
    int terminal; /* For its size and modes, or -1. */
    bool reads_terminal, passes_keys, has_changed_modes;
    struct termios modes; /* As they were. */
};

/* Also fills in what `start` says of streams and the terminal. */
void streams_open(struct streams *streams, bool has_input, bool output_to_errors,
                  struct protocol_start *start);
/* Takes the terminal's input while dwell is in the foreground, and leaves it alone otherwise. */
void streams_follow_foreground(struct streams *streams);
void streams_send_size(const struct streams *streams, struct link *link);
/* Puts the terminal's modes back. */
void streams_release(struct streams *streams);
void streams_close(struct streams *streams);

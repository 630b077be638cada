/* Carries the command's input and output across a link. Each channel has its own allowance of bytes
 * in flight, so a reader that stalls holds up only its writer, and never the profile. */
#pragma once

#include "remote/link.h"

struct channel {
    int descriptor;     /* -1 if there is none, or no longer. */
    bool is_source;     /* It is read on this side. Otherwise it is written. */
    bool is_held;       /* It is not to be read for now. */
    bool is_ending;     /* A source ends when it runs dry, and any other once it is written out. */
    size_t allowance;   /* How much more a source may send. */
    size_t last_bytes;  /* How much more it will send once it is ending. */
    size_t write_bytes; /* How much can be written at a time without waiting. */
    struct buffer waiting;
};

struct channels {
    struct channel items[CHANNEL_COUNT];
};

struct channels channels_none(void);
/* Takes over the descriptor. It may be one that blocks, since a shared one cannot be changed. */
void channels_add(struct channels *channels, enum protocol_channel id, int descriptor,
                  bool is_source);
void channels_close(struct channels *channels);

/* False if the message is not one about a channel. */
bool channels_accept(struct channels *channels, struct link *link, struct link_message *message);
void channels_watch(const struct channels *channels, struct pollfd watched[CHANNEL_COUNT]);
/* Reads and writes what the poll has found ready. */
void channels_serve(struct channels *channels, struct link *link,
                    const struct pollfd watched[CHANNEL_COUNT]);

/* Has the channels from the device pass on what they hold now, and end. A process that the command
 * has left behind may keep them open for ever. */
void channels_end_output(struct channels *channels);
bool channels_has_output(const struct channels *channels);

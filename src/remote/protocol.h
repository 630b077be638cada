/* What dwell on the desk and the relay on the device say to each other, over the standard input and
 * output of one ssh session. Numbers are varints, and texts end in a NUL. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "record/control.h"

/* Until the relay runs, the device speaks in lines that start with this mark. The last is the
 * relay's greeting. Any other line is the login shell's. */
#define PROTOCOL_MARK "@dwell@ "
#define PROTOCOL_GREETING "relay " DWELL_VERSION " 1"

enum protocol_type {
    /* From either side. All but the first start with a channel. */
    PROTOCOL_BEAT,
    PROTOCOL_DATA,
    PROTOCOL_DATA_END,
    PROTOCOL_DATA_TAKEN,   /* So many bytes have been written out, and as many more may come. */
    PROTOCOL_DATA_REFUSED, /* The reader has gone. */
    /* From the desk. */
    PROTOCOL_START,
    PROTOCOL_OPENED,     /* The profile has a file, so the command may start. */
    PROTOCOL_SIGNAL,     /* Its number, and 1 if it is for the whole job. */
    PROTOCOL_RESIZE,     /* Rows and columns. */
    PROTOCOL_REQUEST,    /* Of `dwell ctl`. */
    PROTOCOL_SUSPENDING, /* The desk will be silent until it is continued. */
    /* From the device. */
    PROTOCOL_OPEN, /* The pid and the host name, for the name of the file. */
    PROTOCOL_PROFILE,
    PROTOCOL_PROFILE_END,
    PROTOCOL_ANSWER,  /* To a request. It follows all of the profile that it speaks of. */
    PROTOCOL_STOPPED, /* The job has been suspended. */
    PROTOCOL_EXIT,    /* The status, and the signal if one killed the recorder. It comes last. */
};

enum protocol_channel {
    CHANNEL_INPUT, /* The only one that leads to the device. */
    CHANNEL_OUTPUT,
    CHANNEL_ERRORS,
    CHANNEL_TERMINAL,
    CHANNEL_COUNT,
    CHANNEL_NOTHING = CHANNEL_COUNT,
};

struct protocol_start {
    uint64_t patience_ns;
    /* What the command's three standard descriptors are joined to. For its input, CHANNEL_TERMINAL
     * means that CHANNEL_INPUT is typed into the terminal. */
    enum protocol_channel streams[3];
    uint16_t rows, columns;
    uint8_t erase_key;
    const char *terminal_type;
    VECTOR(char *) words; /* What follows `record`, with a NULL after it. */
};

void protocol_put_start(struct buffer *out, const struct protocol_start *start);
/* The texts point into the cursor's bytes. The caller frees the vector. */
struct protocol_start protocol_take_start(struct cursor *in);

/* An answer carries the number of its request. Its `path` and `recorder_pid` are not sent. */
void protocol_put_request(struct buffer *out, uint64_t number,
                          const struct control_request *request);
uint64_t protocol_take_request(struct cursor *in, struct control_request *request);
void protocol_put_answer(struct buffer *out, uint64_t number, const struct control_status *status);
uint64_t protocol_take_answer(struct cursor *in, struct control_status *status);

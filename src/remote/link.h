/* Messages over a pair of descriptors. Nothing here waits: what cannot be sent yet is queued. Each
 * side sends a beat when it has nothing to say, so that silence means a lost connection. */
#pragma once

#include "remote/protocol.h"

#include <poll.h>

enum { LINK_WATCHED = 2 };

enum link_state { LINK_SOUND, LINK_CLOSED, LINK_SILENT, LINK_GARBLED };

struct link {
    int input, output;
    enum link_state state;
    uint64_t patience_ns; /* 0 while there are no beats, and silence means nothing. */
    uint64_t heard_ns, said_ns;
    struct buffer received, queued;
    size_t taken_bytes, sent_bytes; /* From the start of those. */
};

struct link_message {
    enum protocol_type type;
    struct cursor content; /* Valid until the next link_exchange. */
};

/* Takes over the descriptors. The caller must have SIGPIPE blocked. */
struct link link_over(int input, int output);
void link_close(struct link *link);

void link_put(struct link *link, enum protocol_type type, const void *bytes, size_t size);
void link_put_numbers(struct link *link, enum protocol_type type, uint64_t first, uint64_t second);
/* Bytes that are no message. */
void link_put_raw(struct link *link, const void *bytes, size_t size);

/* Fills in what to poll, and returns for how many milliseconds at most. */
int link_watch(const struct link *link, struct pollfd watched[LINK_WATCHED]);
void link_send(struct link *link);
/* Sends, receives, and brings `state` up to date. What came before an end can still be taken. */
void link_exchange(struct link *link);

bool link_take(struct link *link, struct link_message *message);
/* The next whole line without its end, or NULL. Valid until the next link_exchange. */
const char *link_take_line(struct link *link);

static inline size_t link_backlog_bytes(const struct link *link) {
    return link->queued.size - link->sent_bytes;
}

#include "remote/channels.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { WINDOW_BYTES = 256 << 10, READ_BYTES = 64 << 10, FULLEST_PIPE_BYTES = 1 << 20 };

struct channels channels_none(void) {
    struct channels channels;
    for (size_t id = 0; id < CHANNEL_COUNT; id++) channels.items[id] = (struct channel){-1};
    return channels;
}

void channels_add(struct channels *channels, enum protocol_channel id, int descriptor,
                  bool is_source) {
    struct stat status;
    bool never_waits = fcntl(descriptor, F_GETFL) & O_NONBLOCK ||
                       (!fstat(descriptor, &status) && S_ISREG(status.st_mode));
    channels->items[id] = (struct channel){descriptor, is_source, .allowance = WINDOW_BYTES,
                                           .write_bytes = never_waits ? WINDOW_BYTES : PIPE_BUF};
}

static void close_channel(struct channel *channel) {
    cleanup_close(&channel->descriptor);
    buffer_free(&channel->waiting);
    *channel = (struct channel){-1};
}

void channels_close(struct channels *channels) {
    for (size_t id = 0; id < CHANNEL_COUNT; id++) close_channel(&channels->items[id]);
}

bool channels_accept(struct channels *channels, struct link *link, struct link_message *message) {
    if (message->type < PROTOCOL_DATA || message->type > PROTOCOL_DATA_REFUSED) return false;
    struct cursor *content = &message->content;
    uint64_t id = cursor_varint(content);
    if (id >= CHANNEL_COUNT || channels->items[id].descriptor < 0) return true;
    struct channel *channel = &channels->items[id];
    /* Only a reader may take or refuse, and only a writer may send or end. */
    if (channel->is_source != (message->type >= PROTOCOL_DATA_TAKEN)) {
        link->state = LINK_GARBLED;
        return true;
    }
    switch (message->type) {
    case PROTOCOL_DATA:
        if (channel->waiting.size + cursor_left(content) > WINDOW_BYTES) link->state = LINK_GARBLED;
        else buffer_append(&channel->waiting, content->next, cursor_left(content));
        break;
    case PROTOCOL_DATA_END: channel->is_ending = true; break;
    case PROTOCOL_DATA_TAKEN: channel->allowance += cursor_varint(content); break;
    default: close_channel(channel);
    }
    return true;
}

void channels_watch(const struct channels *channels, struct pollfd watched[CHANNEL_COUNT]) {
    for (size_t id = 0; id < CHANNEL_COUNT; id++) {
        const struct channel *channel = &channels->items[id];
        bool has_work =
            channel->is_source ? channel->allowance && !channel->is_held : channel->waiting.size;
        watched[id] = (struct pollfd){has_work ? channel->descriptor : -1,
                                      channel->is_source ? POLLIN : POLLOUT};
    }
}

static void read_source(struct channel *channel, uint8_t id, struct link *link) {
    uint8_t content[1 + READ_BYTES];
    content[0] = id;
    ssize_t got = read(channel->descriptor, content + 1, MIN(channel->allowance, READ_BYTES));
    if (got < 0 && (errno == EINTR || (errno == EAGAIN && !channel->is_ending))) return;
    if (got > 0) {
        link_put(link, PROTOCOL_DATA, content, 1 + (size_t)got);
        channel->allowance -= (size_t)got;
        channel->last_bytes -= MIN(channel->last_bytes, (size_t)got);
        if (!channel->is_ending || channel->last_bytes) return;
    }
    link_put(link, PROTOCOL_DATA_END, &id, 1);
    close_channel(channel);
}

static void write_waiting(struct channel *channel, uint8_t id, struct link *link) {
    struct buffer *waiting = &channel->waiting;
    size_t done = 0;
    do {
        ssize_t written = write(channel->descriptor, waiting->data + done,
                                MIN(waiting->size - done, channel->write_bytes));
        if (written < 0 && (errno == EAGAIN || errno == EINTR)) break;
        if (written < 0) {
            link_put(link, PROTOCOL_DATA_REFUSED, &id, 1);
            return close_channel(channel);
        }
        done += (size_t)written;
    } while (done < waiting->size &&
             poll(&(struct pollfd){channel->descriptor, POLLOUT}, 1, 0) > 0);
    waiting->size -= done;
    memmove(waiting->data, waiting->data + done, waiting->size);
    if (done) link_put_numbers(link, PROTOCOL_DATA_TAKEN, id, done);
}

void channels_serve(struct channels *channels, struct link *link,
                    const struct pollfd watched[CHANNEL_COUNT]) {
    for (size_t id = 0; id < CHANNEL_COUNT; id++) {
        struct channel *channel = &channels->items[id];
        if (channel->is_source) {
            if (watched[id].revents && !channel->is_held && channel->allowance)
                read_source(channel, (uint8_t)id, link);
            while (channel->is_ending && channel->allowance)
                read_source(channel, (uint8_t)id, link);
        } else {
            if (watched[id].revents && channel->waiting.size)
                write_waiting(channel, (uint8_t)id, link);
            if (channel->is_ending && !channel->waiting.size) close_channel(channel);
        }
    }
}

void channels_end_output(struct channels *channels) {
    close_channel(&channels->items[CHANNEL_INPUT]);
    for (size_t id = CHANNEL_OUTPUT; id < CHANNEL_COUNT; id++) {
        struct channel *channel = &channels->items[id];
        if (channel->descriptor < 0 || channel->is_ending) continue;
        channel->is_ending = true;
        channel->last_bytes = FULLEST_PIPE_BYTES;
        if (!channel->is_source && !channel->waiting.size) close_channel(channel);
    }
}

bool channels_has_output(const struct channels *channels) {
    for (size_t id = CHANNEL_OUTPUT; id < CHANNEL_COUNT; id++)
        if (channels->items[id].descriptor >= 0) return true;
    return false;
}

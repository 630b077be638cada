#include "remote/link.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>

/* A message is this byte, its type, its size in four bytes, and its content. */
enum { MESSAGE_MARK = 0xd7, MAX_MESSAGE_BYTES = 32 << 20, RECEIVE_BYTES = 256 << 10 };

struct link link_over(int input, int output) {
    fcntl(input, F_SETFL, fcntl(input, F_GETFL) | O_NONBLOCK);
    fcntl(output, F_SETFL, fcntl(output, F_GETFL) | O_NONBLOCK);
    return (struct link){input, output, .heard_ns = clock_now_ns()};
}

void link_close(struct link *link) {
    cleanup_close(&link->input);
    cleanup_close(&link->output);
    buffer_free(&link->received);
    buffer_free(&link->queued);
    *link = (struct link){-1, -1, LINK_CLOSED};
}

void link_put_raw(struct link *link, const void *bytes, size_t size) {
    buffer_append(&link->queued, bytes, size);
}

void link_put(struct link *link, enum protocol_type type, const void *bytes, size_t size) {
    buffer_put_u8(&link->queued, MESSAGE_MARK);
    buffer_put_u8(&link->queued, (uint8_t)type);
    buffer_put_u32(&link->queued, (uint32_t)size);
    buffer_append(&link->queued, bytes, size);
    link->said_ns = clock_now_ns();
}

void link_put_numbers(struct link *link, enum protocol_type type, uint64_t first, uint64_t second) {
    CLEANUP(buffer_free) struct buffer content = {0};
    buffer_put_varint(&content, first);
    buffer_put_varint(&content, second);
    link_put(link, type, content.data, content.size);
}

static uint64_t beat_interval_ns(const struct link *link) {
    return link->patience_ns ? MIN(link->patience_ns / 8, SECOND_NS / 2) : SECOND_NS / 2;
}

int link_watch(const struct link *link, struct pollfd watched[LINK_WATCHED]) {
    bool is_sound = link->state == LINK_SOUND;
    watched[0] = (struct pollfd){is_sound ? link->input : -1, POLLIN};
    watched[1] = (struct pollfd){is_sound && link_backlog_bytes(link) ? link->output : -1, POLLOUT};
    return (int)(beat_interval_ns(link) / MILLISECOND_NS) + 1;
}

/* Moving what is left only once it is the smaller part keeps a long queue cheap. */
static void drop_front(struct buffer *buffer, size_t *used) {
    if (!*used || *used < buffer->size / 2) return;
    buffer->size -= *used;
    memmove(buffer->data, buffer->data + *used, buffer->size);
    *used = 0;
}

void link_send(struct link *link) {
    size_t size = link_backlog_bytes(link);
    if (!size) return;
    ssize_t sent = write(link->output, link->queued.data + link->sent_bytes, size);
    if (sent >= 0) link->sent_bytes += (size_t)sent;
    /* The other side's last words may still be on their way, so only the input tells of an end. */
    else if (errno != EAGAIN && errno != EINTR) link->sent_bytes += size;
    drop_front(&link->queued, &link->sent_bytes);
}

void link_exchange(struct link *link) {
    if (link->state != LINK_SOUND) return;
    uint64_t now_ns = clock_now_ns();
    if (link->patience_ns && now_ns - link->said_ns >= beat_interval_ns(link))
        link_put(link, PROTOCOL_BEAT, "", 0);
    link_send(link);
    drop_front(&link->received, &link->taken_bytes);
    ssize_t got = read(link->input, buffer_reserve(&link->received, RECEIVE_BYTES), RECEIVE_BYTES);
    if (got > 0) {
        link->received.size += (size_t)got;
        link->heard_ns = now_ns;
    } else if (!got || (errno != EAGAIN && errno != EINTR)) {
        link->state = LINK_CLOSED;
    } else if (link->patience_ns && now_ns - link->heard_ns > link->patience_ns) {
        link->state = LINK_SILENT;
    }
}

bool link_take(struct link *link, struct link_message *message) {
    size_t left = link->received.size - link->taken_bytes;
    if (!left || link->state == LINK_GARBLED) return false;
    struct cursor in = cursor_over(link->received.data + link->taken_bytes, left);
    uint8_t mark = cursor_u8(&in);
    message->type = cursor_u8(&in);
    uint32_t size = cursor_u32(&in);
    if (mark != MESSAGE_MARK || message->type > PROTOCOL_EXIT || size > MAX_MESSAGE_BYTES) {
        link->state = LINK_GARBLED;
        return false;
    }
    message->content = cursor_slice(&in, size);
    if (!in.failed) link->taken_bytes += left - cursor_left(&in);
    return !in.failed;
}

const char *link_take_line(struct link *link) {
    size_t left = link->received.size - link->taken_bytes;
    if (!left) return NULL;
    char *line = (char *)link->received.data + link->taken_bytes, *end = memchr(line, '\n', left);
    if (!end && left > MAX_MESSAGE_BYTES) link->state = LINK_GARBLED;
    if (!end) return NULL;
    *end = 0;
    link->taken_bytes += (size_t)(end + 1 - line);
    return line;
}

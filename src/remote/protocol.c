#include "remote/protocol.h"

#include "base/memory.h"

#include <stdio.h>

static uint64_t take_at_most(struct cursor *in, uint64_t most) {
    uint64_t number = cursor_varint(in);
    if (number > most) cursor_fail(in);
    return in->failed ? 0 : number;
}

void protocol_put_start(struct buffer *out, const struct protocol_start *start) {
    buffer_put_varint(out, start->patience_ns);
    for (size_t i = 0; i < ARRAY_LENGTH(start->streams); i++)
        buffer_put_varint(out, start->streams[i]);
    buffer_put_varint(out, start->rows);
    buffer_put_varint(out, start->columns);
    buffer_put_varint(out, start->erase_key);
    buffer_put_string(out, start->terminal_type);
    for (char **word = start->words.items; *word; word++) buffer_put_string(out, *word);
}

struct protocol_start protocol_take_start(struct cursor *in) {
    struct protocol_start start = {cursor_varint(in)};
    for (size_t i = 0; i < ARRAY_LENGTH(start.streams); i++)
        start.streams[i] = (enum protocol_channel)take_at_most(in, CHANNEL_NOTHING);
    start.rows = (uint16_t)cursor_varint(in);
    start.columns = (uint16_t)cursor_varint(in);
    start.erase_key = (uint8_t)cursor_varint(in);
    start.terminal_type = cursor_string(in);
    while (cursor_left(in)) VECTOR_PUSH(&start.words, (char *)cursor_string(in));
    VECTOR_PUSH(&start.words, NULL);
    return start;
}

void protocol_put_request(struct buffer *out, uint64_t number,
                          const struct control_request *request) {
    buffer_put_varint(out, number);
    buffer_put_varint(out, request->verb);
    buffer_put_varint(out, (uint32_t)request->pid);
    buffer_put_string(out, request->text);
}

uint64_t protocol_take_request(struct cursor *in, struct control_request *request) {
    uint64_t number = cursor_varint(in);
    request->verb = (enum control_verb)take_at_most(in, CONTROL_VERB_COUNT - 1);
    request->pid = (pid_t)cursor_varint(in);
    snprintf(request->text, sizeof request->text, "%s", cursor_string(in));
    return number;
}

void protocol_put_answer(struct buffer *out, uint64_t number, const struct control_status *status) {
    const uint64_t numbers[] = {number,
                                status->state,
                                status->has_pid,
                                (uint32_t)status->program_pid,
                                status->elapsed_ns,
                                status->sampled_ns,
                                status->samples};
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) buffer_put_varint(out, numbers[i]);
    buffer_put_string(out, status->failure);
}

uint64_t protocol_take_answer(struct cursor *in, struct control_status *status) {
    uint64_t number = cursor_varint(in);
    *status = (struct control_status){.state = take_at_most(in, CONTROL_STOPPED)};
    status->has_pid = cursor_varint(in);
    status->program_pid = (pid_t)cursor_varint(in);
    status->elapsed_ns = cursor_varint(in);
    status->sampled_ns = cursor_varint(in);
    status->samples = cursor_varint(in);
    snprintf(status->failure, sizeof status->failure, "%s", cursor_string(in));
    return number;
}

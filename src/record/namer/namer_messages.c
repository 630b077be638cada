#include "record/namer/namer_messages.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static size_t size_of_request(const struct namer_request *request) {
    if (request->type == NAMER_REQUEST_IMAGE)
        return offsetof(struct namer_request, path) + strlen(request->path) + 1;
    if (request->places_size) return offsetof(struct namer_request, places) + request->places_size;
    return offsetof(struct namer_request, questions) +
           request->question_count * sizeof(struct namer_question);
}

bool namer_request_send(int socket, const struct namer_request *request, int descriptor) {
    struct iovec part = {(void *)request, size_of_request(request)};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    union control control = {.bytes = {0}};
    if (descriptor >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool namer_request_receive(int socket, struct namer_request *request, int *descriptor) {
    union control control;
    struct iovec part = {request, sizeof *request};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    *descriptor = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) <= 0) return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header) memcpy(descriptor, CMSG_DATA(header), sizeof *descriptor);
    return true;
}

/* Returns where the content starts, for end_answer. */
static size_t begin_answer(struct buffer *out, enum namer_answer_type type, uint32_t subject) {
    buffer_put_u8(out, (uint8_t)type);
    buffer_put_u32(out, subject);
    buffer_put_u32(out, 0);
    return out->size;
}

static void end_answer(struct buffer *out, size_t start) {
    uint32_t size = (uint32_t)(out->size - start);
    memcpy(out->data + start - sizeof size, &size, sizeof size);
}

bool namer_answer_take(struct cursor *stream, struct namer_answer *answer) {
    struct cursor rest = *stream;
    answer->type = cursor_u8(&rest);
    answer->subject = cursor_u32(&rest);
    answer->content = cursor_slice(&rest, cursor_u32(&rest));
    if (!rest.failed) *stream = rest;
    return !rest.failed;
}

void namer_answer_put_frames(struct buffer *out, uint32_t question, symbols_frames *frames) {
    size_t start = begin_answer(out, NAMER_ANSWER_FRAMES, question);
    VECTOR_FOR_EACH (frame, frames) {
        buffer_put_string(out, frame->symbol);
        buffer_put_string(out, frame->name);
        buffer_put_string(out, frame->function_file);
        buffer_put_u32(out, frame->function_line);
        buffer_put_string(out, frame->file);
        buffer_put_u32(out, frame->line);
    }
    end_answer(out, start);
}

struct store_frame namer_answer_take_frame(struct cursor *content) {
    struct store_frame frame;
    frame.symbol = cursor_string(content);
    frame.name = cursor_string(content);
    frame.function_file = cursor_string(content);
    frame.function_line = cursor_u32(content);
    frame.file = cursor_string(content);
    frame.line = cursor_u32(content);
    return frame;
}

void namer_answer_put_naming(struct buffer *out, uint32_t image, enum store_naming naming) {
    size_t start = begin_answer(out, NAMER_ANSWER_NAMING, image);
    buffer_put_u8(out, (uint8_t)naming);
    end_answer(out, start);
}

void namer_answer_put_note(struct buffer *out, uint32_t image, const char *format, ...) {
    size_t start = begin_answer(out, NAMER_ANSWER_NOTE, image);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(out, format, arguments);
    va_end(arguments);
    buffer_put_u8(out, 0);
    end_answer(out, start);
}

void namer_answer_put_source(struct buffer *out, const char *path, const struct buffer *text,
                             bool is_newer) {
    size_t start = begin_answer(out, is_newer ? NAMER_ANSWER_NEWER_SOURCE : NAMER_ANSWER_SOURCE, 0);
    buffer_put_string(out, path);
    buffer_append(out, text->data, text->size);
    end_answer(out, start);
}

void namer_answer_put_code(struct buffer *out, uint32_t question, const struct buffer *code) {
    size_t start = begin_answer(out, NAMER_ANSWER_CODE, question);
    buffer_append(out, code->data, code->size);
    end_answer(out, start);
}

void namer_answer_put_checksums(struct buffer *out, uint32_t image,
                                const struct identity *identity) {
    size_t start = begin_answer(out, NAMER_ANSWER_CHECKSUMS, image);
    buffer_put_varint(out, identity->contents);
    buffer_put_varint(out, identity->debug_link);
    end_answer(out, start);
}

void namer_answer_put_finding(struct buffer *out, uint32_t image, struct namer_finding finding) {
    size_t start = begin_answer(out, NAMER_ANSWER_FINDING, image);
    buffer_put_u8(out, (uint8_t)finding.kind);
    buffer_put_string(out, finding.path);
    end_answer(out, start);
}

void namer_answer_put_done(struct buffer *out) {
    begin_answer(out, NAMER_ANSWER_DONE, 0);
}

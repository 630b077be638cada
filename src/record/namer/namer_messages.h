/* What the recorder and its helper say to each other. Both are the same program, so requests are
 * plain structures, one in each packet. Answers can be long, and are records in a stream. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "record/namer/namer.h"
#include "record/namer/namer_catalog.h"
#include "record/namer/namer_places.h"

#include <limits.h>
#include <stdatomic.h>

enum namer_request_type {
    NAMER_REQUEST_IMAGE,   /* With its descriptor, if it has one. */
    NAMER_REQUEST_VIEW,    /* With the descriptor of its root. */
    NAMER_REQUEST_JITDUMP, /* With its descriptor. */
    NAMER_REQUEST_QUESTIONS,
    NAMER_REQUEST_FINISH, /* No more questions will come. */
    NAMER_REQUEST_HURRY,  /* Wait for no download. */
};

struct namer_question {
    uint32_t number; /* Counts the questions, and comes back with the answer. */
    struct store_location location;
    bool wants_code;                 /* Of the function there, and not its frames. */
    uint16_t place_size;             /* Of its description in the request's `places`, or 0. */
    uint32_t place;                  /* For the helper: where it has kept that. */
    uint32_t code_offset, code_size; /* In the catalog's stored code. */
    bool is_variable;
};

enum { NAMER_QUESTIONS_PER_REQUEST = 256 };

struct namer_request {
    enum namer_request_type type;
    uint32_t image;
    uint32_t question_count, places_size;
    union {
        struct {
            struct namer_facts facts;
            char path[PATH_MAX];
        };
        struct {
            struct namer_question questions[NAMER_QUESTIONS_PER_REQUEST];
            uint8_t places[2 * NAMER_PLACE_MAX_BYTES];
        };
    };
};

/* Never waits. `descriptor` may be -1. False if the request could not be sent. */
bool namer_request_send(int socket, const struct namer_request *request, int descriptor);
/* False once the recorder is gone. `descriptor` is set to the one that came along, or -1. */
bool namer_request_receive(int socket, struct namer_request *request, int *descriptor);

enum namer_answer_type {
    NAMER_ANSWER_FRAMES,       /* To a question: its frames, which may be none. */
    NAMER_ANSWER_NAMING,       /* On an image: an enum store_naming in one byte. */
    NAMER_ANSWER_NOTE,         /* On an image: a string. */
    NAMER_ANSWER_SOURCE,       /* The path as a string, then the text. */
    NAMER_ANSWER_NEWER_SOURCE, /* The same, for a file that changed after the build. */
    NAMER_ANSWER_CODE,         /* To a question: the encoding of store/code.h, or nothing. */
    NAMER_ANSWER_CHECKSUMS,    /* On an image: those of its identity, as varints. */
    NAMER_ANSWER_FINDING,      /* On an image: an enum namer_found in one byte, and a path. */
    NAMER_ANSWER_DONE,
};

struct namer_answer {
    enum namer_answer_type type;
    uint32_t subject; /* A question's number, or an image. */
    struct cursor content;
};

void namer_answer_put_frames(struct buffer *out, uint32_t question, symbols_frames *frames);
void namer_answer_put_naming(struct buffer *out, uint32_t image, enum store_naming naming);
__attribute__((format(printf, 3, 4))) void namer_answer_put_note(struct buffer *out, uint32_t image,
                                                                 const char *format, ...);
void namer_answer_put_source(struct buffer *out, const char *path, const struct buffer *text,
                             bool is_newer);
void namer_answer_put_code(struct buffer *out, uint32_t question, const struct buffer *code);
void namer_answer_put_checksums(struct buffer *out, uint32_t image,
                                const struct identity *identity);
void namer_answer_put_finding(struct buffer *out, uint32_t image, struct namer_finding finding);
void namer_answer_put_done(struct buffer *out);

/* Steps over the next answer, if all of it has come. */
bool namer_answer_take(struct cursor *stream, struct namer_answer *answer);
/* Reads one frame from the content of NAMER_ANSWER_FRAMES. */
struct store_frame namer_answer_take_frame(struct cursor *content);

enum namer_activity {
    NAMER_STARTING,
    NAMER_READING, /* The files of `image`. */
    NAMER_SENDING,
    NAMER_IDLE,        /* Every request has been taken. */
    NAMER_DOWNLOADING, /* Idle but for downloads. */
};

/* Shared memory that tells the recorder what the helper is doing, or was doing when it died. */
struct namer_progress {
    _Atomic enum namer_activity activity;
    _Atomic uint32_t image;
    _Atomic uint64_t steps;
};

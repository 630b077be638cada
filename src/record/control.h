/* How `dwell ctl` talks to a running recording: datagrams on an abstract socket, which needs no
 * set-up and leaves nothing behind. Each side checks who the kernel says the other is. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

enum control_verb {
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_DUMP,
    CONTROL_STOP,
    CONTROL_STATUS,
    CONTROL_MARK,
    CONTROL_VERB_COUNT
};

enum { CONTROL_MAX_TEXT_BYTES = 1000 };

struct control_request {
    enum control_verb verb;
    pid_t pid; /* A process that the recording must have for `has_pid` in the answer, or 0. */
    char text[CONTROL_MAX_TEXT_BYTES + 1];
};

enum control_state { CONTROL_RECORDING, CONTROL_PAUSED, CONTROL_STOPPED };

/* The answer to every request, sent once it has been carried out. */
struct control_status {
    char failure[CONTROL_MAX_TEXT_BYTES + 1]; /* Empty if it was. */
    enum control_state state;
    bool has_pid;
    pid_t recorder_pid, program_pid;
    uint64_t elapsed_ns, sampled_ns, samples;
    char path[PATH_MAX];
};

struct control_peer {
    struct sockaddr_un address;
    socklen_t size;
};

/* The recorder's side. SIGIO says that there are requests. `owner` may steer, besides root and the
 * recorder's own user. */
MUST_CHECK struct error *control_listen(uid_t owner, int *descriptor);
/* The same at a name from control_unlisted_peer, which `dwell ctl` does not find. */
MUST_CHECK struct error *control_listen_at(const struct control_peer *own, int *descriptor);
struct control_peer control_unlisted_peer(void);
/* False if there is none left. Requests that are garbled or not allowed are answered here. */
bool control_take(int descriptor, uid_t owner, struct control_request *request,
                  struct control_peer *peer);
void control_answer(int descriptor, const struct control_peer *peer,
                    const struct control_status *status);

/* The side of `dwell ctl`. */
struct control_listing {
    struct control_peer peer;
    uid_t owner;
    pid_t recorder_pid;
};

struct control_listings {
    struct control_listing *items;
    size_t count, capacity;
};

/* Every user's recordings, by their own account. */
void control_list(struct control_listings *listings);
/* `timeout_ms` is -1 to wait for as long as the recorder lives. */
MUST_CHECK struct error *control_ask(const struct control_listing *listing,
                                     const struct control_request *request, int timeout_ms,
                                     struct control_status *status);
/* Its two halves. The descriptor, which the caller closes, is readable once the answer has come. */
MUST_CHECK struct error *control_send(const struct control_listing *listing,
                                      const struct control_request *request, int *result);
MUST_CHECK struct error *control_await(int descriptor, const struct control_listing *listing,
                                       int timeout_ms, struct control_status *status);

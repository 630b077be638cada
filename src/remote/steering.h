/* On the desk: takes the requests of `dwell ctl` and passes them to the device. A dump or a stop is
 * answered only once the file on the desk has caught up with the device's answer. */
#pragma once

#include "remote/link.h"

struct steering_request {
    uint64_t number;
    enum control_verb verb;
    pid_t pid;
    struct control_peer peer;
    bool is_answered;     /* By the device, in `status`. */
    size_t profile_bytes; /* That had come by then. */
    struct control_status status;
};

struct steering {
    int descriptor; /* -1 if there is none. SIGIO says that it has requests. */
    uid_t owner;
    char path[PATH_MAX];
    uint64_t last_number;
    struct control_status latest;
    VECTOR(struct steering_request) requests;
};

MUST_CHECK struct error *steering_open(struct steering *steering, uid_t owner, const char *path);
/* Without a link, the device has no more to say, and its last answer stands. */
void steering_take_requests(struct steering *steering, struct link *link);
/* Returns whether a dump now waits for the first `profile_bytes` to be written. */
bool steering_accept(struct steering *steering, struct cursor *answer, size_t profile_bytes);
void steering_keep_promises(struct steering *steering, size_t written_bytes);
/* Answers all that is left, once the file is closed. `failure` may be NULL. */
void steering_close(struct steering *steering, const struct error *failure);

/* Ends the recording as `dwell ctl stop` would. */
void steering_send_stop(struct link *link);

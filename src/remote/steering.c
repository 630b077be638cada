#include "remote/steering.h"

#include "base/cleanup.h"

struct error *steering_open(struct steering *steering, uid_t owner, const char *path) {
    *steering = (struct steering){-1, owner};
    snprintf(steering->path, sizeof steering->path, "%s", path);
    return control_listen(owner, &steering->descriptor);
}

static void send_request(struct link *link, uint64_t number,
                         const struct control_request *request) {
    CLEANUP(buffer_free) struct buffer content = {0};
    protocol_put_request(&content, number, request);
    link_put(link, PROTOCOL_REQUEST, content.data, content.size);
}

void steering_send_stop(struct link *link) {
    send_request(link, 0, &(struct control_request){CONTROL_STOP});
}

static bool waits_for_file(enum control_verb verb) {
    return verb == CONTROL_DUMP || verb == CONTROL_STOP;
}

static void answer_in_devices_place(const struct steering *steering,
                                    struct steering_request *request) {
    struct control_status *status = &request->status;
    *status = steering->latest;
    status->state = CONTROL_STOPPED;
    status->has_pid = request->pid == status->program_pid;
    if (request->verb != CONTROL_STATUS && !waits_for_file(request->verb))
        snprintf(status->failure, sizeof status->failure, "it has ended");
    request->is_answered = true;
    request->profile_bytes = SIZE_MAX;
}

void steering_take_requests(struct steering *steering, struct link *link) {
    struct control_request request;
    struct control_peer peer;
    while (steering->descriptor >= 0 &&
           control_take(steering->descriptor, steering->owner, &request, &peer)) {
        VECTOR_PUSH(&steering->requests,
                    {++steering->last_number, request.verb, request.pid, peer});
        if (link) send_request(link, steering->last_number, &request);
    }
    VECTOR_FOR_EACH (waiting, &steering->requests)
        if (!link && !waiting->is_answered) answer_in_devices_place(steering, waiting);
}

bool steering_accept(struct steering *steering, struct cursor *answer, size_t profile_bytes) {
    struct control_status status;
    uint64_t number = protocol_take_answer(answer, &status);
    if (!*status.failure) steering->latest = status;
    VECTOR_FOR_EACH (request, &steering->requests) {
        if (request->number != number) continue;
        request->status = status;
        request->is_answered = true;
        request->profile_bytes = request->verb == CONTROL_STOP ? SIZE_MAX : profile_bytes;
        return request->verb == CONTROL_DUMP;
    }
    return false;
}

static void answer(const struct steering *steering, struct steering_request *request) {
    struct control_status *status = &request->status;
    status->recorder_pid = getpid();
    status->has_pid |= request->pid == getpid();
    memcpy(status->path, steering->path, sizeof status->path);
    control_answer(steering->descriptor, &request->peer, status);
}

void steering_keep_promises(struct steering *steering, size_t written_bytes) {
    for (size_t i = steering->requests.count; i-- > 0;) {
        struct steering_request *request = &steering->requests.items[i];
        bool is_early = waits_for_file(request->verb) && !*request->status.failure &&
                        request->profile_bytes > written_bytes;
        if (!request->is_answered || is_early) continue;
        answer(steering, request);
        *request = steering->requests.items[--steering->requests.count];
    }
}

void steering_close(struct steering *steering, const struct error *failure) {
    if (steering->descriptor < 0) return;
    steering_take_requests(steering, NULL);
    VECTOR_FOR_EACH (request, &steering->requests) {
        struct control_status *status = &request->status;
        if (failure && waits_for_file(request->verb))
            snprintf(status->failure, sizeof status->failure, "%s", failure->message);
        answer(steering, request);
    }
    VECTOR_FREE(&steering->requests);
    close(take_descriptor(&steering->descriptor));
}

#include "record/control.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/random.h>

#define NAME_PREFIX "dwell-ctl."
#define NO_ANSWER "it does not answer; it may be suspended, or finishing its file"
enum {
    PROTOCOL_VERSION = 1,
    MAX_MESSAGE_BYTES = 8192,
    MAX_TABLE_BYTES = 256 << 20,
    LIVENESS_MS = 200
};

static struct control_peer peer_named(const char *name, size_t size) {
    struct control_peer peer = {.address.sun_family = AF_UNIX};
    size = MIN(size, sizeof peer.address.sun_path - 1);
    memcpy(peer.address.sun_path + 1, name, size);
    peer.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + size);
    return peer;
}

static int open_socket(const struct control_peer *own) {
    AUTO_CLOSE int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0 || setsockopt(descriptor, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) ||
        bind(descriptor, (const struct sockaddr *)&own->address, own->size))
        return -1;
    return take_descriptor(&descriptor);
}

/* There is room for the sender's credentials alone, so no descriptor can be passed in. */
static bool receive(int descriptor, uint8_t bytes[MAX_MESSAGE_BYTES], struct cursor *message,
                    struct control_peer *peer, struct ucred *sender) {
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof *sender)];
    struct iovec part = {bytes, MAX_MESSAGE_BYTES};
    struct msghdr header = {&peer->address, sizeof peer->address, &part, 1, room, sizeof room, 0};
    ssize_t size = recvmsg(descriptor, &header, MSG_CMSG_CLOEXEC);
    if (size < 0) return false;
    const struct cmsghdr *first = CMSG_FIRSTHDR(&header);
    *sender = (struct ucred){0, (uid_t)-1, (gid_t)-1};
    if (first && first->cmsg_type == SCM_CREDENTIALS)
        memcpy(sender, CMSG_DATA(first), sizeof *sender);
    peer->size = header.msg_namelen;
    *message = cursor_over(bytes, (size_t)size);
    return true;
}

static struct control_peer fresh_peer(const char *prefix, uid_t owner) {
    /* The random part keeps anyone from taking the name first. */
    uint32_t salt;
    if (getrandom(&salt, sizeof salt, GRND_NONBLOCK) < 0) salt = (uint32_t)clock_now_ns();
    AUTO_FREE char *name = memory_format("%s%u.%d.%08x", prefix, owner, getpid(), salt);
    return peer_named(name, strlen(name));
}

struct control_peer control_unlisted_peer(void) {
    return fresh_peer("dwell-relay.", getuid());
}

struct error *control_listen(uid_t owner, int *descriptor) {
    struct control_peer own = fresh_peer(NAME_PREFIX, owner);
    return control_listen_at(&own, descriptor);
}

struct error *control_listen_at(const struct control_peer *own, int *descriptor) {
    AUTO_CLOSE int opened = open_socket(own);
    if (opened < 0 || fcntl(opened, F_SETOWN, getpid()) ||
        fcntl(opened, F_SETFL, O_ASYNC | O_NONBLOCK))
        return error_from_errno(errno, "cannot open a socket for `dwell ctl`");
    /* A request that came as soon as the socket had its name has raised no signal. */
    if (poll(&(struct pollfd){opened, POLLIN, 0}, 1, 0) > 0) kill(getpid(), SIGIO);
    *descriptor = take_descriptor(&opened);
    return NULL;
}

bool control_take(int descriptor, uid_t owner, struct control_request *request,
                  struct control_peer *peer) {
    uint8_t bytes[MAX_MESSAGE_BYTES];
    struct cursor message;
    for (struct ucred sender; receive(descriptor, bytes, &message, peer, &sender);) {
        bool allowed = sender.uid == 0 || sender.uid == owner || sender.uid == getuid();
        uint8_t version = cursor_u8(&message), verb = cursor_u8(&message);
        request->verb = verb;
        request->pid = (pid_t)cursor_u32(&message);
        snprintf(request->text, sizeof request->text, "%s", cursor_string(&message));
        if (allowed && !message.failed && version == PROTOCOL_VERSION && verb < CONTROL_VERB_COUNT)
            return true;
        struct control_status refusal = {.failure = "it belongs to another user"};
        if (allowed)
            snprintf(refusal.failure, sizeof refusal.failure,
                     "it is made by another version of dwell");
        control_answer(descriptor, peer, &refusal);
    }
    return false;
}

void control_answer(int descriptor, const struct control_peer *peer,
                    const struct control_status *status) {
    CLEANUP(buffer_free) struct buffer message = {0};
    const uint64_t numbers[] = {status->state,
                                status->has_pid,
                                (uint64_t)status->recorder_pid,
                                (uint64_t)status->program_pid,
                                status->elapsed_ns,
                                status->sampled_ns,
                                status->samples};
    buffer_put_string(&message, status->failure);
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) buffer_put_varint(&message, numbers[i]);
    buffer_put_string(&message, status->path);
    sendto(descriptor, message.data, message.size, MSG_NOSIGNAL,
           (const struct sockaddr *)&peer->address, peer->size);
}

void control_list(struct control_listings *listings) {
    static const char mark[] = " @" NAME_PREFIX;
    CLEANUP(buffer_free) struct buffer table = {0};
    file_read("/proc/net/unix", MAX_TABLE_BYTES, &table);
    for (const char *at = buffer_string(&table); (at = strstr(at, mark)); at += strlen(mark)) {
        char *end;
        struct control_listing listing = {peer_named(at + 2, strcspn(at + 2, "\n"))};
        listing.owner = (uid_t)strtoul(at + strlen(mark), &end, 10);
        listing.recorder_pid = *end == '.' ? (pid_t)strtol(end + 1, NULL, 10) : 0;
        if (listing.recorder_pid > 0) VECTOR_PUSH(listings, listing);
    }
}

static struct error *read_status(struct cursor *message, struct control_status *status) {
    const char *failure = cursor_string(message);
    if (*failure) return error_new("%s", failure);
    *status = (struct control_status){0};
    uint64_t state = cursor_varint(message);
    status->state = (enum control_state)MIN(state, CONTROL_STOPPED);
    status->has_pid = cursor_varint(message);
    status->recorder_pid = (pid_t)cursor_varint(message);
    status->program_pid = (pid_t)cursor_varint(message);
    status->elapsed_ns = cursor_varint(message);
    status->sampled_ns = cursor_varint(message);
    status->samples = cursor_varint(message);
    snprintf(status->path, sizeof status->path, "%s", cursor_string(message));
    return message->failed ? error_new("its answer is garbled") : NULL;
}

struct error *control_await(int descriptor, const struct control_listing *listing, int timeout_ms,
                            struct control_status *status) {
    uint8_t bytes[MAX_MESSAGE_BYTES];
    struct cursor message;
    struct control_peer peer;
    struct ucred sender;
    for (int waited_ms = 0; timeout_ms < 0 || waited_ms < timeout_ms;
         waited_ms += timeout_ms < 0 ? 0 : LIVENESS_MS) {
        poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, LIVENESS_MS);
        bool is_gone = connect(descriptor, (const struct sockaddr *)&listing->peer.address,
                               listing->peer.size);
        if (receive(descriptor, bytes, &message, &peer, &sender)) {
            /* Anyone may make a socket with a name like a recorder's. */
            if (sender.uid != 0 && sender.uid != listing->owner)
                return error_new("it is not what its name says");
            return read_status(&message, status);
        }
        if (is_gone) return error_new("it has ended");
    }
    struct error *error = error_new(NO_ANSWER);
    error->code = ETIMEDOUT;
    return error;
}

struct error *control_send(const struct control_listing *listing,
                           const struct control_request *request, int *result) {
    CLEANUP(buffer_free) struct buffer message = {0};
    buffer_put_u8(&message, PROTOCOL_VERSION);
    buffer_put_u8(&message, (uint8_t)request->verb);
    buffer_put_u32(&message, (uint32_t)request->pid);
    buffer_put_string(&message, request->text);
    /* With no name of its own, the socket is given one. */
    AUTO_CLOSE int descriptor = open_socket(&(struct control_peer){{AF_UNIX}, sizeof(sa_family_t)});
    if (descriptor < 0) return error_from_errno(errno, "cannot open a socket");
    if (connect(descriptor, (const struct sockaddr *)&listing->peer.address, listing->peer.size) ||
        send(descriptor, message.data, message.size, MSG_NOSIGNAL) < 0)
        return error_new(errno == EAGAIN ? NO_ANSWER : "it has ended");
    *result = take_descriptor(&descriptor);
    return NULL;
}

struct error *control_ask(const struct control_listing *listing,
                          const struct control_request *request, int timeout_ms,
                          struct control_status *status) {
    AUTO_CLOSE int descriptor = -1;
    TRY(control_send(listing, request, &descriptor));
    return control_await(descriptor, listing, timeout_ms, status);
}

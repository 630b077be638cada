#include "remote/relay.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#define START_PATIENCE_NS (300 * SECOND_NS)
/* For the recorder to let go of the program, once the desk has gone. */
#define PARTING_NS (10 * SECOND_NS)

enum { MAX_QUESTIONS = 32, MAX_BACKLOG_BYTES = 16 << 20, READ_BYTES = 64 << 10 };
enum { EXIT_SIGNAL_BASE = 128, PARTING_POLL_MS = 50 };

struct question {
    int descriptor;
    uint64_t number;
};

struct relay {
    struct link link;
    struct channels channels;
    struct relay_job job;
    int signals;
    uint64_t patience_ns;
    struct question questions[MAX_QUESTIONS];
    size_t question_count;
    sigset_t forwarded;
    bool has_asked_to_open, has_ended, has_told_end, is_abandoned;
    int wait_status;
};

static void ask_to_open(struct relay *relay, pid_t pid) {
    struct utsname system = {0};
    uname(&system);
    CLEANUP(buffer_free) struct buffer content = {0};
    buffer_put_varint(&content, (uint32_t)pid);
    buffer_put_string(&content, system.nodename);
    link_put(&relay->link, PROTOCOL_OPEN, content.data, content.size);
    relay->has_asked_to_open = true;
}

/* Passes on all that the recorder has written so far. */
static void read_profile(struct relay *relay) {
    union {
        pid_t pid;
        uint8_t bytes[READ_BYTES];
    } read;
    while (relay->job.profile >= 0) {
        ssize_t got = recv(relay->job.profile, &read, sizeof read, MSG_DONTWAIT);
        if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
        if (got <= 0) {
            close(take_descriptor(&relay->job.profile));
            link_put(&relay->link, PROTOCOL_PROFILE_END, "", 0);
        } else if (relay->has_asked_to_open) {
            link_put(&relay->link, PROTOCOL_PROFILE, read.bytes, (size_t)got);
        } else {
            ask_to_open(relay, read.pid);
        }
    }
}

/* Frees the error. */
static void answer(struct relay *relay, uint64_t number, struct error *error,
                   struct control_status *status) {
    if (error) snprintf(status->failure, sizeof status->failure, "%s", error->message);
    error_free(error);
    read_profile(relay);
    CLEANUP(buffer_free) struct buffer content = {0};
    protocol_put_answer(&content, number, status);
    link_put(&relay->link, PROTOCOL_ANSWER, content.data, content.size);
}

static void ask(struct relay *relay, struct cursor *content) {
    struct control_request request;
    struct question question = {-1, protocol_take_request(content, &request)};
    struct error *error = relay->question_count == MAX_QUESTIONS
                              ? error_new("it has too many requests to answer")
                              : control_send(&relay->job.control, &request, &question.descriptor);
    if (error) answer(relay, question.number, error, &(struct control_status){0});
    else relay->questions[relay->question_count++] = question;
}

static void settle_question(struct relay *relay, size_t index) {
    struct question question = relay->questions[index];
    relay->questions[index] = relay->questions[--relay->question_count];
    struct control_status status = {0};
    struct error *error = control_await(question.descriptor, &relay->job.control, 1, &status);
    answer(relay, question.number, error, &status);
    close(question.descriptor);
}

/* The recorder passes on to the command what was not sent to the whole job. */
static void forward_signal(struct relay *relay, int number, bool is_for_job) {
    if (relay->has_ended || sigaddset(&relay->forwarded, number)) return;
    if (is_for_job) kill(-relay->job.pid, number);
    else sigqueue(relay->job.pid, number, (union sigval){0});
}

static void obey(struct relay *relay, struct link_message *message) {
    struct link *link = &relay->link;
    link->patience_ns = message->type == PROTOCOL_SUSPENDING ? 0 : relay->patience_ns;
    if (channels_accept(&relay->channels, link, message)) return;
    if (message->type == PROTOCOL_REQUEST) return ask(relay, &message->content);
    uint64_t first = cursor_varint(&message->content), second = cursor_varint(&message->content);
    switch (message->type) {
    case PROTOCOL_OPENED: send(relay->job.profile, "", 1, MSG_NOSIGNAL); break;
    case PROTOCOL_SIGNAL: forward_signal(relay, (int)first, second); break;
    case PROTOCOL_RESIZE:
        ioctl(relay->job.master, TIOCSWINSZ, &(struct winsize){(uint16_t)first, (uint16_t)second});
        break;
    default: break;
    }
}

static void collect_job(struct relay *relay, int options) {
    if (relay->has_ended || waitpid(relay->job.pid, &relay->wait_status, options) <= 0) return;
    if (WIFSTOPPED(relay->wait_status)) return link_put(&relay->link, PROTOCOL_STOPPED, "", 0);
    relay->has_ended = true;
    read_profile(relay);
    while (relay->question_count) settle_question(relay, 0);
    channels_end_output(&relay->channels);
}

static void handle_signals(struct relay *relay) {
    for (struct signalfd_siginfo info; read(relay->signals, &info, sizeof info) > 0;)
        if (info.ssi_signo == SIGCHLD) collect_job(relay, WNOHANG | WUNTRACED);
        else relay->is_abandoned |= info.ssi_signo != SIGPIPE && info.ssi_signo != SIGTTOU;
}

static void tell_end(struct relay *relay) {
    int status = relay->wait_status, number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    /* One that comes before the recorder is ready for it ends it, as it would on the desk. */
    bool is_users = number && sigismember(&relay->forwarded, number);
    link_put_numbers(&relay->link, PROTOCOL_EXIT,
                     (unsigned)(number ? EXIT_SIGNAL_BASE + number : WEXITSTATUS(status)),
                     is_users ? 0 : (unsigned)number);
    relay->has_told_end = true;
}

static void serve_once(struct relay *relay) {
    struct {
        struct pollfd link[LINK_WATCHED], channels[CHANNEL_COUNT], signals, profile;
        struct pollfd questions[MAX_QUESTIONS];
    } watched;
    int timeout_ms = link_watch(&relay->link, watched.link);
    channels_watch(&relay->channels, watched.channels);
    watched.signals = (struct pollfd){relay->signals, POLLIN};
    bool has_room = link_backlog_bytes(&relay->link) < MAX_BACKLOG_BYTES;
    watched.profile = (struct pollfd){has_room ? relay->job.profile : -1, POLLIN};
    size_t count = relay->question_count;
    for (size_t i = 0; i < count; i++)
        watched.questions[i] = (struct pollfd){relay->questions[i].descriptor, POLLIN};
    poll((struct pollfd *)&watched, sizeof watched / sizeof(struct pollfd) - MAX_QUESTIONS + count,
         timeout_ms);

    if (watched.profile.revents) read_profile(relay);
    for (size_t i = count; i-- > 0;)
        if (watched.questions[i].revents) settle_question(relay, i);
    if (watched.signals.revents) handle_signals(relay);
    link_exchange(&relay->link);
    for (struct link_message message; link_take(&relay->link, &message);) obey(relay, &message);
    channels_serve(&relay->channels, &relay->link, watched.channels);
    if (relay->has_ended && !relay->has_told_end && !channels_has_output(&relay->channels))
        tell_end(relay);
}

/* The recorder gets the time to take its patches and probes out of the program. The end of the
 * profile shows that it has. After that it would only wait for a command that ignores a hang-up. */
static void hang_up(struct relay *relay) {
    AUTO_CLOSE int question = -1;
    error_free(
        control_send(&relay->job.control, &(struct control_request){CONTROL_STOP}, &question));
    forward_signal(relay, SIGHUP, true);
    forward_signal(relay, SIGCONT, true);
    channels_close(&relay->channels);
    shutdown(relay->job.profile, SHUT_WR);
    for (uint64_t deadline_ns = clock_now_ns() + PARTING_NS;
         relay->job.profile >= 0 && clock_now_ns() < deadline_ns; read_profile(relay))
        poll(&(struct pollfd){relay->job.profile, POLLIN}, 1, PARTING_POLL_MS);
    kill(relay->job.pid, SIGKILL);
    collect_job(relay, 0);
}

static struct error *start_job(struct relay *relay, relay_job_function *run) {
    static const char greeting[] = "\n" PROTOCOL_MARK PROTOCOL_GREETING "\n";
    struct link *link = &relay->link;
    link_put_raw(link, greeting, strlen(greeting));
    link->patience_ns = START_PATIENCE_NS;
    struct link_message message;
    for (link_exchange(link); !link_take(link, &message); link_exchange(link)) {
        if (link->state != LINK_SOUND) return error_new("the relay is for `dwell record --host`");
        struct pollfd watched[LINK_WATCHED];
        poll(watched, LINK_WATCHED, link_watch(link, watched));
    }
    struct protocol_start start = protocol_take_start(&message.content);
    struct error *error = message.type != PROTOCOL_START || message.content.failed
                              ? error_new("what the desk sent is garbled")
                              : relay_job_start(&relay->job, &start, run, &relay->channels);
    link->patience_ns = relay->patience_ns = start.patience_ns;
    VECTOR_FREE(&start.words);
    while (!error && link_take(link, &message)) obey(relay, &message);
    return error;
}

static int watch_signals(void) {
    static const int numbers[] = {SIGCHLD, SIGPIPE, SIGTTOU, SIGHUP, SIGINT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) sigaddset(&set, numbers[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

struct error *relay_run(relay_job_function *run) {
    AUTO_CLOSE int signals = watch_signals();
    if (signals < 0) return error_from_errno(errno, "cannot watch for signals on the device");
    struct relay relay = {link_over(STDIN_FILENO, STDOUT_FILENO), channels_none(),
                          .job = {.profile = -1, .master = -1, .terminal = -1}, .signals = signals};
    sigemptyset(&relay.forwarded);
    struct error *error = start_job(&relay, run);
    while (!error && relay.link.state == LINK_SOUND && !relay.is_abandoned) serve_once(&relay);
    if (!error && !relay.has_ended) hang_up(&relay);
    relay_job_close(&relay.job);
    channels_close(&relay.channels);
    link_close(&relay.link);
    return error;
}

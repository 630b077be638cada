#include "remote/relay_job.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <termios.h>

/* The job's ends, by channel. */
struct ends {
    int items[CHANNEL_NOTHING + 1];
};

struct outlet {
    struct session_relay relay;
    int profile;
};

static void close_ends(struct ends *ends) {
    for (size_t i = 0; i < ARRAY_LENGTH(ends->items); i++) cleanup_close(&ends->items[i]);
}

static bool is_typed_into(const struct protocol_start *start) {
    return start->streams[STDIN_FILENO] == CHANNEL_TERMINAL;
}

/* The desk's terminal leaves newlines to this one only while that is typed into. */
static void set_up_terminal(int terminal, const struct protocol_start *start) {
    struct termios modes;
    ioctl(terminal, TIOCSWINSZ, &(struct winsize){start->rows, start->columns});
    if (tcgetattr(terminal, &modes)) return;
    modes.c_iflag |= IUTF8;
    if (is_typed_into(start)) modes.c_cc[VERASE] = start->erase_key;
    else modes.c_oflag &= ~(tcflag_t)OPOST;
    tcsetattr(terminal, TCSANOW, &modes);
}

static struct error *open_terminal(const struct protocol_start *start, struct channels *channels,
                                   int *end) {
    char path[PATH_MAX];
    AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (master < 0 || unlockpt(master) || ptsname_r(master, path, sizeof path) ||
        (*end = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
        return error_advise(error_from_errno(errno, "cannot open a terminal on the device"),
                            "mount /dev/pts there, or redirect dwell's output: 2>&1 | cat");
    set_up_terminal(*end, start);
    if (is_typed_into(start)) {
        setsid(); /* Under sshd the relay leads a session already. */
        ioctl(*end, TIOCSCTTY, 0);
        channels_add(channels, CHANNEL_INPUT, fcntl(master, F_DUPFD_CLOEXEC, 0), false);
    }
    channels_add(channels, CHANNEL_TERMINAL, take_descriptor(&master), true);
    return NULL;
}

static struct error *open_end(const struct protocol_start *start, enum protocol_channel id,
                              struct channels *channels, int *end) {
    if (id == CHANNEL_TERMINAL) return open_terminal(start, channels, end);
    if (id == CHANNEL_NOTHING) {
        *end = open("/dev/null", O_RDWR | O_CLOEXEC);
        return *end < 0 ? error_from_errno(errno, "cannot open /dev/null on the device") : NULL;
    }
    int pair[2];
    if (pipe2(pair, O_CLOEXEC)) return error_from_errno(errno, "cannot make a pipe on the device");
    bool is_source = id != CHANNEL_INPUT;
    *end = pair[is_source];
    fcntl(pair[!is_source], F_SETFL, O_NONBLOCK);
    channels_add(channels, id, pair[!is_source], is_source);
    return NULL;
}

/* A command whose profile has nowhere to go is never started. */
static struct error *open_output(const struct session_relay *relay, pid_t pid, int *descriptor) {
    int profile = CONTAINER_OF(relay, struct outlet, relay)->profile;
    char go;
    if (send(profile, &pid, sizeof pid, MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(read(profile, &go, 1)) != 1)
        return error_new("the desk has hung up");
    *descriptor = profile;
    return NULL;
}

static void close_others(int kept) {
    DIR *list = opendir("/proc/self/fd");
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO && descriptor != kept && descriptor != dirfd(list))
            close(descriptor);
    }
    if (list) closedir(list);
}

static void become_job(const struct protocol_start *start, const struct ends *ends, int profile) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(ends->items[start->streams[stream]], stream);
    if (is_typed_into(start)) tcsetpgrp(STDIN_FILENO, getpid());
    if (ends->items[CHANNEL_TERMINAL] >= 0 && *start->terminal_type)
        setenv("TERM", start->terminal_type, true);
    close_others(profile);
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

struct error *relay_job_start(struct relay_job *job, const struct protocol_start *start,
                              relay_job_function *run, struct channels *channels) {
    CLEANUP(close_ends) struct ends ends;
    memset(ends.items, -1, sizeof ends.items);
    for (size_t i = 0; i < ARRAY_LENGTH(start->streams); i++) {
        int *end = &ends.items[start->streams[i]];
        if (*end < 0) TRY(open_end(start, start->streams[i], channels, end));
    }
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
        return error_from_errno(errno, "cannot make a socket on the device");
    AUTO_CLOSE int ours = pair[0], theirs = pair[1];
    struct outlet outlet = {{getpid(), control_unlisted_peer(), open_output}, theirs};
    pid_t pid = fork();
    if (pid < 0) return error_from_errno(errno, "cannot start the recorder on the device");
    if (!pid) {
        become_job(start, &ends, theirs);
        _exit(run(start->words.items, &outlet.relay));
    }
    setpgid(pid, pid);
    *job =
        (struct relay_job){pid,
                           take_descriptor(&ours),
                           {outlet.relay.control, getuid(), pid},
                           fcntl(channels->items[CHANNEL_TERMINAL].descriptor, F_DUPFD_CLOEXEC, 0),
                           take_descriptor(&ends.items[CHANNEL_TERMINAL])};
    return NULL;
}

void relay_job_close(struct relay_job *job) {
    cleanup_close(&job->profile);
    cleanup_close(&job->terminal);
    cleanup_close(&job->master);
}

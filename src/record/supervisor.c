#include "record/supervisor.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "sampler/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

static const int ending_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
static const int other_signals[] = {SIGCHLD, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGPIPE, SIGIO};

static sigset_t ending_set(void) {
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LENGTH(ending_signals); i++) {
        /* Under nohup, or in the background of a script, these are meant to have no effect. */
        struct sigaction action;
        if (sigaction(ending_signals[i], NULL, &action) || action.sa_handler != SIG_IGN)
            sigaddset(&set, ending_signals[i]);
    }
    return set;
}

struct error *supervisor_open(struct supervisor *supervisor, bool runs_commands) {
    *supervisor = (struct supervisor){.exit_code = -1, .may_have_zombies = true};
    sigset_t set = ending_set();
    /* With no command to ask, kill -INT ends even a script's background job. */
    if (!runs_commands) sigaddset(&set, SIGINT);
    for (size_t i = 0; i < ARRAY_LENGTH(other_signals); i++) sigaddset(&set, other_signals[i]);

    sigprocmask(SIG_BLOCK, &set, &supervisor->earlier_mask);
    supervisor->descriptor = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (supervisor->descriptor < 0) return error_from_errno(errno, "cannot watch for signals");
    /* Under Yama only descendants may be read, and a daemon would cease to be one. */
    if (runs_commands) prctl(PR_SET_CHILD_SUBREAPER, 1);
    return NULL;
}

void supervisor_watch(struct supervisor *supervisor, pid_t command) {
    supervisor->command = command;
    supervisor->is_alone = false;
    supervisor->exit_code = -1;
    supervisor->signal = 0;
}

static bool is_in_foreground(void) {
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}

/* Stops as the signal would have done, and returns when continued. */
static void suspend(struct supervisor *supervisor, int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    supervisor->suspending = false;
    if (supervisor->before_suspending) supervisor->before_suspending(supervisor->context);
    raise(number);
    if (number == SIGSTOP) return;
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

/* A shell waits for dwell, so dwell has to stop when its job does. Elsewhere, a stop that someone
 * sent to the command alone is theirs to undo, and the recording goes on. */
static void follow_stop(struct supervisor *supervisor, int number) {
    bool is_job = is_in_foreground() && (number != SIGSTOP || getpgrp() == getpid());
    if (!supervisor->suspending && !is_job) return;
    suspend(supervisor, number);
    kill(supervisor->command, SIGCONT);
    /* That undoes a Ctrl-Z that came since the shell continued the job. */
    sigset_t pending;
    if (!sigpending(&pending) && sigismember(&pending, SIGTSTP)) kill(supervisor->command, SIGTSTP);
}

static void handle_signal(struct supervisor *supervisor, const struct signalfd_siginfo *info) {
    int number = (int)info->ssi_signo;
    if (number == SIGCHLD) supervisor->may_have_zombies = true;
    if (number == SIGIO) supervisor->has_requests = true;
    if (number == SIGCHLD || number == SIGPIPE || number == SIGIO) return;
    bool stops = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
    sigset_t ending = ending_set();
    supervisor->suspending |= stops;
    supervisor->interrupted |= number == SIGINT || sigismember(&ending, number);
    if (!supervisor->command) {
        if (stops) suspend(supervisor, number);
        return;
    }
    struct proc_stat stat;
    if (stops && proc_read_stat(supervisor->command, supervisor->command, &stat) &&
        stat.state == 'T')
        return follow_stop(supervisor, number);
    /* The terminal signals the whole job, and so does a command that signals its own group. On a
     * hang-up the kernel signals only the leader of the session. */
    bool has_it_too = info->ssi_code == SI_KERNEL
                          ? number != SIGALRM && (number != SIGHUP || getsid(0) != getpid())
                          : (pid_t)info->ssi_pid == supervisor->command;
    has_it_too |=
        supervisor->relay && info->ssi_code == SI_USER && (pid_t)info->ssi_pid == supervisor->relay;
    if (!has_it_too) kill(supervisor->command, number);
}

/* False if there is no more to collect for now. */
static bool collect_child(struct supervisor *supervisor) {
    siginfo_t status = {0};
    int options = WEXITED | WSTOPPED | WNOHANG | __WALL;
    if (waitid(P_ALL, 0, &status, options | WNOWAIT) || !status.si_pid)
        return supervisor->may_have_zombies = false;
    /* A thread that the sampler has stopped is the sampler's to collect. */
    if (status.si_code == CLD_TRAPPED && !supervisor->is_alone) return false;
    pid_t pid = status.si_pid;
    bool has_ended = status.si_code == CLD_EXITED || status.si_code == CLD_KILLED ||
                     status.si_code == CLD_DUMPED;
    if (pid == supervisor->command && has_ended && supervisor->before_reaping)
        supervisor->before_reaping(supervisor->context);
    status.si_pid = 0;
    int failed = waitid(P_PID, (id_t)pid, &status, options);
    if (!failed && status.si_pid && status.si_code == CLD_TRAPPED) {
        ptrace(PTRACE_DETACH, pid, 0, status.si_status >> 8 ? 0 : status.si_status);
        return true;
    }
    if (failed || status.si_pid != supervisor->command || !status.si_pid) return true;
    if (status.si_code == CLD_STOPPED) follow_stop(supervisor, status.si_status);
    else {
        supervisor->command = 0;
        *(status.si_code == CLD_EXITED ? &supervisor->exit_code : &supervisor->signal) =
            status.si_status;
    }
    return true;
}

void supervisor_handle(struct supervisor *supervisor, bool readable) {
    struct signalfd_siginfo infos[8];
    ssize_t size = readable ? read(supervisor->descriptor, infos, sizeof infos) : 0;
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *infos; i++)
        handle_signal(supervisor, &infos[i]);
    while (supervisor->may_have_zombies && collect_child(supervisor)) continue;
}

void supervisor_wait(struct supervisor *supervisor) {
    supervisor->is_alone = supervisor->may_have_zombies = true;
    struct pollfd signals = {supervisor->descriptor, POLLIN, 0};
    for (supervisor_handle(supervisor, true); supervisor->command;
         supervisor_handle(supervisor, true))
        poll(&signals, 1, -1);
}

void supervisor_listen_for_interrupt(struct supervisor *supervisor) {
    sigset_t set = ending_set();
    supervisor_handle(supervisor, true);
    signalfd(supervisor->descriptor, &set, 0);
}

void supervisor_close(struct supervisor *supervisor) {
    if (supervisor->descriptor < 0) return;
    sigset_t set;
    /* What is still pending was meant for the recording, which is over. */
    sigprocmask(SIG_BLOCK, NULL, &set);
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0) continue;
    close(take_descriptor(&supervisor->descriptor));
    sigprocmask(SIG_SETMASK, &supervisor->earlier_mask, NULL);
}

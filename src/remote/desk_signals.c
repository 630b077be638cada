#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "remote/desk_state.h"

#include <errno.h>
#include <sys/signalfd.h>

/* After so long without a beat, Ctrl-C gives the connection up instead of waiting on it. */
#define DOUBTFUL_SILENCE_NS (3 * SECOND_NS)

static const int ending_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
static const int job_signals[] = {SIGTSTP, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCONT, SIGIO};
/* With these blocked, the call that would have raised them fails or goes ahead. */
static const int unwanted_signals[] = {SIGPIPE, SIGXFSZ, SIGTTIN, SIGTTOU};

static bool is_ending(int number) {
    for (size_t i = 0; i < ARRAY_LENGTH(ending_signals); i++)
        if (ending_signals[i] == number) return true;
    return false;
}

struct error *desk_watch_signals(struct desk *desk, bool has_job) {
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < ARRAY_LENGTH(ending_signals); i++) {
        /* Under nohup, or in the background of a script, these are meant to have no effect. */
        struct sigaction action;
        if (sigaction(ending_signals[i], NULL, &action) || action.sa_handler != SIG_IGN)
            sigaddset(&watched, ending_signals[i]);
    }
    /* With no command to ask, kill -INT ends even a script's background job. */
    if (!desk->options->session->command) sigaddset(&watched, SIGINT);
    for (size_t i = 0; has_job && i < ARRAY_LENGTH(job_signals); i++)
        sigaddset(&watched, job_signals[i]);
    sigset_t blocked = watched;
    /* A prompt of ssh's in the background is to stop the whole job. */
    for (size_t i = 0; i < (has_job ? ARRAY_LENGTH(unwanted_signals) : 1); i++)
        sigaddset(&blocked, unwanted_signals[i]);
    sigprocmask(SIG_BLOCK, &blocked, has_job ? NULL : &desk->earlier_mask);
    desk->signals = signalfd(desk->signals, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    return desk->signals < 0 ? error_from_errno(errno, "cannot watch for signals") : NULL;
}

int desk_take_signal(struct desk *desk, bool *is_from_terminal) {
    struct signalfd_siginfo info;
    if (read(desk->signals, &info, sizeof info) <= 0) return 0;
    *is_from_terminal = info.ssi_code == SI_KERNEL && info.ssi_signo != SIGALRM;
    return (int)info.ssi_signo;
}

static void forward(struct desk *desk, int number, bool is_for_job) {
    struct link *link = &desk->ssh.link;
    if (is_ending(number) && clock_now_ns() - link->heard_ns > DOUBTFUL_SILENCE_NS)
        desk_disconnect(
            desk, error_new("gave up on %s, which has stopped answering", desk->options->target),
            true);
    else link_put_numbers(link, PROTOCOL_SIGNAL, (unsigned)number, is_for_job);
}

/* The device is done, and only names or a slow reader of the output are waited for. */
static void hurry(struct desk *desk) {
    if (desk->intake) intake_hurry(desk->intake);
    channels_close(&desk->streams.channels);
}

void desk_handle_signals(struct desk *desk) {
    bool is_from_terminal;
    for (int number; (number = desk_take_signal(desk, &is_from_terminal));) {
        struct link *link = desk->is_connected ? &desk->ssh.link : NULL;
        if (number == SIGIO)
            steering_take_requests(&desk->steering, desk->has_profile_ended ? NULL : link);
        else if (!link && is_ending(number)) hurry(desk);
        else if (!link) desk->is_to_suspend |= number == SIGTSTP;
        else if (number == SIGWINCH || number == SIGCONT) streams_send_size(&desk->streams, link);
        else forward(desk, number, is_from_terminal);
    }
}

void desk_suspend(struct desk *desk) {
    struct link *link = &desk->ssh.link;
    desk->is_to_suspend = false;
    if (desk->is_connected) {
        link_put(link, PROTOCOL_SUSPENDING, "", 0);
        for (link_send(link); link_backlog_bytes(link); link_send(link))
            if (poll(&(struct pollfd){link->output, POLLOUT}, 1, 1000) <= 0) break;
    }
    streams_release(&desk->streams);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    link->heard_ns = clock_now_ns();
    if (desk->is_connected) link_put_numbers(link, PROTOCOL_SIGNAL, SIGCONT, true);
}

void desk_release_signals(struct desk *desk) {
    if (desk->signals < 0) return;
    sigset_t set;
    /* What is still pending was meant for the recording, which is over. */
    sigprocmask(SIG_BLOCK, NULL, &set);
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0) continue;
    close(take_descriptor(&desk->signals));
    sigprocmask(SIG_SETMASK, &desk->earlier_mask, NULL);
}

#include "sampler/seize.h"

#include "base/clock.h"
#include "sampler/system_calls.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <ucontext.h>

#define PATIENCE_NS (5 * MILLISECOND_NS)

/* The kernel restarts this request after any handler, so the handler has to step over it. */
static void give_up(int number, siginfo_t *info, void *context) {
    mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
#ifdef __aarch64__
    unsigned long long *call = &saved->regs[8], *request = saved->regs, *result = request,
                       *next = &saved->pc;
#else
    greg_t *call = &saved->gregs[REG_RAX], *request = &saved->gregs[REG_RDI], *result = call,
           *next = &saved->gregs[REG_RIP];
#endif
    (void)number, (void)info;
    if (*call != SYS_ptrace || *request != PTRACE_SEIZE ||
        memcmp((const void *)*next, SYSTEM_CALL_INSTRUCTION, SYSTEM_CALL_BYTES) != 0)
        return;
    *next += SYSTEM_CALL_BYTES;
    *result = -EINTR;
}

int seize_thread(pid_t tid, long options, bool traces_others) {
    if (!traces_others) return ptrace(PTRACE_SEIZE, tid, 0, options) ? errno : 0;
    timer_t timer;
    sigset_t only, earlier_mask;
    struct sigaction earlier_action;
    if (timer_create(CLOCK_MONOTONIC,
                     &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMAX},
                     &timer))
        return EINTR;
    sigemptyset(&only);
    sigaddset(&only, SIGRTMAX);
    sigaction(SIGRTMAX, &(struct sigaction){.sa_sigaction = give_up, .sa_flags = SA_SIGINFO},
              &earlier_action);
    sigprocmask(SIG_UNBLOCK, &only, &earlier_mask);
    timer_settime(timer, 0,
                  &(struct itimerspec){clock_timespec(PATIENCE_NS), clock_timespec(PATIENCE_NS)},
                  NULL);
    int code = ptrace(PTRACE_SEIZE, tid, 0, options) ? errno : 0;
    timer_delete(timer);
    sigprocmask(SIG_SETMASK, &earlier_mask, NULL);
    sigaction(SIGRTMAX, &earlier_action, NULL);
    return code;
}

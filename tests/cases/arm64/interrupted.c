/* Waits in epoll_wait for its own timer's signals, on its own stack or, given an argument, another.
 * A stop must not make a call fail in any other way. */
#include "truth.h"
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>

static volatile sig_atomic_t signals;

static void on_alarm(int number) {
    signals += number == SIGALRM;
}

int main(int count, char **words) {
    static char stack[1 << 16];
    struct epoll_event event;
    int epoll = epoll_create1(0), failed = 0;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGALRM,
              &(struct sigaction){.sa_handler = on_alarm, .sa_flags = count > 1 ? SA_ONSTACK : 0},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    while (signals < 3000) failed += epoll_wait(epoll, &event, 1, -1) < 0 && errno != EINTR;
    printf("%d failed\n", failed);
    return 0;
}

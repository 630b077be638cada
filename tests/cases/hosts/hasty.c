/* Enters short calls as fast as it can, which is when a stop is most likely to interrupt one. */
#include "truth.h"
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>

int main(void) {
    int interrupted = 0;
#ifdef EPOLL
    int epoll = epoll_create1(0);
#endif
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    for (long long end = now_ns() + 1500000000; now_ns() < end;) {
        BURN_MS(0.03);
#ifdef EPOLL
        interrupted += epoll_wait(epoll, &(struct epoll_event){0}, 1, 1) < 0;
#else
        interrupted += sigtimedwait(&signals, NULL, &(struct timespec){0, 20000}) < 0 && errno != EAGAIN;
#endif
    }
    printf("%d interrupted\n", interrupted);
    return 0;
}

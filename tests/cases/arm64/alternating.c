/* Waits from one place for two sets of signals in turn. A wait that is restarted with the other set
 * takes a signal that is not its own. "threaded" starts a thread first. "merged" has a wrapper of its
 * own, in which a branch skips a move that would seem to keep the argument. */
#include "truth.h"
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

static const struct timespec moment = {0, 20000};
static int interrupted, wrong, is_merged;

static void *do_nothing(void *argument) { return argument; }

static void expect_timeout(int result) {
    if (result < 0 && errno == EINTR) interrupted++;
    else wrong += result >= 0 || errno != EAGAIN;
}

long merged_wait(const sigset_t *set, void *information, const struct timespec *time, const sigset_t *other);
__asm__(".text; .type merged_wait, %function; merged_wait: .cfi_startproc\n"
        "mov x9, x3; cbnz x0, 1f; mov x0, x9; 1: mov x3, 8; mov x8, 137; svc 0; ret\n"
        ".cfi_endproc; .size merged_wait, . - merged_wait");

static sigset_t first, second;

__attribute__((noipa)) static int wait_for(const sigset_t *set) {
    long result = is_merged ? merged_wait(set, NULL, &moment, &first) : sigtimedwait(set, NULL, &moment);
    if (is_merged && result < 0) errno = (int)-result;
    NOT_A_TAIL_CALL();
    return (int)result;
}

int main(int count, char **words) {
    pthread_t thread;
    sigemptyset(&first);
    sigemptyset(&second);
    sigaddset(&first, SIGUSR1);
    sigaddset(&second, SIGUSR2);
    sigprocmask(SIG_BLOCK, &first, NULL);
    is_merged = count > 1 && !strcmp(words[1], "merged");
    if (count > 1 && !strcmp(words[1], "threaded")) pthread_create(&thread, NULL, do_nothing, NULL);
    /* Few stops fall in a wait. */
    for (long long end = now_ns() + 30000000000; now_ns() < end && interrupted < 3;) {
        expect_timeout(wait_for(&first));
        raise(SIGUSR1);
        expect_timeout(wait_for(&second));
        wrong += wait_for(&first) != SIGUSR1;
    }
    printf("{\"interrupted\": %d, \"wrong\": %d}\n", interrupted, wrong);
    return 0;
}

/* awkward_waits vfork: a short sleep, then a long wait that no stop can interrupt, six times.
 * awkward_waits: three waits, each for a byte of input, and each announced by a line. */
#define _GNU_SOURCE
#include "truth.h"
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAIT(name)                                                                                 \
    __attribute__((noipa)) static void name(void) {                                                \
        char byte;                                                                                 \
        if (write(1, "\n", 1) < 0 || read(0, &byte, 1) < 0) abort();                               \
    }
WAIT(first_wait)
WAIT(second_wait)
WAIT(third_wait)

static int linger(void *unused) {
    return usleep(300000);
}

__attribute__((noipa)) static void nap(void) {
    usleep(20000);
    NOT_A_TAIL_CALL();
}

__attribute__((noipa)) static void await_child(void) {
    static char stack[1 << 16];
    waitpid(clone(linger, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL), NULL, 0);
    NOT_A_TAIL_CALL();
}

int main(int count, char **words) {
    if (count == 1) return first_wait(), second_wait(), third_wait(), 0;
    /* Copying its page tables takes long enough for a stop to be asked for in the call. */
    size_t size = 128 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    memset(memory, 1, size);
    for (int round = 0; round < 6; round++) nap(), await_child();
    return 0;
}

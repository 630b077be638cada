/* family NAME: works in a process or thread that comes about in an awkward way. */
#define _GNU_SOURCE
#include "truth.h"
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char *self;

__attribute__((noinline)) static void work(void) {
    for (int round = 0; round < 90; round++) {
        BURN_MS(8);
        usleep(2000);
    }
    NOT_A_TAIL_CALL();
}

static void *exec_from_thread(void *unused) {
    execl(self, self, "work", NULL);
    return unused;
}

/* Prints a line, and then takes tens of milliseconds to give back its memory. */
static void end_slowly(void) {
    size_t size = 512 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (volatile char *page = memory; page < memory + size; page += 4096) *page = 1;
    _exit(write(1, "\n", 1) < 0);
}

int main(int count, char **words) {
    const char *name = count > 1 ? words[1] : "work";
    pthread_t thread;
    self = words[0];
    if (!strcmp(name, "daemon")) {
        if (fork()) return 0;
        setsid();
        if (fork()) return 0;
    } else if (!strcmp(name, "slow-daemon")) {
        if (getchar() == EOF || fork()) return 0;
        int ends[2];
        char byte;
        if (pipe(ends) || fork()) end_slowly();
        /* The work begins as its parent ends. */
        if (close(ends[1]) || read(ends[0], &byte, 1)) return 1;
    } else if (!strcmp(name, "vfork")) {
        if (!vfork()) _exit(execl(self, self, "work", NULL));
        return wait(NULL) < 0;
    } else if (!strcmp(name, "thread-exec")) {
        pthread_create(&thread, NULL, exec_from_thread, NULL);
        for (;;) pause();
    } else if (!strcmp(name, "undumpable")) {
        prctl(PR_SET_DUMPABLE, 0);
    } else if (!strcmp(name, "identity")) {
        BURN_MS(count > 2 ? atoi(words[2]) : 0);
        return printf("%d\n", (int)geteuid()) < 0;
    } else if (!strcmp(name, "spawn")) {
        for (int i = 0; i < atoi(words[2]); i++) {
            if (!fork()) _exit(execl(self, self, "nothing", NULL));
            if (i >= 4) wait(NULL);
        }
        while (wait(NULL) > 0) continue;
        return 0;
    } else if (!strcmp(name, "nothing")) return 0;
    work();
    return 0;
}

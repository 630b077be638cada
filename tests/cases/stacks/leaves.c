/* Blocks in functions that call nothing, whose return address on ARM64 is only in a register. */
#define _GNU_SOURCE
#include "truth.h"
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define NAP(ms) syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, (ms) * 1000000})

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;
static int word, holders_file, waiters_file;

APART static void nap_here(void) {
    NAP(7);
    NOT_A_TAIL_CALL();
}

/* Its frame is like the one above, and lies where that has just been. */
APART static void nap_there(void) {
    NAP(4);
    NOT_A_TAIL_CALL();
}

APART static void nap_twice(void) {
    NAP(3);
    NAP(5);
    NOT_A_TAIL_CALL();
}

APART static void nap_over_dead_frames(void) {
    char unused[600];
    NAP(6);
    __asm__ volatile("" : : "r"(unused));
}

APART static void by_pointer(void) {
    char unused[200];
    NAP(5);
    __asm__ volatile("" : : "r"(unused));
}

APART static void call_by_pointer(void) {
    void (*volatile pointer)(void) = by_pointer;
    pointer();
    NOT_A_TAIL_CALL();
}

APART static int lock_file(void) { return flock(waiters_file, LOCK_EX); }

static void *hold(void *rounds) {
    for (long i = 0; i < (long)rounds; i++) {
        pthread_mutex_lock(&mutex);
        flock(holders_file, LOCK_EX);
        pthread_barrier_wait(&held);
        usleep(8000);
        pthread_mutex_unlock(&mutex);
        usleep(6000);
        flock(holders_file, LOCK_UN);
        pthread_barrier_wait(&held);
    }
    return NULL;
}

APART static void one_round(void) {
    pthread_barrier_wait(&held);
    TIMED(pthread_mutex_lock(&mutex));
    TIMED(lock_file());
    pthread_mutex_unlock(&mutex);
    close(waiters_file);
    waiters_file = open("lock", O_RDONLY);
    TIMED(nap_here());
    TIMED(nap_there());
    TIMED(nap_twice());
    TIMED(nap_over_dead_frames());
    TIMED(call_by_pointer());
    pthread_barrier_wait(&held);
}

int main(void) {
    enum { ROUNDS = 60 };
    pthread_t holder;
    holders_file = open("lock", O_CREAT | O_RDONLY, 0644);
    waiters_file = open("lock", O_RDONLY);
    pthread_barrier_init(&held, NULL, 2);
    pthread_create(&holder, NULL, hold, (void *)ROUNDS);
    for (int round = 0; round < ROUNDS; round++) one_round();
    return pthread_join(holder, NULL);
}

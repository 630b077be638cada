/* Waits for things that have names, about 0.2 s each, or reads and writes known amounts. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
enum { WAIT_US = 200000, MB = 1 << 20 };

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static struct { char padding[128]; pthread_mutex_t lock; } table;
static pthread_barrier_t barrier;
static char buffer[MB];
static int ends[2];

static void *hold(void *lock) {
    pthread_mutex_lock(lock);
    pthread_barrier_wait(&barrier);
    usleep(WAIT_US);
    pthread_mutex_unlock(lock);
    return NULL;
}

static void contend(pthread_mutex_t *lock) {
    pthread_t holder;
    pthread_create(&holder, NULL, hold, lock);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    pthread_join(holder, NULL);
}

static void wait_for_socket(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(server, (void *)&address, size) || listen(server, 1) ||
        getsockname(server, (void *)&address, &size) || connect(client, (void *)&address, size))
        exit(1);
    printf("%d\n", ntohs(address.sin_port));
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, WAIT_US}, sizeof(struct timeval));
    recv(client, buffer, 1, 0);
    poll(&(struct pollfd){client, POLLIN}, 1, WAIT_US / 1000);
    accept(server, NULL, NULL);
    setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, WAIT_US}, sizeof(struct timeval));
    accept(server, NULL, NULL);
}

static void wait_for_files(void) {
    unlink("fifo");
    mkfifo("fifo", 0600);
    if (!fork()) {
        int locked = open("locked", O_CREAT | O_WRONLY, 0600);
        flock(locked, LOCK_EX);
        usleep(WAIT_US);
        int fifo = open("fifo", O_WRONLY);
        usleep(WAIT_US);
        close(fifo);
        usleep(WAIT_US);
        _exit(0);
    }
    if (read(open("fifo", O_RDONLY), buffer, 1)) exit(1);
    flock(open("locked", O_RDONLY), LOCK_EX);
    /* Twice, since the first wait can be looked at before the child is known. */
    FILE *child = popen("sleep 0.2; echo; exec sleep 0.2", "r");
    while (fgetc(child) != EOF) continue;
    pclose(child);
}

static void *drip(void *unused) {
    while (write(ends[1], "0123456789", 10) == 10) usleep(10000);
    return unused;
}

static void compute(long microseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < microseconds);
}

static long moved[4];

APART static void many_quickly(int file) { moved[0] += pread(file, buffer, MB, 0); }
APART static void few_slowly(void) { moved[1] += read(ends[0], buffer, 65536); }
APART static void small_pieces(int file) { for (int i = 0; i < 1000; i++) moved[2] += pread(file, buffer, 256, i); }
APART static void writing(int file) { moved[3] += pwrite(file, buffer, MB / 2, 0); }

static void transfer(int rounds, long computing_us) {
    pthread_t dripper;
    int file = open("data", O_CREAT | O_RDWR | O_TRUNC, 0600);
    if (pipe(ends) || ftruncate(file, MB)) exit(1);
    pthread_create(&dripper, NULL, drip, NULL);
    for (int i = 0; i < rounds; i++) {
        few_slowly();
        compute(computing_us);
        many_quickly(file);
        compute(computing_us);
        small_pieces(file);
        writing(file);
    }
    printf("many_quickly %ld\nfew_slowly %ld\nsmall_pieces %ld\nwriting %ld\n", moved[0], moved[1], moved[2], moved[3]);
}

int main(int count, char **words) {
    if (!strcmp(words[1], "transfer")) return transfer(atoi(words[2]), atol(words[3])), 0;
    pthread_barrier_init(&barrier, NULL, 2);
    while (!strcmp(words[1], "forever")) contend(&queue_lock);
    contend(&queue_lock);
    contend(&table.lock);
    wait_for_socket();
    wait_for_files();
    return count - 2;
}

/* Does a little of all that a recorder can hook, in two threads, and checks its own results. It
 * answers each line of input with its pid, once both threads have done two more laps. After the line
 * "everything" it also forks, calls exec and loads ./left.so first. "scribble SEED" has it write at
 * random into the memory that it shares, as a wild pointer might, and end. Exits with 0 at the end
 * of input. */
#include "truth.h"

#include <dlfcn.h>
#include <dwell.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 2, BLOCKS = 200 };

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static atomic_long laps[WORKERS];

__attribute__((noipa)) long counted_sum(long count) {
    return count ? counted_sum(count - 1) % 1000003 + count : 0;
}

__attribute__((noipa)) static void allocate(void) {
    DWELL_REGION("allocating");
    char *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) REQUIRE((blocks[i] = malloc(100 * i + 1)) && (*blocks[i] = 1));
    for (int i = 0; i < BLOCKS; i++) free(blocks[i]);
}

static void *work(void *done) {
    for (;; ++*(atomic_long *)done) {
        DWELL_REGION("lap");
        REQUIRE(counted_sum(100) == 5050);
        allocate();
        BURN_MS(1);
        REQUIRE(!usleep(2000));
    }
    return NULL;
}

static void do_everything(void) {
    int status;
    pid_t child = fork();
    if (!child) {
        allocate();
        REQUIRE(counted_sum(10) == 55 && !execlp("true", "true", NULL));
    }
    REQUIRE(waitpid(child, &status, 0) == child && !status);
    void *plugin = dlopen("./left.so", RTLD_NOW);
    REQUIRE(plugin);
    ((void (*)(long))dlsym(plugin, "run"))(1000);
    dlclose(plugin);
}

/* Only words that are in use, since most of that memory is not. */
static void scribble(unsigned seed) {
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; fgets(line, sizeof line, maps);) {
        unsigned long start, end;
        if (!strstr(line, " rw-s ") || sscanf(line, "%lx-%lx", &start, &end) != 2) continue;
        for (; start < end; start += 4096) {
            unsigned char is_resident = 0;
            mincore((void *)start, 1, &is_resident);
            for (int tries = is_resident & 1 ? 40 : 0; tries; tries--) {
                unsigned *word = (unsigned *)start + rand_r(&seed) % 1024;
                if (*word) *word = rand_r(&seed) % 2 ? -1U >> rand_r(&seed) % 32 : *word + 8;
            }
        }
    }
    _exit(0);
}

int main(void) {
    pthread_t thread;
    for (int i = 0; i < WORKERS; i++) REQUIRE(!pthread_create(&thread, NULL, work, &laps[i]));
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        if (!strcmp(line, "everything\n")) do_everything();
        if (!strncmp(line, "scribble ", 9)) scribble(atoi(line + 9));
        for (int i = 0; i < WORKERS; i++)
            for (long wanted = laps[i] + 2; laps[i] < wanted;) usleep(1000);
        printf("%d\n", getpid());
        fflush(stdout);
    }
    return 0;
}

/* storm threads|forks|dlopen COUNT: that many short lives. Each is on the left or on the right, and
 * a left one's name, caller and work all say so. Prints the CPU time of it all in ns.
 * dlopen needs left.so and right.so, built from plugin.c. */
#define _GNU_SOURCE
#include "truth.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AT_ONCE = 8, LAPS = 500000 };

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

#define SIDE(side)                                                                        \
    __attribute__((noipa)) static void in_##side(long laps) {                             \
        for (volatile long left = laps; left; left--) continue;                           \
    }                                                                                     \
    __attribute__((noipa)) static void *from_##side(void *plugin) {                       \
        if (!plugin) prctl(PR_SET_NAME, #side);                                           \
        (plugin ? (void (*)(long))dlsym(plugin, "run") : in_##side)(LAPS);                \
        return NULL;                                                                      \
    }
SIDE(left)
SIDE(right)

static void threads(int first) {
    pthread_t all[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++)
        REQUIRE(!pthread_create(&all[i], NULL, (first + i) % 2 ? from_right : from_left, NULL));
    for (int i = 0; i < AT_ONCE; i++) pthread_join(all[i], NULL);
}

/* Those on the right call exec. */
static void forks(const char *self) {
    for (int i = 0; i < AT_ONCE; i++) {
        pid_t child = fork();
        REQUIRE(child >= 0);
        if (child) continue;
        if (i % 2) REQUIRE(!execl(self, self, "child", NULL));
        from_left(NULL);
        _exit(0);
    }
    for (int i = 0, status; i < AT_ONCE; i++) REQUIRE(wait(&status) > 0 && !status);
}

/* Every other pair is of fresh copies, as a build or a test suite makes. */
static void plugins(int first) {
    for (int i = first; i < first + AT_ONCE; i++) {
        char path[64];
        snprintf(path, sizeof path, i % 2 ? "./right.so" : "./left.so");
        if (i / 2 % 2) {
            int from = open(path, O_RDONLY);
            snprintf(path, sizeof path, "./copy-%d.so", i);
            int to = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755);
            REQUIRE(sendfile(to, from, NULL, 1 << 20) > 0 && !close(from) && !close(to));
        }
        void *plugin = dlopen(path, RTLD_NOW);
        REQUIRE(plugin);
        (i % 2 ? from_right : from_left)(plugin);
        dlclose(plugin);
    }
}

static long long cpu_ns(int whose) {
    struct rusage usage;
    getrusage(whose, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000LL +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000LL;
}

int main(int argc, char **argv) {
    if (argc == 2) return from_right(NULL) != NULL;
    for (int done = 0; done < atoi(argv[2]); done += AT_ONCE) {
        if (!strcmp(argv[1], "threads")) threads(done);
        else if (!strcmp(argv[1], "forks")) forks(argv[0]);
        else plugins(done);
    }
    printf("%lld\n", cpu_ns(RUSAGE_SELF) + cpu_ns(RUSAGE_CHILDREN));
    return 0;
}

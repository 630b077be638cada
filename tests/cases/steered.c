/* Does what each line of its input says, and then prints its pid. Exits with 7 at the end of it.
 *   one, two, three   compute and sleep in the function of that name, as do the helpers
 *   helpers           start a thread and a child process, which do the same from then on */
#include "truth.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* Each half outlasts the 100 ms for which a busy host may freeze the recorder. */
#define PHASE(name)                                                                       \
    __attribute__((noipa)) static void name(void) {                                       \
        BURN_MS(130);                                                                     \
        usleep(130000);                                                                   \
        NOT_A_TAIL_CALL();                                                                \
    }
PHASE(one)
PHASE(two)
PHASE(three)

static int orders[2][2], replies[2], helpers;

static void obey(const char *order) {
    if (!strcmp(order, "one\n")) one();
    if (!strcmp(order, "two\n")) two();
    if (!strcmp(order, "three\n")) three();
    NOT_A_TAIL_CALL();
}

static void *help(void *from) {
    char order[16];
    while (read(*(int *)from, order, sizeof order) > 0) {
        obey(order);
        if (write(replies[1], "", 1) < 0) break;
    }
    return NULL;
}

static void start_helpers(void) {
    pthread_t thread;
    if (pipe(orders[0]) || pipe(orders[1]) || pipe(replies)) exit(1);
    if (!fork()) {
        close(orders[0][1]);
        help(orders[0]);
        _exit(0);
    }
    pthread_create(&thread, NULL, help, orders[1]);
    helpers = 2;
}

int main(void) {
    for (char order[16], reply; fgets(order, sizeof order, stdin);) {
        if (!strcmp(order, "helpers\n")) start_helpers();
        obey(order);
        for (int i = 0; i < helpers; i++)
            if (write(orders[i][1], order, sizeof order) < 0 || read(replies[0], &reply, 1) < 1) return 1;
        printf("%d\n", getpid());
        fflush(stdout);
    }
    return 7;
}

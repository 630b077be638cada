#include "base/pair.h"

#include <pthread.h>
#include <stdbool.h>

void pair_run(void *(*work)(void *context), void *first, void *second) {
    pthread_t helper;
    bool has_helper = !pthread_create(&helper, NULL, work, second);
    work(first);
    if (has_helper) pthread_join(helper, NULL);
    else work(second);
}

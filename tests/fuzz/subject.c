/* A small library for the targets that need an ELF file. It has something for each reader to find:
 * inlined code, a mark, a stub, a frame of variable size, and a cold part. It is never run. */
#include "dwell.h"

#include <alloca.h>

int elsewhere(char *room);
int subject_sum(const int *values, int count);
int subject_room(unsigned size);

static inline int scale(int value) {
    if (__builtin_expect(value < 0, 0)) __builtin_trap();
    return value * 3;
}

__attribute__((noinline)) int subject_room(unsigned size) {
    return elsewhere(alloca(size)) + 1;
}

int subject_sum(const int *values, int count) {
    int sum = 0;
    DWELL_MARK(adding);
    for (int i = 0; i < count; i++) sum += scale(values[i]) + subject_room(i);
    DWELL_MARK(leaving);
    return sum;
}

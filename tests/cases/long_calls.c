/* Takes turns at computing and at one system call of many milliseconds, which no tick of an ordinary
 * user falls in. The samples on both sides of each call are in compute. */
#include "truth.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static char buffer[64 << 20];

__attribute__((noinline)) static void compute(void) {
    volatile unsigned x = 1;
    for (long long end = now_ns() + 15000000; now_ns() < end;)
        for (int i = 0; i < 100000; i++) x = x * 1664525u + 1013904223u;
}

__attribute__((noinline)) static void read_much(int descriptor, size_t size) {
    if (read(descriptor, buffer, size) < 0) abort();
}

static size_t bytes_for_25_ms(int descriptor) {
    enum { TRIAL_BYTES = 256 << 10 };
    long long least_ns = 25000000;
    for (int i = 0; i < 3; i++) {
        long long started = now_ns();
        if (pread(descriptor, buffer, TRIAL_BYTES, 0) < 0) abort();
        if (now_ns() - started < least_ns) least_ns = now_ns() - started;
    }
    size_t size = TRIAL_BYTES * (25000000 / least_ns);
    return size < sizeof buffer ? size : sizeof buffer;
}

int main(void) {
    int random = open("/dev/urandom", O_RDONLY);
    size_t size = bytes_for_25_ms(random);
    memset(buffer, 1, size);
    for (long long end = now_ns() + 3000000000; now_ns() < end;) {
        TIMED(compute());
        TIMED(read_much(random, size));
    }
    return 0;
}

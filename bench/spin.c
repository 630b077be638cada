/* spin SECONDS STACK_BYTES BUSY PARKED: BUSY threads spin on the clock, each under STACK_BYTES of
 * frames, and add up the gaps in it. PARKED threads wait meanwhile. For the time of the spinning
 * alone, it prints a line of: its seconds, the seconds of a busy thread's gaps, those of them that
 * were in short gaps, and the CPU seconds of the parent, which is the recorder if there is one.
 *
 * A sample makes a short gap. A long one is another program's turn on the CPU. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MAX_BUSY = 16, LOCAL_BYTES = 200 };
/* The recorder has done with a new thread two settlements after it parks. */
static const double warming_seconds = 0.7, crowded_warming_seconds = 1.3;
static const double shortest_gap_seconds = 1e-6, longest_short_gap_seconds = 500e-6;

struct spinner {
    pthread_t thread;
    double seconds, gap_seconds, short_gap_seconds;
    long stack_bytes;
};

static double read_seconds(clockid_t clock) {
    struct timespec now;
    if (clock_gettime(clock, &now)) abort();
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static int descend(struct spinner *spinner, const char *top) {
    volatile char locals[LOCAL_BYTES];
    locals[0] = 0;
    if (top - (const char *)locals < spinner->stack_bytes) return descend(spinner, top) + locals[0];
    for (double last = read_seconds(CLOCK_MONOTONIC), end = last + spinner->seconds; last < end;) {
        double now = read_seconds(CLOCK_MONOTONIC), gap = now - last;
        last = now;
        if (gap < shortest_gap_seconds) continue;
        spinner->gap_seconds += gap;
        if (gap < longest_short_gap_seconds) spinner->short_gap_seconds += gap;
    }
    return 0;
}

static void *spin(void *spinner) {
    descend(spinner, __builtin_frame_address(0));
    return NULL;
}

static void *park(void *unused) {
    pause();
    return unused;
}

int main(int count, char **words) {
    static struct spinner spinners[MAX_BUSY], warming;
    int busy_count = count == 5 ? atoi(words[3]) : 0;
    clockid_t parent_clock;
    if (busy_count < 1 || busy_count > MAX_BUSY || clock_getcpuclockid(getppid(), &parent_clock))
        return 2;
    double seconds = atof(words[1]);
    warming.stack_bytes = atol(words[2]);
    for (int i = 0; i < busy_count; i++) {
        spinners[i].seconds = seconds;
        spinners[i].stack_bytes = warming.stack_bytes;
    }
    for (int i = atoi(words[4]); i > 0; i--)
        if (pthread_create(&(pthread_t){0}, NULL, park, NULL)) return 1;
    /* The recorder gets over the start, and sees the code for the first time. */
    warming.seconds = atoi(words[4]) ? crowded_warming_seconds : warming_seconds;
    spin(&warming);
    double parent_seconds = read_seconds(parent_clock), gaps = 0, short_gaps = 0;
    for (int i = 1; i < busy_count; i++)
        if (pthread_create(&spinners[i].thread, NULL, spin, &spinners[i])) return 1;
    spin(&spinners[0]);
    for (int i = 0; i < busy_count; i++) {
        if (i) pthread_join(spinners[i].thread, NULL);
        gaps += spinners[i].gap_seconds / busy_count;
        short_gaps += spinners[i].short_gap_seconds / busy_count;
    }
    printf("%f %f %f %f\n", seconds, gaps, short_gaps, read_seconds(parent_clock) - parent_seconds);
    return 0;
}

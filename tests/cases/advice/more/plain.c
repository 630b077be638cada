/* More programs for the advice rules, in C. A comment gives a case's only rule on the line that
 * gets it, or a rule that it must not get. A case whose name starts with quiet_ gets no advice.
 * The arguments are a case and its milliseconds. */
#define _GNU_SOURCE
#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CASE __attribute__((noinline)) void
#define APART __attribute__((noinline))
#ifdef __aarch64__
#define RELAX() __asm__ volatile("yield")
#else
#define RELAX() __builtin_ia32_pause()
#endif
#define USE(x) __asm__ volatile("" : : "g"(x) : "memory")
enum { N = 4096 };
float xs[N], ys[N], zs[N];
double ds[N], es[N], grid[256][256], other[256][256], product[256][256];
int ints[N], outs[N];
char text[60000];
int size = N, modulus = 1009;
double budget;
double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}
#define AGAIN(n) for (int again = 0; again < (n); again++)
void threads(void *(*run)(void *), int count) {
    pthread_t ids[8];
    for (long i = 0; i < count; i++) pthread_create(&ids[i], NULL, run, (void *)i);
    for (int i = 0; i < count; i++) pthread_join(ids[i], NULL);
}

static double square(double x) { return x * x; }
static double wiggle(double x) {
    for (int i = 0; i < 60; i++) x = x * 0.5 + 1 / (x + 2);
    return x;
}
double (*volatile chosen)(double);
APART double integrate(double (*f)(double), int steps) {
    double sum = 0;
    for (int i = 0; i < steps; i++)
        sum += f(i * 1e-6); // integrating indirect-call
    return sum;
}
CASE integrating(void) { chosen = square; ds[0] = integrate(chosen, 1000000); }
CASE heavy_callback(void) { chosen = wiggle; ds[0] = integrate(chosen, 10000); } // heavy_callback not indirect-call
double (*steps[])(double) = {square, wiggle, square, square, square, square, square, square};
CASE mixed_targets(void) { // mixed_targets not indirect-call
    AGAIN(10000) ds[again % N] = steps[again % 8](again);
}
static int add(int a, int b) { return a + b; }
static int sub(int a, int b) { return a - b; }
static int flip(int a, int b) { return a ^ b; }
int (*operations[])(int, int) = {add, sub, flip};
CASE dispatching(void) {
    int value = 0;
    AGAIN(100) for (int i = 0; i < size; i++)
        value = operations[outs[i]](value, ints[i]); // dispatching indirect-call
    USE(value);
}
struct image { int width; int *pixels; };
APART int pixel_at(const struct image *image, int x, int y) { return image->pixels[y * image->width + x]; }
struct image picture = {64, ints};
CASE getting(void) {
    long sum = 0;
    AGAIN(100) for (int y = 0; y < size / 64; y++)
        for (int x = 0; x < picture.width; x++) {
            sum += pixel_at(&picture, x, y); // getting tiny-callee
            USE(sum);
        }
}
APART int clamp(int v, int low, int high) { return v < low ? low : v > high ? high : v; }
CASE clamping(void) {
    AGAIN(100) for (int i = 0; i < size; i++)
        outs[i] = clamp(ints[i], outs[i], modulus); // clamping tiny-callee
}
CASE norm(void) {
    AGAIN(100) {
        double sum = 0;
        for (int i = 0; i < size; i++) {
            double d = ds[i] - es[i];
            sum += d * d; // norm scalar-loop
        }
        USE(sum);
    }
}
APART float dot(const float *a, const float *b, int n) {
    float s = 0;
    for (int i = 0; i < n; i++) s += a[i] * b[i]; // dotting scalar-loop
    return s;
}
CASE dotting(void) { AGAIN(100) { USE(xs); zs[0] = dot(xs, ys, size); } }
CASE multiplying(void) {
    for (int i = 0; i < size / 16; i++)
        for (int j = 0; j < size / 16; j++) {
            double sum = 0;
            for (int k = 0; k < size / 16; k++)
                sum += grid[i][k] * other[k][j * 7 % 256]; // multiplying scalar-loop
            product[i][j] = sum;
        }
}
CASE sines(void) {
    AGAIN(20) for (int i = 0; i < size; i++)
        es[i] = sin(ds[i]) * 2; // sines scalar-loop
}
CASE quiet_vectors(void) {
    AGAIN(1000) { for (int i = 0; i < N; i++) zs[i] = xs[i] * 2 + ys[i]; USE(zs); }
}
CASE quiet_filter(void) {
    float y = 0;
    AGAIN(100) for (int i = 0; i < size; i++) zs[i] = y = y * 0.9f + xs[i];
}
CASE quiet_kahan(void) {
    double sum = 0, lost = 0;
    AGAIN(100) for (int i = 0; i < size; i++) {
        double y = ds[i] - lost, t = sum + y;
        lost = (t - sum) - y;
        sum = t;
    }
    es[0] = sum;
}
CASE quiet_mandelbrot(void) {
    for (int p = 0; p < 2000; p++) {
        double x = 0, y = 0, c = p * -0.0005;
        int n = 0;
        for (; n < 500 && x * x + y * y < 4; n++) {
            double t = x * x - y * y + c;
            y = 2 * x * y + 0.1;
            x = t;
        }
        outs[p] = n;
    }
}
CASE quiet_partial_sums(void) {
    AGAIN(100) {
        float part[8] = {0};
        for (int i = 0; i < size; i += 8)
            for (int k = 0; k < 8; k++) part[k] += xs[i + k] * ys[i + k];
        memcpy(zs, part, sizeof part);
        USE(zs);
    }
}
CASE hashing(void) {
    unsigned long h = 1;
    AGAIN(50) for (int i = 0; i < size; i++) {
        h = h * 31 + ints[i];
        h %= modulus; // hashing slow-instruction
        outs[i] = h;
    }
}
CASE primes(void) {
    int count = 0;
    for (int n = 2; n < size * 10; n++) {
        int prime = 1;
        for (int d = 2; d * d <= n; d++)
            if (n % d == 0) { // primes slow-instruction
                prime = 0;
                break;
            }
        count += prime;
    }
    USE(count);
}
CASE quiet_constant_divisor(void) {
    unsigned long h = 1;
    AGAIN(50) for (int i = 0; i < size; i++) outs[i] = h = (h * 31 + ints[i]) % 1009;
}
atomic_long hits;
CASE tallying(void) {
    AGAIN(50) for (int i = 0; i < size; i++)
        if (ints[i] >= 0)
            atomic_fetch_add(&hits, 1); // tallying slow-instruction
}
struct node { struct node *next; long value; };
CASE listing(void) {
    struct node *head = NULL;
    for (int i = 0; i < 20000; i++) {
        struct node *node = malloc(sizeof *node); // listing allocation
        *node = (struct node){head, i};
        head = node;
    }
    USE(head);
    while (head) {
        struct node *next = head->next;
        free(head);
        head = next;
    }
}
CASE duplicating(void) {
    AGAIN(50000) {
        char *copy = strdup(text + sizeof text - 20); // duplicating allocation
        USE(copy);
        free(copy);
    }
}
CASE framing(void) {
    AGAIN(1) {
        char *frame = malloc(40 << 20);
        memset(frame, 1, 40 << 20); // framing allocation
        USE(frame);
        free(frame);
    }
}
CASE quiet_rare_malloc(void) {
    AGAIN(50) {
        unsigned *p = malloc(N * 4), h = 1;
        for (int i = 0; i < N; i++) p[i] = h = h * 33 ^ h >> 3;
        USE(p);
        free(p);
    }
}
CASE lowering(void) {
    for (size_t i = 0; i < strlen(text); i++) // lowering rescan
        text[i] = tolower(text[i]);
}
CASE joining(void) {
    static char out[200000];
    out[0] = 0;
    for (int i = 0; i < 10000; i++) {
        strcat(out, text + sizeof text - 12); // joining rescan
        USE(out);
    }
}
CASE dequeuing(void) {
    for (int left = size; left > 1; left--) {
        USE(outs[0]);
        memmove(outs, outs + 1, (left - 1) * sizeof *outs); // dequeuing rescan
    }
}
char *documents[256];
CASE quiet_long_documents(void) {
    for (int i = 0; i < 256; i++) {
        if (!documents[i]) documents[i] = strdup(text);
        USE(strlen(documents[i]));
    }
}
CASE quiet_lines(void) {
    static char lines[1 << 20];
    for (int i = 4000; i < 1 << 20; i += 4000) lines[i] = '\n';
    AGAIN(20) for (char *at = lines; (at = memchr(at, '\n', lines + sizeof lines - at)); at++) USE(at);
}
CASE quiet_blitting(void) {
    AGAIN(20) for (int row = 0; row < 255; row++) {
        memmove(product[row], grid[row], size / 2);
        USE(product);
    }
}
CASE bytewise(void) {
    int file = open("/proc/self/exe", O_RDONLY), lines = 0;
    char c;
    while (read(file, &c, 1) == 1) // bytewise small-io
        lines += c == '\n';
    USE(lines);
    close(file);
}
CASE logging(void) {
    FILE *log = fopen("log.txt", "w");
    for (int i = 0; i < 10000; i++) {
        fprintf(log, "step %d\n", i);
        fflush(log); // logging small-io
    }
    fclose(log);
}
CASE journal(void) {
    int file = open("log.txt", O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < 30; i++) {
        USE(write(file, text, 100));
        fdatasync(file); // journal small-io
    }
    close(file);
}
CASE quiet_buffered(void) {
    FILE *log = fopen("/dev/null", "w");
    for (int i = 0; i < 10000; i++) fprintf(log, "step %d\n", i);
    fclose(log);
}
pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_spinlock_t spin;
atomic_flag flag = ATOMIC_FLAG_INIT;
atomic_int taken, ready;
APART void work(int n) { unsigned h = 1; AGAIN(n) { h = h * 33 ^ h >> 3; USE(h); } }
void *queuer(void *unused) {
    AGAIN(300) {
        pthread_mutex_lock(&table_lock); // queuing contention
        work(100000);
        pthread_mutex_unlock(&table_lock);
    }
    return unused;
}
CASE queuing(void) { threads(queuer, 4); }
void *spinner(void *unused) {
    AGAIN(300) {
        pthread_spin_lock(&spin); // spinning contention
        work(50000);
        pthread_spin_unlock(&spin);
    }
    return unused;
}
CASE spinning(void) { pthread_spin_init(&spin, 0); threads(spinner, 3); }
void *flagger(void *unused) {
    AGAIN(300) {
        while (atomic_flag_test_and_set(&flag)) {} // flagging contention
        work(50000);
        atomic_flag_clear(&flag);
    }
    return unused;
}
CASE flagging(void) { threads(flagger, 3); }
void *peeker(void *unused) {
    AGAIN(300) {
        while (atomic_exchange(&taken, 1))
            while (atomic_load(&taken)) RELAX(); // peeking contention
        work(50000);
        atomic_store(&taken, 0);
    }
    return unused;
}
CASE peeking(void) { threads(peeker, 3); }
CASE lone_spin(void) { // lone_spin not contention
    pthread_spin_init(&spin, 0);
    AGAIN(100000) {
        pthread_spin_lock(&spin);
        outs[0]++;
        pthread_spin_unlock(&spin);
    }
}
CASE lone_flag(void) { // lone_flag not contention
    AGAIN(100000) {
        while (atomic_flag_test_and_set(&flag)) {}
        outs[0]++;
        atomic_flag_clear(&flag);
    }
}
void *raiser(void *unused) {
    AGAIN(1000000) {
        long seen = atomic_load(&hits);
        while (!atomic_compare_exchange_weak(&hits, &seen, seen + 3)) {}
    }
    return unused;
}
CASE lock_free(void) { threads(raiser, 2); } // lock_free not contention
void *producer(void *which) {
    if (which) {
        work(200000000);
        ready = 1;
    }
    while (!ready)
        usleep(1000); // watching polling
    return NULL;
}
CASE watching(void) { ready = 0; threads(producer, 2); }
void *starer(void *which) {
    if (which) {
        work(100000000);
        ready = 1;
    }
    while (!ready) {} // staring polling
    return NULL;
}
CASE staring(void) { ready = 0; threads(starer, 2); }
CASE quiet_serving(void) {
    int ends[2];
    USE(pipe(ends));
    for (double end = seconds(CLOCK_MONOTONIC) + 0.2; seconds(CLOCK_MONOTONIC) < end;)
        poll(&(struct pollfd){ends[0], POLLIN}, 1, 2);
    budget = 0;
}
CASE reaping(void) {
    pid_t child = fork();
    if (!child) { usleep(300000); _exit(0); }
    while (!waitpid(child, NULL, WNOHANG))
        nanosleep(&(struct timespec){0, 500000}, NULL); // reaping polling
    budget = 0;
}
CASE selecting(void) {
    for (double end = seconds(CLOCK_MONOTONIC) + 0.3; access("absent", F_OK) && seconds(CLOCK_MONOTONIC) < end;)
        select(0, NULL, NULL, NULL, &(struct timeval){0, 1000}); // selecting polling
    budget = 0;
}
CASE quiet_ticking(void) {
    AGAIN(20) { work(1000); usleep(30000); }
    budget = 0;
}

int main(int argc, char **argv) {
    for (int i = 0; i < N; i++) ds[i] = xs[i] = ys[i] = ints[i] = i % 97 + 1, outs[i] = i % 3;
    memset(text, 'A', sizeof text - 1);
    void (*run)(void) = dlsym(RTLD_DEFAULT, argv[1]);
    budget = atof(argv[argc - 1]) / 1000;
    double start = seconds(CLOCK_MONOTONIC);
    do run();
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < budget && seconds(CLOCK_MONOTONIC) < start + 20 * budget);
}

/* calls MODE: makes a known number of calls in one of the ways that counting has to survive. It
 * checks its own results, and prints what only it can know. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), exit(1)))
#ifndef FEWER
#define FEWER 1 /* For an emulator: so many times fewer calls, and signals. */
#endif
#define INTERVAL_US (100 * FEWER)

static volatile long sink;
static char *self;

KEPT long leaf(long x) { return x + ++sink; }
KEPT static void hidden(void) { sink++; }
KEPT long many(long a, long b, long c, long d, long e, long f, long g, long h, double x) {
    return a + b + c + d + e + f + g * h + (long)x + sink * 0;
}
KEPT long recurse(int depth) {
    volatile long sum = depth ? recurse(depth - 1) + recurse(depth - 1) : 1;
    return sum;
}
KEPT void nap(int microseconds) { usleep(microseconds); }
static inline __attribute__((always_inline)) void folded(void) { sink += 3; }
KEPT void *who_called(void) { sink++; return __builtin_return_address(0); }
KEPT int depth_here(void) { void *frames[64]; return backtrace(frames, 64) + sink * 0; }

KEPT void first_caller(void) { for (int i = 0; i < 700; i++) sink += leaf(i); /* FIRST */ }
KEPT void second_caller(void) { for (int i = 0; i < 300; i++) sink += leaf(i); /* SECOND */ }

/* Code that compilers make only now and then. */
long tiny(long), loop_at_entry(long), pong(long), ping(long), starts_with_call(long);
__asm__(".text\n"
        ".macro function name\n.globl \\name\n.type \\name, @function\n\\name: .cfi_startproc\n.endm\n"
        ".macro finish name\n.cfi_endproc\n.size \\name, . - \\name\n.endm\n"
#ifdef __aarch64__
        "function tiny\n ret\n finish tiny\n"
        "function loop_at_entry\n subs x0, x0, 1\n b.ne loop_at_entry\n mov x0, 7\n ret\n finish loop_at_entry\n"
        "function ping\n subs x0, x0, 1\n b.ne pong\n ret\n finish ping\n"
        "function pong\n b ping\n finish pong\n"
        "function starts_with_call\n str x30, [sp, -16]!\n .cfi_adjust_cfa_offset 16\n .cfi_offset x30, -16\n"
        " bl tiny\n ldr x30, [sp], 16\n .cfi_adjust_cfa_offset -16\n .cfi_restore x30\n ret\n"
        " finish starts_with_call\n");
#else
        "function tiny\n mov %rdi, %rax\n ret\n finish tiny\n"
        "function loop_at_entry\n dec %rdi\n jnz loop_at_entry\n mov $7, %eax\n ret\n finish loop_at_entry\n"
        "function ping\n xor %eax, %eax\n sub $1, %rdi\n jnz pong\n ret\n finish ping\n"
        "function pong\n xchg %rsi, %rdx\n xchg %rsi, %rdx\n jmp ping\n finish pong\n"
        "function starts_with_call\n push %rax\n .cfi_adjust_cfa_offset 8\n call tiny\n pop %rcx\n"
        " .cfi_adjust_cfa_offset -8\n ret\n finish starts_with_call\n");
#endif

static void plain(void) {
    size_t (*volatile length)(const char *) = strlen;
    first_caller();
    second_caller();
    for (int i = 0; i < 50; i++) {
        hidden();
        folded();
        CHECK(many(1, 2, 3, 4, 5, 6, 7, i, 2.5) == 23 + 7 * i);
        CHECK(length(self) == strlen(self + sink * 0));
        CHECK(tiny(i) == i && starts_with_call(i) == i && loop_at_entry(9) == 7);
    }
    CHECK(recurse(9) == 512 && ping(2000000 / FEWER) == 0);
    CHECK((size_t)((char *)who_called() - (char *)plain) + 8192 < 16384);
    printf("%d\n", depth_here());
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static jmp_buf target;
KEPT void jumper(int depth) { if (depth) jumper(depth - 1); else if (sink * 0 == 0) longjmp(target, 1); sink++; }

/* Prints how long the naps took, and then the jumps. */
static void timed(void) {
    double start = now();
    for (int i = 0; i < 5; i++) nap(20000);
    printf("%.0f ", now() - start);
    start = now();
    for (volatile int i = 0; i < 100; i++)
        if (!setjmp(target)) jumper(4);
    printf("%.0f\n", now() - start);
    usleep(100000);
    first_caller();
}

static void *work(void *count) {
    pthread_setname_np(pthread_self(), "worker");
    for (long i = 0; i < (long)count; i++) leaf(i);
    return NULL;
}

static void *quit(void *unused) { leaf(0); pthread_exit(unused); }

static void threads(void) {
    pthread_t all[4];
    for (int i = 0; i < 4; i++) pthread_create(&all[i], NULL, work, (void *)(250000 / FEWER));
    for (int i = 0; i < 4; i++) pthread_join(all[i], NULL);
    for (int i = 0; i < 100; i++) pthread_create(all, NULL, quit, NULL), pthread_join(*all, NULL);
}

static volatile long handled;
static void handler(int number) { handled++; leaf(number); }

static void signals(void) {
    long made = 0;
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, INTERVAL_US}, {0, INTERVAL_US}}, NULL);
    for (; handled < 500; made++) leaf(made);
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", made + handled);
}

KEPT pid_t forker(void) { pid_t pid = fork(); sink++; return pid; }

static void family(void) {
    char *again[] = {self, "once", NULL};
    int status;
    pid_t pid;
    second_caller();
    if (!forker()) second_caller(), _exit(0);
    if (!fork()) execl("/nonexistent", "x", NULL), second_caller(), execv(self, again), _exit(1);
    CHECK(!posix_spawn(&pid, self, NULL, NULL, again, environ));
    if (!vfork()) execv(self, again), _exit(1);
    while (wait(&status) > 0) CHECK(!status);
    execv(self, again);
}

static ucontext_t home, away;
KEPT void yield(ucontext_t *from, ucontext_t *to) { swapcontext(from, to); sink++; }
static void fiber(void) { for (;;) leaf(1), yield(&away, &home); }

static void fibers(void) {
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    makecontext(&away, fiber, 0);
    for (int i = 0; i < 100; i++) yield(&home, &away);
}

static void load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    long (*plugged)(long) = (long (*)(long))dlsym(library, "plugged");
    for (int i = 0; i < 10; i++) CHECK(plugged(i) == 3 * i);
    dlclose(library);
}

KEPT void spin_inner(void) { for (int i = 0; i < 30; i++) leaf(i); }
KEPT void spin_outer(void) { spin_inner(); sink++; }

static void *spin_for_ever(void *unused) { for (;;) spin_outer(), usleep(50); return unused; }

/* For each byte of input: makes calls, loads a library, runs a program, and answers. */
KEPT void serve(char *library) {
    pthread_t thread;
    char byte;
    pthread_create(&thread, NULL, spin_for_ever, NULL);
    CHECK(write(1, "\n", 1) == 1);
    while (poll(&(struct pollfd){0, POLLIN}, 1, -1) == 1 && read(0, &byte, 1) == 1) {
        for (int i = 0; i < 100; i++) hidden();
        load(library);
        CHECK(system("exit 3") == 3 << 8 && write(1, "\n", 1) == 1);
    }
    CHECK(errno != EINTR);
}

int main(int count, char **words) {
    const char *mode = words[1];
    self = words[0];
    if (!strcmp(mode, "plain")) plain();
    if (!strcmp(mode, "timed")) timed();
    if (!strcmp(mode, "threads")) threads();
    if (!strcmp(mode, "signals")) signals();
    if (!strcmp(mode, "family")) family();
    if (!strcmp(mode, "once")) first_caller();
    if (!strcmp(mode, "fibers")) fibers();
    if (!strcmp(mode, "load")) for (int i = 0; i < 3; i++) load(words[2]);
    if (!strcmp(mode, "spin")) for (double end = now() + 4e8; now() < end;) spin_outer();
    if (!strcmp(mode, "serve")) serve(words[2]);
    return count < 2;
}

/* calls_hazards MODE: does something that patched code could get wrong, and checks the result. */
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <execinfo.h>
#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT extern "C" __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), exit(1)))
#ifndef FEWER
#define FEWER 1 /* For an emulator: so many times fewer signals. */
#endif
#define INTERVAL_US (100 * FEWER)

static volatile long sink;

/* Each adds up its bytes, and comes back to its first instructions by a computed jump alone: through
 * a table of distances, through a table of addresses, and through an address that it works out. */
extern "C" long by_distances(const char *), by_addresses(const char *), by_label(const char *),
    to_entry(const char *, long);
__asm__(".text\n"
        ".macro function name\n.globl \\name\n.type \\name, @function\n\\name: .cfi_startproc\n.endm\n"
        ".macro finish name\n2: ret\n.cfi_endproc\n.size \\name, . - \\name\n.endm\n"
#ifdef __aarch64__
        ".macro step\n ldrb w2, [x0], 1\n add x1, x1, x2\n.endm\n"
        ".macro dispatch\n adrp x3, 3f\n add x3, x3, :lo12:3f\n ldrb w2, [x3, w2, uxtw]\n adr x3, 4f\n"
        " add x2, x3, w2, sxtb 2\n br x2\n4: mov x0, x1\n"
        " .pushsection .rodata\n3: .byte 0, (1b - 4b) / 4\n.popsection\n.endm\n"
        "function by_distances\n mov x1, 0\n1: step\n dispatch\n finish by_distances\n"
        "function to_entry\n1: step\n dispatch\n finish to_entry\n"
        "function by_addresses\n mov x1, 0\n1: step\n adrp x3, 3f\n add x3, x3, :lo12:3f\n"
        " ldr x2, [x3, x2, lsl 3]\n br x2\n4: mov x0, x1\n"
        " .pushsection .data\n.balign 8\n3: .quad 4b, 1b\n.popsection\n finish by_addresses\n"
        "function by_label\n mov x1, 0\n1: step\n adr x3, 1b\n cbz w2, 4f\n br x3\n4: mov x0, x1\n"
        " finish by_label\n");
#else
        ".macro step\n movzbl (%rdi), %ecx\n inc %rdi\n add %rcx, %rax\n.endm\n"
        ".macro dispatch\n lea 3f(%rip), %rdx\n movslq (%rdx,%rcx,4), %rcx\n add %rdx, %rcx\n jmp *%rcx\n"
        " .pushsection .rodata\n.balign 4\n3: .long 2f - 3b, 1b - 3b\n.popsection\n.endm\n"
        "function by_distances\n xor %eax, %eax\n1: step\n dispatch\n finish by_distances\n"
        "function to_entry\n1: mov %rsi, %rax\n step\n mov %rax, %rsi\n dispatch\n finish to_entry\n"
        "function by_addresses\n xor %eax, %eax\n1: step\n lea 3f(%rip), %rdx\n jmp *(%rdx,%rcx,8)\n"
        " .pushsection .data\n.balign 8\n3: .quad 2f, 1b\n.popsection\n finish by_addresses\n"
        "function by_label\n xor %eax, %eax\n1: step\n lea 1b(%rip), %rdx\n jrcxz 2f\n jmp *%rdx\n"
        " finish by_label\n");
#endif

static void tables() {
    for (int i = 0; i < 10; i++)
        CHECK(by_distances("\1\1\1") + by_addresses("\1\1") + by_label("\1") +
                  to_entry("\1\1\1\1", 0) == 10);
}

KEPT void inner() { sink++; }
KEPT void middle() { inner(), sink++; }
KEPT void outer() { middle(), sink++; }

/* A crash reporter, or a profiler within the program, unwinds from any instruction. */
static volatile long traces, short_traces;
static void *root;

static void trace(int) {
    void *frames[64];
    short_traces += frames[backtrace(frames, 64) - 1] != root;
    traces++;
}

static void interrupted() {
    void *frames[64];
    root = frames[backtrace(frames, 64) - 1];
    signal(SIGALRM, trace);
    itimerval often = {{0, INTERVAL_US}, {0, INTERVAL_US}};
    setitimer(ITIMER_REAL, &often, nullptr);
    while (traces < 3000 / FEWER) outer();
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", short_traces);
}

struct Guard {
    ~Guard() { sink += 1000; }
};

KEPT void waits(int *ends) {
    Guard guard;
    char byte;
    CHECK(write(ends[1], "x", 1) == 1 && read(ends[2], &byte, 1) < 0);
}

KEPT void *victim(void *ends) {
    Guard guard;
    waits(static_cast<int *>(ends));
    return nullptr;
}

static void cancelled() {
    int ends[4];
    CHECK(!pipe(ends) && !pipe(ends + 2));
    for (int i = 0; i < 50; i++) {
        pthread_t thread;
        void *result;
        char byte;
        CHECK(!pthread_create(&thread, nullptr, victim, ends) && read(ends[0], &byte, 1) == 1);
        CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result));
        CHECK(result == PTHREAD_CANCELED);
    }
    CHECK(sink == 100000);
}

/* Children die while they wait for the recorder at exec. */
static void killed() {
    itimerval soon = {{0, 0}, {0, 30}};
    for (int i = 0; i < 400; i++) {
        if (!fork())
            for (setitimer(ITIMER_REAL, &soon, nullptr);;) execl("/nonexistent", "x", nullptr);
        CHECK(wait(nullptr) > 0);
    }
    CHECK(!system("exit 0"));
}

KEPT void allocates() {
    for (int i = 0; i < 20000; i++) {
        void *volatile block = malloc(100 + i % 1000);
        block = realloc(block, 5000);
        free(block);
    }
    sink++;
}

int main(int, char **words) {
    if (!strcmp(words[1], "tables")) tables();
    if (!strcmp(words[1], "interrupted")) interrupted();
    if (!strcmp(words[1], "cancelled")) cancelled();
    if (!strcmp(words[1], "killed")) killed();
    if (!strcmp(words[1], "allocates")) allocates();
}

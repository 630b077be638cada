/* Allocates in many ways, and prints what each marked line allocated and what it left:
 * "NAME LINE ALLOCATED LIVE". The first argument chooses the scene, the second scales it. */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define NOTE(bytes, kept) note(__func__, __LINE__, bytes, kept)
/* Or the compiler may make one call of several that are alike. */
#define UNMERGED(call) do { asm volatile("# %0" : : "i"(__LINE__)); call; asm volatile("# %0" : : "i"(__LINE__)); } while (0)
#define ANONYMOUS(size) mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
enum { MB = 1 << 20 };

static struct { const char *name; _Atomic long allocated, live; } lines[300];
static __thread unsigned long seed = 1;
static void *volatile sink;
static long scale;

static void note(const char *name, int line, long allocated, long live) {
    lines[line].name = name;
    lines[line].allocated += allocated;
    lines[line].live += live;
}

static void tell(void) {
    for (int i = 0; i < 300; i++)
        if (lines[i].name) dprintf(1, "%s %d %ld %ld\n", lines[i].name, i, lines[i].allocated, lines[i].live);
    memset(lines, 0, sizeof lines);
}

static unsigned long draw(unsigned long below) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 33) % below;
}

/* Hides its callers from anything but a whole stack. */
APART static void *wrapper(size_t size) { return sink = malloc(size); }

APART static void family(void) {
    void *block;
    for (long i = 0; i < 100 * scale; i++) {
        sink = malloc(100); NOTE(100, 100);
        sink = calloc(10, 12); NOTE(120, 0); free(sink);
        sink = malloc(90); NOTE(90, 0);
        sink = realloc(sink, 200); NOTE(200, 200);
        if (!posix_memalign(&block, 64, 128)) NOTE(128, 128);
        sink = aligned_alloc(32, 96); NOTE(96, 96);
        sink = memalign(16, 80); NOTE(80, 0); free(sink);
        sink = strdup("a string that is long enough to have over five in a hundred of the bytes"); NOTE(73, 73);
    }
}

/* Much passes through a heap that stays small, while two lines leak slowly. */
APART static void churn(void) {
    for (long i = 0; i < 100000 * scale; i++) {
        size_t size = 16 + draw(400);
        unsigned long which = draw(100);
        if (which < 7) { UNMERGED(free(wrapper(size))); NOTE(size, 0); }
        else if (which < 30) { UNMERGED(free(wrapper(size))); NOTE(size, 0); }
        else { UNMERGED(free(wrapper(size))); NOTE(size, 0); }
        if (i % 500 == 0) { sink = malloc(size); NOTE(size, size); }
        if (i % 1000 == 0) { sink = malloc(40); NOTE(40, 40); }
    }
}

/* One call frees all but a few of its blocks. */
APART static void seldom_kept(unsigned long one_in) {
    for (long i = 0; i < 100000 * scale; i++) {
        int is_kept = !draw(one_in);
        void *block = sink = malloc(48); NOTE(48, is_kept ? 48 : 0);
        if (!is_kept) free(block);
        for (int j = 0; j < 100; j++) sink = (void *)draw(2);
    }
}

/* The same in requests of many sizes that overlap, through a function that a caller who keeps
 * nothing uses too. It ends without running any handler. */
APART static void seldom_kept_requests(void) {
    static void *open[200];
    for (long i = 0; i < 100000 * scale; i++) {
        size_t size = 32 + draw(100);
        int is_kept = !draw(500);
        void *block;
        UNMERGED(free(wrapper(size))); NOTE(size, 0);
        UNMERGED(block = wrapper(size)); NOTE(size, is_kept ? size : 0);
        if (is_kept) continue;
        void **place = &open[draw(200)];
        free(*place);
        *place = block;
    }
    for (int i = 0; i < 200; i++) free(open[i]);
    tell();
    _exit(0);
}

/* A peak in the middle, of which little is left. */
APART static void peak(void) {
    enum { COUNT = 100000 };
    static void *small[COUNT];
    sink = malloc(MB); NOTE(MB, MB);
    usleep(100000);
    for (int i = 0; i < COUNT; i++) { small[i] = malloc(100); NOTE(100, 0); }
    void *large = sink = malloc(30 * MB); NOTE(30 * MB, 0);
    usleep(100000);
    free(large);
    for (int i = 0; i < COUNT; i++) free(small[i]);
    for (int i = 0; i < 20; i++) { sink = malloc(4 * MB); NOTE(4 * MB, 0); free(sink); }
    usleep(100000);
}

APART static void mappings(void) {
    char *holed = ANONYMOUS(8 * MB); NOTE(8 * MB, 5 * MB);
    munmap(holed + MB, 2 * MB);
    munmap(holed + 7 * MB, MB);
    char *small = ANONYMOUS(2 * MB); NOTE(2 * MB, 0);
    sink = mremap(small, 2 * MB, 6 * MB, MREMAP_MAYMOVE); NOTE(6 * MB, 6 * MB);
    sink = mmap(NULL, 1000 * MB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sink = malloc(16 * MB); NOTE(16 * MB, 16 * MB);
}

static void *worker(void *unused) {
    for (long i = 0; i < 10000 * scale; i++) { sink = malloc(64); NOTE(64, 64); }
    void *block = malloc(scale * MB); NOTE(scale * MB, 0);
    return unused ? unused : block;
}

/* Threads whose blocks another frees, a child that closes all it can and frees what it inherited,
 * and a program after exec. */
APART static void family_tree(char *program) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, worker, NULL);
    for (int i = 0; i < 4; i++) {
        void *block;
        pthread_join(threads[i], &block);
        free(block);
    }
    void *inherited = sink = malloc(2 * scale * MB); NOTE(2 * scale * MB, 2 * scale * MB);
    tell();
    if (!fork()) {
        for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
        free(inherited);
        sink = malloc(3 * scale * MB); NOTE(3 * scale * MB, 0);
        tell();
        execl(program, program, "mappings", NULL);
    }
    wait(NULL);
}

APART static void descend(int depth) {
    volatile char frame[200];
    frame[0] = 0;
    if (depth) descend(depth - 1);
    else for (int i = 0; i < 50; i++) { sink = malloc(20000); NOTE(20000, 20000); }
    frame[1] = frame[0];
}

static void fiber(void) { sink = malloc(MB); NOTE(MB, MB); }

APART static void odd_stacks(void) {
    static char stack[65536];
    ucontext_t here, there;
    descend(3000);
    getcontext(&there);
    there.uc_stack = (stack_t){stack, 0, sizeof stack};
    there.uc_link = &here;
    makecontext(&there, fiber, 0);
    swapcontext(&here, &there);
}

int main(int count, char **words) {
    scale = count > 2 ? atol(words[2]) : 1;
    if (!strcmp(words[1], "family")) family();
    if (!strcmp(words[1], "churn")) churn();
    if (!strcmp(words[1], "seldom_kept")) seldom_kept(200);
    if (!strcmp(words[1], "hardly_kept")) seldom_kept(1000);
    if (!strcmp(words[1], "requests")) seldom_kept_requests();
    if (!strcmp(words[1], "peak")) peak();
    if (!strcmp(words[1], "mappings")) mappings();
    if (!strcmp(words[1], "family_tree")) family_tree(words[0]);
    if (!strcmp(words[1], "odd_stacks")) odd_stacks();
    if (!strcmp(words[1], "forever")) {
        while (access("stop", F_OK)) churn();
        for (int i = 0; i < 1000000; i++) { munmap(ANONYMOUS(4096), 4096); i += 2; }
    }
    tell();
}

/* patched MODE: does something that only ARM64's patches could get wrong, and checks the result. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), exit(1)))

long by_page(void), by_address(void), by_literal(void), if_zero(long), if_bit(long), padded(long),
    signing(long), keeps_all(void), holds_vectors(volatile int *until), passes_vectors(void);
double float_literal(void);
long stored = 11;

__asm__(".arch armv8.5-a+sve\n.text\n"
        ".macro function name\n.globl \\name\n.type \\name, @function\n\\name: .cfi_startproc\n.endm\n"
        ".macro finish name\n.cfi_endproc\n.size \\name, . - \\name\n.endm\n"
        /* Each starts with an instruction that depends on where it is. */
        "function by_page\n adrp x0, stored\n ldr x0, [x0, :lo12:stored]\n ret\n finish by_page\n"
        "function by_address\n adr x0, 1f\n ldr w0, [x0]\n ret\n finish by_address\n1: .word 12\n"
        "function by_literal\n ldrsw x0, 1f\n ret\n1: .word -13\n finish by_literal\n"
        "function float_literal\n ldr d0, 1f\n ret\n1: .double 1.5\n finish float_literal\n"
        "function if_zero\n cbz x0, 1f\n ret\n1: mov x0, 14\n ret\n finish if_zero\n"
        "function if_bit\n tbnz x0, 40, 1f\n ret\n1: mov x0, 15\n ret\n finish if_bit\n"
        /* These start with a landing pad, and the first loops to just after it. */
        "function padded\n bti c\n1: subs x0, x0, 1\n b.ne 1b\n mov x0, 16\n ret\n finish padded\n"
        "function signing\n paciasp\n add x0, x0, 1\n retaa\n finish signing\n"
        /* Values go in and out in x16, x17 and the carry flag. */
        "function adds_oddly\n adcs x16, x16, x17\n ret\n finish adds_oddly\n"
        "function keeps_all\n str x30, [sp, -16]!\n mov x16, -1\n mov x17, 5\n mov x15, 7\n cmp xzr, xzr\n"
        " bl adds_oddly\n adc x0, x16, x17\n add x0, x0, x15\n ldr x30, [sp], 16\n ret\n finish keeps_all\n"
        /* These give how many lanes have changed. */
        ".macro fill\n index z1.s, 1, 1\n ptrue p2.s\n.endm\n"
        "function lanes_lost\n index z2.s, 1, 1\n cmpeq p3.s, p2/z, z1.s, z2.s\n cntw x0\n decp x0, p3.s\n"
        " ret\n finish lanes_lost\n"
        "function passes_vectors\n fill\n b lanes_lost\n finish passes_vectors\n"
        "function holds_vectors\n fill\n1: ldr w1, [x0]\n cbz w1, 1b\n b lanes_lost\n finish holds_vectors\n");

static void moved(void) {
    for (int i = 0; i < 10; i++) {
        CHECK(passes_vectors() == 0);
        CHECK(by_page() == 11 && by_address() == 12 && by_literal() == -13 && float_literal() == 1.5);
        CHECK(if_zero(0) == 14 && if_zero(3) == 3 && if_bit(1L << 40) == 15 && if_bit(3) == 3);
        CHECK(padded(5) == 16 && signing(1) == 2 && keeps_all() == 18);
    }
}

KEPT double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static volatile int is_done;
static void finish(int number) { is_done = number; }

int main(int count, char **words) {
    if (!strcmp(words[1], "moved")) moved();
    /* The other two are attached to. This one prints how long it slept. */
    if (!strcmp(words[1], "sleeps")) {
        double start = now();
        CHECK(!nanosleep(&(struct timespec){atoi(words[2])}, NULL));
        printf("%.2f\n", now() - start);
    }
    /* A stop leaves the vectors alone, and so must the calls that dwell has it make. */
    if (!strcmp(words[1], "holds")) {
        signal(SIGTERM, finish);
        CHECK(holds_vectors(&is_done) == 0);
    }
    return count < 2;
}

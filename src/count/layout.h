/* What the recorder and the runtime in a counted program agree on.
 *
 * Each program has one arena, a memory file that the recorder and all the program's forks map. It
 * holds the runtime's code, the return stubs, the detours and the counters. The program can write
 * anything there, so the recorder checks every index that it reads. */
#pragma once

/* Offsets in the arena. The code and the stubs are mapped at the same offsets from the base. */
#define COUNT_STUBS_OFFSET 0x10000
#define COUNT_STUB_BYTES 32
#define COUNT_MAX_COUNTERS 0x80000
#define COUNT_DETOURS_OFFSET (COUNT_STUBS_OFFSET + COUNT_MAX_COUNTERS * COUNT_STUB_BYTES)
#define COUNT_SHARED_OFFSET (COUNT_DETOURS_OFFSET + 0x2000000)
/* Where in a stub the return address that it stands for is. */
#define COUNT_STUB_TARGET 24

/* An ARM64 detour pushes so much, and this instruction undoes that: ldp x16, x17, [sp], #32. */
#define COUNT_ARM64_PUSHED_BYTES 32
#define COUNT_ARM64_POP 0xa8c247f0
/* In the runtime's unwind data, what the recorder replaces by the address of the stubs. */
#define COUNT_ARM64_STUBS_BLANK 0xfdfeff6c6c657764

/* The largest that a kernel may have. */
#ifdef __aarch64__
#define COUNT_PAGE_BYTES 0x10000
#else
#define COUNT_PAGE_BYTES 0x1000
#endif

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stdint.h>

enum {
    COUNT_MAX_PROBES = 1 << 18,
    COUNT_MAX_MODULES = 4096,
    COUNT_MAILBOXES = 64,
};

#define COUNT_WHOLE_PAGES(size)                                                                    \
    (((size) + COUNT_PAGE_BYTES - 1) & ~(uint64_t)(COUNT_PAGE_BYTES - 1))
#define COUNT_NONE UINT32_MAX
#define COUNT_PASSED_ON (UINT64_C(1) << 63)

/* Functions that the runtime has to know of, whether or not they are counted. */
enum count_hook {
    COUNT_HOOK_NONE,
    COUNT_HOOK_LIBRARIES, /* The dynamic linker has changed its list. */
    COUNT_HOOK_EXEC,
    COUNT_HOOK_LONG_JUMP,
    COUNT_HOOK_RESOLVER, /* Of a counted ifunc. */
    COUNT_HOOK_PROFILE_ENTER,
    COUNT_HOOK_PROFILE_EXIT,
    COUNT_HOOK_GMON_ARC,
    COUNT_HOOK_AGENT, /* dwell's preloaded library takes a call, which it will pass on. */
    /* These hide or explain the stubs, and so are needed for as long as one may be on a stack. */
    COUNT_HOOK_FIND_OBJECT,
    COUNT_HOOK_LIST_OBJECTS,
    COUNT_HOOK_BACKTRACE,
};

enum count_probe_flag {
    COUNT_PROBE_COUNTS = 1 << 0,
    COUNT_PROBE_TIMES = 1 << 1,
    COUNT_PROBE_PART = 1 << 2, /* The rest of a function that the compiler split in two. */
};

/* One patched entry of one loaded file. */
struct count_probe {
    uint64_t entry;    /* What a pointer to the function holds. */
    uint64_t body;     /* Where the function goes on. */
    uint64_t thunk;    /* For a resolver, what it now returns. That has the next probe. */
    uint64_t unplaced; /* Calls that found no counter free. */
    uint32_t function; /* Equal for the copies of one function. */
    uint8_t flags, hook;
};

/* A link-time address in a file that the recorder has a plan for. */
struct count_place {
    uint64_t address;
    uint32_t plan; /* COUNT_NONE outside all of them. */
};

/* A stopwatch in one word, so that it is never seen half changed: twice the ticks so far, plus 1
 * while it runs, and then less twice the time at which it was started. */
typedef uint64_t count_watch;

static inline uint64_t count_watch_ticks(count_watch watch, uint64_t now) {
    return (watch & 1 ? watch + 2 * now - 1 : watch) / 2;
}

/* The calls of one function from one place in one thread. Times are in the CPU's ticks. */
struct count_counter {
    /* The key. */
    uint64_t from;
    /* For a tail call, the caller's probe plus 1. For a compiler's hook, its site. With
     * COUNT_PASSED_ON, the return address of the call that the preloaded library took. */
    uint64_t detail;
    uint32_t probe, tid, generation;

    uint32_t next;
    uint32_t owner; /* The counter whose `depth` is that of this function in this thread. */
    uint32_t depth;
    uint64_t calls;
    count_watch total, self;
    uint64_t first_entry, longest; /* The recorder clears these at each reading. */
    uint64_t last_entry, last_exit;
    uint64_t untimed; /* Calls whose return was not watched for. */
    uint64_t cut;     /* Calls found to be over, whose end was not seen. */

    struct count_place caller;
    struct count_place function, hook_site; /* Only for a compiler's hook. */
    uint32_t pid;
    uint32_t is_ready;
};

enum count_mail {
    COUNT_MAIL_NONE,
    COUNT_MAIL_ASKED,
    COUNT_MAIL_TAKEN,
    COUNT_MAIL_SYSTEM_CALL, /* The recorder wants the thread to make one, and go back to TAKEN. */
};

/* A thread that waits in a hook for the recorder. It is the recorder that frees the box, since the
 * thread may be killed, or jump out of a signal handler. */
struct count_mailbox {
    uint32_t state; /* enum count_mail. A futex. */
    uint32_t hook, pid, tid;
    /* A word on the thread's stack, by which the recorder knows that the ids mean that thread. The
     * box is that thread's for as long as it holds the word, and is free with 0. */
    uint64_t proof_address, proof;
    uint64_t call[7]; /* The number and the arguments. The result replaces the number. */
};

struct count_shared {
    /* A robust futex of the thread that serves the program, which the kernel marks when that ends.
     * From then on the runtime counts nothing and waits for nobody. */
    uint32_t server;
    uint32_t bell; /* A futex that changes with each request. */
    bool may_read_thread_pointer;
    bool has_scalable_vectors;           /* These two are for ARM64. */
    uint64_t random_bytes;               /* The address that AT_RANDOM gives. */
    _Alignas(64) uint32_t counter_count; /* Number 0 is not used. It may pass the limit. */
    struct count_mailbox mailboxes[COUNT_MAILBOXES];
    struct count_probe probes[COUNT_MAX_PROBES];
    _Alignas(64) struct count_counter counters[COUNT_MAX_COUNTERS];
};

struct count_module {
    uint64_t end; /* Of its code, or 0 in a free entry. Written last. */
    uint64_t start, bias;
    uint64_t detours, detour_bytes;
    uint32_t plan;
};

/* dwell's preloaded library. What it imports, it calls for its own work. */
struct count_agent {
    uint64_t imports, imports_end;
    uint64_t code, code_bytes;
};

/* Each process's own, which a fork copies. Only the recorder writes it. */
struct count_modules {
    uint32_t count;
    uint32_t generation; /* Changes when an address may come to mean something else. */
    struct count_agent agent;
    struct count_module items[COUNT_MAX_MODULES];
};

/* Offsets from the base in a process: the whole arena again but writable, the modules, and the
 * state of the threads, which a fork starts without. */
#define COUNT_ARENA_BYTES COUNT_WHOLE_PAGES(COUNT_SHARED_OFFSET + sizeof(struct count_shared))
#define COUNT_VIEW_OFFSET COUNT_DETOURS_OFFSET
#define COUNT_MODULES_OFFSET (COUNT_VIEW_OFFSET + COUNT_ARENA_BYTES)
#define COUNT_THREADS_OFFSET COUNT_WHOLE_PAGES(COUNT_MODULES_OFFSET + sizeof(struct count_modules))
#define COUNT_THREADS_BYTES (40 << 20)
#define COUNT_SPAN_BYTES (COUNT_THREADS_OFFSET + COUNT_THREADS_BYTES)

#endif

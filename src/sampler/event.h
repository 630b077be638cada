/* What every sampler reports. Each thread's events come in order of time, and pointers in them are
 * valid only while the sink handles them. A thread's first event is its start. */
#pragma once

#include "base/clock.h"
#include "base/cpu.h"
#include "base/stack_view.h"

#include <sys/types.h>

/* A sampler with exact times keeps missing ticks back this long, in case the CPU turns out to have
 * stood still. This also bounds what such a stall can take from a system call just before it. */
#define EVENT_LONGEST_STALL_NS (100 * MILLISECOND_NS)

/* In mean periods of running time: a longer gap between two ticks means that some did not come. */
enum { EVENT_TICK_GAP_PERIODS = 3 };

enum event_kind {
    EVENT_START, /* Of a thread, and of its process if that is new. */
    EVENT_END,
    EVENT_NAME,
    EVENT_UNMAP_ALL, /* The process has called exec, or its mappings are about to be listed. */
    EVENT_MAP,       /* Executable memory, which replaces whatever was there. */
    EVENT_ACTIVITY,
    EVENT_TICK,  /* A sample of a running thread. */
    EVENT_LOOK,  /* The stack of a blocked thread, for the wait that it is in. */
    EVENT_MISS,  /* The wait that it is in would have had a look, had the recorder been on time. */
    EVENT_CAUSE, /* A stack that is known to account for some of the ticks in the kernel that had
                    none. */
    EVENT_COUNT, /* A sample of one of the counters that were asked for. */
    EVENT_RUN_DELAY, /* A reading of how long the thread has waited for a CPU in all. */
    EVENT_IO,        /* A reading of how much it has read and written in all. */
    EVENT_LOSS,      /* Not of any one thread, and nor is a note. */
    EVENT_NOTE,
};

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_RUNNABLE,
    ACTIVITY_BLOCKED,
    ACTIVITY_LOST,   /* The records that would tell were lost. */
    ACTIVITY_HIDDEN, /* The process may not be inspected. */
};

enum wait_reason {
    WAIT_SLEEP,
    WAIT_LOCK,
    WAIT_FILE,
    WAIT_PIPE,
    WAIT_SOCKET,
    WAIT_TERMINAL,
    WAIT_POLL,
    WAIT_CHILD,
    WAIT_PAGE_FAULT,
    WAIT_OTHER,
};

enum tick_kind {
    TICK_USER,
    TICK_SYSTEM, /* Without a stack if the kernel kept it back. */
    TICK_LOST,   /* Never has a stack. */
};

enum io_direction { IO_READ, IO_WRITE, IO_DIRECTION_COUNT };

struct io_total {
    uint64_t bytes, calls;
};

enum trust {
    TRUST_NONE,     /* The stack changed under the reader. Drop the event. */
    TRUST_INFERRED, /* Its outer part was read after the thread had run on. */
    TRUST_CERTAIN,
};

/* Where a walk has been, for a sampler that has to ask whether the mappings still hold. */
struct stack_walk {
    const uint64_t *code_addresses; /* At least one in each mapping that it used. */
    size_t count;
    bool complete;
    uint64_t outermost_address; /* The stack pointer of the last frame. */
    bool
        needs_stillness; /* Part of the stack is in other memory, which is read as the walk ends. */
};

struct event_stack {
    const struct cpu *cpu; /* NULL if the thread has no user-space side. */
    struct registers registers;
    struct stack_view *view;
    const uint64_t *kernel_frames; /* Innermost first. */
    size_t kernel_frame_count;
    bool is_held; /* The thread is stopped at this stack now, which is after the event's time. */
    bool wants_code_addresses; /* In the walk that it confirms. */
    bool is_still;             /* The thread does not run before `confirm`, or that will say so. */
    bool will_be_still;        /* Set by `confirm`: from now on it is stopped for its ticks. */
    uint64_t stayed_ns; /* Set by `confirm`: how long it ran on at this stack after the tick. */
    /* Unless NULL, the sink calls this once, as soon as it has done with `view`. */
    enum trust (*confirm)(struct event_stack *stack, const struct stack_walk *walk);
    const struct wait_target *target; /* Of a look, or NULL. */
};

struct event_map {
    uint64_t start, end, file_offset;
    const char *path;        /* Empty for anonymous memory. */
    const uint8_t *build_id; /* The file is known by this if there is one, or else by its inode. */
    size_t build_id_size;
    uint64_t inode;
};

struct event {
    enum event_kind kind;
    uint64_t time_ns;
    pid_t pid, tid;
    union {
        struct {
            pid_t parent_tid; /* 0 if not known. Its mappings and name are inherited. */
            enum activity activity;
        } start;
        const char *name;
        struct event_map map;
        enum activity activity;
        struct {
            enum tick_kind kind;
            struct event_stack *stack;
            /* How much of the thread's running time ago it fell. With a stack, the thread has been
             * there ever since. */
            uint64_t late_ns;
            bool was_waiting; /* For a CPU, so this is no fair sample of its running time. */
        } tick;
        struct {
            enum wait_reason reason;
            struct event_stack *stack; /* NULL if the process may not be inspected. */
        } look;
        struct {
            struct event_stack *stack;
            uint64_t claim_ns; /* About how much time it stands for. */
        } cause;
        struct {
            struct event_stack *stack;
            uint32_t counter;
            uint64_t weight;
            bool in_kernel;
        } count;
        uint64_t run_delay_ns;
        struct io_total io[IO_DIRECTION_COUNT];
        struct {
            uint64_t samples, other_records;
        } loss;
        const char *note;
    };
};

struct event_sink {
    void (*handle)(struct event_sink *sink, const struct event *event);
};

static inline void event_send(struct event_sink *sink, struct event event) {
    sink->handle(sink, &event);
}

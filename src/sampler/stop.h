/* Stops one running thread for a moment with ptrace, to read its registers and stack.
 *
 * The thread is traced only from the request to the release, so that debuggers, sanitizers and
 * setuid programs find it untraced. If the recorder dies in between, the kernel lets it go. */
#pragma once

#include "sampler/event.h"
#include "sampler/thread_files.h"

#include <sys/user.h>

#define STOP_LOST_ARGUMENT UINT64_MAX

enum stop_state {
    STOP_PENDING, /* It is waiting for a CPU, or is in the kernel. Check again. */
    STOP_HELD,
    STOP_GONE, /* It has exited. There is nothing to release. */
};

struct stop {
    pid_t pid, tid;
    int signal;           /* One that was about to be delivered, and is at the release. */
    bool cut_a_call;      /* Set by the release. See SHORT_CALL_NOTE. */
    uint64_t finished_ns; /* How long the release took to finish a call. */
    bool repeats_exec;    /* Set by the release. Another stop now would undo that exec too. */
    bool after_exec;      /* It called exec while it was traced. */
    bool is_narrow;       /* It runs a 32-bit program. */
    /* The call that it was in, and its result. On ARM64 the first argument may be lost. */
    struct thread_call call;
    int64_t result;
    struct user_regs_struct registers;
};

/* Returns 0 or an errno, of which EINTR means to try later. After 0, check until the thread is held
 * or gone. `others_pending` is whether any other stop is. */
int stop_request(struct stop *stop, pid_t pid, pid_t tid, bool others_pending);

/* Waits for at most `patience_ns`. */
enum stop_state stop_check(struct stop *stop, uint64_t patience_ns);

/* Sets the stack's CPU and registers from a held thread. */
void stop_registers(const struct stop *stop, struct event_stack *stack);

/* Whether a held thread was in a system call. */
bool stop_in_system_call(const struct stop *stop);

/* The system call that a held thread was in. */
void stop_call(const struct stop *stop, struct thread_call *call);

/* Undoes what the stop did to a system call, and lets the thread go on untraced. */
void stop_release(struct stop *stop);

/* Releases a thread that is pending as soon as it stops, giving up after a second. */
void stop_abandon(struct stop *stop);

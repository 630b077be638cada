/* Has a thread that ptrace holds make system calls. There is a file for each CPU.
 *
 * At every moment the thread is in a state from which it finds its own way back to where it was,
 * with its registers and signal mask, so the recorder may be killed at any point. */
#pragma once

#include "base/buffer.h"
#include "count/process.h"

#include <sys/user.h>

enum { TRACEE_MAX_GADGET_BYTES = 64 };

struct tracee {
    struct count_process process;
    struct user_regs_struct saved;
    uint64_t signal_mask;
    uint64_t gadget, frame; /* Its way back, and what that restores. */
    bool was_stopped;       /* SIGSTOP came meanwhile. */
    /* Only for ARM64: a signal that it was about to get, and the registers of SVE, if in use. */
    int deferred_signal;
    struct buffer vectors;
};

/* The thread must be traced with PTRACE_O_TRACESYSGOOD, and `process` be open. False if there is no
 * room in its code for the way back. */
bool tracee_begin(struct tracee *tracee);
/* Leaves it held as it was found. */
void tracee_end(struct tracee *tracee);

/* Where the way back can go: the end of the vDSO's last page, past its image, or that of a file's
 * code where it is zeroes. 0 if nowhere. */
uint64_t tracee_find_room(const struct count_process *process);

/* Waits for the next stop of the one thread that the calling thread traces, or of `*tid` if `only`.
 * Returns its si_status, or -1 once it has ended. exec may change `*tid`. */
int tracee_wait(pid_t *tid, bool only);

uint64_t tracee_program_counter(const struct user_regs_struct *registers);
uint64_t tracee_stack_pointer(const struct user_regs_struct *registers);
/* Where it goes on if its system call is restarted, or else the program counter. */
uint64_t tracee_restart_address(const struct user_regs_struct *registers);
/* False also for a thread that runs a 32-bit program. */
bool tracee_read_registers(pid_t tid, struct user_regs_struct *registers);
/* Whether a thread at a system call's stop is at the end of an exec. */
bool tracee_has_ended_exec(const struct user_regs_struct *registers);

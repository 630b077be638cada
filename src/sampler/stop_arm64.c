/* By the time that a thread stops, an ARM64 kernel has forgotten that it was in a system call. One
 * that it means to restart is back on its svc instruction. Any other is just after it, with the
 * result in place of the first argument. */
#include "sampler/stop_cpu.h"

#ifdef __aarch64__

#include "base/cleanup.h"
#include "base/memory.h"
#include "sampler/proc.h"
#include "sampler/system_calls.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

enum { NO_CALL = -1, LINK_BYTES = 32 };
/* glibc's own, for cancelling threads and changing their ids. */
enum { FIRST_LIBRARY_SIGNAL = 32, SECOND_LIBRARY_SIGNAL };

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

static bool write_registers(struct stop *stop) {
    struct iovec registers = {&stop->registers, sizeof stop->registers};
    return !ptrace(PTRACE_SETREGSET, stop->tid, NT_PRSTATUS, &registers);
}

static bool set_call_number(const struct stop *stop, int number) {
    return !ptrace(PTRACE_SETREGSET, stop->tid, NT_ARM_SYSTEM_CALL,
                   &(struct iovec){&number, sizeof number});
}

/* The kernel still has it, but /proc shows it only while the thread is said to be in a call. */
static void recover_first_argument(struct stop *stop) {
    long spare_descriptors = 0;
    struct thread_files files = thread_files_for(stop->pid, stop->tid, &spare_descriptors);
    struct thread_call shown;
    if (!set_call_number(stop, (int)stop->call.number)) return;
    bool found = !thread_files_read_call(&files, &shown) && shown.number == stop->call.number;
    set_call_number(stop, NO_CALL);
    if (found) stop->call.arguments[0] = shown.arguments[0];
}

/* A thread that returns from a handler to the end of a call looks the same as one whose call has
 * just ended, but the first argument that the kernel has is then not the call's. The signal's frame
 * begins with a copy of these two registers, unless the handler has a stack of its own. */
static bool may_be_leaving_handler(const struct stop *stop) {
    uint64_t record[2], address = (stop->registers.sp - sizeof record) & -sizeof record;
    return proc_read_memory(stop->tid, address, record, sizeof record) == sizeof record &&
           !memcmp(record, &stop->registers.regs[ARM64_FP], sizeof record);
}

/* Handlers for faults do not interrupt calls, and glibc's use the thread's own stack. */
static bool has_handlers(const struct stop *stop) {
    uint64_t harmless = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
                        SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(FIRST_LIBRARY_SIGNAL) |
                        SIGNAL_BIT(SECOND_LIBRARY_SIGNAL);
    struct proc_signals signals;
    return !proc_read_signals(stop->tid, &signals) || signals.caught & ~harmless;
}

static bool descriptor_is(const struct stop *stop, const char *kind) {
    AUTO_FREE char *path = memory_format("/proc/%d/fd/%lu", stop->tid, stop->call.arguments[0]);
    char link[LINK_BYTES] = "";
    return readlink(path, link, sizeof link - 1) > 0 && !strncmp(link, kind, strlen(kind));
}

/* Whether it is fit to restart or finish the call with, even if a handler has just returned. */
static bool first_argument_is_sure(const struct stop *stop) {
    // clang-format off
    switch (stop->call.number) {
    case SYS_epoll_pwait: case NR_EPOLL_PWAIT2:
        return descriptor_is(stop, "anon_inode:[eventpoll]");
    case SYS_io_uring_enter:
        return descriptor_is(stop, "anon_inode:[io_uring]");
    case SYS_read: case SYS_readv: case SYS_write: case SYS_writev: case SYS_accept:
    case SYS_accept4: case SYS_connect: case SYS_recvfrom: case SYS_recvmsg: case SYS_recvmmsg:
    case SYS_sendto: case SYS_sendmsg: case SYS_sendmmsg:
        return descriptor_is(stop, "socket:") || !has_handlers(stop);
    default:
        return !has_handlers(stop);
    }
    // clang-format on
}

static bool needs_first_argument(const struct stop *stop) {
    long number = stop->call.number;
    const uint64_t *arguments = stop->call.arguments;
    uint64_t result = (uint64_t)stop->result;
    if (stop->result == -EINTR || number == SYS_futex || number == SYS_ppoll ||
        number == SYS_pselect6)
        return true;
    if (number == SYS_getrandom) return result < arguments[1];
    return result < arguments[2] && (number == SYS_read || number == SYS_write ||
                                     number == SYS_sendto || number == SYS_recvfrom);
}

static void read_ended_call(struct stop *stop) {
    stop->result = (int64_t)stop->call.arguments[0];
    stop->call.arguments[0] = STOP_LOST_ARGUMENT;
    if (!needs_first_argument(stop)) return;
    if (may_be_leaving_handler(stop)) stop->call.number = SYS_rt_sigreturn;
    /* Finishing getrandom writes to where its argument points, so that has to be sure. */
    else if (stop->call.number != SYS_getrandom || first_argument_is_sure(stop))
        recover_first_argument(stop);
}

static void read_call(struct stop *stop) {
    const struct user_regs_struct *from = &stop->registers;
    char code[2 * SYSTEM_CALL_BYTES];
    if (proc_read_memory(stop->tid, from->pc - SYSTEM_CALL_BYTES, code, sizeof code) != sizeof code)
        return;
    bool has_ended = !memcmp(code, SYSTEM_CALL_INSTRUCTION, SYSTEM_CALL_BYTES);
    if (!has_ended && memcmp(code + SYSTEM_CALL_BYTES, SYSTEM_CALL_INSTRUCTION, SYSTEM_CALL_BYTES))
        return;
    stop->call.number = (int32_t)from->regs[ARM64_X8];
    memcpy(stop->call.arguments, from->regs, sizeof stop->call.arguments);
    if (has_ended) read_ended_call(stop);
}

bool stop_cpu_read(struct stop *stop) {
    struct iovec registers = {&stop->registers, sizeof stop->registers};
    if (ptrace(PTRACE_GETREGSET, stop->tid, NT_PRSTATUS, &registers)) return false;
    stop->is_narrow = registers.iov_len != sizeof stop->registers;
    if (stop->is_narrow) stop->registers = (struct user_regs_struct){0};
    stop->call = (struct thread_call){.number = stop->after_exec ? SYS_execve : NO_CALL,
                                      .stack_pointer = stop->registers.sp,
                                      .program_counter = stop->registers.pc};
    stop->result = 0;
    if (!stop->is_narrow && !stop->after_exec) read_call(stop);
    return true;
}

void stop_registers(const struct stop *stop, struct event_stack *stack) {
    stack->cpu = cpu_get(CPU_ARM64);
    memcpy(stack->registers.values, stop->registers.regs, sizeof stop->registers.regs);
    stack->registers.values[ARM64_SP] = stop->registers.sp;
    stack->registers.values[ARM64_PC] = stop->registers.pc;
    stack->registers.known = CPU_BIT(stack->cpu->register_count) - 1;
}

void stop_cpu_set_result(struct stop *stop, int64_t result) {
    stop->registers.regs[ARM64_X0] = (uint64_t)(stop->result = result);
    write_registers(stop);
}

static bool handler_is_due(const struct stop *stop) {
    struct proc_signals signals;
    uint64_t arriving = stop->signal ? SIGNAL_BIT(stop->signal) : 0;
    return !proc_read_signals(stop->tid, &signals) ||
           (arriving | (signals.pending & ~signals.blocked)) & signals.caught;
}

/* epoll_pwait lends the thread a mask, which it must give back before it starts again: a signal
 * that only that mask lets in has to end the call. These requests deal in the thread's own mask. */
static void restore_signal_mask(const struct stop *stop) {
    uint64_t mask;
    if (!ptrace(PTRACE_GETSIGMASK, stop->tid, sizeof mask, &mask))
        ptrace(PTRACE_SETSIGMASK, stop->tid, sizeof mask, &mask);
}

void stop_cpu_restart_call(struct stop *stop) {
    /* close has taken effect even when it fails. */
    if (stop->call.number == SYS_close || stop->call.arguments[0] == STOP_LOST_ARGUMENT ||
        !first_argument_is_sure(stop) || handler_is_due(stop))
        return;
    restore_signal_mask(stop);
    stop->registers.pc -= SYSTEM_CALL_BYTES;
    stop->registers.regs[ARM64_X0] = stop->call.arguments[0];
    write_registers(stop);
}

bool stop_cpu_begin_call(struct stop *stop, const struct thread_call *call) {
    stop->registers.pc = call->program_counter;
    stop->registers.regs[ARM64_X8] = (uint64_t)call->number;
    memcpy(stop->registers.regs, call->arguments, sizeof call->arguments);
    return write_registers(stop);
}

#endif

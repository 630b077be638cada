/* By the time that a thread stops, an ARM64 kernel has forgotten that it was in a system call. One
 * that it means to restart is back on its svc instruction. Any other is just after it, with the
 * result in place of the first argument. The kernel's own copy of that is out of a tracer's reach:
 * /proc shows it only for a thread with a call's number, and NT_ARM_SYSTEM_CALL, which could give
 * it one, overwrites the copy in recent kernels. */
#include "sampler/stop_cpu.h"

#ifdef __aarch64__

#include "sampler/proc.h"
#include "sampler/system_calls.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { NO_CALL = -1, LOOK_BACK_WORDS = 10, NEARBY_WORDS = 512 };

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

static bool write_registers(struct stop *stop) {
    struct iovec registers = {&stop->registers, sizeof stop->registers};
    return !ptrace(PTRACE_SETREGSET, stop->tid, NT_PRSTATUS, &registers);
}

/* A thread that returns from a handler to the end of a call looks the same as one whose call has
 * just ended. The signal's frame begins with a copy of these two registers, unless the handler has
 * a stack of its own. */
static bool may_be_leaving_handler(const struct stop *stop) {
    uint64_t record[2], address = (stop->registers.sp - sizeof record) & -sizeof record;
    return proc_read_memory(stop->tid, address, record, sizeof record) == sizeof record &&
           !memcmp(record, &stop->registers.regs[ARM64_FP], sizeof record);
}

/* How many instructions ahead a word may jump, or 0. */
static int32_t branch_distance(uint32_t word) {
    if ((word & 0xfc000000) == 0x14000000) return (int32_t)(word << 6) >> 6;   /* b */
    if ((word & 0x7e000000) == 0x36000000) return (int32_t)(word << 13) >> 18; /* tbz, tbnz */
    bool is_conditional = (word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54;
    return is_conditional ? (int32_t)(word << 8) >> 13 : 0;
}

/* Whether a branch of the wrapper leads past the instruction at `address` to the thread's call. */
static bool may_be_skipped(const struct stop *stop, uint64_t address) {
    uint32_t words[2 * NEARBY_WORDS];
    uint64_t at = address - sizeof words / 2;
    ssize_t size = proc_read_memory(stop->tid, at, words, sizeof words);
    if (size <= (ssize_t)sizeof words / 2) return true;
    for (size_t i = 0; i < (size_t)size / sizeof *words; i++, at += sizeof *words) {
        uint64_t target = at + (uint64_t)branch_distance(words[i]) * sizeof *words;
        if (target != at && target > address && target < stop->registers.pc) return true;
    }
    return false;
}

/* A wrapper ends its preparations with a run of moves. If one of them copies the first argument
 * from a register that no later one changes, it is still there. */
static uint64_t find_first_argument(const struct stop *stop,
                                    const uint32_t before[LOOK_BACK_WORDS]) {
    uint64_t written = CPU_BIT(ARM64_X0) | CPU_BIT(ARM64_SP);
    for (int i = LOOK_BACK_WORDS; i-- > 0;) {
        unsigned to = before[i] & 31, from = before[i] >> 16 & 31;
        bool copies = (before[i] & 0x7fe0ffe0) == 0x2a0003e0, is_wide = before[i] >> 31;
        bool sets_constant = (before[i] & 0x1f800000) == 0x12800000;
        if (to == ARM64_X0 && copies && is_wide && !(written & CPU_BIT(from))) {
            uint64_t address = stop->registers.pc - (LOOK_BACK_WORDS - i + 1) * sizeof *before;
            bool will_be_used = stop->result == -EINTR || stop->call.number == SYS_getrandom;
            if (will_be_used && may_be_skipped(stop, address)) break;
            return stop->registers.regs[from];
        }
        if (to == ARM64_X0 || !(copies || sets_constant)) break;
        written |= CPU_BIT(to);
    }
    return STOP_LOST_ARGUMENT;
}

static void read_call(struct stop *stop) {
    const struct user_regs_struct *from = &stop->registers;
    struct {
        uint32_t before[LOOK_BACK_WORDS];
        char last[SYSTEM_CALL_BYTES], next[SYSTEM_CALL_BYTES];
    } code;
    uint64_t start = from->pc + sizeof code.next - sizeof code;
    if (proc_read_memory(stop->tid, start, &code, sizeof code) != sizeof code) return;
    bool has_ended = !memcmp(code.last, SYSTEM_CALL_INSTRUCTION, SYSTEM_CALL_BYTES);
    if (!has_ended && memcmp(code.next, SYSTEM_CALL_INSTRUCTION, SYSTEM_CALL_BYTES) != 0) return;
    stop->call.number = (int32_t)from->regs[ARM64_X8];
    memcpy(stop->call.arguments, from->regs, sizeof stop->call.arguments);
    if (!has_ended) return;
    stop->result = (int64_t)from->regs[ARM64_X0];
    stop->call.arguments[0] = find_first_argument(stop, code.before);
    if (may_be_leaving_handler(stop)) stop->call.number = SYS_rt_sigreturn;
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

/* The kernel restarts the other calls itself, so there EINTR means that a handler has run. One that
 * lends the thread a mask is there to be ended by a handler, and must not wait on if it has been.
 */
static bool is_failed_by_stops(const struct thread_call *call) {
    // clang-format off
    switch (call->number) {
    case SYS_epoll_pwait: case SYS_epoll_pwait2:
        return !call->arguments[4];
    case SYS_rt_sigtimedwait: case SYS_semop: case SYS_semtimedop: case SYS_io_getevents:
    case SYS_accept: case SYS_accept4: case SYS_connect:
    case SYS_read: case SYS_readv: case SYS_recvfrom: case SYS_recvmsg: case SYS_recvmmsg:
    case SYS_write: case SYS_writev: case SYS_sendto: case SYS_sendmsg: case SYS_sendmmsg:
        return true;
    default:
        return false;
    }
    // clang-format on
}

void stop_cpu_restart_call(struct stop *stop) {
    if (!is_failed_by_stops(&stop->call) || handler_is_due(stop)) return;
    stop->cut_a_call = stop->call.arguments[0] == STOP_LOST_ARGUMENT;
    if (stop->cut_a_call) return;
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

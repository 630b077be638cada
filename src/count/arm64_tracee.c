/* No ARM64 instruction restores every register and jumps, so the way back is rt_sigreturn. */
#include "base/memory.h"
#include "count/tracee.h"
#include "sampler/proc.h"
#include "sampler/system_calls.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <asm/ptrace.h>

enum {
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
    STOP_KIND = 7,             /* The register that tells a call's end from its start. */
    BRANCH_TYPE = 3 << 10,     /* In the flags: the last instruction was an indirect branch. */
    STREAMING_VECTORS = 0x40b, /* NT_ARM_SSVE */
    MOST_VECTOR_BYTES = 9 << 10,
};

static const uint32_t gadget[] = {
    0xd4000001,                         /* svc 0: the one that is wanted */
    0xd2800008 | SYS_rt_sigreturn << 5, /* mov x8 */
    0xd4000001,
};

struct signal_frame {
    siginfo_t information;
    ucontext_t context;
};

/* Returns the size, or 0. */
static size_t read_set(pid_t tid, int kind, void *bytes, size_t size) {
    struct iovec set = {bytes, size};
    return ptrace(PTRACE_GETREGSET, tid, kind, &set) ? 0 : set.iov_len;
}

static bool write_set(pid_t tid, int kind, const void *bytes, size_t size) {
    return !ptrace(PTRACE_SETREGSET, tid, kind, &(struct iovec){(void *)bytes, size});
}

uint64_t tracee_program_counter(const struct user_regs_struct *registers) {
    return registers->pc;
}

uint64_t tracee_stack_pointer(const struct user_regs_struct *registers) {
    return registers->sp;
}

/* The kernel steps back by itself, but for a call that it has failed. */
uint64_t tracee_restart_address(const struct user_regs_struct *registers) {
    return registers->pc - ((int64_t)registers->regs[ARM64_X0] == -EINTR ? SYSTEM_CALL_BYTES : 0);
}

bool tracee_read_registers(pid_t tid, struct user_regs_struct *registers) {
    return read_set(tid, NT_PRSTATUS, registers, sizeof *registers) == sizeof *registers;
}

bool tracee_has_ended_exec(const struct user_regs_struct *registers) {
    uint64_t number = registers->regs[ARM64_X8];
    return (number == SYS_execve || number == SYS_execveat) && registers->regs[STOP_KIND];
}

/* It must not be taken for being in a call, which the kernel might restart. */
static bool write_registers(pid_t tid, const struct user_regs_struct *registers) {
    return write_set(tid, NT_ARM_SYSTEM_CALL, &(int){-1}, sizeof(int)) &&
           write_set(tid, NT_PRSTATUS, registers, sizeof *registers);
}

static bool aim(const struct tracee *tracee, const uint64_t call[7]) {
    struct user_regs_struct registers = tracee->saved;
    registers.pc = tracee->gadget;
    registers.sp = tracee->frame;
    registers.pstate &= ~(uint64_t)BRANCH_TYPE;
    registers.regs[ARM64_X8] = call[0];
    memcpy(registers.regs, call + 1, 6 * sizeof *call);
    return write_registers(tracee->process.tid, &registers);
}

/* A signal that it was about to get goes back in the queue, once all are blocked. */
static int go_to_next_stop(struct tracee *tracee, enum __ptrace_request request) {
    int signal = tracee->deferred_signal;
    tracee->deferred_signal = 0;
    if (ptrace(request, tracee->process.tid, 0, signal)) return -1;
    int status = tracee_wait(&tracee->process.tid, true);
    tracee->was_stopped |= status == SIGSTOP;
    return status >> 8 == PTRACE_EVENT_EXIT ? -1 : status;
}

static int64_t system_call(struct count_process *process, const uint64_t call[7]) {
    struct tracee *tracee = CONTAINER_OF(process, struct tracee, process);
    struct user_regs_struct registers;
    if (!aim(tracee, call)) return -ESRCH;
    for (int stops = 0; stops < 2;) {
        int status = go_to_next_stop(tracee, PTRACE_SYSCALL);
        if (status < 0) return -ESRCH;
        stops += status == SYSTEM_CALL_STOP;
    }
    return tracee_read_registers(process->tid, &registers) ? (int64_t)registers.regs[ARM64_X0]
                                                           : -ESRCH;
}

static bool is_before_call(const struct tracee *tracee) {
    char code[SYSTEM_CALL_BYTES];
    return count_process_read(&tracee->process, tracee->saved.pc, code, sizeof code) &&
           !memcmp(code, SYSTEM_CALL_INSTRUCTION, sizeof code);
}

/* An interrupted sleep goes on as restart_syscall, for only what is left of its time. The kernel
 * puts that in the registers just as the thread goes on, so it is let go on, and stopped again. */
static bool reveal_restart(struct tracee *tracee) {
    uint64_t number = tracee->saved.regs[ARM64_X8];
    if ((number != SYS_nanosleep && number != SYS_clock_nanosleep && number != SYS_futex) ||
        !is_before_call(tracee))
        return true;
    int status = go_to_next_stop(tracee, PTRACE_SYSCALL);
    if (status == SYSTEM_CALL_STOP && !ptrace(PTRACE_INTERRUPT, tracee->process.tid, 0, 0))
        status = go_to_next_stop(tracee, PTRACE_CONT);
    if (status > 0 && status < NSIG && status != SIGSTOP) tracee->deferred_signal = status;
    return status >= 0 && tracee_read_registers(tracee->process.tid, &tracee->saved);
}

/* A system call clears what SVE has beyond NEON's registers, and ends SME's streaming mode. */
static bool save_vectors(struct tracee *tracee) {
    struct user_sve_header *header = (void *)buffer_reserve(&tracee->vectors, MOST_VECTOR_BYTES);
    pid_t tid = tracee->process.tid;
    if (read_set(tid, STREAMING_VECTORS, header, sizeof *header) &&
        header->flags & SVE_PT_REGS_SVE && header->size > sizeof *header)
        return false;
    size_t size = read_set(tid, NT_ARM_SVE, header, MOST_VECTOR_BYTES);
    if (size && header->flags & SVE_PT_REGS_SVE) tracee->vectors.size = MIN(size, header->size);
    return true;
}

/* Vectors of over 64 bytes do not fit, and are restored only by tracee_end. */
static void add_vectors(const struct tracee *tracee, uint8_t *record, size_t room) {
    const struct user_sve_header *header = (const void *)tracee->vectors.data;
    if (!tracee->vectors.size) return;
    size_t quads = sve_vq_from_vl(header->vl), size = (SVE_SIG_CONTEXT_SIZE(quads) + 15) & ~15UL;
    if (size + sizeof(struct _aarch64_ctx) > room) return;
    memcpy(record, &(struct sve_context){{SVE_MAGIC, (uint32_t)size}, header->vl},
           sizeof(struct sve_context));
    memcpy(record + SVE_SIG_REGS_OFFSET, tracee->vectors.data + SVE_PT_REGS_OFFSET,
           SVE_SIG_REGS_SIZE(quads));
}

static bool write_frame(const struct tracee *tracee) {
    struct user_fpsimd_struct floats;
    if (!read_set(tracee->process.tid, NT_PRFPREG, &floats, sizeof floats)) return false;
    struct fpsimd_context record = {{FPSIMD_MAGIC, sizeof record}, floats.fpsr, floats.fpcr};
    memcpy(record.vregs, floats.vregs, sizeof record.vregs);
    /* With flags that make no sense, the kernel leaves the stack for signals as it is. */
    struct signal_frame frame = {.context.uc_stack.ss_flags = -1};
    mcontext_t *machine = &frame.context.uc_mcontext;
    memcpy(&frame.context.uc_sigmask, &tracee->signal_mask, sizeof tracee->signal_mask);
    memcpy(machine->regs, tracee->saved.regs, sizeof machine->regs);
    machine->sp = tracee->saved.sp;
    machine->pc = tracee->saved.pc;
    machine->pstate = tracee->saved.pstate;
    memcpy(machine->__reserved, &record, sizeof record);
    add_vectors(tracee, machine->__reserved + sizeof record,
                sizeof machine->__reserved - sizeof record);
    return count_process_write(&tracee->process, tracee->frame, &frame, sizeof frame);
}

bool tracee_begin(struct tracee *tracee) {
    struct count_process *process = &tracee->process;
    const uint64_t all_signals = UINT64_MAX;
    process->system_call = system_call;
    bool is_ready =
        (tracee->gadget = tracee_find_room(process)) &&
        tracee_read_registers(process->tid, &tracee->saved) && reveal_restart(tracee) &&
        !ptrace(PTRACE_GETSIGMASK, process->tid, sizeof all_signals, &tracee->signal_mask) &&
        save_vectors(tracee) &&
        (tracee->frame = (tracee->saved.sp - sizeof(struct signal_frame)) & ~UINT64_C(15)) &&
        write_frame(tracee) &&
        count_process_write(process, tracee->gadget, gadget, sizeof gadget) &&
        aim(tracee, (const uint64_t[7]){SYS_getpid}) &&
        !ptrace(PTRACE_SETSIGMASK, process->tid, sizeof all_signals, &all_signals);
    if (is_ready) return true;
    if (tracee->deferred_signal) tgkill(process->pid, process->tid, tracee->deferred_signal);
    buffer_free(&tracee->vectors);
    return false;
}

/* A signal that came meanwhile has to end the call that the thread was in, not come before it. */
static bool must_reenter(const struct tracee *tracee) {
    struct proc_signals signals;
    return is_before_call(tracee) && proc_read_signals(tracee->process.tid, &signals) &&
           signals.pending & signals.caught & ~tracee->signal_mask;
}

void tracee_end(struct tracee *tracee) {
    static const uint8_t zeroes[sizeof gadget];
    struct count_process *process = &tracee->process;
    if (must_reenter(tracee) && write_registers(process->tid, &tracee->saved)) {
        for (int status = 0; status >= 0 && status != SYSTEM_CALL_STOP;)
            status = go_to_next_stop(tracee, PTRACE_SYSCALL);
        ptrace(PTRACE_SETSIGMASK, process->tid, sizeof tracee->signal_mask, &tracee->signal_mask);
    } else {
        ptrace(PTRACE_SETSIGMASK, process->tid, sizeof tracee->signal_mask, &tracee->signal_mask);
        if (tracee->vectors.size)
            write_set(process->tid, NT_ARM_SVE, tracee->vectors.data, tracee->vectors.size);
        write_registers(process->tid, &tracee->saved);
    }
    count_process_write(process, tracee->gadget, zeroes, sizeof zeroes);
    buffer_free(&tracee->vectors);
    if (tracee->was_stopped) kill(process->pid, SIGSTOP);
}

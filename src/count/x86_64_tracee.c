#include "base/memory.h"
#include "count/tracee.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
    RED_ZONE_BYTES = 128,
    SYSTEM_CALL_BYTES = 2,
    NATIVE_CODE_SEGMENT = 0x33,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
    /* The kernel's own results for a call that is to be restarted. */
    FIRST_RESTART = 512,
    RESTART_BY_BLOCK = 516,
};

/* Nothing here changes the flags. */
static const uint8_t gadget[] = {
    0x0f, 0x05,                                   /* syscall: the one that is wanted */
    0x58, 0x5f,           0x5e, 0x5a, 0x41, 0x5a, /* pop rax, rdi, rsi, rdx, r10 */
    0x0f, 0x05,                                   /* syscall: rt_sigprocmask */
    0x58,                                         /* pop rax: the mask itself */
    0x58, 0x5f,           0x5e, 0x5a, 0x41, 0x5a, /* pop rax, rdi, rsi, rdx, r10 */
    0x41, 0x58,           0x41, 0x59,             /* pop r8, r9 */
    0x59, 0x41,           0x5b,                   /* pop rcx, r11 */
    0xc2, RED_ZONE_BYTES, 0x00,                   /* ret $128 */
};

enum { FRAME_WORDS = 16, MASK_WORD = 5 };

uint64_t tracee_program_counter(const struct user_regs_struct *registers) {
    return registers->rip;
}

uint64_t tracee_stack_pointer(const struct user_regs_struct *registers) {
    return registers->rsp;
}

static bool is_interrupted(const struct user_regs_struct *registers) {
    uint64_t code = -registers->rax;
    return (int64_t)registers->orig_rax >= 0 &&
           ((code >= FIRST_RESTART && code <= RESTART_BY_BLOCK) ||
            (code == EINTR && registers->orig_rax != SYS_close));
}

uint64_t tracee_restart_address(const struct user_regs_struct *registers) {
    return registers->rip - (is_interrupted(registers) ? SYSTEM_CALL_BYTES : 0);
}

bool tracee_read_registers(pid_t tid, struct user_regs_struct *registers) {
    return !ptrace(PTRACE_GETREGS, tid, 0, registers) && registers->cs == NATIVE_CODE_SEGMENT;
}

bool tracee_has_ended_exec(const struct user_regs_struct *registers) {
    return (registers->orig_rax == SYS_execve || registers->orig_rax == SYS_execveat) &&
           (int64_t)registers->rax != -ENOSYS;
}

static bool aim(const struct tracee *tracee, const uint64_t call[7]) {
    struct user_regs_struct registers = tracee->saved;
    registers.rip = tracee->gadget;
    registers.rsp = tracee->frame;
    registers.orig_rax = (uint64_t)-1;
    registers.rax = call[0];
    registers.rdi = call[1];
    registers.rsi = call[2];
    registers.rdx = call[3];
    registers.r10 = call[4];
    registers.r8 = call[5];
    registers.r9 = call[6];
    return !ptrace(PTRACE_SETREGS, tracee->process.tid, 0, &registers);
}

static int64_t system_call(struct count_process *process, const uint64_t call[7]) {
    struct tracee *tracee = CONTAINER_OF(process, struct tracee, process);
    struct user_regs_struct registers;
    if (!aim(tracee, call)) return -ESRCH;
    for (int stops = 0; stops < 2;) {
        if (ptrace(PTRACE_SYSCALL, process->tid, 0, 0)) return -ESRCH;
        int status = tracee_wait(&process->tid, true);
        if (status < 0 || status >> 8 == PTRACE_EVENT_EXIT) return -ESRCH;
        stops += status == SYSTEM_CALL_STOP;
        tracee->was_stopped |= status == SIGSTOP;
    }
    return ptrace(PTRACE_GETREGS, process->tid, 0, &registers) ? -ESRCH : (int64_t)registers.rax;
}

static bool write_frame(const struct tracee *tracee) {
    const struct user_regs_struct *saved = &tracee->saved;
    uint64_t result = saved->rax;
    if (is_interrupted(saved))
        result = -result == RESTART_BY_BLOCK ? SYS_restart_syscall : saved->orig_rax;
    const uint64_t frame[FRAME_WORDS] = {SYS_rt_sigprocmask,
                                         SIG_SETMASK,
                                         tracee->frame + MASK_WORD * sizeof(uint64_t),
                                         0,
                                         sizeof tracee->signal_mask,
                                         tracee->signal_mask,
                                         result,
                                         saved->rdi,
                                         saved->rsi,
                                         saved->rdx,
                                         saved->r10,
                                         saved->r8,
                                         saved->r9,
                                         saved->rcx,
                                         saved->r11,
                                         tracee_restart_address(saved)};
    return count_process_write(&tracee->process, tracee->frame, frame, sizeof frame);
}

bool tracee_begin(struct tracee *tracee) {
    struct count_process *process = &tracee->process;
    const uint64_t all_signals = UINT64_MAX;
    process->system_call = system_call;
    if (ptrace(PTRACE_GETREGS, process->tid, 0, &tracee->saved) ||
        ptrace(PTRACE_GETSIGMASK, process->tid, sizeof all_signals, &tracee->signal_mask))
        return false;
    tracee->frame = tracee->saved.rsp - RED_ZONE_BYTES - FRAME_WORDS * sizeof(uint64_t);
    return (tracee->gadget = tracee_find_room(process)) && write_frame(tracee) &&
           count_process_write(process, tracee->gadget, gadget, sizeof gadget) &&
           aim(tracee, (const uint64_t[7]){SYS_getpid}) &&
           !ptrace(PTRACE_SETSIGMASK, process->tid, sizeof all_signals, &all_signals);
}

void tracee_end(struct tracee *tracee) {
    static const uint8_t zeroes[sizeof gadget];
    struct count_process *process = &tracee->process;
    ptrace(PTRACE_SETSIGMASK, process->tid, sizeof tracee->signal_mask, &tracee->signal_mask);
    if (!ptrace(PTRACE_SETREGS, process->tid, 0, &tracee->saved))
        count_process_write(process, tracee->gadget, zeroes, sizeof zeroes);
    if (tracee->was_stopped) kill(process->pid, SIGSTOP);
}

#include "sampler/stop_cpu.h"

#ifdef __x86_64__

#include <sys/ptrace.h>
#include <sys/syscall.h>

/* The kernel's own result for "restart the call, unless a signal handler runs". */
enum { ERESTARTNOHAND = 514, X86_32_CODE_SEGMENT = 0x23, X86_32_NR_CLOSE = 6 };

bool stop_cpu_read(struct stop *stop) {
    const struct user_regs_struct *from = &stop->registers;
    if (ptrace(PTRACE_GETREGS, stop->tid, 0, &stop->registers)) return false;
    stop->is_narrow = from->cs == X86_32_CODE_SEGMENT;
    if (stop->is_narrow)
        stop->call = (struct thread_call){
            .arguments = {from->rbx, from->rcx, from->rdx, from->rsi, from->rdi, from->rbp}};
    else
        stop->call = (struct thread_call){
            .arguments = {from->rdi, from->rsi, from->rdx, from->r10, from->r8, from->r9}};
    stop->call.number = (int32_t)from->orig_rax;
    stop->call.stack_pointer = from->rsp;
    stop->call.program_counter = from->rip;
    stop->result = stop->is_narrow ? (int32_t)from->rax : (int64_t)from->rax;
    return true;
}

void stop_registers(const struct stop *stop, struct event_stack *stack) {
    const struct user_regs_struct *from = &stop->registers;
    stack->cpu = cpu_get(stop->is_narrow ? CPU_X86_32 : CPU_X86_64);
    if (stop->is_narrow)
        stack->registers =
            (struct registers){{from->rax, from->rcx, from->rdx, from->rbx, from->rsp, from->rbp,
                                from->rsi, from->rdi, from->rip}};
    else
        stack->registers =
            (struct registers){{from->rax, from->rdx, from->rcx, from->rbx, from->rsi, from->rdi,
                                from->rbp, from->rsp, from->r8, from->r9, from->r10, from->r11,
                                from->r12, from->r13, from->r14, from->r15, from->rip}};
    stack->registers.known = CPU_BIT(stack->cpu->register_count) - 1;
}

void stop_cpu_set_result(struct stop *stop, int64_t result) {
    stop->registers.rax = (uint64_t)(stop->result = result);
    ptrace(PTRACE_SETREGS, stop->tid, 0, &stop->registers);
}

void stop_cpu_restart_call(struct stop *stop) {
    /* close has taken effect even when it fails. */
    if (stop->call.number != (stop->is_narrow ? X86_32_NR_CLOSE : SYS_close))
        stop_cpu_set_result(stop, -ERESTARTNOHAND);
}

bool stop_cpu_begin_call(struct stop *stop, const struct thread_call *call) {
    struct user_regs_struct *registers = &stop->registers;
    registers->rip = call->program_counter;
    registers->rax = (uint64_t)call->number;
    registers->rdi = call->arguments[0];
    registers->rsi = call->arguments[1];
    registers->rdx = call->arguments[2];
    return !ptrace(PTRACE_SETREGS, stop->tid, 0, registers);
}

#endif

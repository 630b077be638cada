#include "sampler/perf_registers.h"

#include <linux/perf_event.h>

/* x86 has its flags and segments between the program counter and r8. */
enum { X86_FIRST_EXTRA = 16, X86_EXTRA_COUNT = 8 };

uint64_t perf_registers_mask(enum cpu_kind kind) {
    uint64_t extra = (CPU_BIT(X86_EXTRA_COUNT) - 1) << X86_FIRST_EXTRA;
    if (kind == CPU_X86_64) return (CPU_BIT(X86_32_EIP + 1) - 1) | extra;
    return CPU_BIT(cpu_get(kind)->register_count) - 1;
}

static void read_x86(uint64_t abi, const uint64_t *values, struct event_stack *stack) {
    static const uint8_t numbers[][X86_64_RIP + 1] = {
        [CPU_X86_64] = {X86_64_RAX, X86_64_RBX, X86_64_RCX, X86_64_RDX, X86_64_RSI, X86_64_RDI,
                        X86_64_RBP, X86_64_RSP, X86_64_RIP, X86_64_R8, X86_64_R9, X86_64_R10,
                        X86_64_R11, X86_64_R12, X86_64_R13, X86_64_R14, X86_64_R15},
        [CPU_X86_32] = {X86_32_EAX, X86_32_EBX, X86_32_ECX, X86_32_EDX, X86_32_ESI, X86_32_EDI,
                        X86_32_EBP, X86_32_ESP, X86_32_EIP},
    };
    const struct cpu *cpu = cpu_get(abi == PERF_SAMPLE_REGS_ABI_32 ? CPU_X86_32 : CPU_X86_64);
    stack->cpu = cpu;
    for (unsigned i = 0; i < cpu->register_count; i++)
        stack->registers.values[numbers[cpu->kind][i]] = values[i];
}

static void read_arm64(uint64_t abi, const uint64_t *values, struct event_stack *stack) {
    stack->cpu = cpu_get(CPU_ARM64);
    for (unsigned i = 0; i < stack->cpu->register_count; i++)
        stack->registers.values[i] = abi == PERF_SAMPLE_REGS_ABI_32 ? 0 : values[i];
}

void perf_registers_read(enum cpu_kind host, uint64_t abi, const uint64_t *values,
                         struct event_stack *stack) {
    if (host == CPU_ARM64) read_arm64(abi, values, stack);
    else read_x86(abi, values, stack);
    stack->registers.known = CPU_BIT(stack->cpu->register_count) - 1;
}

#include "base/cpu.h"

const struct cpu *cpu_get(enum cpu_kind kind) {
    static const struct cpu cpus[CPU_KIND_COUNT] = {
        [CPU_X86_64] = {CPU_X86_64, 8, X86_64_RSP, X86_64_RBP, X86_64_RIP, CPU_NO_REGISTER,
                        X86_64_RIP + 1,
                        CPU_BIT(X86_64_RBX) | CPU_BIT(X86_64_RBP) | CPU_BIT(X86_64_R12) |
                            CPU_BIT(X86_64_R13) | CPU_BIT(X86_64_R14) | CPU_BIT(X86_64_R15)},
        [CPU_X86_32] = {CPU_X86_32, 4, X86_32_ESP, X86_32_EBP, X86_32_EIP, CPU_NO_REGISTER,
                        X86_32_EIP + 1,
                        CPU_BIT(X86_32_EBX) | CPU_BIT(X86_32_EBP) | CPU_BIT(X86_32_ESI) |
                            CPU_BIT(X86_32_EDI)},
        [CPU_ARM64] = {CPU_ARM64, 8, ARM64_SP, ARM64_FP, ARM64_PC, ARM64_LR, ARM64_PC + 1,
                       CPU_BIT(ARM64_FP + 1) - CPU_BIT(ARM64_X19)},
    };
    return &cpus[kind];
}

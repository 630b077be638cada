/* All that the library knows of the CPU's registers. */
#pragma once

#include "agent/agent.h"
#include "base/cpu.h"

/* Sets those that unwinding needs, as they are in the function that this is inlined into, and
 * leaves the other values as they were. Returns the stack pointer. */
AGENT_INLINE uintptr_t registers_capture(struct registers *registers) {
#if defined(__x86_64__)
#define SAVE(name, number) "mov %%" name ", %c[" #number "](%[values])\n"
#define PLACE(number) [number] "i"(8 * X86_64_##number)
    __asm__ volatile("lea 0(%%rip), %%rax\n" SAVE("rax", RIP) SAVE("rsp", RSP) SAVE("rbp", RBP)
                         SAVE("rbx", RBX) SAVE("r12", R12) SAVE("r13", R13) SAVE("r14", R14)
                             SAVE("r15", R15)
                     :
                     : [values] "r"(registers->values), PLACE(RIP), PLACE(RSP), PLACE(RBP),
                       PLACE(RBX), PLACE(R12), PLACE(R13), PLACE(R14), PLACE(R15)
                     : "rax", "memory");
    registers->known = CPU_BIT(X86_64_RIP) | CPU_BIT(X86_64_RSP) | CPU_BIT(X86_64_RBP) |
                       CPU_BIT(X86_64_RBX) | CPU_BIT(X86_64_R12) | CPU_BIT(X86_64_R13) |
                       CPU_BIT(X86_64_R14) | CPU_BIT(X86_64_R15);
    return registers->values[X86_64_RSP];
#elif defined(__aarch64__)
    /* The link register is given up, so that the function has saved it by now. */
    __asm__ volatile("stp x19, x20, [%0, #152]\n stp x21, x22, [%0, #168]\n"
                     "stp x23, x24, [%0, #184]\n stp x25, x26, [%0, #200]\n"
                     "stp x27, x28, [%0, #216]\n str x29, [%0, #232]\n"
                     "mov x16, sp\n adr x17, .\n stp x16, x17, [%0, #248]"
                     :
                     : "r"(registers->values)
                     : "x16", "x17", "x30", "memory");
    registers->known = (CPU_BIT(ARM64_PC + 1) - CPU_BIT(ARM64_X19)) & ~CPU_BIT(ARM64_LR);
    return registers->values[ARM64_SP];
#else
#error "registers_capture is not written for this CPU"
#endif
}

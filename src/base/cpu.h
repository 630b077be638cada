/* The instruction sets that dwell knows, and a thread's registers in DWARF's numbering. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum cpu_kind { CPU_X86_64, CPU_X86_32, CPU_ARM64, CPU_KIND_COUNT };

/* The one that this build runs on, and so can record. */
#ifdef __aarch64__
#define CPU_NATIVE CPU_ARM64
#else
#define CPU_NATIVE CPU_X86_64
#endif

/* Enough for every general register and the program counter. */
enum { CPU_MAX_REGISTERS = 33, CPU_NO_REGISTER = 0xff };

// clang-format off
enum { X86_64_RAX, X86_64_RDX, X86_64_RCX, X86_64_RBX, X86_64_RSI, X86_64_RDI, X86_64_RBP,
       X86_64_RSP, X86_64_R8, X86_64_R9, X86_64_R10, X86_64_R11, X86_64_R12, X86_64_R13,
       X86_64_R14, X86_64_R15, X86_64_RIP };
enum { X86_32_EAX, X86_32_ECX, X86_32_EDX, X86_32_EBX, X86_32_ESP, X86_32_EBP, X86_32_ESI,
       X86_32_EDI, X86_32_EIP };
/* x0 to x28 have their own numbers. */
enum { ARM64_X0, ARM64_X8 = 8, ARM64_X16 = 16, ARM64_X17, ARM64_X19 = 19, ARM64_FP = 29, ARM64_LR,
       ARM64_SP, ARM64_PC };
// clang-format on

#define CPU_BIT(number) (UINT64_C(1) << (number))

struct cpu {
    enum cpu_kind kind;
    uint8_t word_size;
    uint8_t stack_pointer, frame_pointer, program_counter;
    uint8_t link_register;  /* Where a call leaves its return address, or CPU_NO_REGISTER. */
    uint8_t register_count; /* The program counter is the last. */
    uint64_t callee_saved;  /* A bit for each register that a call preserves. */
};

const struct cpu *cpu_get(enum cpu_kind kind);

struct registers {
    uint64_t values[CPU_MAX_REGISTERS];
    uint64_t known; /* A bit for each value that is. */
};

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value) {
    registers->values[number] = value;
    registers->known |= CPU_BIT(number);
}

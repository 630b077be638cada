#include "unwind/signal_return.h"

#include "base/memory.h"
#include "decode/arm64.h"

static bool find_x86_64_row(struct code *code, uint64_t address, struct cfi_row *row) {
    /* rt_sigreturn's number into rax or eax, and the system call. */
    static const uint8_t long_form[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t short_form[] = {0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05};
    /* The stack pointer is at a ucontext_t, which has these in a row. */
    enum { REGISTERS_OFFSET = 40 };
    static const uint8_t saved[] = {X86_64_R8,  X86_64_R9,  X86_64_R10, X86_64_R11, X86_64_R12,
                                    X86_64_R13, X86_64_R14, X86_64_R15, X86_64_RDI, X86_64_RSI,
                                    X86_64_RBP, X86_64_RBX, X86_64_RDX, X86_64_RAX, X86_64_RCX,
                                    X86_64_RSP, X86_64_RIP};
    if (!(code_matches(code, address, long_form, sizeof long_form) ||
          code_matches(code, address, short_form, sizeof short_form)))
        return false;
    *row = (struct cfi_row){
        .cfa = {CFI_IN_REGISTER, X86_64_RSP, 0}, .return_column = X86_64_RIP, .signal_frame = true};
    for (size_t i = 0; i < ARRAY_LENGTH(saved); i++)
        row->registers[saved[i]] =
            (struct cfi_rule){CFI_AT_OFFSET, 0, REGISTERS_OFFSET + 8 * (int64_t)i};
    return true;
}

static bool find_arm64_row(struct code *code, uint64_t address, struct cfi_row *row) {
    /* rt_sigreturn's number into x8, and the system call. */
    static const uint8_t form[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4};
    /* The stack pointer is at a siginfo_t and a ucontext_t, which has the registers in order. */
    enum { REGISTERS_OFFSET = 128 + 184 };
    if (!code_matches(code, address, form, sizeof form)) return false;
    *row = (struct cfi_row){
        .cfa = {CFI_IN_REGISTER, ARM64_SP, 0}, .return_column = ARM64_PC, .signal_frame = true};
    for (int64_t number = 0; number <= ARM64_PC; number++)
        row->registers[number] = (struct cfi_rule){CFI_AT_OFFSET, 0, REGISTERS_OFFSET + 8 * number};
    return true;
}

bool signal_return_find_row(struct code *code, uint64_t address, struct cfi_row *row) {
    if (code->cpu->kind == CPU_ARM64) return find_arm64_row(code, address, row);
    return code->cpu->kind == CPU_X86_64 && find_x86_64_row(code, address, row);
}

bool signal_return_find_row_within(struct code *code, uint64_t address, struct cfi_row *row) {
    if (code->cpu->kind != CPU_ARM64) return false;
    /* From the lowest, so that the code is read once. */
    for (int steps = 2; steps >= 0; steps--)
        if (find_arm64_row(code, address - (uint64_t)steps * ARM64_INSTRUCTION_BYTES, row))
            return true;
    return false;
}

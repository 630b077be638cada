#include "decode/instruction.h"

#include "base/cursor.h"
#include "decode/arm64.h"
#include "decode/x86_compact.h"

bool instruction_decode(const struct cpu *cpu, const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *instruction) {
    if (cpu->kind != CPU_ARM64)
        return x86_instruction_decode(cpu, bytes, size, address, instruction);
    struct cursor cursor = cursor_over(bytes, size);
    arm64_instruction_decode(cursor_u32(&cursor), address, instruction);
    return !cursor.failed && address % ARM64_INSTRUCTION_BYTES == 0;
}

bool instruction_decode_call_before(const struct cpu *cpu, const uint8_t *bytes, size_t size,
                                    uint64_t end_address, uint64_t code_start, uint64_t code_end,
                                    struct instruction *call) {
    enum { BYTES = ARM64_INSTRUCTION_BYTES };
    if (cpu->kind != CPU_ARM64)
        return x86_instruction_decode_call_before(cpu, bytes, size, end_address, code_start,
                                                  code_end, call);
    return size >= BYTES &&
           instruction_decode(cpu, bytes + size - BYTES, BYTES, end_address - BYTES, call) &&
           call->flow == FLOW_CALL;
}

#include "decode/instruction.h"

#include "decode/x86_compact.h"

bool instruction_decode(const struct cpu *cpu, const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *instruction) {
    return x86_instruction_decode(cpu, bytes, size, address, instruction);
}

bool instruction_decode_call_before(const struct cpu *cpu, const uint8_t *bytes, size_t size,
                                    uint64_t end_address, uint64_t code_start, uint64_t code_end,
                                    struct instruction *call) {
    return x86_instruction_decode_call_before(cpu, bytes, size, end_address, code_start, code_end,
                                              call);
}

/* What the views of an x86 instruction share. Only decode/ includes this. */
#pragma once

#include "decode/instruction.h"

#include <Zydis/Zydis.h>

struct x86_decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The number of the general register that `part` is or lies in, or CPU_NO_REGISTER. */
uint8_t x86_enclosing_register(const struct cpu *cpu, ZydisRegister part);

/* instruction_decode by way of Zydis, which also hands over what that made of the bytes. */
bool x86_decode(const struct cpu *cpu, const uint8_t *bytes, size_t size, uint64_t address,
                struct instruction *instruction, struct x86_decoded *whole);

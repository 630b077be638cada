/* decode/instruction.h for ARM64. It needs no library, and takes any word for an instruction. */
#pragma once

#include "decode/instruction.h"

enum { ARM64_INSTRUCTION_BYTES = 4 };

/* svc #0 */
#define ARM64_SYSTEM_CALL UINT32_C(0xd4000001)

void arm64_instruction_decode(uint32_t word, uint64_t address, struct instruction *instruction);

/* decode/instruction.h for x86 without Zydis, which cannot be linked into the static recorder. It
 * is what every build unwinds with, and the tests hold it to what Zydis says. */
#pragma once

#include "decode/instruction.h"
#include "decode/x86_layout.h"

enum instruction_flow x86_flow(const struct x86_layout *layout);

bool x86_instruction_decode(const struct cpu *cpu, const uint8_t *bytes, size_t size,
                            uint64_t address, struct instruction *instruction);
bool x86_instruction_decode_call_before(const struct cpu *cpu, const uint8_t *bytes, size_t size,
                                        uint64_t end_address, uint64_t code_start,
                                        uint64_t code_end, struct instruction *call);

#include "decode/x86.h"

enum { LINUX_SYSTEM_CALL_VECTOR = 0x80 };

static ZydisMachineMode machine_mode(const struct cpu *cpu) {
    return cpu->kind == CPU_X86_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32;
}

uint8_t x86_enclosing_register(const struct cpu *cpu, ZydisRegister part) {
    static const uint8_t by_encoding[] = {X86_64_RAX, X86_64_RCX, X86_64_RDX, X86_64_RBX,
                                          X86_64_RSP, X86_64_RBP, X86_64_RSI, X86_64_RDI};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    if (ZydisRegisterGetClass(whole) != ZYDIS_REGCLASS_GPR64) return CPU_NO_REGISTER;
    uint8_t encoding = (uint8_t)ZydisRegisterGetId(whole);
    return cpu->kind == CPU_X86_64 && encoding < 8 ? by_encoding[encoding] : encoding;
}

static uint8_t whole_register(const struct cpu *cpu, ZydisRegister name) {
    bool whole = ZydisRegisterGetWidth(machine_mode(cpu), name) == 8 * cpu->word_size;
    return whole ? x86_enclosing_register(cpu, name) : CPU_NO_REGISTER;
}

static uint8_t register_operand(const struct cpu *cpu, const ZydisDecodedOperand *operand) {
    bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
    return is_register ? whole_register(cpu, operand->reg.value) : CPU_NO_REGISTER;
}

/* The base of a memory operand that is a register plus a constant. */
static uint8_t base_operand(const struct cpu *cpu, const ZydisDecodedOperand *operand) {
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
        return CPU_NO_REGISTER;
    return whole_register(cpu, operand->mem.base);
}

static enum instruction_flow flow_of(const ZydisDecodedInstruction *decoded,
                                     const ZydisDecodedOperand *operands) {
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL: return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP: return FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET: return FLOW_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER: return FLOW_SYSTEM_CALL;
    case ZYDIS_MNEMONIC_INT:
        return operands[0].imm.value.u == LINUX_SYSTEM_CALL_VECTOR ? FLOW_SYSTEM_CALL : FLOW_TRAP;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2: return FLOW_TRAP;
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR32:
    case ZYDIS_MNEMONIC_ENDBR64: return FLOW_PADDING;
    default: return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_BRANCH : FLOW_NEXT;
    }
}

static void find_target(const struct cpu *cpu, const ZydisDecodedInstruction *decoded,
                        const ZydisDecodedOperand *operand, uint64_t address,
                        struct instruction *instruction) {
    ZyanU64 target = 0;
    bool fixed = ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(decoded, operand, address, &target));
    instruction->target = target;
    /* 32-bit position-independent code keeps the address of its slots in ebx. */
    bool from_table = cpu->kind == CPU_X86_32 && base_operand(cpu, operand) == X86_32_EBX;
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) instruction->target_kind = TARGET_DIRECT;
    else instruction->target_kind = fixed || from_table ? TARGET_SLOT : TARGET_COMPUTED;
}

static void set_effect(struct instruction *instruction, enum instruction_effect effect,
                       uint8_t source, int64_t amount) {
    if (instruction->destination == CPU_NO_REGISTER || source == CPU_NO_REGISTER) return;
    instruction->effect = effect;
    instruction->source = source;
    instruction->amount = amount;
}

static void find_effect(const struct cpu *cpu, const ZydisDecodedInstruction *decoded,
                        const ZydisDecodedOperand *operands, struct instruction *instruction) {
    uint8_t first = register_operand(cpu, &operands[0]);
    const ZydisDecodedOperand *second = &operands[1];
    uint8_t base = base_operand(cpu, second);
    int64_t displacement = base == CPU_NO_REGISTER ? 0 : second->mem.disp.value;
    bool by_constant = second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    instruction->destination = first;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        instruction->effect = EFFECT_PUSH;
        instruction->source = decoded->operand_count_visible ? first : CPU_NO_REGISTER;
        break;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        instruction->effect = EFFECT_POP;
        instruction->destination = decoded->operand_count_visible ? first : CPU_NO_REGISTER;
        break;
    case ZYDIS_MNEMONIC_LEAVE: instruction->effect = EFFECT_LEAVE; break;
    case ZYDIS_MNEMONIC_LEA: set_effect(instruction, EFFECT_MOVE, base, displacement); break;
    case ZYDIS_MNEMONIC_MOV:
        set_effect(instruction, EFFECT_MOVE, register_operand(cpu, second), 0);
        set_effect(instruction, EFFECT_LOAD, base, displacement);
        break;
    case ZYDIS_MNEMONIC_ADD:
        if (by_constant) set_effect(instruction, EFFECT_MOVE, first, second->imm.value.s);
        break;
    case ZYDIS_MNEMONIC_SUB:
        if (by_constant) set_effect(instruction, EFFECT_MOVE, first, -second->imm.value.s);
        break;
    case ZYDIS_MNEMONIC_AND:
        if (by_constant && (int32_t)second->imm.value.s < 0)
            set_effect(instruction, EFFECT_ALIGN, first, -(int64_t)(int32_t)second->imm.value.s);
        break;
    default: break;
    }
}

static uint64_t written_registers(const struct cpu *cpu, const ZydisDecodedInstruction *decoded,
                                  const ZydisDecodedOperand *operands) {
    uint64_t written = 0;
    for (unsigned i = 0; i < decoded->operand_count; i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        uint8_t number = x86_enclosing_register(cpu, operands[i].reg.value);
        if (number != CPU_NO_REGISTER) written |= CPU_BIT(number);
    }
    return written;
}

bool x86_decode(const struct cpu *cpu, const uint8_t *bytes, size_t size, uint64_t address,
                struct instruction *instruction, struct x86_decoded *whole) {
    ZydisDecoder decoder;
    *whole = (struct x86_decoded){0};
    ZydisDecodedInstruction *decoded = &whole->instruction;
    ZydisDecodedOperand *operands = whole->operands;
    ZydisDecoderInit(&decoder, machine_mode(cpu),
                     cpu->word_size == 8 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, decoded, operands)))
        return false;
    *instruction = (struct instruction){.size = decoded->length,
                                        .flow = flow_of(decoded, operands),
                                        .destination = CPU_NO_REGISTER,
                                        .source = CPU_NO_REGISTER};
    switch (instruction->flow) {
    case FLOW_CALL:
    case FLOW_JUMP:
    case FLOW_BRANCH: find_target(cpu, decoded, operands, address, instruction); break;
    case FLOW_NEXT:
        instruction->written = written_registers(cpu, decoded, operands);
        find_effect(cpu, decoded, operands, instruction);
        break;
    default: break;
    }
    return true;
}

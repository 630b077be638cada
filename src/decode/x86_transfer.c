/* decode/transfer.h for x86-64. */
#include "decode/transfer.h"
#include "decode/x86.h"

enum { WORD = 8, FIRST_LANE = X86_64_RIP + 1, VECTOR_REGISTERS = 16 };

static const struct transfer_operand unknown = {OPERAND_UNKNOWN};

static struct transfer_operand sum_of(uint8_t base, int64_t amount) {
    return (struct transfer_operand){OPERAND_SUM, base, CPU_NO_REGISTER, .amount = amount};
}

static uint8_t general_register(ZydisRegister name) {
    return x86_enclosing_register(cpu_get(CPU_X86_64), name);
}

/* The number of the low word of a vector register. */
static uint8_t low_lane(ZydisRegister name) {
    ZydisRegisterClass class = ZydisRegisterGetClass(name);
    bool is_vector =
        class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM;
    uint8_t id = (uint8_t)ZydisRegisterGetId(name);
    return is_vector && id < VECTOR_REGISTERS ? FIRST_LANE + 2 * id : CPU_NO_REGISTER;
}

static struct transfer_operand memory_operand(const ZydisDecodedOperandMem *memory, uint64_t end) {
    bool in_image = memory->base == ZYDIS_REGISTER_RIP;
    if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS ||
        memory->type == ZYDIS_MEMOP_TYPE_VSIB)
        return unknown;
    return (struct transfer_operand){
        memory->type == ZYDIS_MEMOP_TYPE_AGEN ? OPERAND_SUM : OPERAND_MEMORY,
        general_register(memory->base),
        general_register(memory->index),
        memory->scale,
        in_image,
        (int64_t)((uint64_t)memory->disp.value + (in_image ? end : 0))};
}

struct reading {
    const ZydisDecodedInstruction *decoded;
    const ZydisDecodedOperand *operands;
    uint64_t end;
    struct transfers *out;
};

/* Word `lane` of an operand. */
static struct transfer_operand word_of(const struct reading *reading, unsigned index, int lane) {
    const ZydisDecodedOperand *operand = &reading->operands[index];
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return sum_of(CPU_NO_REGISTER, operand->imm.value.s);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        struct transfer_operand memory = memory_operand(&operand->mem, reading->end);
        memory.amount += (int64_t)lane * WORD;
        return memory;
    }
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER) return unknown;
    uint8_t number = low_lane(operand->reg.value);
    if (number != CPU_NO_REGISTER) return sum_of((uint8_t)(number + lane), 0);
    number = general_register(operand->reg.value);
    return number == CPU_NO_REGISTER ? unknown : sum_of(number, 0);
}

static void add(struct transfers *out, enum transfer_operation operation, unsigned size,
                struct transfer_operand to, struct transfer_operand from) {
    if (out->count < TRANSFER_MAX_COUNT)
        out->items[out->count++] = (struct transfer){operation, (uint8_t)size, to, from};
}

static void copy(struct transfers *out, struct transfer_operand to, struct transfer_operand from) {
    add(out, TRANSFER_COPY, WORD, to, from);
}

static bool add_arithmetic(const struct reading *reading, enum transfer_operation operation) {
    unsigned size = reading->operands[operation == TRANSFER_COPY_SIGNED].size / 8;
    if (size < 4) return false;
    add(reading->out, operation, size, word_of(reading, 0, 0), word_of(reading, 1, 0));
    return true;
}

static bool add_general(const struct reading *reading) {
    struct transfers *out = reading->out;
    struct transfer_operand top = sum_of(X86_64_RSP, 0);
    top.kind = OPERAND_MEMORY;
    switch (reading->decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_LEA: return add_arithmetic(reading, TRANSFER_COPY);
    case ZYDIS_MNEMONIC_CDQE:
    case ZYDIS_MNEMONIC_MOVSXD: return add_arithmetic(reading, TRANSFER_COPY_SIGNED);
    case ZYDIS_MNEMONIC_ADD: return add_arithmetic(reading, TRANSFER_ADD);
    case ZYDIS_MNEMONIC_SUB: return add_arithmetic(reading, TRANSFER_SUBTRACT);
    case ZYDIS_MNEMONIC_AND: return add_arithmetic(reading, TRANSFER_AND);
    case ZYDIS_MNEMONIC_SHL: return add_arithmetic(reading, TRANSFER_SHIFT_LEFT);
    case ZYDIS_MNEMONIC_SHR: return add_arithmetic(reading, TRANSFER_SHIFT_RIGHT);
    case ZYDIS_MNEMONIC_SAR: return add_arithmetic(reading, TRANSFER_SHIFT_RIGHT_SIGNED);
    case ZYDIS_MNEMONIC_XCHG:
        if (reading->operands[0].size != 8 * WORD) return false;
        copy(out, word_of(reading, 0, 0), word_of(reading, 1, 0));
        copy(out, word_of(reading, 1, 0), word_of(reading, 0, 0));
        return true;
    case ZYDIS_MNEMONIC_PUSH:
        top.amount = -WORD;
        copy(out, top, word_of(reading, 0, 0));
        copy(out, sum_of(X86_64_RSP, 0), sum_of(X86_64_RSP, -WORD));
        return true;
    case ZYDIS_MNEMONIC_POP:
        copy(out, word_of(reading, 0, 0), top);
        copy(out, sum_of(X86_64_RSP, 0), sum_of(X86_64_RSP, WORD));
        return true;
    default: return false;
    }
}

static bool set_pair(const struct reading *reading, struct transfer_operand low,
                     struct transfer_operand high) {
    const ZydisDecodedOperand *first = &reading->operands[0];
    copy(reading->out, word_of(reading, 0, 0), low);
    bool has_high = first->type == ZYDIS_OPERAND_TYPE_REGISTER
                        ? low_lane(first->reg.value) != CPU_NO_REGISTER
                        : first->size > 8 * WORD;
    if (has_high) copy(reading->out, word_of(reading, 0, 1), high);
    return true;
}

static bool add_vector(const struct reading *reading) {
    /* The forms of AVX name their first source apart from their destination. */
    unsigned left = reading->decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    unsigned right = left + 1;
    const ZydisDecodedOperand *first = &reading->operands[0];
    if (first->size > 16 * WORD || reading->decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
        return false;
    switch (reading->decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MOVQ:
    case ZYDIS_MNEMONIC_VMOVQ: return set_pair(reading, word_of(reading, 1, 0), unknown);
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_VMOVUPS:
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVDQU:
    case ZYDIS_MNEMONIC_VMOVDQA:
        return set_pair(reading, word_of(reading, 1, 0), word_of(reading, 1, 1));
    case ZYDIS_MNEMONIC_MOVHPS:
    case ZYDIS_MNEMONIC_VMOVHPS:
        if (first->type == ZYDIS_OPERAND_TYPE_MEMORY)
            return set_pair(reading, word_of(reading, 1, 1), unknown);
        return set_pair(reading, word_of(reading, left, 0), word_of(reading, right, 0));
    case ZYDIS_MNEMONIC_PINSRQ:
    case ZYDIS_MNEMONIC_VPINSRQ:
        if (!(reading->operands[right + 1].imm.value.u & 1)) return false;
        return set_pair(reading, word_of(reading, left, 0), word_of(reading, right, 0));
    case ZYDIS_MNEMONIC_MOVLHPS:
    case ZYDIS_MNEMONIC_VMOVLHPS:
    case ZYDIS_MNEMONIC_PUNPCKLQDQ:
    case ZYDIS_MNEMONIC_VPUNPCKLQDQ:
        return set_pair(reading, word_of(reading, left, 0), word_of(reading, right, 0));
    case ZYDIS_MNEMONIC_PSHUFD:
    case ZYDIS_MNEMONIC_VPSHUFD: {
        enum { SWAP_WORDS = 0x4e };
        if (reading->operands[2].imm.value.u != SWAP_WORDS) return false;
        return set_pair(reading, word_of(reading, 1, 1), word_of(reading, 1, 0));
    }
    default: return false;
    }
}

static void spoil_destinations(const struct reading *reading) {
    struct transfers *out = reading->out;
    for (unsigned i = 0; i < reading->decoded->operand_count; i++) {
        const ZydisDecodedOperand *operand = &reading->operands[i];
        struct transfer_operand to = word_of(reading, i, 0);
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) continue;
        if (to.kind == OPERAND_MEMORY) add(out, TRANSFER_COPY, operand->size / 8, to, unknown);
        else if (to.kind == OPERAND_SUM && to.base != CPU_NO_REGISTER)
            out->spoilt |= (to.base < FIRST_LANE ? UINT64_C(1) : UINT64_C(3)) << to.base;
    }
}

bool transfers_decode(const struct cpu *cpu, const uint8_t *bytes, size_t size, uint64_t address,
                      struct transfers *transfers) {
    struct instruction plain;
    struct x86_decoded whole;
    if (cpu->kind != CPU_X86_64 || !x86_decode(cpu, bytes, size, address, &plain, &whole))
        return false;
    *transfers = (struct transfers){.size = plain.size, .flow = plain.flow};
    struct reading reading = {&whole.instruction, whole.operands, address + plain.size, transfers};
    switch (transfers->flow) {
    case FLOW_JUMP:
    case FLOW_BRANCH:
        if (plain.target_kind == TARGET_DIRECT) transfers->target = plain.target;
        else transfers->destination = word_of(&reading, 0, 0);
        break;
    case FLOW_CALL:
    case FLOW_SYSTEM_CALL:
        transfers->spoilt = ~(cpu->callee_saved | CPU_BIT(cpu->stack_pointer));
        break;
    case FLOW_NEXT:
        if (!add_general(&reading) && !add_vector(&reading)) spoil_destinations(&reading);
        break;
    default: break;
    }
    return true;
}

uint8_t transfer_argument_register(const struct cpu *cpu) {
    return cpu->kind == CPU_X86_64 ? X86_64_RDI : CPU_NO_REGISTER;
}

uint8_t transfer_result_register(const struct cpu *cpu) {
    return cpu->kind == CPU_X86_64 ? X86_64_RAX : X86_32_EAX;
}

/* decode/facts.h for x86, in 64-bit and 32-bit mode. General registers go by their encoding. */
#include "base/memory.h"
#include "decode/facts.h"
#include "decode/x86.h"

#include <elf.h>
#include <string.h>

enum { RAX = 0, RSP = 4, RBP = 5, RDI = 7, TEXT_BYTES = 256 };

static uint64_t register_bit(ZydisRegister name) {
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    switch (ZydisRegisterGetClass(whole)) {
    case ZYDIS_REGCLASS_GPR64: return CPU_BIT(ZydisRegisterGetId(whole));
    case ZYDIS_REGCLASS_ZMM: return CPU_BIT(FACTS_FIRST_FLOAT_REGISTER + ZydisRegisterGetId(whole));
    default: return 0;
    }
}

static uint64_t operand_bit(const ZydisDecodedOperand *operand) {
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_bit(operand->reg.value) : 0;
}

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

/* SSE, AVX and AVX-512 name one operation alike, but for a leading v. */
static const char *stem_of(const struct x86_decoded *decoded) {
    const char *name = ZydisMnemonicGetString(decoded->instruction.mnemonic);
    return name + (*name == 'v');
}

/* Whether the name ends as in addss or addpd, with `shape` being s or p. */
static bool has_float_suffix(const char *stem, char shape) {
    size_t length = strlen(stem);
    return length > 3 && stem[length - 2] == shape && strchr("sdh", stem[length - 1]);
}

static enum operation float_operation(const char *stem) {
    static const struct {
        const char *start;
        enum operation operation;
    } families[] = {
        {"add", OPERATION_FLOAT_ADD},          {"sub", OPERATION_FLOAT_ADD},
        {"mul", OPERATION_FLOAT_MULTIPLY},     {"div", OPERATION_FLOAT_DIVIDE},
        {"min", OPERATION_FLOAT_EXTREME},      {"max", OPERATION_FLOAT_EXTREME},
        {"fm", OPERATION_FLOAT_MULTIPLY_ADD},  {"sqrt", OPERATION_FLOAT_ROOT},
        {"fnm", OPERATION_FLOAT_MULTIPLY_ADD},
    };
    if (!has_float_suffix(stem, 's') && !has_float_suffix(stem, 'p')) return OPERATION_OTHER;
    for (size_t i = 0; i < ARRAY_LENGTH(families); i++)
        if (starts_with(stem, families[i].start)) return families[i].operation;
    return OPERATION_OTHER;
}

static enum operation operation_of(const struct x86_decoded *decoded, const struct facts *facts) {
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    if (instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK) return OPERATION_ATOMIC;
    if (instruction->attributes &
        (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
        return OPERATION_REPEAT;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_XCHG: return facts->stores ? OPERATION_ATOMIC : OPERATION_OTHER;
    case ZYDIS_MNEMONIC_MFENCE: return OPERATION_ATOMIC;
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV: return OPERATION_DIVIDE;
    case ZYDIS_MNEMONIC_FDIV:
    case ZYDIS_MNEMONIC_FDIVP:
    case ZYDIS_MNEMONIC_FDIVR:
    case ZYDIS_MNEMONIC_FDIVRP: return OPERATION_FLOAT_DIVIDE;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
    case ZYDIS_MNEMONIC_LEA: return OPERATION_ADD;
    default: break;
    }
    const char *stem = stem_of(decoded);
    return starts_with(stem, "mov") ? OPERATION_MOVE : float_operation(stem);
}

static void add_memory(const struct x86_decoded *decoded, const ZydisDecodedOperand *operand,
                       uint64_t address, struct facts *facts) {
    uint64_t registers = register_bit(operand->mem.base) | register_bit(operand->mem.index);
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
        facts->reads |= registers;
        return;
    }
    facts->loads |= (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
    facts->stores |= (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    facts->address_reads |= registers;
    facts->index = register_bit(operand->mem.index);
    facts->scale = operand->mem.scale;
    ZyanU64 fixed;
    bool is_fixed =
        ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&decoded->instruction, operand, address, &fixed));
    facts->displacement = is_fixed ? (int64_t)fixed : operand->mem.disp.value;
    facts->fixed_address = facts->address_reads ? 0 : (uint64_t)facts->displacement;
}

/* The last operand that is written out, which follows any mask. */
static const ZydisDecodedOperand *from_end(const struct x86_decoded *decoded, unsigned steps) {
    unsigned count = decoded->instruction.operand_count_visible;
    return &decoded->operands[count > steps ? count - 1 - steps : 0];
}

static void add_operands(const struct x86_decoded *decoded, uint64_t address, struct facts *facts) {
    for (unsigned i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        bool is_hidden = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !is_hidden)
            add_memory(decoded, operand, address, facts);
        if (is_hidden && facts->flow != FLOW_NEXT) continue;
        if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
            facts->reads |= operand_bit(operand);
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            facts->writes |= operand_bit(operand);
    }
}

/* Some instructions name a register whose value has no bearing on the result. */
static void drop_false_reads(const struct x86_decoded *decoded, struct facts *facts) {
    const char *stem = stem_of(decoded);
    uint64_t last = operand_bit(from_end(decoded, 0));
    bool cancels = starts_with(stem, "xor") || starts_with(stem, "pxor") || !strcmp(stem, "sub");
    facts->clears = cancels && last && last == operand_bit(from_end(decoded, 1));
    if (facts->clears) facts->reads = 0;
    /* These keep the upper lanes of another register, which scalar code never uses. */
    if (starts_with(stem, "cvt") || facts->operation == OPERATION_FLOAT_ROOT ||
        starts_with(stem, "rounds") || !strcmp(stem, "movsd") || !strcmp(stem, "movss"))
        facts->reads = last;
}

static int64_t step_of(const struct x86_decoded *decoded, const struct instruction *plain) {
    const ZydisDecodedOperand *second = &decoded->operands[1];
    int64_t amount = second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? second->imm.value.s : 0;
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_INC: return 1;
    case ZYDIS_MNEMONIC_DEC: return -1;
    case ZYDIS_MNEMONIC_ADD: return amount;
    case ZYDIS_MNEMONIC_SUB: return -amount;
    default: return plain->effect == EFFECT_MOVE ? plain->amount : 0;
    }
}

/* The digits in the name of a multiply-add end with the place of the operand that is added. */
static uint64_t addend_of(const struct x86_decoded *decoded) {
    const char *digits = strpbrk(stem_of(decoded), "123");
    if (!digits || digits[2] == '3') return operand_bit(from_end(decoded, 0));
    return operand_bit(digits[2] == '1' ? &decoded->operands[0] : from_end(decoded, 1));
}

static bool computes_on_vectors(const struct x86_decoded *decoded, const struct facts *facts) {
    const char *stem = stem_of(decoded);
    if (facts_is_float_arithmetic(facts)) return has_float_suffix(stem, 'p');
    return starts_with(stem, "padd") || starts_with(stem, "psub") || starts_with(stem, "pmul") ||
           starts_with(stem, "pmadd") || starts_with(stem, "pcmp");
}

static bool describe(enum cpu_kind kind, const uint8_t *bytes, size_t size, uint64_t address,
                     struct facts *facts) {
    struct instruction plain;
    struct x86_decoded decoded;
    if (!x86_decode(cpu_get(kind), bytes, size, address, &plain, &decoded)) return false;
    *facts = (struct facts){plain.size, plain.flow, plain.target_kind, plain.target};
    if (plain.flow == FLOW_PADDING) return true;
    add_operands(&decoded, address, facts);
    facts->operation = operation_of(&decoded, facts);
    facts->is_vector = computes_on_vectors(&decoded, facts);
    drop_false_reads(&decoded, facts);
    if (facts->operation == OPERATION_ADD) facts->step = step_of(&decoded, &plain);
    if (facts->operation == OPERATION_FLOAT_MULTIPLY_ADD) facts->operand = addend_of(&decoded);
    if (facts->operation == OPERATION_DIVIDE || facts->operation == OPERATION_FLOAT_DIVIDE)
        facts->operand = operand_bit(from_end(&decoded, 0));
    if (plain.flow == FLOW_CALL) {
        facts->reads |= CPU_BIT(FACTS_FIRST_FLOAT_REGISTER);
        facts->writes |= CPU_BIT(FACTS_FIRST_FLOAT_REGISTER) | CPU_BIT(RAX);
    }
    return true;
}

static bool write_text(enum cpu_kind kind, const uint8_t *bytes, size_t size, uint64_t address,
                       struct buffer *text) {
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } settings[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    struct instruction plain;
    struct x86_decoded decoded;
    if (!x86_decode(cpu_get(kind), bytes, size, address, &plain, &decoded)) return false;
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++)
        ZydisFormatterSetProperty(&formatter, settings[i].property, settings[i].value);
    char line[TEXT_BYTES];
    if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
            &formatter, &decoded.instruction, decoded.operands,
            decoded.instruction.operand_count_visible, line, sizeof line, address, NULL)))
        return false;
    buffer_append(text, line, strlen(line));
    return true;
}

static bool describe_64(const uint8_t *bytes, size_t size, uint64_t address, struct facts *facts) {
    return describe(CPU_X86_64, bytes, size, address, facts);
}

static bool describe_32(const uint8_t *bytes, size_t size, uint64_t address, struct facts *facts) {
    return describe(CPU_X86_32, bytes, size, address, facts);
}

static bool write_64(const uint8_t *bytes, size_t size, uint64_t address, struct buffer *text) {
    return write_text(CPU_X86_64, bytes, size, address, text);
}

static bool write_32(const uint8_t *bytes, size_t size, uint64_t address, struct buffer *text) {
    return write_text(CPU_X86_32, bytes, size, address, text);
}

const struct instruction_set instruction_set_x86_64 = {
    "x86_64", EM_X86_64, 1, CPU_BIT(RSP), CPU_BIT(RBP), CPU_BIT(RDI), describe_64, write_64};
const struct instruction_set instruction_set_x86_32 = {
    "i686", EM_386, 1, CPU_BIT(RSP), CPU_BIT(RBP), 0, describe_32, write_32};

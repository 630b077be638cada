/* decode/instruction.h for x86, in 64-bit and 32-bit mode, with no library. */
#include "decode/x86_compact.h"

#include "decode/x86_writes.h"

enum { DIRECT_CALL_BYTES = 5, LONGEST_CALL_BYTES = 8, LINUX_SYSTEM_CALL_VECTOR = -0x80 };

static uint8_t dwarf_number(const struct cpu *cpu, uint8_t encoding) {
    static const uint8_t by_encoding[] = {X86_64_RAX, X86_64_RCX, X86_64_RDX, X86_64_RBX,
                                          X86_64_RSP, X86_64_RBP, X86_64_RSI, X86_64_RDI};
    if (encoding == X86_NO_REGISTER) return CPU_NO_REGISTER;
    return cpu->kind == CPU_X86_64 && encoding < 8 ? by_encoding[encoding] : encoding;
}

/* The base of a memory operand that is a register plus a constant. */
static uint8_t plain_base(const struct cpu *cpu, const struct x86_layout *layout) {
    enum { FS = 0x64, GS = 0x65, LEA = 0x8d };
    bool is_flat = (layout->segment != FS && layout->segment != GS) || layout->opcode == LEA;
    bool is_plain =
        layout->index == X86_NO_REGISTER && layout->address_bytes == cpu->word_size && is_flat;
    return is_plain ? dwarf_number(cpu, layout->base) : CPU_NO_REGISTER;
}

static enum instruction_flow flow_of_plain(const struct x86_layout *layout) {
    switch (layout->opcode) {
    case 0x9a:
    case 0xe8: return FLOW_CALL;
    case 0xe9 ... 0xeb: return FLOW_JUMP;
    case 0xff:
        if (layout->group >> 1 == 1) return FLOW_CALL;
        return layout->group >> 1 == 2 ? FLOW_JUMP : FLOW_NEXT;
    case 0xc2:
    case 0xc3:
    case 0xca:
    case 0xcb: return FLOW_RETURN;
    case 0xcd: return layout->immediate == LINUX_SYSTEM_CALL_VECTOR ? FLOW_SYSTEM_CALL : FLOW_TRAP;
    case 0xcc:
    case 0xf4: return FLOW_TRAP;
    case 0x90: return layout->rm || layout->selector == 0xf3 ? FLOW_NEXT : FLOW_PADDING;
    default: return layout->is_direct ? FLOW_BRANCH : FLOW_NEXT;
    }
}

/* 0F 18 to 0F 1F do nothing, but for the hints that have been given a meaning since. */
static bool is_padding(const struct x86_layout *layout) {
    bool has_memory = layout->has_memory;
    switch (layout->opcode) {
    case 0x0d: return !has_memory;
    case 0x18: return !has_memory || layout->group > 3;
    case 0x1a:
    case 0x1b:
        return !has_memory &&
               (!layout->selector || (layout->opcode == 0x1b && layout->selector == 0xf3));
    case 0x1c: return !has_memory || layout->group || layout->selector;
    case 0x1e: return has_memory || layout->group != 1 || layout->selector != 0xf3;
    default: return layout->opcode >> 3 == 0x18 >> 3;
    }
}

enum instruction_flow x86_flow(const struct x86_layout *layout) {
    if (layout->encoding != X86_LEGACY || layout->map > X86_MAP_0F) return FLOW_NEXT;
    if (layout->map == X86_MAP_PLAIN) return flow_of_plain(layout);
    switch (layout->opcode) {
    case 0x05:
    case 0x34: return FLOW_SYSTEM_CALL;
    case 0x0b:
    case 0xb9:
    case 0xff: return FLOW_TRAP;
    default: return layout->is_direct ? FLOW_BRANCH : is_padding(layout) ? FLOW_PADDING : FLOW_NEXT;
    }
}

static uint64_t low_bytes(uint64_t value, unsigned count) {
    return count == 8 ? value : value & ((UINT64_C(1) << 8 * count) - 1);
}

static void find_target(const struct cpu *cpu, const struct x86_layout *layout, uint64_t end,
                        struct instruction *instruction) {
    instruction->target_kind = TARGET_COMPUTED;
    if (layout->is_direct) {
        instruction->target_kind = TARGET_DIRECT;
        instruction->target = end + (uint64_t)layout->immediate;
        bool is_transaction = layout->modrm_offset;
        if (cpu->kind == CPU_X86_32 && layout->operand_bytes == 2 && !is_transaction)
            instruction->target &= 0xffff;
    } else if (layout->has_memory && layout->base == X86_NO_REGISTER &&
               layout->index == X86_NO_REGISTER) {
        instruction->target_kind = TARGET_SLOT;
        instruction->target =
            low_bytes((layout->is_relative ? end : 0) + (uint64_t)layout->displacement,
                      layout->address_bytes);
    } else if (cpu->kind == CPU_X86_32 && plain_base(cpu, layout) == X86_32_EBX) {
        /* 32-bit position-independent code keeps the address of its slots in ebx. */
        instruction->target_kind = TARGET_SLOT;
    }
}

static void set_effect(struct instruction *instruction, enum instruction_effect effect,
                       uint8_t destination, uint8_t source, int64_t amount) {
    if (destination == CPU_NO_REGISTER || source == CPU_NO_REGISTER) return;
    instruction->effect = effect;
    instruction->destination = destination;
    instruction->source = source;
    instruction->amount = amount;
}

/* `operation` is the number that the eight of arithmetic have in every encoding. */
static void set_arithmetic(struct instruction *instruction, unsigned operation, uint8_t number,
                           int64_t constant) {
    enum { ADD = 0, AND = 4, SUBTRACT = 5 };
    if (operation == ADD) set_effect(instruction, EFFECT_MOVE, number, number, constant);
    if (operation == SUBTRACT) set_effect(instruction, EFFECT_MOVE, number, number, -constant);
    if (operation == AND && constant < 0)
        set_effect(instruction, EFFECT_ALIGN, number, number, -constant);
}

static void find_word_effect(const struct cpu *cpu, const struct x86_layout *layout,
                             struct instruction *instruction) {
    uint8_t reg = dwarf_number(cpu, layout->reg), rm = dwarf_number(cpu, layout->rm);
    uint8_t base = plain_base(cpu, layout);
    switch (layout->opcode) {
    case 0x05:
    case 0x25:
    case 0x2d:
        return set_arithmetic(instruction, layout->opcode >> 3, dwarf_number(cpu, X86_AX),
                              layout->immediate);
    case 0x81:
    case 0x83: return set_arithmetic(instruction, layout->group, rm, layout->immediate);
    case 0x89: return set_effect(instruction, EFFECT_MOVE, rm, reg, 0);
    case 0x8b:
        set_effect(instruction, EFFECT_MOVE, reg, rm, 0);
        return set_effect(instruction, EFFECT_LOAD, reg, base, layout->displacement);
    case 0x8d: return set_effect(instruction, EFFECT_MOVE, reg, base, layout->displacement);
    default: return;
    }
}

static void find_stack_effect(const struct cpu *cpu, const struct x86_layout *layout,
                              struct instruction *instruction) {
    bool is_word = layout->operand_bytes != 2;
    uint8_t operand = is_word ? dwarf_number(cpu, layout->rm) : CPU_NO_REGISTER;
    switch (layout->map << 8 | layout->opcode) {
    case 0xff:
    case 0x50 ... 0x57:
        if (layout->opcode == 0xff && layout->group != 6) return;
        instruction->effect = EFFECT_PUSH;
        instruction->source = operand;
        return;
    case 0x8f:
    case 0x58 ... 0x5f:
        instruction->effect = EFFECT_POP;
        instruction->destination = operand;
        return;
    case 0x9c: instruction->effect = is_word ? EFFECT_PUSH : EFFECT_OTHER; return;
    case 0x9d: instruction->effect = is_word ? EFFECT_POP : EFFECT_OTHER; return;
    case 0xc9: instruction->effect = EFFECT_LEAVE; return;
    // clang-format off
    case 0x06: case 0x0e: case 0x16: case 0x1e: case 0x68: case 0x6a: case 0x1a0: case 0x1a8:
        instruction->effect = EFFECT_PUSH; return;
    case 0x07: case 0x17: case 0x1f: case 0x1a1: case 0x1a9:
        instruction->effect = EFFECT_POP; return;
    // clang-format on
    default: return;
    }
}

static void find_effect(const struct cpu *cpu, const struct x86_layout *layout,
                        struct instruction *instruction) {
    for (uint32_t rest = x86_writes(cpu->kind == CPU_X86_64, layout); rest; rest &= rest - 1)
        instruction->written |= CPU_BIT(dwarf_number(cpu, (uint8_t)__builtin_ctz(rest)));
    if (layout->encoding != X86_LEGACY) return;
    find_stack_effect(cpu, layout, instruction);
    if (layout->map == X86_MAP_PLAIN && layout->operand_bytes == cpu->word_size)
        find_word_effect(cpu, layout, instruction);
}

bool x86_instruction_decode(const struct cpu *cpu, const uint8_t *bytes, size_t size,
                            uint64_t address, struct instruction *instruction) {
    struct x86_layout layout;
    if (!x86_layout_read(cpu->kind == CPU_X86_64, bytes, size, &layout)) return false;
    *instruction = (struct instruction){.size = layout.size,
                                        .flow = x86_flow(&layout),
                                        .destination = CPU_NO_REGISTER,
                                        .source = CPU_NO_REGISTER};
    switch (instruction->flow) {
    case FLOW_CALL:
    case FLOW_JUMP:
    case FLOW_BRANCH: find_target(cpu, &layout, address + layout.size, instruction); break;
    case FLOW_NEXT: find_effect(cpu, &layout, instruction); break;
    default: break;
    }
    return true;
}

static bool is_call_of_size(const struct cpu *cpu, const uint8_t *end, size_t size,
                            uint64_t end_address, struct instruction *call) {
    return x86_instruction_decode(cpu, end - size, size, end_address - size, call) &&
           call->flow == FLOW_CALL && call->size == size;
}

bool x86_instruction_decode_call_before(const struct cpu *cpu, const uint8_t *bytes, size_t size,
                                        uint64_t end_address, uint64_t code_start,
                                        uint64_t code_end, struct instruction *call) {
    const uint8_t *end = bytes + size;
    if (size >= DIRECT_CALL_BYTES &&
        is_call_of_size(cpu, end, DIRECT_CALL_BYTES, end_address, call) &&
        call->target_kind == TARGET_DIRECT && call->target >= code_start && call->target < code_end)
        return true;
    for (size_t length = 2; length <= size && length <= LONGEST_CALL_BYTES; length++)
        if (is_call_of_size(cpu, end, length, end_address, call) &&
            call->target_kind != TARGET_DIRECT)
            return true;
    return false;
}

#include "unwind/rule.h"

#include "base/memory.h"
#include "unwind/cfi_expression.h"

static bool make_simple(const struct cpu *cpu, const struct cfi_row *row, struct rule *rule) {
    const struct cfi_rule *return_rule = &row->registers[row->return_column];
    if (row->signal_frame || row->cfa.kind != CFI_IN_REGISTER ||
        row->cfa.offset != (int32_t)row->cfa.offset || return_rule->kind != CFI_AT_OFFSET ||
        return_rule->offset != -cpu->word_size)
        return false;
    *rule = (struct rule){.kind = RULE_SIMPLE,
                          .cfa_register = (uint8_t)row->cfa.number,
                          .cfa_offset = (int32_t)row->cfa.offset};
    for (unsigned number = 0; number < cpu->register_count; number++) {
        const struct cfi_rule *saved = &row->registers[number];
        if (number == row->return_column || saved->kind == CFI_UNSPECIFIED) continue;
        if (saved->kind == CFI_SAME && cpu->callee_saved & CPU_BIT(number)) continue;
        /* Go's compiler spells out what holds for every frame. */
        if (number == cpu->stack_pointer && saved->kind == CFI_IS_OFFSET && !saved->offset)
            continue;
        int64_t words = -(saved->offset / cpu->word_size);
        if (saved->kind != CFI_AT_OFFSET || saved->offset % cpu->word_size || words < 1 ||
            words > UINT8_MAX || number == cpu->stack_pointer ||
            rule->saved_count == RULE_MAX_SAVED)
            return false;
        rule->saved[rule->saved_count].number = (uint8_t)number;
        rule->saved[rule->saved_count++].words_below_cfa = (uint8_t)words;
    }
    return true;
}

static bool make_linked(const struct cpu *cpu, const struct cfi_row *row, struct rule *rule) {
    if (row->signal_frame || row->cfa.kind != CFI_IN_REGISTER ||
        row->cfa.offset != (int32_t)row->cfa.offset || row->return_column != ARM64_LR)
        return false;
    int64_t lowest = 0;
    for (unsigned number = 0; number < cpu->register_count; number++) {
        const struct cfi_rule *saved = &row->registers[number];
        if (saved->kind == CFI_AT_OFFSET) lowest = MIN(lowest, saved->offset);
    }
    if (lowest < INT32_MIN / 2) return false;
    *rule = (struct rule){.kind = RULE_LINKED,
                          .cfa_register = (uint8_t)row->cfa.number,
                          .cfa_offset = (int32_t)row->cfa.offset,
                          .area.offset = (int32_t)lowest - cpu->word_size};
    for (unsigned number = 0; number < cpu->register_count; number++) {
        const struct cfi_rule *saved = &row->registers[number];
        if (saved->kind == CFI_UNSPECIFIED || saved->kind == CFI_SAME ||
            (number == ARM64_SP && saved->kind == CFI_IS_OFFSET && !saved->offset))
            continue;
        uint64_t bytes = (uint64_t)saved->offset - (uint64_t)rule->area.offset;
        if (saved->kind != CFI_AT_OFFSET || number - ARM64_X19 >= RULE_AREA_REGISTERS ||
            bytes % cpu->word_size || bytes / cpu->word_size > UINT8_MAX)
            return false;
        rule->area.words[number - ARM64_X19] = (uint8_t)(bytes / cpu->word_size);
    }
    return true;
}

struct rule rule_from_row(const struct cpu *cpu, const struct cfi_row *row, struct arena *arena) {
    struct rule rule;
    if (row->registers[row->return_column].kind == CFI_UNDEFINED)
        return (struct rule){.kind = RULE_ROOT};
    bool has_link = cpu->link_register != CPU_NO_REGISTER;
    if (has_link ? make_linked(cpu, row, &rule) : make_simple(cpu, row, &rule)) return rule;
    struct cfi_row *copy = arena_allocate(arena, sizeof *copy);
    *copy = *row;
    struct cfi_rule *return_rule = &copy->registers[row->return_column];
    if (has_link && return_rule->kind == CFI_UNSPECIFIED) return_rule->kind = CFI_SAME;
    return (struct rule){.kind = RULE_ROW, .signal_frame = row->signal_frame, .row = copy};
}

struct rule rule_frame_pointer(const struct cpu *cpu) {
    return (struct rule){.kind = RULE_SIMPLE,
                         .cfa_register = cpu->frame_pointer,
                         .cfa_offset = 2 * cpu->word_size,
                         .saved_count = 1,
                         .saved = {{cpu->frame_pointer, 2}}};
}

struct rule rule_entry(const struct cpu *cpu, unsigned pushed_words) {
    return (struct rule){.kind = RULE_SIMPLE,
                         .cfa_register = cpu->stack_pointer,
                         .cfa_offset = (int32_t)(pushed_words + 1) * cpu->word_size};
}

/* Compilers do not mark a register as restored when an epilogue pops it. Its slot is then below
 * the stack pointer, where a sample has no copy, and the register holds the value again. */
static bool was_popped(const struct frame *frame, uint64_t slot) {
    enum { RED_ZONE_BYTES = 128 };
    return frame->interrupted && frame_stack_pointer(frame) - slot - 1 < RED_ZONE_BYTES;
}

static enum unwind_end apply_simple(const struct rule *rule, struct frame *frame) {
    const struct cpu *cpu = frame->cpu;
    uint64_t cfa, return_address;
    UNWIND_TRY(frame_read_register(frame, rule->cfa_register, &cfa));
    cfa += (uint64_t)rule->cfa_offset;
    UNWIND_TRY(frame_read_word(frame, cfa - cpu->word_size, &return_address));
    frame->registers.known &= cpu->callee_saved;
    for (unsigned i = 0; i < rule->saved_count; i++) {
        uint64_t slot = cfa - (uint64_t)rule->saved[i].words_below_cfa * cpu->word_size;
        if (was_popped(frame, slot)) continue;
        registers_set(&frame->registers, rule->saved[i].number, slot);
        frame->saved |= CPU_BIT(rule->saved[i].number);
    }
    frame_set_register(frame, cpu->stack_pointer, cfa);
    frame_set_register(frame, cpu->program_counter, return_address);
    frame->interrupted = false;
    return UNWIND_GOES_ON;
}

static enum unwind_end apply_linked(const struct rule *rule, struct frame *frame) {
    /* glibc keeps a return address there while it calls a leaf that it knows. */
    enum { SPARE_LINK = 15, WORD_BYTES = 8 };
    uint64_t cfa, return_address, kept = frame->cpu->callee_saved;
    UNWIND_TRY(frame_read_register(frame, rule->cfa_register, &cfa));
    cfa += (uint64_t)rule->cfa_offset;
    uint64_t area = cfa + (uint64_t)rule->area.offset;
    uint64_t link_words = rule->area.words[ARM64_LR - ARM64_X19];
    UNWIND_TRY(link_words ? frame_read_word(frame, area + link_words * WORD_BYTES, &return_address)
                          : frame_read_register(frame, ARM64_LR, &return_address));
    frame->registers.known &= link_words ? kept : kept | CPU_BIT(SPARE_LINK);
    for (unsigned number = ARM64_X19; number < ARM64_LR; number++) {
        uint64_t words = rule->area.words[number - ARM64_X19];
        if (!words) continue;
        registers_set(&frame->registers, number, area + words * WORD_BYTES);
        frame->saved |= CPU_BIT(number);
    }
    frame_set_register(frame, ARM64_SP, cfa);
    frame_set_register(frame, ARM64_PC, return_address);
    frame->interrupted = false;
    return UNWIND_GOES_ON;
}

/* Sets register `number` of `caller`, which starts as a copy of `frame`. */
static enum unwind_end restore(const struct cfi_rule *rule, unsigned number, uint64_t cfa,
                               struct frame *frame, struct frame *caller) {
    uint64_t value = cfa + (uint64_t)rule->offset;
    caller->registers.known &= ~CPU_BIT(number);
    if (rule->kind == CFI_UNDEFINED) return UNWIND_GOES_ON;
    if (rule->kind == CFI_IN_REGISTER) UNWIND_TRY(frame_read_register(frame, rule->number, &value));
    if (rule->kind == CFI_AT_EXPRESSION || rule->kind == CFI_IS_EXPRESSION)
        UNWIND_TRY(cfi_expression_evaluate(rule, frame, &cfa, &value));
    bool in_memory = rule->kind == CFI_AT_OFFSET || rule->kind == CFI_AT_EXPRESSION;
    /* GCC leaves a realigned function's rules in force after it has popped the frame pointer that
     * they go by. They then point into the caller's frame. */
    bool is_stale = rule->kind == CFI_AT_EXPRESSION && !caller->interrupted && value >= cfa;
    if (rule->kind == CFI_SAME || is_stale || (in_memory && was_popped(frame, value))) {
        caller->registers.known |= frame->registers.known & CPU_BIT(number);
        return UNWIND_GOES_ON;
    }
    frame_set_register(caller, number, value);
    if (in_memory) caller->saved |= CPU_BIT(number);
    return UNWIND_GOES_ON;
}

static enum unwind_end apply_row(const struct cfi_row *row, struct frame *frame) {
    const struct cpu *cpu = frame->cpu;
    uint64_t cfa, stack_pointer, return_address;
    if (row->cfa.kind == CFI_IN_REGISTER) {
        UNWIND_TRY(frame_read_register(frame, row->cfa.number, &cfa));
        cfa += (uint64_t)row->cfa.offset;
    } else UNWIND_TRY(cfi_expression_evaluate(&row->cfa, frame, NULL, &cfa));
    struct frame caller = *frame;
    caller.interrupted = row->signal_frame;
    caller.registers.known &= cpu->callee_saved;
    frame_set_register(&caller, cpu->stack_pointer, cfa);
    for (unsigned number = 0; number < cpu->register_count; number++) {
        if (row->registers[number].kind == CFI_UNSPECIFIED) continue;
        enum unwind_end end = restore(&row->registers[number], number, cfa, frame, &caller);
        /* Any other register is merely unknown from here on. */
        if (end && (number == row->return_column || number == cpu->stack_pointer)) return end;
    }
    if (!(caller.registers.known & CPU_BIT(row->return_column)) ||
        !(caller.registers.known & CPU_BIT(cpu->stack_pointer)))
        return UNWIND_NO_DATA;
    UNWIND_TRY(frame_read_register(&caller, cpu->stack_pointer, &stack_pointer));
    UNWIND_TRY(frame_read_register(&caller, row->return_column, &return_address));
    caller.registers.known &= ~CPU_BIT(row->return_column);
    frame_set_register(&caller, cpu->stack_pointer, stack_pointer);
    frame_set_register(&caller, cpu->program_counter, return_address);
    *frame = caller;
    return UNWIND_GOES_ON;
}

enum unwind_end rule_apply(const struct rule *rule, struct frame *frame) {
    if (rule->kind == RULE_SIMPLE) return apply_simple(rule, frame);
    return rule->kind == RULE_LINKED ? apply_linked(rule, frame) : apply_row(rule->row, frame);
}

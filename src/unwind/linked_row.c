#include "unwind/linked_row.h"

#include "decode/arm64.h"

enum { STEP = ARM64_INSTRUCTION_BYTES, MAX_FUNCTION_BYTES = 16384, MAX_PROLOGUE_BYTES = 128 };

struct cfi_row linked_row_without_frame(const struct cpu *cpu, int64_t pushed_bytes) {
    return (struct cfi_row){.cfa = {CFI_IN_REGISTER, cpu->stack_pointer, pushed_bytes},
                            .return_column = cpu->link_register};
}

static bool is_kept_for_caller(const struct cpu *cpu, unsigned number) {
    return number == cpu->link_register || cpu->callee_saved & CPU_BIT(number);
}

static struct path_value value_by(const struct path *path, struct path_value cfa,
                                  const struct cfi_rule *rule, unsigned number) {
    switch (rule->kind) {
    case CFI_UNSPECIFIED:
    case CFI_SAME: return path->registers[number];
    case CFI_AT_OFFSET: return path_load(path, path_plus(cfa, rule->offset));
    default: return (struct path_value){0};
    }
}

static struct cfi_rule rule_for(struct path_value value, struct path_value cfa, unsigned number) {
    if (path_is_register(value, number)) return (struct cfi_rule){CFI_UNSPECIFIED};
    if (path_is_register(value, value.base)) return (struct cfi_rule){CFI_IN_REGISTER, value.base};
    if (value.kind != VALUE_WORD_AT_SUM || value.base != cfa.base || value.offset >= cfa.offset)
        return (struct cfi_rule){CFI_UNDEFINED};
    return (struct cfi_rule){CFI_AT_OFFSET, 0, value.offset - cfa.offset};
}

bool linked_row_before(const struct cpu *cpu, const struct path *path, const struct cfi_row *at_end,
                       struct cfi_row *row) {
    if (at_end->cfa.kind != CFI_IN_REGISTER || at_end->cfa.number >= cpu->register_count ||
        at_end->return_column != cpu->link_register || at_end->signal_frame)
        return false;
    struct path_value cfa = path_plus(path->registers[at_end->cfa.number], at_end->cfa.offset);
    if (cfa.kind != VALUE_SUM || cfa.offset < 0 || cfa.offset > INT32_MAX ||
        (cfa.base != cpu->stack_pointer && cfa.base != cpu->frame_pointer))
        return false;
    *row = linked_row_without_frame(cpu, cfa.offset);
    row->cfa.number = cfa.base;
    for (unsigned number = 0; number < cpu->register_count; number++)
        if (is_kept_for_caller(cpu, number))
            row->registers[number] =
                rule_for(value_by(path, cfa, &at_end->registers[number], number), cfa, number);
    return row->registers[cpu->link_register].kind != CFI_UNDEFINED;
}

static bool saves_link(const struct cpu *cpu, const struct instruction *instruction) {
    return instruction->effect == EFFECT_STORE && instruction->source == cpu->stack_pointer &&
           (instruction->destination == cpu->link_register ||
            (instruction->is_pair && instruction->second == cpu->link_register));
}

static bool grows_stack(const struct cpu *cpu, const struct instruction *instruction) {
    bool adds = instruction->effect == EFFECT_MOVE || instruction->effect == EFFECT_SUM;
    return instruction->written & CPU_BIT(cpu->stack_pointer) &&
           instruction->source == cpu->stack_pointer &&
           (adds ? instruction->amount : instruction->advance) < 0;
}

static bool shrinks_stack(const struct cpu *cpu, const struct instruction *instruction) {
    return instruction->written & CPU_BIT(cpu->stack_pointer) && !grows_stack(cpu, instruction);
}

/* The start of the straight run in which the link register was last saved, or 0. */
static uint64_t find_prologue(struct code *code, uint64_t return_address) {
    const struct cpu *cpu = code->cpu;
    struct instruction instruction;
    uint64_t at = return_address;
    do {
        at -= STEP;
        if (return_address - at > MAX_FUNCTION_BYTES || !code_decode_back(code, at, &instruction))
            return 0;
    } while (!saves_link(cpu, &instruction));
    for (uint64_t save = at; save - at < MAX_PROLOGUE_BYTES &&
                             code_decode_back(code, at - STEP, &instruction) &&
                             instruction.flow == FLOW_NEXT && !shrinks_stack(cpu, &instruction);)
        at -= STEP;
    return at;
}

/* Goes through the prologue's straight run. False if the stack grows again before the call, which
 * is then in another function, or under alloca. */
static bool follow_prologue(struct code *code, uint64_t return_address, struct path *path) {
    struct instruction instruction;
    for (; path->address < return_address; path->address += STEP) {
        if (!code_decode(code, path->address, &instruction)) return false;
        path->straight &= instruction.flow == FLOW_NEXT || instruction.flow == FLOW_PADDING;
        if (path->straight) path_apply(path, code->cpu, &instruction);
        else if (grows_stack(code->cpu, &instruction)) return false;
    }
    return true;
}

bool linked_row_from_prologue(struct code *code, uint64_t return_address, struct cfi_row *row) {
    const struct cpu *cpu = code->cpu;
    struct path path;
    path_begin(&path, cpu, find_prologue(code, return_address));
    if (!path.address || !follow_prologue(code, return_address, &path)) return false;
    struct path_value top = path.registers[cpu->stack_pointer];
    if (top.kind != VALUE_SUM || top.base != cpu->stack_pointer || top.offset >= 0) return false;
    *row = linked_row_without_frame(cpu, -top.offset);
    /* One that is saved after the run may have changed since. */
    for (unsigned number = 0; number < cpu->register_count; number++)
        if (is_kept_for_caller(cpu, number)) row->registers[number].kind = CFI_UNDEFINED;
    for (size_t i = 0; i < path.store_count; i++) {
        struct path_value place = path.stores[i].place, value = path.stores[i].value;
        if (place.base == cpu->stack_pointer && path_is_register(value, value.base))
            row->registers[value.base] = (struct cfi_rule){CFI_AT_OFFSET, 0, place.offset};
    }
    return row->registers[cpu->link_register].kind == CFI_AT_OFFSET;
}

bool linked_row_follows_epilogue(struct code *code, uint64_t address) {
    enum { MAX_EPILOGUE_BYTES = 32 };
    struct instruction instruction;
    for (uint64_t at = address - STEP;
         address - at <= MAX_EPILOGUE_BYTES && code_decode_back(code, at, &instruction) &&
         instruction.flow == FLOW_NEXT;
         at -= STEP)
        if (instruction.effect == EFFECT_LOAD && instruction.source == ARM64_SP &&
            instruction.written & CPU_BIT(ARM64_LR))
            return true;
    return false;
}

static bool has_flow(struct code *code, uint64_t address, enum instruction_flow flow) {
    struct instruction instruction;
    return code_decode_back(code, address, &instruction) && instruction.flow == flow;
}

/* A static program's _start ends in a call, and then has a jump to main for others to call. */
static bool is_way_to_main(struct code *code, uint64_t address) {
    uint64_t jump = has_flow(code, address, FLOW_PADDING) ? address + STEP : address;
    return has_flow(code, jump, FLOW_JUMP) && has_flow(code, jump - STEP, FLOW_PADDING) &&
           has_flow(code, jump - STEP - STEP, FLOW_CALL);
}

void linked_row_mend(struct code *code, uint64_t address, struct cfi_row *row) {
    enum { STUB_BYTES = 16 };
    const struct cpu *cpu = code->cpu;
    const struct cfi_rule *link = &row->registers[cpu->link_register];
    if (link->kind == CFI_UNDEFINED && is_way_to_main(code, address))
        *row = linked_row_without_frame(cpu, 0);
    /* The loader's resolver takes what the PLT has pushed for part of its caller's frame. */
    if (link->kind != CFI_AT_OFFSET || link->offset != STUB_BYTES - cpu->word_size ||
        row->cfa.kind != CFI_IN_REGISTER || row->signal_frame)
        return;
    row->cfa.offset = (int64_t)((uint64_t)row->cfa.offset + STUB_BYTES);
    for (struct cfi_rule *rule = row->registers; rule < row->registers + cpu->register_count;
         rule++)
        if (rule->kind == CFI_AT_OFFSET)
            rule->offset = (int64_t)((uint64_t)rule->offset - STUB_BYTES);
}

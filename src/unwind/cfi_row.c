#include "unwind/cfi_row.h"

#include <dwarf.h>

enum { MAX_REMEMBERED_ROWS = 8, PRIMARY_OPCODE = 0xc0, PRIMARY_OPERAND = 0x3f };
enum { NEGATE_SIGNING_WITH_PC = 0x2c, NEGATE_SIGNING };

struct interpreter {
    const struct cfi_entry *entry;
    struct cursor code;
    uint64_t location;
    struct cfi_row *row, *initial, *remembered;
    size_t remembered_count;
    bool has_restored;
};

/* Rules for vector registers and the like play no part in finding callers. */
static void set_rule(struct interpreter *state, uint64_t number, struct cfi_rule rule) {
    if (number < CPU_MAX_REGISTERS) state->row->registers[number] = rule;
}

static void restore_rule(struct interpreter *state, uint64_t number) {
    state->has_restored = true;
    if (number < CPU_MAX_REGISTERS) set_rule(state, number, state->initial->registers[number]);
}

static int64_t factored(const struct interpreter *state, uint64_t value) {
    return (int64_t)(value * (uint64_t)state->entry->data_alignment);
}

static int64_t read_offset(struct interpreter *state, bool is_signed) {
    return factored(state, is_signed ? (uint64_t)cursor_signed_varint(&state->code)
                                     : cursor_varint(&state->code));
}

static struct cfi_rule offset_rule(enum cfi_rule_kind kind, int64_t offset) {
    return (struct cfi_rule){.kind = kind, .offset = offset};
}

static struct cfi_rule read_expression(struct interpreter *state, enum cfi_rule_kind kind) {
    struct cursor bytes = cursor_slice(&state->code, cursor_varint(&state->code));
    return (struct cfi_rule){
        .kind = kind, .expression = bytes.next, .expression_size = cursor_left(&bytes)};
}

static uint32_t read_register(struct interpreter *state) {
    uint64_t number = cursor_varint(&state->code);
    return number < CPU_MAX_REGISTERS ? (uint32_t)number : CPU_NO_REGISTER;
}

static bool read_register_rule(struct interpreter *state, uint8_t opcode, struct cfi_rule *rule) {
    switch (opcode) {
    case DW_CFA_undefined: *rule = offset_rule(CFI_UNDEFINED, 0); break;
    case DW_CFA_same_value: *rule = offset_rule(CFI_SAME, 0); break;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        *rule = offset_rule(CFI_AT_OFFSET, read_offset(state, opcode != DW_CFA_offset_extended));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        *rule = offset_rule(CFI_AT_OFFSET, factored(state, -cursor_varint(&state->code)));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        *rule = offset_rule(CFI_IS_OFFSET, read_offset(state, opcode != DW_CFA_val_offset));
        break;
    case DW_CFA_register:
        *rule = (struct cfi_rule){.kind = CFI_IN_REGISTER, .number = read_register(state)};
        break;
    case DW_CFA_expression: *rule = read_expression(state, CFI_AT_EXPRESSION); break;
    case DW_CFA_val_expression: *rule = read_expression(state, CFI_IS_EXPRESSION); break;
    default: return false;
    }
    return true;
}

static void advance(struct interpreter *state, uint64_t delta) {
    state->location += delta * state->entry->code_alignment;
}

static bool execute_extended(struct interpreter *state, uint8_t opcode) {
    struct cfi_rule *cfa = &state->row->cfa;
    switch (opcode) {
    /* The walk strips the signature from every ARM64 return address. */
    case NEGATE_SIGNING:
    case NEGATE_SIGNING_WITH_PC:
    case DW_CFA_nop: break;
    case DW_CFA_GNU_args_size: cursor_varint(&state->code); break;
    case DW_CFA_advance_loc1: advance(state, cursor_u8(&state->code)); break;
    case DW_CFA_advance_loc2: advance(state, cursor_u16(&state->code)); break;
    case DW_CFA_advance_loc4: advance(state, cursor_u32(&state->code)); break;
    case DW_CFA_restore_extended: restore_rule(state, cursor_varint(&state->code)); break;
    case DW_CFA_remember_state:
        if (state->remembered_count == MAX_REMEMBERED_ROWS) return false;
        state->remembered[state->remembered_count++] = *state->row;
        break;
    case DW_CFA_restore_state:
        if (!state->remembered_count) return false;
        *state->row = state->remembered[--state->remembered_count];
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        cfa->kind = CFI_IN_REGISTER;
        cfa->number = read_register(state);
        if (opcode == DW_CFA_def_cfa) cfa->offset = (int64_t)cursor_varint(&state->code);
        if (opcode == DW_CFA_def_cfa_sf) cfa->offset = read_offset(state, true);
        break;
    case DW_CFA_def_cfa_offset:
        cfa->offset = (int64_t)cursor_varint(&state->code);
        state->has_restored |= !cfa->offset;
        break;
    case DW_CFA_def_cfa_offset_sf: cfa->offset = read_offset(state, true); break;
    case DW_CFA_def_cfa_expression: {
        /* Assembly goes back from an expression with def_cfa_register alone, and counts on the
         * earlier offset, as GCC's unwinder allows. */
        int64_t offset = cfa->offset;
        *cfa = read_expression(state, CFI_IS_EXPRESSION);
        cfa->offset = offset;
        break;
    }
    default: {
        uint64_t number = cursor_varint(&state->code);
        struct cfi_rule rule;
        if (!read_register_rule(state, opcode, &rule)) return false;
        set_rule(state, number, rule);
    }
    }
    return true;
}

static bool execute(struct interpreter *state, struct cursor code, uint64_t address) {
    state->code = code;
    while (cursor_left(&state->code) && state->location <= address) {
        uint8_t opcode = cursor_u8(&state->code), operand = opcode & PRIMARY_OPERAND;
        switch (opcode & PRIMARY_OPCODE) {
        case DW_CFA_advance_loc: advance(state, operand); break;
        case DW_CFA_offset:
            set_rule(state, operand, offset_rule(CFI_AT_OFFSET, read_offset(state, false)));
            break;
        case DW_CFA_restore: restore_rule(state, operand); break;
        default:
            if (!execute_extended(state, opcode)) return false;
        }
    }
    return !state->code.failed;
}

static bool interpret(const struct cfi_entry *entry, uint64_t address, struct cfi_row *row,
                      bool *has_restored) {
    if (entry->return_column >= CPU_MAX_REGISTERS) return false;
    *row = (struct cfi_row){.return_column = (uint8_t)entry->return_column,
                            .signal_frame = entry->signal_frame};
    struct cfi_row remembered[MAX_REMEMBERED_ROWS];
    struct interpreter state = {entry, .location = entry->start, row, row, remembered};
    if (!execute(&state, entry->initial_instructions, address)) return false;
    struct cfi_row initial = *row;
    state.initial = &initial;
    bool is_valid = execute(&state, entry->instructions, address);
    *has_restored = state.has_restored;
    return is_valid && row->cfa.kind != CFI_UNSPECIFIED;
}

bool cfi_row_at(const struct cfi_entry *entry, uint64_t address, struct cfi_row *row) {
    bool has_restored;
    return interpret(entry, address, row, &has_restored);
}

bool cfi_row_omits_epilogues(const struct cfi_entry *entry) {
    struct cfi_row last;
    bool has_restored;
    return interpret(entry, entry->end - 1, &last, &has_restored) && !has_restored &&
           last.cfa.offset && !last.signal_frame;
}

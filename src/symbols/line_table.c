#include "symbols/line_table.h"

#include <dwarf.h>

struct machine {
    struct line_table *table;
    uint64_t code_start;
    struct cursor program;
    uint8_t instruction_bytes, line_range, opcode_base;
    int line_base;
    const uint8_t *operand_counts;
    struct line_row row;
    size_t first_row; /* Of the sequence under way. */
};

static const struct line_row initial_row = {.file = 1, .line = 1};

static bool read_header(struct machine *machine, struct cursor bytes) {
    uint64_t length = cursor_u32(&bytes);
    size_t offset_size = length == UINT32_MAX ? 8 : 4;
    if (offset_size == 8) length = cursor_u64(&bytes);
    struct cursor unit = cursor_slice(&bytes, length);
    uint16_t version = cursor_u16(&unit);
    if (version >= 5) cursor_bytes(&unit, 2); /* The sizes of an address and a segment. */
    struct cursor header = cursor_slice(&unit, cursor_unsigned(&unit, offset_size));
    machine->instruction_bytes = cursor_u8(&header);
    cursor_bytes(&header, version >= 4 ? 2 : 1); /* Operations in an instruction; is_stmt. */
    machine->line_base = (cursor_u8(&header) ^ 0x80) - 0x80;
    machine->line_range = cursor_u8(&header);
    machine->opcode_base = cursor_u8(&header);
    machine->operand_counts = cursor_bytes(&header, machine->opcode_base - 1U);
    machine->program = unit;
    return !header.failed && version >= 2 && version <= 5 && machine->line_range;
}

/* Of several rows at one address, the last describes the instruction there. */
static void add_row(struct machine *machine) {
    struct line_table *table = machine->table;
    bool same_address = table->rows.count > machine->first_row &&
                        VECTOR_LAST(&table->rows).address == machine->row.address;
    if (same_address) table->rows.count--;
    VECTOR_PUSH(&table->rows, machine->row);
}

static void end_sequence(struct machine *machine) {
    struct line_table *table = machine->table;
    size_t first = machine->first_row, count = table->rows.count - first;
    if (count && table->rows.items[first].address >= machine->code_start) {
        uint32_t id = (uint32_t)table->sequences.count;
        range_index_add(&table->by_address, table->rows.items[first].address, machine->row.address,
                        id, UINT32_MAX - id);
        VECTOR_PUSH(&table->sequences, {first, count});
    } else {
        table->rows.count = first;
    }
    machine->first_row = table->rows.count;
    machine->row = initial_row;
}

static void advance(struct machine *machine, uint64_t instructions) {
    machine->row.address += instructions * machine->instruction_bytes;
}

static void run_extended(struct machine *machine) {
    struct cursor operation = cursor_slice(&machine->program, cursor_varint(&machine->program));
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_end_sequence) end_sequence(machine);
    if (opcode == DW_LNE_set_address)
        machine->row.address = cursor_unsigned(&operation, cursor_left(&operation));
}

static void run_standard(struct machine *machine, uint8_t opcode) {
    struct cursor *program = &machine->program;
    switch (opcode) {
    case 0: run_extended(machine); break;
    case DW_LNS_copy: add_row(machine); break;
    case DW_LNS_advance_pc: advance(machine, cursor_varint(program)); break;
    case DW_LNS_advance_line: machine->row.line += (uint32_t)cursor_signed_varint(program); break;
    case DW_LNS_set_file: machine->row.file = (uint32_t)cursor_varint(program); break;
    case DW_LNS_fixed_advance_pc: machine->row.address += cursor_u16(program); break;
    case DW_LNS_const_add_pc:
        advance(machine, (255U - machine->opcode_base) / machine->line_range);
        break;
    default:
        for (int i = 0; i < machine->operand_counts[opcode - 1]; i++) cursor_varint(program);
    }
}

bool line_table_read(struct line_table *table, struct cursor bytes, uint64_t code_start) {
    struct machine machine = {table, code_start, .row = initial_row};
    if (!read_header(&machine, bytes)) return false;
    while (cursor_left(&machine.program)) {
        uint8_t opcode = cursor_u8(&machine.program);
        if (opcode < machine.opcode_base) {
            run_standard(&machine, opcode);
            continue;
        }
        int special = opcode - machine.opcode_base;
        advance(&machine, (uint64_t)(special / machine.line_range));
        machine.row.line += (uint32_t)(machine.line_base + special % machine.line_range);
        add_row(&machine);
    }
    return !machine.program.failed && machine.first_row == table->rows.count;
}

size_t line_table_header_size(struct cursor bytes) {
    struct machine machine;
    return read_header(&machine, bytes) ? (size_t)(machine.program.next - bytes.next) : 0;
}

const struct line_row *line_table_find(struct line_table *table, uint64_t address) {
    uint32_t id = range_index_find(&table->by_address, address);
    if (id == ID_NONE) return NULL;
    const struct line_sequence *sequence = &table->sequences.items[id];
    const struct line_row *rows = table->rows.items + sequence->first_row;
    size_t before = range_count_up_to(rows, sequence->row_count, sizeof *rows, address);
    return before ? &rows[before - 1] : NULL;
}

void line_table_free(struct line_table *table) {
    VECTOR_FREE(&table->rows);
    VECTOR_FREE(&table->sequences);
    range_index_free(&table->by_address);
}

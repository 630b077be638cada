#include "unwind/epilogue.h"

#include "base/id_map.h"
#include "decode/arm64.h"
#include "unwind/linked_row.h"

enum { MAX_INSTRUCTIONS = 8000 };

struct search {
    const struct epilogue_request *request;
    const struct cpu *cpu;
    struct id_map visited;
    /* A call may never return, and what follows it is then another function. So paths are tried in
     * order of the calls that they pass. */
    VECTOR(struct path) now, after_calls;
};

/* The row of a path that has come to its return. */
static bool make_row(const struct cpu *cpu, const struct path *path, struct cfi_row *row) {
    struct path_value top = path->registers[cpu->stack_pointer];
    if (path_load(path, top).kind != VALUE_WORD_AT_SUM || top.kind != VALUE_SUM || top.offset < 0)
        return false;
    int64_t cfa_offset = top.offset + cpu->word_size;
    *row = (struct cfi_row){.cfa = {CFI_IN_REGISTER, top.base, cfa_offset},
                            .return_column = cpu->program_counter};
    row->registers[row->return_column] = (struct cfi_rule){CFI_AT_OFFSET, 0, -cpu->word_size};
    for (unsigned number = 0; number < cpu->register_count; number++) {
        struct path_value value = path->registers[number];
        if (!(cpu->callee_saved & CPU_BIT(number))) continue;
        if (path_is_register(value, number)) continue;
        bool saved = value.kind == VALUE_WORD_AT_SUM && value.base == top.base;
        row->registers[number] =
            (struct cfi_rule){saved ? CFI_AT_OFFSET : CFI_UNDEFINED, 0, value.offset - cfa_offset};
    }
    return true;
}

/* `pushed_bytes` are left on the stack for whatever comes next. */
static enum epilogue_outcome leave(const struct cpu *cpu, const struct path *path,
                                   int64_t pushed_bytes, struct cfi_row *row) {
    if (cpu->link_register == CPU_NO_REGISTER)
        return make_row(cpu, path, row) ? EPILOGUE_ROW : EPILOGUE_UNKNOWN;
    struct cfi_row at_end = linked_row_without_frame(cpu, pushed_bytes);
    return linked_row_before(cpu, path, &at_end, row) ? EPILOGUE_ROW : EPILOGUE_UNKNOWN;
}

/* The first stub of an ARM64 PLT saves x16 and x30 for the loader, four instructions before its
 * jump. */
static int64_t pushed_by_stub(struct code *code, uint64_t jump_end) {
    enum { PUSH_BYTES = 16, STUB_BYTES = 5 * ARM64_INSTRUCTION_BYTES };
    return code_matches(code, jump_end - STUB_BYTES, "\xf0\x7b\xbf\xa9", 4) ? PUSH_BYTES : 0;
}

static enum epilogue_outcome leave_by_slot(const struct search *search, const struct path *path,
                                           struct cfi_row *row) {
    const struct cpu *cpu = search->cpu;
    struct path_value top = path->registers[cpu->stack_pointer];
    if (cpu->kind == CPU_ARM64)
        return leave(cpu, path, pushed_by_stub(search->request->code, path->address), row);
    if (path->straight && top.kind == VALUE_SUM && top.base == cpu->stack_pointer &&
        top.offset <= 0)
        return EPILOGUE_STUB;
    return leave(cpu, path, 0, row);
}

static enum epilogue_outcome pass_call(struct search *search, struct path *path,
                                       struct cfi_row *row) {
    const struct cpu *cpu = search->cpu;
    const struct epilogue_request *request = search->request;
    struct cfi_row at_call;
    path_forget(path, ~(cpu->callee_saved | CPU_BIT(cpu->stack_pointer)));
    if (cpu->kind == CPU_ARM64 &&
        request->row_at_call(request->context, path->address - 1, &at_call))
        return linked_row_before(cpu, path, &at_call, row) ? EPILOGUE_ROW : EPILOGUE_UNKNOWN;
    path->after_call = true;
    path->straight = path->leaving = false;
    VECTOR_PUSH(&search->after_calls, *path);
    return EPILOGUE_UNKNOWN;
}

/* Only ARM64's constants are followed. No trap comes after its call. */
static bool is_exit(const struct path *path) {
    enum { ARM64_NR_EXIT = 93 };
    struct path_value number = path->registers[ARM64_X8];
    return path->straight && number.kind == VALUE_CONSTANT && number.offset == ARM64_NR_EXIT;
}

static enum epilogue_outcome follow(struct search *search, struct path path, struct cfi_row *row) {
    const struct cpu *cpu = search->cpu;
    struct instruction instruction;
    bool after_system_call = false;
    while (search->visited.count < MAX_INSTRUCTIONS &&
           id_map_get(&search->visited, path.address) == ID_NONE &&
           code_decode(search->request->code, path.address, &instruction)) {
        id_map_put(&search->visited, path.address, 0);
        path.address += instruction.size;
        switch (instruction.flow) {
        case FLOW_RETURN:
            if (cpu->kind == CPU_ARM64 && instruction.source != CPU_NO_REGISTER)
                path.registers[ARM64_LR] = path.registers[instruction.source];
            return leave(cpu, &path, 0, row);
        case FLOW_TRAP:
            return after_system_call && path.straight ? EPILOGUE_THREAD_EXIT : EPILOGUE_UNKNOWN;
        case FLOW_PADDING:
            if (path.after_call && instruction.size > 1) return EPILOGUE_UNKNOWN;
            break;
        case FLOW_CALL: return pass_call(search, &path, row);
        case FLOW_BRANCH:
            path.straight = path.after_call = path.leaving = false;
            VECTOR_PUSH(&search->now, path);
            VECTOR_LAST(&search->now).address = instruction.target;
            break;
        case FLOW_JUMP:
            if (instruction.target_kind == TARGET_SLOT) return leave_by_slot(search, &path, row);
            /* Through a register, it is a tail call or a switch. */
            if (instruction.target_kind != TARGET_DIRECT)
                return path.leaving ? leave(cpu, &path, 0, row) : EPILOGUE_UNKNOWN;
            path.address = instruction.target;
            break;
        default:
            if (instruction.flow == FLOW_SYSTEM_CALL && is_exit(&path)) return EPILOGUE_THREAD_EXIT;
            path_apply(&path, cpu, &instruction);
        }
        path.after_call = false;
        after_system_call = instruction.flow == FLOW_SYSTEM_CALL;
    }
    return EPILOGUE_UNKNOWN;
}

enum epilogue_outcome epilogue_find_row(const struct epilogue_request *request,
                                        struct cfi_row *row) {
    const struct cpu *cpu = request->code->cpu;
    struct search search = {.request = request, .cpu = cpu};
    struct path first;
    path_begin(&first, cpu, request->address);
    first.after_call = request->is_return;
    if (cpu->kind == CPU_ARM64 && request->is_return) path_forget(&first, CPU_BIT(ARM64_LR));
    else if (cpu->kind == CPU_ARM64)
        first.leaving = linked_row_follows_epilogue(request->code, request->address);
    enum epilogue_outcome outcome = follow(&search, first, row);
    for (size_t resumed = 0;
         !outcome && (search.now.count || resumed < search.after_calls.count);) {
        struct path path = search.now.count ? search.now.items[--search.now.count]
                                            : search.after_calls.items[resumed++];
        outcome = follow(&search, path, row);
    }
    id_map_free(&search.visited);
    VECTOR_FREE(&search.now);
    VECTOR_FREE(&search.after_calls);
    return outcome;
}

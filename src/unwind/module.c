#include "unwind/module.h"

#include "base/memory.h"
#include "unwind/body.h"
#include "unwind/epilogue.h"
#include "unwind/linked_row.h"
#include "unwind/signal_return.h"

enum { MAX_ENTRY_CODE_BYTES = 128 };

struct module_tables {
    struct cfi_table eh_frame, debug_frame;
    bool has_loaded_debug_frame;
    uint64_t entry_point;
    struct code code;
};

struct code *module_code(struct module *module) {
    if (!module->source) return NULL;
    if (module->tables) return &module->tables->code;
    struct module_contents contents = {0};
    module->source->load(module->owner, &contents);
    module->tables = memory_allocate(1, sizeof *module->tables);
    *module->tables = (struct module_tables){
        .eh_frame = {module->cpu, contents.eh_frame, false, contents.eh_frame_header},
        .debug_frame = {.cpu = module->cpu, .is_debug_frame = true},
        .entry_point = contents.entry_point,
        .code = {module->cpu, contents.code_start, contents.code_end, module->source->read_code,
                 module->owner}};
    return &module->tables->code;
}

bool module_find_entry(struct module *module, uint64_t address, struct cfi_entry *entry) {
    module_code(module);
    struct module_tables *tables = module->tables;
    if (cfi_table_find(&tables->eh_frame, address, entry)) return true;
    if (!tables->has_loaded_debug_frame)
        module->source->load_debug_frame(module->owner, &tables->debug_frame.frames);
    tables->has_loaded_debug_frame = true;
    return cfi_table_find(&tables->debug_frame, address, entry);
}

/* Whether `address` is in the straight run of code at which the program starts. */
static bool is_entry_code(struct module_tables *tables, uint64_t address) {
    struct instruction instruction;
    if (!tables->entry_point || address - tables->entry_point >= MAX_ENTRY_CODE_BYTES) return false;
    for (uint64_t at = tables->entry_point; code_decode(&tables->code, at, &instruction);) {
        at += instruction.size;
        if (at > address) return true;
        enum instruction_flow flow = instruction.flow;
        if (flow == FLOW_JUMP || flow == FLOW_RETURN || flow == FLOW_TRAP) break;
    }
    return false;
}

static bool row_at_call(void *module, uint64_t address, struct cfi_row *row) {
    struct cfi_entry entry;
    return module_find_entry(module, address, &entry) && cfi_row_at(&entry, address, row);
}

static enum epilogue_outcome follow_code(struct module *module, const struct site *site,
                                         bool is_return, struct cfi_row *row) {
    struct epilogue_request request = {&module->tables->code, site->address + is_return, is_return,
                                       row_at_call, module};
    return epilogue_find_row(&request, row);
}

static void guess_rule(struct module *module, struct site *site, bool is_return) {
    struct cfi_row row;
    site->guessed = true;
    if (is_entry_code(module->tables, site->address)) {
        site->function_address = module->tables->entry_point;
        site->rule.kind = RULE_ROOT;
        return;
    }
    switch (follow_code(module, site, is_return, &row)) {
    case EPILOGUE_ROW: site->rule = rule_from_row(module->cpu, &row, &module->rows); break;
    case EPILOGUE_STUB: site->rule.kind = RULE_STUB; break;
    case EPILOGUE_THREAD_EXIT: site->rule.kind = is_return ? RULE_ROOT : RULE_NONE; break;
    case EPILOGUE_UNKNOWN:
        if (is_return && module->cpu->kind == CPU_ARM64 &&
            linked_row_from_prologue(&module->tables->code, site->address + 1, &row))
            site->rule = rule_from_row(module->cpu, &row, &module->rows);
    }
}

static void correct_row(struct module *module, const struct site *site,
                        const struct cfi_entry *entry, struct cfi_row *row) {
    struct cfi_row followed;
    if (module->cpu->kind == CPU_ARM64 && row->registers[ARM64_LR].kind != CFI_UNDEFINED &&
        cfi_row_omits_epilogues(entry) &&
        follow_code(module, site, false, &followed) == EPILOGUE_ROW)
        *row = followed;
}

static void find_rule(struct module *module, struct site *site, bool is_return) {
    struct cfi_entry entry;
    struct cfi_row row;
    if (module_find_entry(module, site->address, &entry)) {
        site->function_address = entry.start;
        if (cfi_row_at(&entry, site->address, &row)) {
            if (module->cpu->kind == CPU_ARM64)
                linked_row_mend(&module->tables->code, site->address, &row);
            if (!is_return) correct_row(module, site, &entry, &row);
            site->rule = rule_from_row(module->cpu, &row, &module->rows);
            return;
        }
    }
    guess_rule(module, site, is_return);
}

/* A return address that no call left. It stands for itself, not for the byte before it. */
static void find_planted_rule(struct module *module, struct site *site) {
    struct cfi_entry entry;
    struct cfi_row row;
    bool covered = module_find_entry(module, site->address, &entry);
    bool has_row = covered && cfi_row_at(&entry, site->address, &row);
    /* The rows of old ARM64 kernels restore only two registers. */
    bool is_arm64 = module->cpu->kind == CPU_ARM64;
    if ((has_row && row.signal_frame && !is_arm64) ||
        signal_return_find_row(&module->tables->code, site->address, &row))
        site->rule = rule_from_row(module->cpu, &row, &module->rows);
    /* makecontext plants the start of a function under a fiber, and Go its second instruction. */
    else if (has_row && (site->address - entry.start <= (is_arm64 ? 4 : 1) ||
                         row.registers[row.return_column].kind == CFI_UNDEFINED))
        site->rule.kind = RULE_ROOT;
    else return;
    site->call = SITE_PLANTED;
    if (covered) site->function_address = entry.start;
}

static struct site examine(struct module *module, uint64_t address, bool is_return) {
    struct site site = {.address = address, .function_address = address, .tag = ID_NONE};
    struct code *code = module_code(module);
    struct instruction call;
    if (!code) {
        site.address = site.function_address = address - is_return;
        site.call = SITE_PLANTED;
        site.guessed = true;
        return site;
    }
    struct cfi_row row;
    if (!is_return) {
        if (signal_return_find_row_within(code, address, &row))
            site.rule = rule_from_row(module->cpu, &row, &module->rows);
        else find_rule(module, &site, false);
        return site;
    }
    /* A call that never returns may be the last thing before the end of a signal handler. */
    if (!code_decode_call_before(code, address, &call) ||
        signal_return_find_row(code, address, &row)) {
        find_planted_rule(module, &site);
        return site;
    }
    site.address = site.function_address = address - 1;
    site.call = SITE_AFTER_CALL;
    find_rule(module, &site, true);
    return site;
}

uint32_t module_add_site(struct module *module, uint64_t address, bool is_return) {
    uint32_t index = (uint32_t)module->sites.count;
    VECTOR_PUSH(&module->sites, examine(module, address, is_return));
    id_map_put(&module->site_by_key, module_site_key(address, is_return), index);
    return index;
}

uint32_t module_vague_site(struct module *module, uint32_t index) {
    struct site site = module->sites.items[index];
    /* No instruction begins at the last byte of a call. */
    uint64_t key = module_site_key(site.address, false);
    uint32_t vague = id_map_intern(&module->site_by_key, key, (uint32_t)module->sites.count);
    site.is_vague = true;
    site.tag = ID_NONE;
    if (vague == module->sites.count) VECTOR_PUSH(&module->sites, site);
    return vague;
}

struct prologue_distance module_distance(struct module *module, struct site *site, uint8_t number) {
    if (site->has_distance) return site->distance;
    struct cfi_entry entry;
    struct code *code = module_code(module);
    bool is_return = site->call == SITE_AFTER_CALL;
    site->distance = (struct prologue_distance){0, PROLOGUE_UNBOUNDED};
    if (code && module_find_entry(module, site->address, &entry))
        site->distance = prologue_find_distance(code, entry.start, entry.end,
                                                site->address + is_return, is_return, number);
    site->has_distance = true;
    return site->distance;
}

/* A stub may prepare a register before it jumps. */
static bool find_stub_jump(struct code *code, uint64_t address, struct instruction *jump) {
    int most_instructions = code->cpu->kind == CPU_ARM64 ? 6 : 3;
    for (int i = 0; i < most_instructions && code_decode(code, address, jump); i++) {
        if (jump->flow != FLOW_NEXT && jump->flow != FLOW_PADDING)
            return jump->flow == FLOW_JUMP && jump->target_kind != TARGET_DIRECT;
        if (code->cpu->kind == CPU_ARM64 && jump->written & CPU_BIT(ARM64_SP)) break;
        address += jump->size;
    }
    return false;
}

enum module_callee module_callee(struct module *module, const struct site *site,
                                 uint64_t *address) {
    struct code *code = module_code(module);
    struct instruction call, jump;
    struct cfi_entry entry;
    if (site->call == SITE_PLANTED || !code_decode_call_before(code, site->address + 1, &call))
        return MODULE_CALLEE_ANY;
    if (call.target_kind == TARGET_DIRECT && find_stub_jump(code, call.target, &jump)) call = jump;
    *address = call.target;
    if (call.target_kind != TARGET_DIRECT)
        return call.target_kind == TARGET_SLOT && call.target ? MODULE_CALLEE_IN_SLOT
                                                              : MODULE_CALLEE_ANY;
    return module_find_entry(module, *address, &entry) ? MODULE_CALLEE_COVERED
                                                       : MODULE_CALLEE_UNCOVERED;
}

bool module_jumps_to(struct module *module, uint64_t function_address, uint64_t target) {
    struct cfi_entry entry;
    struct instruction instruction;
    if (!module_find_entry(module, function_address, &entry)) return false;
    for (uint64_t at = entry.start;
         at < entry.end && code_decode(&module->tables->code, at, &instruction);
         at += instruction.size)
        if (instruction.target_kind == TARGET_DIRECT && instruction.flow != FLOW_CALL &&
            instruction.target == target)
            return true;
    return false;
}

void module_free(struct module *module) {
    if (module->tables) {
        cfi_table_free(&module->tables->eh_frame);
        cfi_table_free(&module->tables->debug_frame);
    }
    free(module->tables);
    module->tables = NULL;
    VECTOR_FREE(&module->sites);
    id_map_free(&module->site_by_key);
    body_free_all(module);
    arena_free(&module->rows);
    free(module->quick_steps);
    module->quick_steps = NULL;
    module->quick_step_count = 0;
}

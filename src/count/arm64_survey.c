/* The half of count/code.h that reads ARM64 code. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "count/arm64_code.h"
#include "decode/facts_reader.h"

#include <elf.h>

const enum cpu_kind code_cpu = CPU_ARM64;

#define LINK CPU_BIT(ARM64_LR)
#define FRAME_POINTERS (CPU_BIT(ARM64_SP) | CPU_BIT(ARM64_FP))

struct branch {
    uint64_t end, target;
    bool is_conditional;
};

struct flow {
    struct code_span function;
    VECTOR(struct branch) branches; /* Within the function. */
    bool has_call, has_frame_record, reuses_link, has_unknown_table;
    uint64_t lowest_label; /* Of the addresses after its entry that it works out. */
    /* For each register, the slot that it was loaded from, or 0. */
    uint64_t slots[FACTS_FIRST_FLOAT_REGISTER];
    /* What the last instructions have done towards a jump by a table. */
    struct code_table table;
    uint64_t bound, bound_address, table_sum;
};

static uint64_t known_address(const struct facts_addresses *addresses, uint64_t registers) {
    registers &= addresses->known;
    return registers ? addresses->values[__builtin_ctzll(registers)] : 0;
}

/* A switch compares with its greatest case, loads a distance from a table, and adds it to a base.
 */
static void follow_table(struct flow *flow, const struct facts_addresses *before, uint64_t address,
                         const struct facts *facts) {
    enum { NEAR_BYTES = 40, LIKELY_CASES = 256 };
    uint32_t word = arm64_word_at(flow->function, address);
    if ((word & 0x7fc0001f) == 0x7100001f) {
        flow->bound = word >> 10 & 0xfff;
        flow->bound_address = address;
    }
    if (facts->loads && facts->index) {
        bool is_bounded = address - flow->bound_address <= NEAR_BYTES;
        flow->table = (struct code_table){
            known_address(before, facts->address_reads & ~facts->index), 0,
            is_bounded ? (uint32_t)flow->bound + 1 : LIKELY_CASES, (uint8_t)(1 << (word >> 30))};
    }
    flow->table_sum &= ~facts->writes;
    if (facts->operation != OPERATION_ADD || !(facts->reads & (facts->reads - 1))) return;
    flow->table_sum = facts->writes;
    flow->table.base = known_address(before, facts->reads);
}

static void follow_link(struct flow *flow, const struct facts *facts, struct code_survey *survey) {
    bool is_in_frame = facts->address_reads && !(facts->address_reads & ~FRAME_POINTERS);
    bool loads_saved = flow->has_frame_record && facts->loads && !(facts->writes & LINK) &&
                       facts->address_reads == CPU_BIT(ARM64_FP) &&
                       facts->displacement == sizeof(uint64_t);
    survey->link_reads +=
        loads_saved || (facts->reads & LINK && !is_in_frame && !flow->reuses_link);
    flow->reuses_link |= facts->writes & LINK && !is_in_frame && !(facts->reads & LINK);
    flow->has_frame_record |=
        facts->writes == CPU_BIT(ARM64_FP) && facts->reads == CPU_BIT(ARM64_SP);
}

static void follow_slots(struct flow *flow, const struct facts *facts) {
    for (uint64_t left = facts->writes & FACTS_GENERAL_REGISTERS; left; left &= left - 1)
        flow->slots[__builtin_ctzll(left)] = facts->loads ? facts->fixed_address : 0;
}

static void note_transfer(struct flow *flow, uint64_t end, const struct facts *facts,
                          struct code_survey *survey) {
    bool is_call = facts->flow == FLOW_CALL;
    uint64_t through = facts->reads & FACTS_GENERAL_REGISTERS;
    flow->has_call |= is_call;
    if (facts->target_kind == TARGET_DIRECT) {
        if (is_call || facts->target - flow->function.address >= flow->function.size)
            VECTOR_PUSH(&survey->exits, {facts->target, is_call});
        else VECTOR_PUSH(&flow->branches, {end, facts->target, facts->flow == FLOW_BRANCH});
    } else if (through && flow->slots[__builtin_ctzll(through)])
        VECTOR_PUSH(&survey->exits, {flow->slots[__builtin_ctzll(through)], is_call, true});
    else if (!is_call) {
        survey->has_computed_jump = true;
        if (through != flow->table_sum) return;
        if (flow->table.address && flow->table.base) VECTOR_PUSH(&survey->tables, flow->table);
        else flow->has_unknown_table = true;
    }
}

static void read_flow(struct flow *flow, struct code_survey *survey) {
    struct code_span function = flow->function;
    CLEANUP(facts_reader_free)
    struct facts_reader reader = {&instruction_set_arm64, function.bytes, function.size,
                                  function.address};
    while (reader.size) {
        struct facts facts;
        struct facts_addresses before = reader.now;
        uint64_t address = reader.address;
        if (!facts_reader_next(&reader, &facts)) continue;
        if (facts.target_kind != TARGET_NONE) note_transfer(flow, reader.address, &facts, survey);
        survey->makes_system_call |= facts.flow == FLOW_SYSTEM_CALL;
        if (!facts.loads && !facts.stores && facts.fixed_address > function.address)
            flow->lowest_label = MIN(flow->lowest_label, facts.fixed_address);
        follow_table(flow, &before, address, &facts);
        follow_link(flow, &facts, survey);
        follow_slots(flow, &facts);
    }
}

/* Where the window has to reach so that no branch leads from outside it into it. With
 * `jumps_are_calls`, a plain jump to the entry is the function calling itself. */
static uint64_t find_end(const struct flow *flow, bool jumps_are_calls) {
    uint64_t entry = flow->function.address, end = entry + arm64_patch_bytes(flow->function);
    for (uint64_t earlier = 0; earlier != end && end - entry <= CODE_MAX_WINDOW_BYTES;) {
        earlier = end;
        VECTOR_FOR_EACH (branch, &flow->branches)
            if (branch->target < end &&
                !(jumps_are_calls && branch->target == entry && !branch->is_conditional))
                end = MAX(end, branch->end);
    }
    return end;
}

static const char *find_window(const struct flow *flow, bool jumps_are_calls,
                               struct code_survey *survey) {
    static const char loops[] = "its first instructions are part of a loop that cannot be moved";
    struct code_span function = flow->function;
    uint64_t size = find_end(flow, jumps_are_calls) - function.address;
    bool is_extended = size > arm64_patch_bytes(function), makes_frame = false;
    if (size > function.size) return "it is too short to patch";
    if (size > CODE_MAX_WINDOW_BYTES || (is_extended && survey->has_computed_jump)) return loops;
    for (uint64_t at = 0; at < size; at += ARM64_WORD_BYTES) {
        struct facts facts;
        bool is_valid = instruction_set_arm64.describe(function.bytes + at, ARM64_WORD_BYTES,
                                                       function.address + at, &facts);
        /* A call has to return to the code's own place, where exceptions can pass it. A constant
         * is loaded from afar by way of the register that takes it. */
        if (!is_valid || facts.flow == FLOW_CALL ||
            (arm64_is_literal_load(arm64_word_at(function, function.address + at)) &&
             !(facts.writes & FACTS_GENERAL_REGISTERS)))
            return is_extended ? loops : "it starts with an instruction that cannot be moved";
        makes_frame = facts.writes & CPU_BIT(ARM64_SP);
    }
    /* No jump leads back to where a frame is made, or the stack would grow each time. */
    if (makes_frame) survey->tables.count = 0;
    else if (flow->has_unknown_table ||
             (survey->has_computed_jump && flow->lowest_label < function.address + size))
        return "a computed jump may lead into its first instructions";
    survey->window = (uint32_t)size;
    return NULL;
}

void code_survey(struct code_span function, uint64_t slack, struct code_survey *survey) {
    (void)slack;
    struct flow flow = {function, .lowest_label = UINT64_MAX};
    code_survey_clear(survey);
    survey->starts = 0x1111111111111111;
    survey->obstacle = "its code cannot be decoded";
    if (function.address % ARM64_WORD_BYTES || function.size < ARM64_WORD_BYTES) return;
    read_flow(&flow, survey);
    survey->obstacle = find_window(&flow, false, survey);
    if (survey->obstacle && flow.has_call) survey->obstacle = find_window(&flow, true, survey);
    VECTOR_FREE(&flow.branches);
}

uint64_t code_stub_slot(struct code_span stub) {
    CLEANUP(facts_reader_free)
    struct facts_reader reader = {&instruction_set_arm64, stub.bytes, stub.size, stub.address};
    struct facts facts;
    while (reader.size && facts_reader_next(&reader, &facts) && facts.target_kind == TARGET_NONE)
        if (facts.loads) return facts.writes == CPU_BIT(ARM64_X17) ? facts.fixed_address : 0;
    return 0;
}

/* Next to any entry can be patched, so calls never are, and none is reported as far. */
void code_find_references(struct code_span text, const uint8_t *wanted,
                          void (*found)(void *context, struct code_reference reference),
                          void *context) {
    for (uint64_t at = -text.address % ARM64_WORD_BYTES; at + ARM64_WORD_BYTES <= text.size;
         at += ARM64_WORD_BYTES) {
        struct instruction instruction;
        uint64_t address = text.address + at;
        arm64_instruction_decode(arm64_word_at(text, address), address, &instruction);
        uint64_t offset = instruction.target - text.address;
        if (instruction.target_kind == TARGET_DIRECT && offset < text.size &&
            wanted[offset / 8] >> offset % 8 & 1)
            found(context,
                  (struct code_reference){instruction.target, address + ARM64_WORD_BYTES,
                                          CODE_REFERENCE_NEAR, instruction.flow == FLOW_CALL});
    }
}

bool code_confirm_reference(struct code_span function, struct code_reference reference,
                            struct code_bookmark *bookmark) {
    (void)bookmark;
    return (reference.end - function.address) % ARM64_WORD_BYTES == 0;
}

enum code_relocation code_relocation_kind(uint32_t type) {
    switch (type) {
    case R_AARCH64_ABS64:
    case R_AARCH64_GLOB_DAT: return CODE_RELOCATION_ADDRESS;
    case R_AARCH64_JUMP_SLOT: return CODE_RELOCATION_LAZY;
    case R_AARCH64_IRELATIVE: return CODE_RELOCATION_RESOLVED;
    default: return CODE_RELOCATION_OTHER;
    }
}

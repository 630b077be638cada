/* The half of count/code.h that reads x86-64 code. */
#include "base/memory.h"
#include "count/x86_64_decode.h"

#include <elf.h>
#include <string.h>

const enum cpu_kind code_cpu = CPU_X86_64;

enum {
    OPCODE_POP = 0x58, /* With the register added. */
    OPCODE_LOAD = 0x8b,
    OPCODE_LEA = 0x8d,
    OPCODE_POP_MEMORY = 0x8f,
    OPCODE_XBEGIN = 0xc7,
    OPCODE_INT3 = 0xcc,
    OPCODE_SYSCALL = 0x05, /* These two follow 0F. */
    OPCODE_ENDBR = 0x1e,
};

struct branch {
    uint64_t end, target;
    bool is_conditional;
};

struct flow {
    VECTOR(struct branch) branches; /* Within the function. */
    bool has_computed_jump, has_call;
};

static void note_stack_read(const struct decoded *decoded, struct code_survey *survey) {
    const struct x86_layout *raw = &decoded->raw;
    uint8_t base = decoded_base(decoded);
    bool is_load = decoded_is(decoded, OPCODE_LOAD) && raw->operand_bytes == 8;
    bool is_push = decoded_is(decoded, 0xff) && raw->group == 6 && raw->operand_bytes != 2;
    if (decoded_is(decoded, OPCODE_POP_MEMORY) || decoded_is(decoded, OPCODE_POP | (raw->rm & 7)))
        VECTOR_PUSH(&survey->stack_reads, {decoded->address, X86_64_RSP, 0});
    else if ((is_load || is_push) && (base == X86_SP || (base == X86_BP && raw->displacement > 0)))
        VECTOR_PUSH(
            &survey->stack_reads,
            {decoded->address, base == X86_SP ? X86_64_RSP : X86_64_RBP, raw->displacement});
}

static bool read_flow(struct code_span function, struct flow *flow, struct code_survey *survey) {
    struct decoded decoded;
    for (uint64_t at = function.address; at < function.address + function.size; at = decoded.end) {
        if (!decode_at(function, at, &decoded)) return false;
        note_stack_read(&decoded, survey);
        if (at - function.address < 64) survey->starts |= UINT64_C(1) << (at - function.address);
        if (decoded_is(&decoded, OPCODE_LEA) && decoded.operand)
            VECTOR_PUSH(&survey->addresses, decoded.operand);
        survey->makes_system_call |= x86_layout_is(&decoded.raw, X86_MAP_0F, OPCODE_SYSCALL);
        if (!decoded.is_call && !decoded.is_jump) continue;
        flow->has_call |= decoded.is_call;
        if (decoded.is_jump && decoded.target - function.address < function.size)
            VECTOR_PUSH(&flow->branches, {decoded.end, decoded.target, !decoded.is_last});
        else if (decoded.target || decoded.operand)
            VECTOR_PUSH(&survey->exits,
                        {decoded.target | decoded.operand, decoded.is_call, decoded.operand});
        else flow->has_computed_jump |= decoded.is_jump;
    }
    return true;
}

static bool is_padding(const struct decoded *decoded) {
    /* An endbr64 does nothing either, but begins other code. */
    return (decoded->flow == FLOW_PADDING && decoded->raw.opcode != OPCODE_ENDBR) ||
           decoded_is(decoded, OPCODE_INT3);
}

static bool is_branched_to(const struct flow *flow, uint64_t address) {
    VECTOR_FOR_EACH (branch, &flow->branches)
        if (branch->target == address) return true;
    return false;
}

/* Where the window has to reach so that no branch leads from outside it into it. With
 * `jumps_are_calls`, a plain jump to the entry is the function calling itself. */
static uint64_t needed_end(const struct flow *flow, uint64_t entry, uint64_t end,
                           bool jumps_are_calls) {
    uint64_t needed = MAX(end, entry + CODE_JUMP_BYTES);
    VECTOR_FOR_EACH (branch, &flow->branches)
        if (branch->target < end &&
            !(jumps_are_calls && branch->target == entry && !branch->is_conditional))
            needed = MAX(needed, branch->end);
    return needed;
}

/* `room` is the function and its slack. */
static const char *find_window(struct code_span room, uint64_t size, const struct flow *flow,
                               bool jumps_are_calls, uint32_t *window) {
    static const char too_short[] = "it is too short to patch";
    static const char loops[] = "its first instructions are part of a loop that cannot be moved";
    uint64_t entry = room.address, end = entry;
    struct decoded decoded = {0};
    while (end < needed_end(flow, entry, end, jumps_are_calls)) {
        bool is_extra = end >= entry + CODE_JUMP_BYTES;
        /* A call has to return to the code's own place, where exceptions can pass it. */
        if (decoded.is_call) return is_extra ? loops : "it starts with a call that cannot be moved";
        if (is_extra && (flow->has_computed_jump || end - entry > CODE_MAX_WINDOW_BYTES))
            return loops;
        bool falls_in = !decoded.is_last;
        if (!decode_at(room, end, &decoded)) return too_short;
        if (end >= entry + size ? falls_in || !is_padding(&decoded)
                                : !falls_in && !is_padding(&decoded) && !is_branched_to(flow, end))
            return is_extra ? loops : too_short;
        decoded.is_last |= !falls_in && is_padding(&decoded) && !is_branched_to(flow, end);
        if ((decoded.is_jump && decoded_is(&decoded, OPCODE_XBEGIN)) ||
            (decoded.is_call && decoded_base(&decoded) == X86_SP))
            return "it starts with an instruction that cannot be moved";
        end = decoded.end;
    }
    *window = (uint32_t)(end - entry);
    return NULL;
}

void code_survey(struct code_span function, uint64_t slack, struct code_survey *survey) {
    struct flow flow = {0};
    struct code_span room = {function.bytes, function.address, function.size + slack};
    code_survey_clear(survey);
    if (!read_flow(function, &flow, survey)) survey->obstacle = "its code cannot be decoded";
    else {
        survey->obstacle = find_window(room, function.size, &flow, false, &survey->window);
        if (survey->obstacle && flow.has_call)
            survey->obstacle = find_window(room, function.size, &flow, true, &survey->window);
    }
    survey->has_computed_jump = flow.has_computed_jump;
    VECTOR_FREE(&flow.branches);
}

uint64_t code_stub_slot(struct code_span stub) {
    struct decoded decoded = {.end = stub.address};
    /* Linkers put a landing mark or the relocation's number first. */
    for (int i = 0; i < 3 && decode_at(stub, decoded.end, &decoded); i++)
        if (decoded.is_last || decoded.is_call) return decoded.is_jump ? decoded.operand : 0;
    return 0;
}

static bool is_wanted(struct code_span text, const uint8_t *wanted, uint64_t offset) {
    return offset < text.size && wanted[offset / 8] >> offset % 8 & 1;
}

void code_find_references(struct code_span text, const uint8_t *wanted,
                          void (*found)(void *context, struct code_reference reference),
                          void *context) {
    for (uint64_t at = 1; at < text.size; at++) {
        uint8_t opcode = text.bytes[at - 1];
        uint64_t near = at + 1 + (uint64_t)(int8_t)text.bytes[at];
        if (is_wanted(text, wanted, near) && (opcode == 0xeb || opcode >> 4 == 7 || opcode == 0xe3))
            found(context, (struct code_reference){text.address + near, text.address + at + 1,
                                                   CODE_REFERENCE_NEAR});
        int32_t distance;
        if (at + sizeof distance > text.size) continue;
        memcpy(&distance, text.bytes + at, sizeof distance);
        uint64_t end = at + sizeof distance, far = end + (uint64_t)distance;
        if (!is_wanted(text, wanted, far)) continue;
        bool is_branch = opcode == 0xe8 || opcode == 0xe9 ||
                         (opcode >> 4 == 8 && at > 1 && text.bytes[at - 2] == 0x0f);
        bool is_operand = (opcode & 0xc7) == 0x05;
        if (is_branch || is_operand)
            found(context,
                  (struct code_reference){text.address + far, text.address + end,
                                          is_branch ? CODE_REFERENCE_FAR : CODE_REFERENCE_ADDRESS,
                                          opcode == 0xe8});
    }
}

bool code_confirm_reference(struct code_span function, struct code_reference reference,
                            struct code_bookmark *bookmark) {
    if (bookmark->function != function.address || bookmark->instruction >= reference.end)
        *bookmark = (struct code_bookmark){function.address, function.address};
    struct decoded decoded = {.end = bookmark->instruction};
    while (decoded.end < reference.end)
        if (!decode_at(function, bookmark->instruction = decoded.end, &decoded)) return false;
    return decoded.end == reference.end && (decoded.target | decoded.operand) == reference.target;
}

enum code_relocation code_relocation_kind(uint32_t type) {
    switch (type) {
    case R_X86_64_64:
    case R_X86_64_GLOB_DAT: return CODE_RELOCATION_ADDRESS;
    case R_X86_64_JUMP_SLOT: return CODE_RELOCATION_LAZY;
    case R_X86_64_IRELATIVE: return CODE_RELOCATION_RESOLVED;
    default: return CODE_RELOCATION_OTHER;
    }
}

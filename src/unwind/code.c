#include "unwind/code.h"

#include "base/memory.h"
#include "decode/arm64.h"

#include <string.h>

/* Returns the bytes at `address`. `size` is how many are wanted, and then how many there are. */
static const uint8_t *fetch(struct code *code, uint64_t address, size_t *size) {
    uint64_t offset = address - code->window_start;
    if (offset > code->window_size || *size > code->window_size - offset) {
        code->window_start = address;
        code->window_size = code->read(code->context, address, code->window, sizeof code->window);
        offset = 0;
    }
    *size = MIN(*size, code->window_size - offset);
    return code->window + offset;
}

bool code_decode_back(struct code *code, uint64_t address, struct instruction *instruction) {
    size_t size = ARM64_INSTRUCTION_BYTES;
    if (address < code->start) return false;
    if (address < code->window_start)
        fetch(code, address - MIN(address - code->start, CODE_WINDOW_BYTES / 2), &(size_t){1});
    const uint8_t *bytes = fetch(code, address, &size);
    return instruction_decode(code->cpu, bytes, size, address, instruction);
}

/* Works back from a jump or call by a register, to an address that is put together just before it:
 * that of a slot, or in a linker's veneer the target itself. */
static void trace_target(struct code *code, uint64_t address, struct instruction *jump) {
    enum { MAX_INSTRUCTIONS = 6 };
    struct instruction before;
    uint8_t number = jump->source;
    uint64_t sum = 0;
    bool is_slot = false;
    for (int i = 0; i < MAX_INSTRUCTIONS && number != CPU_NO_REGISTER; i++) {
        address -= ARM64_INSTRUCTION_BYTES;
        if (!code_decode_back(code, address, &before) || before.flow != FLOW_NEXT) return;
        if (!(before.written & CPU_BIT(number))) continue;
        bool loads = before.effect == EFFECT_LOAD && !before.is_pair && !before.advance;
        if (loads ? is_slot || sum
                  : before.effect != EFFECT_MOVE && before.effect != EFFECT_CONSTANT)
            return;
        is_slot |= loads;
        sum += (uint64_t)before.amount;
        number = before.source;
    }
    if (number != CPU_NO_REGISTER || !sum || (!is_slot && jump->source != ARM64_X16)) return;
    jump->target_kind = is_slot ? TARGET_SLOT : TARGET_DIRECT;
    jump->target = sum;
}

static bool complete(struct code *code, uint64_t address, struct instruction *instruction) {
    if (instruction->target_kind == TARGET_COMPUTED && code->cpu->kind == CPU_ARM64)
        trace_target(code, address, instruction);
    return true;
}

bool code_decode(struct code *code, uint64_t address, struct instruction *instruction) {
    size_t size = INSTRUCTION_MAX_BYTES;
    const uint8_t *bytes = fetch(code, address, &size);
    return instruction_decode(code->cpu, bytes, size, address, instruction) &&
           complete(code, address, instruction);
}

bool code_decode_call_before(struct code *code, uint64_t address, struct instruction *call) {
    if (address <= code->start) return false;
    size_t wanted = MIN(address - code->start, INSTRUCTION_MAX_BYTES), size = wanted;
    const uint8_t *bytes = fetch(code, address - wanted, &size);
    return size == wanted &&
           instruction_decode_call_before(code->cpu, bytes, size, address, code->start, code->end,
                                          call) &&
           complete(code, address - call->size, call);
}

bool code_matches(struct code *code, uint64_t address, const void *bytes, size_t size) {
    size_t found_size = size;
    const uint8_t *found = fetch(code, address, &found_size);
    return found_size == size && !memcmp(found, bytes, size);
}

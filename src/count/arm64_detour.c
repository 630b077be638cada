/* The half of count/code.h that writes ARM64 code. runtime/arm64.S has the other end. */
#include "base/memory.h"
#include "count/arm64_code.h"
#include "count/layout.h"
#include "decode/facts.h"
#include "sampler/proc.h"

#include <sys/auxv.h>

enum { PAGE_BITS = 12, JUMP_BITS = 26, ADDRESS_BITS = 21 };

#define JUMP UINT32_C(0x14000000)

static uint64_t here(const struct code_detours *detours) {
    return detours->address + detours->bytes.size;
}

static void put(struct code_detours *detours, uint32_t word, uint64_t original, uint32_t pushed) {
    VECTOR_PUSH(&detours->marks, {original, (uint32_t)detours->bytes.size, pushed});
    buffer_put_u32(&detours->bytes, word);
}

static bool fits(int64_t value, unsigned bits) {
    return value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1);
}

static uint32_t jump_word(uint64_t from, uint64_t target) {
    return JUMP | ((uint32_t)((target - from) / ARM64_WORD_BYTES) & ((1U << JUMP_BITS) - 1));
}

/* It leaves a margin, so that the function can in turn reach the probe that follows. */
static bool put_jump(struct code_detours *detours, uint64_t target, uint64_t original) {
    enum { MARGIN_WORDS = 8 * CODE_MAX_WINDOW_BYTES };
    int64_t words = (int64_t)(target - here(detours)) / ARM64_WORD_BYTES;
    put(detours, jump_word(here(detours), target), original, 0);
    return fits(llabs(words) + MARGIN_WORDS, JUMP_BITS);
}

/* adrp and add */
static bool put_address(struct code_detours *detours, uint32_t number, uint64_t address,
                        uint64_t original, uint32_t pushed) {
    int64_t pages = (int64_t)((address >> PAGE_BITS) - (here(detours) >> PAGE_BITS));
    uint32_t bits = (uint32_t)pages & ((1U << ADDRESS_BITS) - 1);
    uint32_t offset = address & ((1U << PAGE_BITS) - 1);
    put(detours, 0x90000000 | (bits & 3) << 29 | bits >> 2 << 5 | number, original, pushed);
    if (offset) put(detours, 0x91000000 | offset << 10 | number << 5 | number, original, pushed);
    return fits(pages, ADDRESS_BITS);
}

/* Two probes and the ways in and back; and an instruction can grow to three. */
uint64_t code_detour_bound(uint64_t function_count, uint64_t window_bytes) {
    return CODE_DETOUR_ALIGNMENT + function_count * 96 + window_bytes * 3;
}

uint64_t code_add_probe(struct code_detours *detours, uint32_t probe, uint64_t original) {
    enum { PUSHED = COUNT_ARM64_PUSHED_BYTES };
    while (detours->bytes.size % CODE_DETOUR_ALIGNMENT) buffer_put_u32(&detours->bytes, 0);
    uint64_t start = here(detours);
    put(detours, 0xa9be47f0, original, 0); /* stp x16, x17, [sp, -32]! */
    put(detours, 0x52800011 | (probe & 0xffff) << 5, original, PUSHED); /* mov w17, low */
    put(detours, 0x72a00011 | probe >> 16 << 5, original, PUSHED);      /* movk w17, high */
    put_address(detours, ARM64_X16, detours->address, original, PUSHED);
    put(detours, 0xf9400210, original, PUSHED); /* ldr x16, [x16] */
    put(detours, 0xd61f0200, original, PUSHED); /* br x16 */
    return start;
}

/* A conditional branch does not reach far, so it goes over a jump that skips the long one. */
static bool put_branch(struct code_detours *detours, uint32_t word, uint64_t target,
                       uint64_t original) {
    bool tests_bit = (word & 0x7e000000) == 0x36000000;
    uint32_t distance_mask = tests_bit ? 0x7ffe0 : 0xffffe0;
    put(detours, (word & ~distance_mask) | 2 << 5, original, 0);
    put(detours, JUMP | 2, original, 0);
    return put_jump(detours, target, original);
}

static bool put_literal_load(struct code_detours *detours, uint32_t word, uint64_t address,
                             uint64_t original) {
    static const uint32_t loads[4] = {0xb9400000, 0xf9400000, 0xb9800000}; /* w, x, signed w */
    uint32_t number = word & 31;
    bool reaches = put_address(detours, number, address, original, 0);
    put(detours, loads[word >> 30] | number << 5 | number, original, 0);
    return reaches;
}

/* `copies` has, for each instruction of the window, where its copy is. */
static bool put_copy(struct code_detours *detours, struct code_span window, uint64_t address,
                     const uint64_t *copies) {
    uint32_t word = arm64_word_at(window, address);
    struct facts facts;
    if (!instruction_set_arm64.describe(window.bytes + (address - window.address), sizeof word,
                                        address, &facts))
        return false;
    if (facts.target_kind == TARGET_DIRECT) {
        uint64_t inner = facts.target - window.address;
        uint64_t target = inner < window.size ? copies[inner / ARM64_WORD_BYTES] : facts.target;
        return facts.flow == FLOW_JUMP ? put_jump(detours, target, address)
                                       : put_branch(detours, word, target, address);
    }
    if (arm64_is_literal_load(word))
        return put_literal_load(detours, word, facts.fixed_address, address);
    if ((word & 0x1f000000) == 0x10000000 && facts.writes) /* adr or adrp */
        return put_address(detours, word & 31, facts.fixed_address, address, 0);
    put(detours, word, address, 0);
    return true;
}

static bool put_window(struct code_detours *detours, struct code_span window, uint64_t *copies) {
    bool reaches = true;
    for (uint64_t at = 0; at < window.size; at += ARM64_WORD_BYTES) {
        copies[at / ARM64_WORD_BYTES] = here(detours);
        reaches &= put_copy(detours, window, window.address + at, copies);
    }
    return put_jump(detours, window.address + window.size, window.address + window.size) && reaches;
}

uint64_t code_add_window(struct code_detours *detours, struct code_span window) {
    put(detours, COUNT_ARM64_POP, window.address, COUNT_ARM64_PUSHED_BYTES);
    uint64_t start = here(detours), copies[CODE_MAX_WINDOW_BYTES / ARM64_WORD_BYTES] = {0};
    size_t size = detours->bytes.size, mark_count = detours->marks.count;
    /* The first pass finds where forward branches lead. */
    put_window(detours, window, copies);
    detours->bytes.size = size;
    detours->marks.count = mark_count;
    return put_window(detours, window, copies) ? start : 0;
}

/* code_find_references reports none that this is for. */
struct code_patch code_patch_reference(uint64_t end, uint64_t detour) {
    (void)detour;
    return (struct code_patch){end};
}

struct code_patch code_patch_entry(struct code_span window, uint64_t detour) {
    struct code_patch patch = {window.address, (uint8_t)arm64_patch_bytes(window)};
    uint32_t first = arm64_word_at(window, window.address), last = patch.size - ARM64_WORD_BYTES;
    uint32_t pad = arm64_is_branch_mark(first) ? first : ARM64_CALL_PAD;
    uint32_t jump = jump_word(window.address + last, detour);
    memcpy(patch.bytes, &pad, sizeof pad);
    memcpy(patch.bytes + last, &jump, sizeof jump);
    return patch;
}

uint64_t code_patched_target(struct code_span present) {
    uint64_t last =
        present.address + MIN(arm64_patch_bytes(present), present.size) - ARM64_WORD_BYTES;
    struct instruction jump;
    arm64_instruction_decode(arm64_word_at(present, last), last, &jump);
    return jump.flow == FLOW_JUMP && jump.target_kind == TARGET_DIRECT ? jump.target : 0;
}

/* See cpu_write_stub. */
uint32_t code_stub_pushed(uint32_t offset) {
    return offset ? 0 : 2 * sizeof(uint64_t);
}

uint64_t code_ticks(void) {
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

void code_adapt_runtime(uint8_t *arena, uint64_t base, pid_t tid) {
    struct count_shared *shared = (void *)(arena + COUNT_SHARED_OFFSET);
    const uint64_t blank = COUNT_ARM64_STUBS_BLANK, stubs = base + COUNT_STUBS_OFFSET;
    shared->may_read_thread_pointer = true;
    shared->has_scalable_vectors = getauxval(AT_HWCAP) & HWCAP_SVE;
    shared->random_bytes = proc_read_auxiliary_value(tid, AT_RANDOM);
    uint8_t *place = memmem(arena, COUNT_STUBS_OFFSET, &blank, sizeof blank);
    if (place) memcpy(place, &stubs, sizeof stubs);
}

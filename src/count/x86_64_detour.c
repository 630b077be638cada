/* The half of count/code.h that writes x86-64 code. */
#include "count/layout.h"
#include "count/x86_64_decode.h"

#include <string.h>
#include <sys/auxv.h>

enum { OPCODE_JUMP = 0xe9, OPCODE_TRAP = 0xcc, HAS_FSGSBASE = 1 << 1 };

static uint64_t here(const struct code_detours *detours) {
    return detours->address + detours->bytes.size;
}

static void mark(struct code_detours *detours, uint64_t original, uint32_t pushed) {
    VECTOR_PUSH(&detours->marks, {original, (uint32_t)detours->bytes.size, pushed});
}

static bool fits(uint64_t distance) {
    return (int64_t)distance == (int32_t)distance;
}

/* The last four bytes of an instruction. */
static bool put_distance(struct code_detours *detours, uint64_t target) {
    uint64_t distance = target - (here(detours) + sizeof(uint32_t));
    buffer_put_u32(&detours->bytes, (uint32_t)distance);
    return fits(distance);
}

static bool put_jump(struct code_detours *detours, uint64_t target) {
    buffer_put_u8(&detours->bytes, OPCODE_JUMP);
    return put_distance(detours, target);
}

/* Two probes, a call and the way back; and a branch of 2 bytes can grow to 9. */
uint64_t code_detour_bound(uint64_t function_count, uint64_t window_bytes) {
    return CODE_DETOUR_ALIGNMENT + function_count * 80 + window_bytes * 5;
}

uint64_t code_add_probe(struct code_detours *detours, uint32_t probe, uint64_t original) {
    while (detours->bytes.size % CODE_DETOUR_ALIGNMENT) buffer_put_u8(&detours->bytes, OPCODE_TRAP);
    uint64_t start = here(detours);
    /* push $probe; jmp *runtime_entry(%rip) */
    mark(detours, original, 0);
    buffer_put_u8(&detours->bytes, 0x68);
    buffer_put_u32(&detours->bytes, probe);
    mark(detours, original, sizeof(uint64_t));
    buffer_append(&detours->bytes, "\xff\x25", 2);
    put_distance(detours, detours->address);
    return start;
}

/* Returns the copy, which is valid until more is added, or NULL. */
static uint8_t *put_copy(struct code_detours *detours, const struct decoded *decoded,
                         const uint8_t *bytes) {
    buffer_append(&detours->bytes, bytes, decoded->raw.size);
    uint8_t *copy = detours->bytes.data + detours->bytes.size - decoded->raw.size;
    if (!decoded->operand) return copy;
    uint64_t distance = decoded->operand - here(detours);
    memcpy(copy + decoded->raw.displacement_offset, &distance, sizeof(uint32_t));
    return fits(distance) ? copy : NULL;
}

/* Pushes the return address that the call would have, and jumps. */
static bool put_call(struct code_detours *detours, const struct decoded *decoded,
                     const uint8_t *bytes) {
    enum { CALL_TO_JUMP = 0x30 /* In the ModRM byte, from /2 to /4. */ };
    buffer_append(&detours->bytes, "\xff\x35", 2);
    buffer_put_u32(&detours->bytes, decoded->target ? CODE_JUMP_BYTES : decoded->raw.size);
    mark(detours, decoded->address, sizeof(uint64_t));
    uint8_t *copy = decoded->target ? NULL : put_copy(detours, decoded, bytes);
    if (copy) copy[decoded->raw.modrm_offset] ^= CALL_TO_JUMP;
    bool reaches = decoded->target ? put_jump(detours, decoded->target) : copy != NULL;
    buffer_append(&detours->bytes, &decoded->end, sizeof decoded->end);
    return reaches;
}

static bool put_branch(struct code_detours *detours, const struct decoded *decoded,
                       const uint8_t *bytes, uint64_t target) {
    uint8_t opcode = decoded->raw.opcode;
    if (decoded->is_last) return put_jump(detours, target);
    if (opcode >> 4 != 0xe) {
        buffer_put_u8(&detours->bytes, 0x0f);
        buffer_put_u8(&detours->bytes, 0x80 | (opcode & 0x0f));
        return put_distance(detours, target);
    }
    /* loop and jrcxz have no long form, so they branch over a jump that skips the long one. */
    buffer_append(&detours->bytes, bytes, decoded->raw.size - 1U);
    buffer_append(&detours->bytes, "\x02\xeb\x05", 3);
    return put_jump(detours, target);
}

/* `copies` has, for each offset in the window, where that instruction's copy is. */
static bool put_window(struct code_detours *detours, struct code_span window, uint64_t *copies) {
    bool reaches = true;
    struct decoded decoded = {.end = window.address};
    while (decode_at(window, decoded.end, &decoded)) {
        uint64_t offset = decoded.address - window.address, inner = decoded.target - window.address;
        const uint8_t *bytes = window.bytes + offset;
        copies[offset] = here(detours);
        mark(detours, decoded.address, 0);
        uint32_t probe = id_map_get(&detours->redirected, decoded.target);
        if (probe != ID_NONE) decoded.target = detours->address + probe;
        if (decoded.is_call) reaches &= put_call(detours, &decoded, bytes);
        else if (!decoded.target) reaches &= put_copy(detours, &decoded, bytes) != NULL;
        else
            reaches &= put_branch(detours, &decoded, bytes,
                                  inner < window.size ? copies[inner] : decoded.target);
    }
    mark(detours, window.address + window.size, 0);
    return put_jump(detours, window.address + window.size) && reaches;
}

uint64_t code_add_window(struct code_detours *detours, struct code_span window) {
    uint64_t start = here(detours);
    uint64_t copies[CODE_MAX_WINDOW_BYTES + 2 * INSTRUCTION_MAX_BYTES];
    size_t size = detours->bytes.size, mark_count = detours->marks.count;
    memset(copies, 0, window.size * sizeof *copies);
    /* The first pass finds where forward branches lead. */
    put_window(detours, window, copies);
    detours->bytes.size = size;
    detours->marks.count = mark_count;
    return put_window(detours, window, copies) ? start : 0;
}

struct code_patch code_patch_reference(uint64_t end, uint64_t detour) {
    uint32_t distance = (uint32_t)(detour - end);
    struct code_patch patch = {end - sizeof distance, sizeof distance};
    memcpy(patch.bytes, &distance, sizeof distance);
    return patch;
}

struct code_patch code_patch_entry(struct code_span window, uint64_t detour) {
    uint64_t entry = window.address;
    struct code_patch patch = {entry, CODE_JUMP_BYTES, {OPCODE_JUMP}};
    memcpy(patch.bytes + 1, code_patch_reference(entry + CODE_JUMP_BYTES, detour).bytes,
           sizeof(uint32_t));
    return patch;
}

uint64_t code_patched_target(struct code_span present) {
    int32_t distance;
    memcpy(&distance, present.bytes + 1, sizeof distance);
    return present.bytes[0] == OPCODE_JUMP ? present.address + CODE_JUMP_BYTES + (uint64_t)distance
                                           : 0;
}

/* See cpu_write_stub. */
uint32_t code_stub_pushed(uint32_t offset) {
    return offset == 0 || offset == 14 ? sizeof(uint64_t) : 0;
}

uint64_t code_ticks(void) {
    return __builtin_ia32_rdtsc();
}

void code_adapt_runtime(uint8_t *arena, uint64_t base, pid_t tid) {
    (void)base, (void)tid;
    struct count_shared *shared = (void *)(arena + COUNT_SHARED_OFFSET);
    shared->may_read_thread_pointer = getauxval(AT_HWCAP2) & HAS_FSGSBASE;
}

/* What the ARM64 files of this folder share. */
#pragma once

#include "count/code.h"
#include "decode/arm64.h"

#include <string.h>

enum { ARM64_WORD_BYTES = ARM64_INSTRUCTION_BYTES };

#define ARM64_CALL_PAD UINT32_C(0xd503245f) /* bti c */

static inline uint32_t arm64_word_at(struct code_span span, uint64_t address) {
    uint32_t word;
    memcpy(&word, span.bytes + (address - span.address), sizeof word);
    return word;
}

static inline bool arm64_is_branch_mark(uint32_t word) {
    return (word & 0xffffff3f) == 0xd503241f;
}

static inline bool arm64_is_literal_load(uint32_t word) {
    return (word & 0x3b000000) == 0x18000000;
}

/* Where branch targets are checked, a call through a pointer must land on bti, paciasp or pacibsp.
 * The jump to the detour then comes second. */
static inline uint32_t arm64_patch_bytes(struct code_span function) {
    uint32_t first = arm64_word_at(function, function.address);
    bool is_pad = arm64_is_branch_mark(first) || (first & 0xffffffbf) == 0xd503233f;
    return is_pad ? 2 * ARM64_WORD_BYTES : ARM64_WORD_BYTES;
}

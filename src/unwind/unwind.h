/* Walks a stack: registers and bytes in, frames out. It makes no system call of its own.
 *
 * Every caller that it reports is a real return address, just after a call instruction. Where it
 * cannot find the next one for certain, the walk ends and says why. */
#pragma once

#include "unwind/module.h"

/* Code that dwell has put into a program, and that stands in for some of the program's own. */
struct unwind_detour {
    /* Makes a frame at `address`, less the bias, what it would be without the detour. */
    bool (*undo)(struct unwind_detour *detour, uint64_t address, struct frame *frame);
};

/* Executable memory of one process. Runtime addresses are link-time addresses plus `bias`. */
struct unwind_mapping {
    uint64_t start, end, bias;
    struct module *module;
    struct unwind_detour *detour; /* Usually NULL. */
};

struct unwind_frame {
    struct module *module;
    uint32_t site;
};

static inline struct site *unwind_frame_site(struct unwind_frame frame) {
    return &frame.module->sites.items[frame.site];
}

struct unwind_request {
    const struct cpu *cpu;
    const struct unwind_mapping *mappings; /* In order of address. */
    size_t mapping_count;
    /* At least the program counter and the stack pointer. */
    const struct registers *registers;
    struct stack_view *stack;
    size_t max_frames;
};

/* Innermost first. Reused from walk to walk, so that none allocates. */
struct unwind_frames {
    struct unwind_frame *items;
    size_t count, capacity;
    uint64_t outermost_address; /* The stack pointer of the last. */
    bool is_inferred; /* A caller was not read but deduced, as the only one found to fit. */
};

/* Gives no frames if the program counter is in no mapping. */
enum unwind_end unwind_stack(const struct unwind_request *request, struct unwind_frames *frames);

/* What is known of the registers in frame `index`. False if the walk ends before it. */
bool unwind_registers(const struct unwind_request *request, size_t index,
                      struct unwind_frames *scratch, struct registers *registers);

/* The mapping that holds `address`, or NULL. */
const struct unwind_mapping *unwind_find_mapping(const struct unwind_mapping *mappings,
                                                 size_t count, uint64_t address);

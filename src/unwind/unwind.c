#include "unwind/quick.h"
#include "unwind/walk.h"

/* Stacks grow down, so a caller's is higher, except across a signal or a switch of stacks. */
enum { MAX_STACK_SWITCHES = 16 };

const struct unwind_mapping *unwind_find_mapping(const struct unwind_mapping *mappings,
                                                 size_t count, uint64_t address) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (mappings[middle].end <= address) low = middle + 1;
        else high = middle;
    }
    return low < count && mappings[low].start <= address ? &mappings[low] : NULL;
}

static const struct unwind_mapping *mapping_of_frame(const struct walk *walk) {
    uint64_t inside = frame_program_counter(&walk->frame) - !walk->frame.interrupted;
    const struct unwind_mapping *mapping = walk->mapping;
    if (mapping && inside >= mapping->start && inside < mapping->end) return mapping;
    return walk_find_mapping(walk, inside);
}

static bool locate(struct walk *walk) {
    walk->frame.registers.values[walk->frame.cpu->program_counter] &= walk->address_mask;
    const struct unwind_mapping *mapping = mapping_of_frame(walk);
    if (mapping && mapping->detour) {
        uint64_t offset = frame_program_counter(&walk->frame) - mapping->bias;
        if (!mapping->detour->undo(mapping->detour, offset, &walk->frame)) return false;
        mapping = mapping_of_frame(walk);
    }
    if (!mapping || mapping->detour || mapping->module->cpu != walk->frame.cpu) return false;
    bool is_return = !walk->frame.interrupted;
    uint64_t address = frame_program_counter(&walk->frame);
    walk->mapping = mapping;
    walk->at.module = mapping->module;
    walk->at.site = module_site(mapping->module, address - mapping->bias, is_return);
    return !is_return || unwind_frame_site(walk->at)->call != SITE_NOT_A_RETURN;
}

bool walk_return_to(struct walk *walk, uint64_t address) {
    walk->frame.registers.known &=
        walk->frame.cpu->callee_saved | CPU_BIT(walk->frame.cpu->stack_pointer);
    frame_set_register(&walk->frame, walk->frame.cpu->program_counter, address);
    walk->frame.interrupted = false;
    return locate(walk);
}

enum unwind_end walk_step_by(struct walk *walk, const struct rule *rule) {
    uint64_t stack_pointer = frame_stack_pointer(&walk->frame);
    UNWIND_TRY(rule_apply(rule, &walk->frame));
    if (frame_stack_pointer(&walk->frame) <= stack_pointer &&
        ++walk->stack_switches > MAX_STACK_SWITCHES)
        return UNWIND_BAD_FRAME;
    return locate(walk) ? UNWIND_GOES_ON : UNWIND_BAD_FRAME;
}

enum unwind_end walk_step(struct walk *walk) {
    const struct site *site = unwind_frame_site(walk->at);
    if (site->rule.kind == RULE_ROOT) return UNWIND_ROOT;
    if (site->guessed) return walk_step_unaided(walk);
    /* A copy, since finding the caller's site may move this one. */
    struct rule rule = site->rule;
    enum unwind_end end = walk_step_by(walk, &rule);
    return end == UNWIND_UNKNOWN_REGISTER ? walk_step_recovering(walk, &rule) : end;
}

/* A signature takes the bits that the kernel does not use for addresses, of which it has from 39 to
 * 52. So it never reaches down into those that this process's stack and code use. */
static uint64_t address_mask_of(const struct unwind_request *request) {
    if (request->cpu->kind != CPU_ARM64 || !request->mapping_count) return UINT64_MAX;
    enum { TAG_BITS = 8 };
    uint64_t used = request->mappings[request->mapping_count - 1].end - 1;
    used |= request->registers->values[ARM64_SP] << TAG_BITS >> TAG_BITS;
    return UINT64_MAX >> __builtin_clzll(used | 1);
}

static enum unwind_end walk_frames(const struct unwind_request *request, size_t max_frames,
                                   struct unwind_frames *frames, struct walk *walk) {
    *walk = (struct walk){.request = request,
                          .frame = {.cpu = request->cpu,
                                    .stack = request->stack,
                                    .registers = *request->registers,
                                    .interrupted = true},
                          .address_mask = address_mask_of(request)};
    frames->count = 0;
    if (!locate(walk)) return UNWIND_NO_DATA;
    while (frames->count < max_frames) {
        VECTOR_PUSH(frames, walk->at);
        frames->outermost_address = frame_stack_pointer(&walk->frame);
        UNWIND_TRY(walk_step(walk));
    }
    return UNWIND_DEPTH_LIMIT;
}

enum unwind_end unwind_stack(const struct unwind_request *request, struct unwind_frames *frames) {
    frames->is_inferred = false;
    if (quick_walk(request, frames)) return UNWIND_ROOT;
    struct walk walk;
    enum unwind_end end = walk_frames(request, request->max_frames, frames, &walk);
    frames->is_inferred = walk.is_inferred;
    return end;
}

bool unwind_registers(const struct unwind_request *request, size_t index,
                      struct unwind_frames *scratch, struct registers *registers) {
    struct walk walk;
    if (walk_frames(request, index, scratch, &walk) != UNWIND_DEPTH_LIMIT) return false;
    *registers = (struct registers){0};
    uint64_t value;
    for (unsigned number = 0; number < CPU_MAX_REGISTERS; number++)
        if (!frame_read_register(&walk.frame, number, &value))
            registers_set(registers, number, value);
    return true;
}

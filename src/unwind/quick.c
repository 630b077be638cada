#include "unwind/quick.h"

#include "base/memory.h"

enum { WORD_BYTES = 8, RED_ZONE_BYTES = 128, FEWEST_STEPS = 64 };
enum { LINE_BYTES = 64, AHEAD_LINES = 12, USUAL_FRAME_LINES = 3 };

enum quick_kind { QUICK_UNUSUAL, QUICK_ROOT, QUICK_FROM_STACK_POINTER, QUICK_FROM_FRAME_POINTER };

/* A slot of a module's cache. A zeroed one makes the walk give up, which is always safe. */
struct quick_step {
    uint32_t key, site;
    int32_t cfa_offset;
    uint8_t kind;
    uint8_t frame_pointer_words; /* How far below the CFA it is saved, or 0 if it is not. */
};

struct quick_frame {
    uint64_t program_counter, stack_pointer;
    uint64_t frame_pointer;      /* 0 if it is not known. */
    uint64_t frame_pointer_slot; /* Unless 0, the frame pointer has yet to be read from here. */
};

static struct quick_step step_for(const struct cpu *cpu, const struct site *site, bool is_return) {
    const struct rule *rule = &site->rule;
    struct quick_step step = {.cfa_offset = rule->cfa_offset};
    if (is_return && site->call == SITE_NOT_A_RETURN) return step;
    if (rule->kind == RULE_ROOT) step.kind = QUICK_ROOT;
    if (rule->kind != RULE_SIMPLE || site->guessed) return step;
    if (rule->cfa_register == cpu->stack_pointer) step.kind = QUICK_FROM_STACK_POINTER;
    if (rule->cfa_register == cpu->frame_pointer) step.kind = QUICK_FROM_FRAME_POINTER;
    for (unsigned i = 0; i < rule->saved_count; i++)
        if (rule->saved[i].number == cpu->frame_pointer)
            step.frame_pointer_words = rule->saved[i].words_below_cfa;
    return step;
}

static struct quick_step *slot_for(const struct module *module, uint32_t key) {
    return &module->quick_steps[(uint64_t)(key * 0x9e3779b1U) * module->quick_step_count >> 32];
}

/* The cache is kept mostly empty, since two sites that share a slot keep evicting each other. */
__attribute__((noinline)) static const struct quick_step *learn(struct module *module,
                                                                uint64_t address, bool is_return) {
    uint32_t site = module_site(module, address, is_return);
    if (2 * module->sites.count > module->quick_step_count) {
        free(module->quick_steps);
        module->quick_step_count = MAX(4 * module->sites.count, FEWEST_STEPS);
        module->quick_steps = memory_allocate(module->quick_step_count, sizeof(struct quick_step));
    }
    uint32_t key = (uint32_t)module_site_key(address, is_return);
    struct quick_step *step = slot_for(module, key);
    *step = step_for(module->cpu, &module->sites.items[site], is_return);
    step->key = key;
    step->site = site;
    return step;
}

static const struct quick_step *find_step(struct module *module, uint64_t address, bool is_return) {
    uint32_t key = (uint32_t)module_site_key(address, is_return);
    const struct quick_step *step = module->quick_steps ? slot_for(module, key) : NULL;
    return step && step->key == key ? step : learn(module, address, is_return);
}

/* NULL unless the code is plain, and all its addresses fit a key. */
static const struct unwind_mapping *find_mapping(const struct unwind_request *request,
                                                 uint64_t address) {
    const struct unwind_mapping *mapping =
        unwind_find_mapping(request->mappings, request->mapping_count, address);
    bool is_usual = mapping && !mapping->detour && mapping->module->cpu == request->cpu &&
                    mapping->start - mapping->bias < INT32_MAX &&
                    mapping->end - mapping->bias < INT32_MAX;
    return is_usual ? mapping : NULL;
}

static bool take_step(const struct quick_step *step, struct stack_view *stack, bool is_return,
                      struct quick_frame *frame) {
    uint64_t cfa = frame->stack_pointer;
    if (step->kind == QUICK_FROM_FRAME_POINTER) {
        cfa = frame->frame_pointer;
        if (frame->frame_pointer_slot &&
            !stack_view_read(stack, frame->frame_pointer_slot, WORD_BYTES, &cfa))
            return false;
        if (!cfa) return false;
    }
    cfa += (uint64_t)step->cfa_offset;
    if (cfa <= frame->stack_pointer) return false;
    uint64_t slot = cfa - (uint64_t)step->frame_pointer_words * WORD_BYTES;
    /* An epilogue may have popped it already, as in rule.c. */
    bool was_popped = !is_return && frame->stack_pointer - slot - 1 < RED_ZONE_BYTES;
    if (step->frame_pointer_words && !was_popped) frame->frame_pointer_slot = slot;
    frame->stack_pointer = cfa;
    return stack_view_read(stack, cfa - WORD_BYTES, WORD_BYTES, &frame->program_counter);
}

/* A copy of a stack is seldom in the cache, and each frame's place depends on the one before. */
__attribute__((always_inline)) static inline void
fetch_ahead(const struct stack_view *stack, uint64_t stack_pointer, int line_count) {
    uintptr_t here = (uintptr_t)stack->bytes + (stack_pointer - stack->start);
#pragma GCC unroll 12
    for (int i = AHEAD_LINES - line_count; i < AHEAD_LINES; i++)
        __builtin_prefetch((const void *)(here + (uintptr_t)i * LINE_BYTES));
}

bool quick_walk(const struct unwind_request *request, struct unwind_frames *frames) {
    const struct registers *registers = request->registers;
    if (request->cpu->kind != CPU_X86_64) return false;
    struct quick_frame frame = {
        registers->values[X86_64_RIP], registers->values[X86_64_RSP],
        registers->known & CPU_BIT(X86_64_RBP) ? registers->values[X86_64_RBP] : 0};
    struct unwind_mapping mapping = {0};
    fetch_ahead(request->stack, frame.stack_pointer, AHEAD_LINES);
    for (size_t count = 0; count < request->max_frames; count++) {
        bool is_return = count;
        fetch_ahead(request->stack, frame.stack_pointer, USUAL_FRAME_LINES);
        uint64_t inside = frame.program_counter - is_return;
        if (inside < mapping.start || inside >= mapping.end) {
            const struct unwind_mapping *found = find_mapping(request, inside);
            if (!found) return false;
            mapping = *found;
        }
        const struct quick_step *step =
            find_step(mapping.module, frame.program_counter - mapping.bias, is_return);
        VECTOR_RESERVE(frames, count + 1);
        frames->items[count] = (struct unwind_frame){mapping.module, step->site};
        if (step->kind <= QUICK_ROOT) {
            frames->count = count + 1;
            frames->outermost_address = frame.stack_pointer;
            return step->kind == QUICK_ROOT;
        }
        if (!take_step(step, request->stack, is_return, &frame)) return false;
    }
    return false;
}

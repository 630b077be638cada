/* Steps through code that has no unwind data: assembly, musl, stubs and JIT code. Each way of
 * guessing is tried in turn, and is believed only if it lands on a plausible caller. */
#include "unwind/walk.h"

enum { MAX_STUB_PUSHES = 2, MAX_WORDS_TO_ROOT = 24 };

static enum unwind_end try_rule(struct walk *walk, struct rule rule) {
    struct walk trial = *walk;
    UNWIND_TRY(walk_step_by(&trial, &rule));
    *walk = trial;
    return UNWIND_GOES_ON;
}

static enum unwind_end step_out_of_stub(struct walk *walk) {
    for (unsigned pushes = 0; pushes <= MAX_STUB_PUSHES; pushes++)
        if (!try_rule(walk, rule_entry(walk->frame.cpu, pushes))) return UNWIND_GOES_ON;
    return UNWIND_NO_DATA;
}

/* If the frame pointer is still a caller's, this frame's return address lies below it. */
static bool has_return_address_below(const struct walk *walk, uint64_t frame_pointer) {
    uint64_t words =
        (frame_pointer - frame_stack_pointer(&walk->frame)) / walk->frame.cpu->word_size;
    for (unsigned i = 0; i < words; i++) {
        struct walk trial = *walk;
        if (!try_rule(&trial, rule_entry(walk->frame.cpu, i)) &&
            unwind_frame_site(trial.at)->call != SITE_PLANTED)
            return true;
    }
    return false;
}

/* A function that realigns its stack may copy its return address, and its caller's frame then
 * starts at the original. That lies below the caller's frame pointer: the same address above it is
 * the caller's own return address, in a recursion. */
static bool return_address_is_a_copy(struct frame *caller) {
    enum { MAX_ALIGNMENT_WORDS = 16 };
    uint64_t word, frame_pointer;
    if (frame_read_register(caller, caller->cpu->frame_pointer, &frame_pointer)) frame_pointer = 0;
    for (unsigned i = 0; i < MAX_ALIGNMENT_WORDS; i++) {
        uint64_t address = frame_stack_pointer(caller) + (uint64_t)i * caller->cpu->word_size;
        if (address == frame_pointer) break;
        if (!frame_read_word(caller, address, &word) && word == frame_program_counter(caller))
            return true;
    }
    return false;
}

static enum unwind_end step_by_frame_pointer(struct walk *walk) {
    struct walk trial = *walk;
    const struct cpu *cpu = walk->frame.cpu;
    uint64_t frame_pointer, callee;
    UNWIND_TRY(frame_read_register(&trial.frame, cpu->frame_pointer, &frame_pointer));
    enum { MAX_FRAME_BYTES = 1 << 16 };
    if (frame_pointer - frame_stack_pointer(&trial.frame) > MAX_FRAME_BYTES ||
        frame_pointer % cpu->word_size ||
        (walk->at.module->source && has_return_address_below(walk, frame_pointer)))
        return UNWIND_NO_DATA;
    UNWIND_TRY(try_rule(&trial, rule_frame_pointer(cpu)));
    /* A call to a function with unwind data did not come here: the frame pointer is that
     * function's, and following it would skip a caller. */
    if (module_callee(trial.at.module, unwind_frame_site(trial.at), &callee) ==
        MODULE_CALLEE_COVERED)
        return UNWIND_NO_DATA;
    if (walk->at.module->source && return_address_is_a_copy(&trial.frame)) return UNWIND_NO_DATA;
    /* Nothing says where this frame saved the other registers. */
    trial.frame.registers.known &= ~cpu->callee_saved | CPU_BIT(cpu->frame_pointer);
    *walk = trial;
    return UNWIND_GOES_ON;
}

/* The function that starts a program or a thread never returns, so it has no epilogue to follow.
 * Its small frame lies directly under the root's return address. */
static enum unwind_end step_to_root(struct walk *walk) {
    for (unsigned words = 0; words < MAX_WORDS_TO_ROOT; words++) {
        struct walk trial = *walk;
        enum unwind_end end = try_rule(&trial, rule_entry(walk->frame.cpu, words));
        if (end == UNWIND_BAD_FRAME) continue;
        const struct site *site = unwind_frame_site(trial.at);
        if (!end && site->call == SITE_PLANTED) continue;
        if (end || site->rule.kind != RULE_ROOT) break;
        *walk = trial;
        return UNWIND_GOES_ON;
    }
    return UNWIND_NO_DATA;
}

static enum unwind_end step_by_guessed_rule(struct walk *walk, struct rule rule) {
    struct walk trial = *walk;
    enum unwind_end end = walk_step_by(&trial, &rule);
    if (end == UNWIND_UNKNOWN_REGISTER) end = walk_step_recovering(&trial, &rule);
    if (end) return end;
    /* A pointer to a function looks like the end of a fiber, and proves no guess. */
    const struct site *site = unwind_frame_site(trial.at);
    if (site->call == SITE_PLANTED && site->rule.kind == RULE_ROOT) return UNWIND_NO_DATA;
    *walk = trial;
    return UNWIND_GOES_ON;
}

/* musl's first function has 0 for a return address, directly under the program's arguments. */
static bool returns_to_arguments(const struct walk *walk, const struct rule *rule) {
    struct frame frame = walk->frame;
    uint64_t count, first, end, size = frame.cpu->word_size;
    if (rule_apply(rule, &frame) || frame_program_counter(&frame) & walk->address_mask)
        return false;
    uint64_t top = frame_stack_pointer(&frame);
    return !frame_read_word(&frame, top, &count) && count && count < INT32_MAX &&
           !frame_read_word(&frame, top + size, &first) && first > top &&
           !frame_read_word(&frame, top + (count + 1) * size, &end) && !end;
}

static enum unwind_end step_linked(struct walk *walk, const struct rule *rule) {
    enum unwind_end end = UNWIND_NO_DATA;
    if (rule->kind != RULE_NONE) {
        end = step_by_guessed_rule(walk, *rule);
        if (!end || end == UNWIND_STACK_UNREADABLE) return end;
        if (returns_to_arguments(walk, rule)) return UNWIND_ROOT;
    }
    if (!walk_step_by_frame_record(walk)) return UNWIND_GOES_ON;
    return end == UNWIND_UNKNOWN_REGISTER ? end : UNWIND_NO_DATA;
}

enum unwind_end walk_step_unaided(struct walk *walk) {
    struct rule rule = unwind_frame_site(walk->at)->rule;
    if (walk->frame.cpu->link_register != CPU_NO_REGISTER) return step_linked(walk, &rule);
    if (rule.kind == RULE_STUB) return step_out_of_stub(walk);
    enum unwind_end end =
        rule.kind == RULE_NONE ? UNWIND_NO_DATA : step_by_guessed_rule(walk, rule);
    if (!end || end == UNWIND_STACK_UNREADABLE) return end;
    if (walk->at.module->source && !walk->frame.interrupted && !step_to_root(walk))
        return UNWIND_GOES_ON;
    end = step_by_frame_pointer(walk);
    return end == UNWIND_BAD_FRAME ? UNWIND_NO_DATA : end;
}

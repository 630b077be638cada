/* Steps by ARM64's frame pointer, which points at a record of the caller's frame pointer and the
 * return address. Unlike x86's, the record may be anywhere in its frame, so it does not say where
 * the caller's frame begins. */
#include "unwind/walk.h"

enum { MAX_FRAME_BYTES = 1 << 16 };

/* `caller` has only a lower bound for a stack pointer. Its own code says how far that is from its
 * frame pointer, unless its rule has no need of it. */
static enum unwind_end settle_stack_pointer(struct walk *caller) {
    struct frame *frame = &caller->frame;
    const struct cpu *cpu = frame->cpu;
    struct site *site = unwind_frame_site(caller->at);
    uint64_t frame_pointer;
    /* Nothing says where the callee saved the other registers. */
    frame->registers.known &= ~cpu->callee_saved | CPU_BIT(cpu->frame_pointer);
    if (site->rule.kind == RULE_NONE || site->rule.kind == RULE_ROOT ||
        (site->rule.kind == RULE_LINKED && site->rule.cfa_register == cpu->frame_pointer))
        return UNWIND_GOES_ON;
    UNWIND_TRY(frame_read_register(frame, cpu->frame_pointer, &frame_pointer));
    struct prologue_distance distance =
        module_distance(caller->at.module, site, cpu->frame_pointer);
    if (distance.slack_bytes || frame_pointer - distance.bytes < frame_stack_pointer(frame))
        return UNWIND_NO_DATA;
    frame_set_register(frame, cpu->stack_pointer, frame_pointer - distance.bytes);
    return UNWIND_GOES_ON;
}

/* Once JIT code has made a call, its link register points into JIT code. So one that points into a
 * file, and is not in the record, is the return address of a function that has no record yet. */
static bool step_without_record(struct walk *walk, uint64_t frame_pointer) {
    const struct cpu *cpu = walk->frame.cpu;
    struct walk trial = *walk;
    uint64_t link, recorded;
    if (frame_read_register(&trial.frame, cpu->link_register, &link) ||
        frame_read_word(&trial.frame, frame_pointer + cpu->word_size, &recorded) ||
        !((link ^ recorded) & walk->address_mask) || !walk_return_to(&trial, link) ||
        !trial.at.module->source)
        return false;
    *walk = trial;
    return true;
}

enum unwind_end walk_step_by_frame_record(struct walk *walk) {
    struct walk trial = *walk;
    const struct cpu *cpu = walk->frame.cpu;
    struct rule rule = rule_frame_pointer(cpu);
    uint64_t frame_pointer, callee;
    /* In a file, it may be a leaf that has left the frame pointer as its caller set it. */
    if (walk->frame.interrupted && walk->at.module->source) return UNWIND_NO_DATA;
    UNWIND_TRY(frame_read_register(&trial.frame, cpu->frame_pointer, &frame_pointer));
    if (frame_pointer - frame_stack_pointer(&trial.frame) > MAX_FRAME_BYTES ||
        frame_pointer % cpu->word_size)
        return UNWIND_NO_DATA;
    if (!walk->frame.interrupted || !step_without_record(&trial, frame_pointer))
        UNWIND_TRY(walk_step_by(&trial, &rule));
    /* A call to a function with unwind data did not come here: the frame pointer is that
     * function's, and following it would skip a caller. */
    if (module_callee(trial.at.module, unwind_frame_site(trial.at), &callee) ==
        MODULE_CALLEE_COVERED)
        return UNWIND_NO_DATA;
    UNWIND_TRY(settle_stack_pointer(&trial));
    *walk = trial;
    return UNWIND_GOES_ON;
}

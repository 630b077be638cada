/* Steps out of a frame whose frame pointer is not known, as in a blocked thread.
 *
 * Usually the function's code says how far the frame pointer is from the stack pointer. Under
 * alloca it does not, and the stack is searched. The space that alloca gave out holds dead frames
 * of earlier calls, so a candidate must be a call to this very function, lead to the root through
 * calls that all fit, and have no rival on the way. */
#include "unwind/walk.h"

enum { MAX_SEARCH_BYTES = 1 << 20, MAX_SEARCH_DEPTH = 3, MAX_CHECKED_FRAMES = 4096 };

enum fit { FIT_NO, FIT_MAYBE, FIT_YES };

/* A frame, with where its image is loaded. */
struct place {
    struct module *module;
    struct site site;
    uint64_t bias;
};

static struct place place_of(const struct walk *walk) {
    return (struct place){walk->at.module, *unwind_frame_site(walk->at), walk->mapping->bias};
}

/* Without unwind data, where a function starts is not known. Its code has to lead to the frame. */
static enum fit entry_fits(uint64_t entry, const struct place *callee) {
    enum { MAX_FUNCTION_BYTES = 16384 };
    struct code *code = module_code(callee->module);
    bool is_return = callee->site.call == SITE_AFTER_CALL;
    if (!callee->site.guessed) return entry == callee->site.function_address ? FIT_YES : FIT_NO;
    if (!code) return FIT_MAYBE;
    struct prologue_distance distance = prologue_find_distance(
        code, entry, entry + MAX_FUNCTION_BYTES, callee->site.address + is_return, is_return,
        code->cpu->frame_pointer);
    return distance.bytes || distance.slack_bytes != PROLOGUE_UNBOUNDED ? FIT_YES : FIT_NO;
}

/* Whether the call that `caller` is in went to the function of `callee`. */
static enum fit call_fits(const struct walk *caller, const struct place *callee) {
    uint64_t target;
    enum module_callee kind =
        module_callee(caller->at.module, unwind_frame_site(caller->at), &target);
    if (kind == MODULE_CALLEE_ANY) return FIT_MAYBE;
    target += caller->mapping->bias;
    if (kind == MODULE_CALLEE_IN_SLOT && frame_read_word(&caller->frame, target, &target))
        return FIT_MAYBE;
    return entry_fits(target - callee->bias, callee);
}

static bool is_tail_call(const struct walk *caller, const struct place *callee) {
    uint64_t target;
    return caller->at.module == callee->module &&
           module_callee(callee->module, unwind_frame_site(caller->at), &target) ==
               MODULE_CALLEE_COVERED &&
           module_jumps_to(callee->module, target, callee->site.function_address);
}

static enum unwind_end try_value(struct walk *walk, const struct rule *rule, uint8_t number,
                                 uint64_t value) {
    frame_set_register(&walk->frame, number, value);
    return walk_step_by(walk, rule);
}

enum verdict { VERDICT_DEAD, VERDICT_LIVE, VERDICT_RIVALLED, VERDICT_BROKEN };

/* Follows a candidate, which has stepped out of `function` with `fit`, to the root. */
static enum verdict judge(struct walk trial, const struct place *function, enum fit fit) {
    bool rivalled = false;
    trial.search_depth++;
    for (unsigned count = 0; count < MAX_CHECKED_FRAMES; count++) {
        struct place callee = place_of(&trial);
        enum unwind_end end = walk_step(&trial);
        if (end == UNWIND_ROOT) return rivalled ? VERDICT_RIVALLED : VERDICT_LIVE;
        if (end == UNWIND_BAD_FRAME || end == UNWIND_STACK_UNREADABLE) return VERDICT_DEAD;
        if (end) return rivalled ? VERDICT_RIVALLED : VERDICT_BROKEN;
        if (unwind_frame_site(trial.at)->rule.kind == RULE_ROOT) continue;
        enum fit rival = call_fits(&trial, function);
        /* A call that went to the function and not to the frame below it is the live one, which
         * overwrote the return address of the dead frames. */
        if (rival == FIT_YES && call_fits(&trial, &callee) == FIT_NO &&
            !is_tail_call(&trial, &callee))
            return VERDICT_DEAD;
        rivalled |= rival >= fit;
    }
    return VERDICT_RIVALLED;
}

/* For a realigned frame. Its few possible places need no call to fit, only to be the only one. */
static enum unwind_end search_nearby(struct walk *walk, const struct rule *rule, uint8_t number,
                                     uint64_t first, uint64_t span) {
    const struct place function = place_of(walk);
    struct walk found = *walk;
    unsigned counts[FIT_YES + 1] = {0};
    enum fit best = FIT_NO;
    for (uint64_t offset = 0; offset <= span; offset += walk->frame.cpu->word_size) {
        struct walk trial = *walk;
        if (try_value(&trial, rule, number, first + offset) ||
            judge(trial, &function, FIT_YES) == VERDICT_DEAD)
            continue;
        enum fit fit = call_fits(&trial, &function);
        counts[fit]++;
        if (fit < best) continue;
        best = fit;
        found = trial;
    }
    if (counts[best] != 1 || (best == FIT_MAYBE && counts[FIT_NO])) return UNWIND_UNKNOWN_REGISTER;
    *walk = found;
    return UNWIND_GOES_ON;
}

static enum unwind_end search_upwards(struct walk *walk, const struct rule *rule, uint8_t number,
                                      uint64_t first) {
    const struct place function = place_of(walk);
    enum fit needed = FIT_MAYBE;
    uint64_t word;
    for (uint64_t at = first;
         at - first < MAX_SEARCH_BYTES && !frame_read_word(&walk->frame, at, &word);
         at += walk->frame.cpu->word_size) {
        struct walk trial = *walk;
        if (try_value(&trial, rule, number, at)) continue;
        const struct site *site = unwind_frame_site(trial.at);
        if (site->call == SITE_PLANTED && !site->rule.signal_frame) continue;
        enum fit fit = call_fits(&trial, &function);
        if (fit == FIT_MAYBE && needed == FIT_YES) continue;
        enum verdict verdict = judge(trial, &function, fit == FIT_NO ? FIT_YES : fit);
        if (verdict == VERDICT_DEAD) continue;
        if (verdict == VERDICT_LIVE && (fit != FIT_NO || is_tail_call(&trial, &function))) {
            *walk = trial;
            return UNWIND_GOES_ON;
        }
        if (fit == FIT_YES || (fit == FIT_MAYBE && verdict == VERDICT_RIVALLED)) break;
        /* That one may be live, and then every call through a pointer above it would seem to fit.
         */
        needed = FIT_YES;
    }
    return UNWIND_UNKNOWN_REGISTER;
}

enum unwind_end walk_step_recovering(struct walk *walk, const struct rule *rule) {
    uint8_t number = walk->frame.missing;
    if (number == walk->frame.cpu->link_register) return walk_step_from_leaf(walk, rule);
    struct prologue_distance distance =
        module_distance(walk->at.module, unwind_frame_site(walk->at), number);
    uint64_t first = frame_stack_pointer(&walk->frame) + distance.bytes;
    if (!distance.slack_bytes) {
        enum unwind_end end = try_value(walk, rule, number, first);
        return end == UNWIND_BAD_FRAME ? UNWIND_UNKNOWN_REGISTER : end;
    }
    /* An ARM64 return address may be anywhere in its frame, so a live one need not have overwritten
     * a dead one, and no search is safe. */
    if (walk->search_depth == MAX_SEARCH_DEPTH || walk->frame.cpu->kind == CPU_ARM64)
        return UNWIND_UNKNOWN_REGISTER;
    return distance.slack_bytes == PROLOGUE_UNBOUNDED
               ? search_upwards(walk, rule, number, first)
               : search_nearby(walk, rule, number, first, distance.slack_bytes);
}

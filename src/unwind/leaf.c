/* Steps out of an ARM64 function whose return address is in a link register that is not known, as
 * in a blocked thread. That address is nowhere in memory, so it is deduced.
 *
 * The caller has saved its own return address. The call before that one names the caller, in whose
 * code are the calls that can lead here. If the caller was itself called through a pointer, all the
 * calls in the process that lead here are candidates instead. A candidate has to unwind to the root
 * through calls that fit, and all that do must be in one function. If there are several, the frame
 * gets that function and no line.
 *
 * That is no proof: a function that was called through a pointer and calls the leaf through another
 * is never a candidate. So the walk is marked as inferred. */
#include "decode/arm64.h"
#include "unwind/callees.h"

enum {
    STEP = ARM64_INSTRUCTION_BYTES,
    MAX_SCANNED_BYTES = 1 << 20,
    MAX_SCANNED_RETURNS = 64,
    /* Dead frames can lie in the caller's variables. This many frames out, they are left behind. */
    CHECKED_CALLS = 6,
    FOLLOWED_FRAMES = 64,
    MAX_ENTRIES = 16,
};

/* How a call could come to the leaf, from the least likely. */
enum route { ROUTE_NONE, ROUTE_CALLEES_POINTER, ROUTE_POINTER, ROUTE_DIRECT, ROUTE_COUNT };

/* The calls that have passed every test. */
struct survivors {
    struct walk caller;      /* The first. */
    const struct body *body; /* Its function, if the stack named that. */
    bool is_found, has_other_call, has_other_function;
};

struct search {
    const struct walk *leaf;
    const struct rule *rule;
    struct survivors by_route[ROUTE_COUNT];
    uint64_t checked_until; /* The stack address up to which a rival is looked for, or 0. */
    bool is_undecidable;    /* A candidate's frame is sized at run time, so nothing can test it. */
};

static bool step_to_call(const struct search *search, const struct unwind_mapping *mapping,
                         const struct body_exit *call, struct walk *caller) {
    *caller = *search->leaf;
    frame_set_register(&caller->frame, caller->frame.cpu->link_register,
                       call->address + STEP + mapping->bias);
    return !walk_step_by(caller, search->rule);
}

/* A rule that goes by the frame pointer would lead on from a callee's frame of any size. */
static bool frame_size_fits(struct walk *walk) {
    struct site *site = unwind_frame_site(walk->at);
    uint64_t frame_pointer;
    if (site->rule.kind != RULE_LINKED || site->rule.cfa_register != ARM64_FP ||
        frame_read_register(&walk->frame, ARM64_FP, &frame_pointer))
        return true;
    struct prologue_distance distance = module_distance(walk->at.module, site, ARM64_FP);
    return distance.slack_bytes ||
           frame_pointer - distance.bytes == frame_stack_pointer(&walk->frame);
}

/* Steps on, and says whether the next frame's call can have made this one. */
static enum unwind_end step_checked(struct walk *walk, bool needs_proof) {
    struct walk callee = *walk;
    struct callees callees;
    UNWIND_TRY(walk_step(walk));
    if (walk->frame.interrupted || !callee.at.module->source) return UNWIND_GOES_ON;
    if (!frame_size_fits(walk)) return UNWIND_BAD_FRAME;
    callees_of_frame(walk, &callees);
    return (callees.is_open && !needs_proof) || callees_include(&callees, &callee)
               ? UNWIND_GOES_ON
               : UNWIND_BAD_FRAME;
}

/* Whether the code says where the frame pointer is. If so, a step that fails for want of it has
 * found no return address there, which rules the frame out. */
static bool has_fixed_size(const struct walk *walk) {
    struct site *site = unwind_frame_site(walk->at);
    return !site->guessed && site->rule.kind == RULE_LINKED &&
           site->rule.cfa_register == ARM64_FP &&
           !module_distance(walk->at.module, site, ARM64_FP).slack_bytes;
}

static bool leads_to_root(struct search *search, struct walk walk, bool is_named,
                          uint64_t *checked_until) {
    for (unsigned count = 0; count < FOLLOWED_FRAMES; count++) {
        bool checks = count < CHECKED_CALLS, is_sized = !count && has_fixed_size(&walk);
        enum unwind_end end = checks ? step_checked(&walk, is_named && !count) : walk_step(&walk);
        search->is_undecidable |= end == UNWIND_UNKNOWN_REGISTER && !count && !is_sized;
        /* A root would fit any stack. */
        if (end && !count) return false;
        /* Where unwind data runs out further on, what the code proves still holds. */
        if (end == UNWIND_NO_DATA || end == UNWIND_UNKNOWN_REGISTER) return is_named;
        if (end) return end == UNWIND_ROOT;
        if (checks) *checked_until = frame_stack_pointer(&walk.frame);
    }
    return true;
}

/* Without unwind data, a site does not know where its function begins. */
static bool in_one_function(const struct survivors *a, const struct survivors *b) {
    if (a->body) return a->body == b->body;
    return a->caller.at.module == b->caller.at.module &&
           unwind_frame_site(a->caller.at)->function_address ==
               unwind_frame_site(b->caller.at)->function_address;
}

/* With a `body`, there has to be proof that this was called. */
static void try_call(struct search *search, const struct unwind_mapping *mapping,
                     const struct body_exit *call, enum route route, const struct body *body) {
    struct walk caller;
    uint64_t checked_until = 0;
    if (!step_to_call(search, mapping, call, &caller) ||
        !leads_to_root(search, caller, body, &checked_until))
        return;
    struct survivors *survivors = &search->by_route[route];
    if (!search->checked_until) search->checked_until = checked_until;
    if (!survivors->is_found) *survivors = (struct survivors){caller, body, true};
    survivors->has_other_call |= caller.at.site != survivors->caller.at.site;
    survivors->has_other_function |= !in_one_function(&(struct survivors){caller, body}, survivors);
}

static enum route route_of(const struct search *search, const struct unwind_mapping *mapping,
                           const struct body_exit *call) {
    struct callees callees;
    callees_of_exit(search->leaf, mapping, call, &callees);
    if (callees_include(&callees, search->leaf)) return ROUTE_DIRECT;
    return !callees.is_open ? ROUTE_NONE : callees.count ? ROUTE_CALLEES_POINTER : ROUTE_POINTER;
}

/* A function has one frame at all its calls, so one trial rules most functions out. */
static bool could_return_to(const struct search *search, struct callee function,
                            const struct walk *outer) {
    struct walk trial;
    if (!function.body->calls.count) return false;
    if (!function.body->is_covered) return true;
    if (!step_to_call(search, function.mapping, function.body->calls.items, &trial)) return false;
    enum unwind_end end = walk_step(&trial);
    return end ? end == UNWIND_UNKNOWN_REGISTER
               : frame_program_counter(&trial.frame) == frame_program_counter(&outer->frame);
}

/* `outer` is at a return address that has been found on the stack. */
static void try_callees_of(struct search *search, const struct walk *outer) {
    struct callees callees;
    callees_of_frame(outer, &callees);
    for (const struct callee *each = callees.items; each < callees.items + callees.count; each++) {
        if (!could_return_to(search, *each, outer)) continue;
        const struct body_exits *calls = &each->body->calls;
        for (const struct body_exit *call = calls->items; call < calls->items + calls->count;
             call++) {
            enum route route = route_of(search, each->mapping, call);
            if (route) try_call(search, each->mapping, call, route, each->body);
        }
    }
}

static void search_stack(struct search *search) {
    const struct frame *frame = &search->leaf->frame;
    uint64_t first = frame_stack_pointer(frame), word;
    unsigned returns = 0;
    for (uint64_t at = first; at - first < MAX_SCANNED_BYTES && returns < MAX_SCANNED_RETURNS &&
                              (!search->checked_until || at < search->checked_until) &&
                              !frame_read_word(frame, at, &word);
         at += frame->cpu->word_size) {
        if (word % STEP || !walk_find_mapping(search->leaf, word & search->leaf->address_mask))
            continue;
        struct walk outer = *search->leaf;
        if (!walk_return_to(&outer, word)) continue;
        returns++;
        try_callees_of(search, &outer);
    }
    /* With too many dead frames in the way, a rival may lie beyond. */
    if (returns == MAX_SCANNED_RETURNS) *search = (struct search){search->leaf, search->rule};
}

/* Functions of one module that lead to the leaf. */
struct entries {
    uint64_t items[MAX_ENTRIES];
    size_t count;
};

static bool entries_have(const struct entries *entries, uint64_t address) {
    for (size_t i = 0; i < entries->count; i++)
        if (entries->items[i] == address) return true;
    return false;
}

/* False if a way to the leaf has to be left out. */
static bool try_exit(struct search *search, const struct unwind_mapping *mapping,
                     const struct body_exit *exit, struct entries *entries) {
    if (exit->is_call) {
        try_call(search, mapping, exit, ROUTE_DIRECT, NULL);
        return true;
    }
    uint64_t entry = body_entry_of(mapping->module, exit);
    if (entries_have(entries, entry)) return true;
    if (!entry || entries->count == MAX_ENTRIES) return false;
    entries->items[entries->count++] = entry;
    return true;
}

static bool try_calls_to(struct search *search, const struct unwind_mapping *mapping,
                         struct entries *entries) {
    for (size_t i = 0; i < entries->count; i++) {
        const struct body_exits *exits = body_exits_to(mapping->module, entries->items[i]);
        if (!exits) return false;
        for (size_t j = 0; j < exits->count; j++)
            if (!try_exit(search, mapping, &exits->items[j], entries)) return false;
    }
    return true;
}

static bool try_calls_by_slots(struct search *search, const struct unwind_mapping *mapping,
                               const struct entries *targets) {
    const struct walk *leaf = search->leaf;
    if (mapping->detour || mapping->module->cpu != leaf->frame.cpu || !module_code(mapping->module))
        return true;
    const struct body_exits *exits = body_exits_by_slots(mapping->module);
    struct entries stubs = {0};
    if (!exits) return false;
    for (size_t i = 0; i < exits->count; i++) {
        uint64_t target;
        if (!frame_read_word(&leaf->frame, exits->items[i].target + mapping->bias, &target) &&
            entries_have(targets, (target & leaf->address_mask) - leaf->mapping->bias) &&
            !try_exit(search, mapping, &exits->items[i], &stubs))
            return false;
    }
    return try_calls_to(search, mapping, &stubs);
}

/* False unless every direct call has been tried. */
static bool search_code(struct search *search) {
    const struct walk *leaf = search->leaf;
    const struct site *site = unwind_frame_site(leaf->at);
    struct entries entries = {{site->function_address}, 1};
    if (site->guessed || !try_calls_to(search, leaf->mapping, &entries)) return false;
    for (size_t i = 0; i < leaf->request->mapping_count; i++)
        if (!try_calls_by_slots(search, &leaf->request->mappings[i], &entries)) return false;
    return true;
}

static const struct survivors *likeliest(const struct search *search) {
    for (enum route route = ROUTE_DIRECT; route; route--)
        if (search->by_route[route].is_found) return &search->by_route[route];
    return NULL;
}

/* A function that calls the leaf by name may also reach it by a pointer of its own. */
static bool line_is_in_doubt(const struct search *search, const struct survivors *best) {
    const struct survivors *next = best - 1;
    return best->has_other_call ||
           (next > search->by_route && next->is_found && in_one_function(best, next));
}

enum unwind_end walk_step_from_leaf(struct walk *walk, const struct rule *rule) {
    struct search search = {walk, rule};
    /* A call under way has overwritten the link register, whatever the unwind data says. */
    if (!walk->frame.interrupted) return UNWIND_NO_DATA;
    search_stack(&search);
    if (!likeliest(&search) && !search_code(&search)) return UNWIND_UNKNOWN_REGISTER;
    const struct survivors *best = likeliest(&search);
    if (!best || best->has_other_function || search.is_undecidable) return UNWIND_UNKNOWN_REGISTER;
    bool is_vague = line_is_in_doubt(&search, best);
    *walk = best->caller;
    walk->is_inferred = true;
    if (is_vague) walk->at.site = module_vague_site(walk->at.module, walk->at.site);
    return UNWIND_GOES_ON;
}

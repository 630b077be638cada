#include "unwind/callees.h"

#include "decode/arm64.h"

static void add_target(const struct walk *walk, const struct unwind_mapping *from,
                       const struct body_exit *exit, struct callees *callees) {
    uint64_t target = exit->target + from->bias;
    bool is_known =
        exit->target_kind == TARGET_DIRECT ||
        (exit->target_kind == TARGET_SLOT && stack_view_peek(walk->frame.stack, target, &target));
    const struct unwind_mapping *mapping =
        is_known ? walk_find_mapping(walk, target & walk->address_mask) : NULL;
    if (!mapping || mapping->detour || mapping->module->cpu != walk->frame.cpu ||
        !module_code(mapping->module) || callees->count == CALLEES_MAX_COUNT) {
        callees->is_open = true;
        return;
    }
    const struct body *body =
        body_at(mapping->module, (target & walk->address_mask) - mapping->bias);
    for (size_t i = 0; i < callees->count; i++)
        if (callees->items[i].body == body) return;
    callees->items[callees->count++] = (struct callee){mapping, body};
}

void callees_of_exit(const struct walk *walk, const struct unwind_mapping *mapping,
                     const struct body_exit *call, struct callees *callees) {
    callees->count = 0;
    callees->is_open = false;
    add_target(walk, mapping, call, callees);
    for (size_t i = 0; i < callees->count; i++) {
        struct callee callee = callees->items[i];
        for (size_t j = 0; j < callee.body->jumps.count; j++)
            add_target(walk, callee.mapping, &callee.body->jumps.items[j], callees);
    }
}

void callees_of_frame(const struct walk *walk, struct callees *callees) {
    const struct site *site = unwind_frame_site(walk->at);
    struct body_exit call = {.target_kind = TARGET_COMPUTED};
    if (site->call == SITE_AFTER_CALL) {
        uint64_t address = site->address + 1 - ARM64_INSTRUCTION_BYTES;
        struct body_exits calls = body_at(walk->at.module, address)->calls;
        for (size_t i = 0; i < calls.count && calls.items[i].address <= address; i++)
            if (calls.items[i].address == address) call = calls.items[i];
    }
    callees_of_exit(walk, walk->mapping, &call, callees);
}

bool callees_include(const struct callees *callees, const struct walk *walk) {
    uint64_t address = unwind_frame_site(walk->at)->address;
    for (const struct callee *each = callees->items; each < callees->items + callees->count; each++)
        if (each->mapping->module == walk->at.module && address >= each->body->start &&
            address < each->body->end)
            return true;
    return false;
}

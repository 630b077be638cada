/* Who calls whom in a module's ARM64 code. Each answer is worked out once, and lasts as long as the
 * module. Addresses are link-time addresses. */
#pragma once

#include "unwind/module.h"

/* A call, or a jump that may leave its function. */
struct body_exit {
    uint64_t address, target;
    uint8_t target_kind; /* enum instruction_target */
    bool is_call;
};

struct body_exits {
    const struct body_exit *items;
    size_t count;
};

struct body {
    uint64_t start, end;
    bool
        is_covered; /* By unwind data. If not, it runs from where it was entered to a likely end. */
    struct body_exits calls, jumps;
};

/* The function at `address`, in a module that has code. */
const struct body *body_at(struct module *module, uint64_t address);

/* These search the whole module, and give NULL if it is too large for that. */
const struct body_exits *body_exits_to(struct module *module, uint64_t target);
/* In order of their slots. */
const struct body_exits *body_exits_by_slots(struct module *module);

/* Where the function or stub that has this jump begins, or 0. */
uint64_t body_entry_of(struct module *module, const struct body_exit *jump);

void body_free_all(struct module *module);

/* One image as the unwinder knows it: its unwind data, its code, and a cache of what has been
 * worked out for each address seen. Addresses here are link-time addresses. */
#pragma once

#include "base/id_map.h"
#include "unwind/code.h"
#include "unwind/prologue.h"
#include "unwind/rule.h"

/* What leads to a return address. */
enum site_call {
    SITE_NOT_A_RETURN,
    SITE_AFTER_CALL,
    /* No call, but a kernel or a runtime is known to put it on stacks: the end of a signal handler
     * or of a fiber. Also code that cannot be read. */
    SITE_PLANTED,
};

/* An address at which frames have been seen. */
struct site {
    struct rule rule;
    uint64_t address; /* For a caller, the last byte of its call. */
    uint64_t function_address;
    uint32_t tag;  /* For the module's owner. Starts as ID_NONE. */
    uint8_t call;  /* enum site_call */
    bool guessed;  /* The rule is not from unwind data. */
    bool is_vague; /* The call is this one or another in the same function. */
    bool has_distance;
    struct prologue_distance distance;
};

struct module_contents {
    struct cfi_section eh_frame, eh_frame_header;
    uint64_t entry_point; /* 0 for most libraries. */
    uint64_t code_start, code_end;
};

/* Where a module gets its bytes. Each callback is passed the module's owner. */
struct module_source {
    /* Called once, when the first frame falls in the module. The sections must outlive it. */
    void (*load)(void *owner, struct module_contents *contents);
    /* Called at most once, for the first address that .eh_frame does not cover. */
    void (*load_debug_frame)(void *owner, struct cfi_section *debug_frame);
    size_t (*read_code)(void *owner, uint64_t address, void *bytes, size_t size);
};

struct module {
    const struct cpu *cpu;
    const struct module_source *source; /* NULL for code that has only frame pointers to go by. */
    void *owner;
    struct module_tables *tables; /* NULL until loaded. */
    VECTOR(struct site) sites;
    struct id_map site_by_key;
    struct arena rows;
    struct bodies *bodies;          /* For unwind/body.h. */
    struct quick_step *quick_steps; /* A cache for quick.c. */
    size_t quick_step_count;
};

static inline uint64_t module_site_key(uint64_t address, bool is_return) {
    return address << 1 | is_return;
}

uint32_t module_add_site(struct module *module, uint64_t address, bool is_return);

/* The index in `sites` for a program counter, or for a return address. */
static inline uint32_t module_site(struct module *module, uint64_t address, bool is_return) {
    uint32_t index = id_map_get(&module->site_by_key, module_site_key(address, is_return));
    return index != ID_NONE ? index : module_add_site(module, address, is_return);
}

/* A site for the same ARM64 call, which stands only for its function. */
uint32_t module_vague_site(struct module *module, uint32_t index);

/* The unwind entry that covers `address`, in a module that has code. */
bool module_find_entry(struct module *module, uint64_t address, struct cfi_entry *entry);

/* How far register `number` is above the stack pointer at a site. */
struct prologue_distance module_distance(struct module *module, struct site *site, uint8_t number);

enum module_callee {
    MODULE_CALLEE_ANY,     /* The call goes through a pointer. */
    MODULE_CALLEE_IN_SLOT, /* Whatever the word at the address holds, as for a call to a library. */
    MODULE_CALLEE_COVERED, /* A function with unwind data. */
    MODULE_CALLEE_UNCOVERED,
};

/* What the call at a site goes to. `address` is set unless it could be anything. */
enum module_callee module_callee(struct module *module, const struct site *site, uint64_t *address);

/* Whether a function that module_callee gave ends in a tail call to `target`. */
bool module_jumps_to(struct module *module, uint64_t function_address, uint64_t target);

/* The module's code, or NULL if it has none to read. */
struct code *module_code(struct module *module);

void module_free(struct module *module);

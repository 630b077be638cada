#include "code/atomic_helpers.h"

#include "code/dataflow.h"
#include "code/names.h"

enum { MOST_BYTES = 96, MOST_STEPS = 6 };

/* Which argument is the address: it follows the values. 0 for any other function. */
static unsigned address_argument_by_name(const char *name) {
    if (!names_match("aarch64_cas* aarch64_swp* aarch64_ldadd* aarch64_ldclr* aarch64_ldeor* "
                     "aarch64_ldset*",
                     name))
        return 0;
    return strstr(name, "cas16") ? 4 : strstr(name, "cas") ? 2 : 1;
}

/* A helper tests a flag in x16, and then goes straight to the instruction. */
static unsigned address_argument_by_code(const struct store_code *code) {
    const struct instruction_set *set = &instruction_set_arm64;
    if (code->size > MOST_BYTES || instruction_set_named(code->architecture) != set) return 0;
    bool has_tested = false;
    struct facts facts;
    for (size_t at = 0; at / set->least_size < MOST_STEPS; at += facts.size) {
        if (!set->describe(code->bytes + at, code->size - at, code->address + at, &facts)) break;
        if (has_tested)
            return facts.operation == OPERATION_ATOMIC && facts.address_reads
                       ? (unsigned)__builtin_ctzll(facts.address_reads)
                       : 0;
        has_tested = facts.flow == FLOW_BRANCH && facts.reads == CPU_BIT(ARM64_X16);
    }
    return 0;
}

bool atomic_helpers_include(const struct store_code *code) {
    return address_argument_by_name(code->name) || address_argument_by_code(code);
}

static unsigned address_argument_of_call(const struct atlas *atlas, const struct routine *routine,
                                         uint32_t at) {
    const char *name = routine_target_name(routine, at);
    if (name) return address_argument_by_name(name);
    uint64_t target = routine->instructions.items[at].facts.target;
    uint32_t code = atlas_find_code(atlas, routine->image, target);
    return code == ID_NONE ? 0 : address_argument_by_code(&atlas->profile->code.items[code].stored);
}

static void mark_call(struct routine *routine, uint32_t at, unsigned argument) {
    struct facts *call = &routine->instructions.items[at].facts;
    call->operation = OPERATION_ATOMIC;
    call->loads = call->stores = true;
    call->address_reads = CPU_BIT(argument);
    call->reads = CPU_BIT(argument) - 1;
    call->writes = CPU_BIT(ARM64_X0);
    /* The address is wanted in the terms of the code around the call. */
    uint32_t writer = dataflow_writer(routine, at, call->address_reads);
    const struct facts *copy =
        writer == ID_NONE ? NULL : &routine->instructions.items[writer].facts;
    if (!copy || copy->loads || copy->stores || (copy->operation != OPERATION_MOVE && !copy->step))
        return;
    call->address_reads = copy->reads;
    call->displacement = copy->step;
    call->fixed_address = copy->fixed_address;
}

void atomic_helpers_mark_calls(const struct atlas *atlas, struct routine *routine) {
    if (routine->set != &instruction_set_arm64) return;
    for (uint32_t at = 0; at < routine->instructions.count; at++) {
        const struct facts *facts = &routine->instructions.items[at].facts;
        if (facts->flow != FLOW_CALL || facts->target_kind != TARGET_DIRECT) continue;
        unsigned argument = address_argument_of_call(atlas, routine, at);
        if (argument) mark_call(routine, at, argument);
    }
}

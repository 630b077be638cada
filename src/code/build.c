#include "code/build.h"

#include "base/memory.h"

enum { MOST_BEFORE_RELOAD = 16 };

const char *build_level(const struct store_code *code) {
    const char *level = NULL;
    for (const char *at = code->producer; (at = strstr(at, " -O")); at++) level = at + 1;
    return level;
}

const char *build_sanitizer_of_name(const char *name) {
    static const char *const runtimes[][2] = {
        {"__asan", "AddressSanitizer"},     {"__tsan", "ThreadSanitizer"},
        {"__msan", "MemorySanitizer"},      {"__ubsan", "UndefinedBehaviorSanitizer"},
        {"__hwasan", "HWAddressSanitizer"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(runtimes); i++)
        if (!strncmp(name, runtimes[i][0], strlen(runtimes[i][0]))) return runtimes[i][1];
    return NULL;
}

const char *build_sanitizer(const struct store_code *code) {
    VECTOR_FOR_EACH (target, &code->targets) {
        const char *sanitizer = build_sanitizer_of_name(target->name);
        if (sanitizer) return sanitizer;
    }
    /* gcc may move the calls that report to a cold piece of the function. */
    return strstr(code->producer, " -fsanitize=") ? "a sanitizer" : NULL;
}

static bool is_in_frame(const struct routine *routine, const struct facts *facts) {
    uint64_t pointers = routine->set->stack_pointer | routine->set->frame_pointer;
    uint64_t moved = facts->loads ? facts->writes & ~facts->advanced : facts->reads;
    bool is_for_caller = moved && !(moved & ~routine->set->saved_by_stores);
    return (facts->loads || facts->stores) && facts->address_reads &&
           !(facts->address_reads & ~pointers) && !is_for_caller;
}

/* Whether it loads what it has stored in its frame, with no call between that might change it.
 * Optimised code does that too for floating-point values, to get at their bits. */
static bool reloads_needlessly(const struct routine *routine, uint32_t load) {
    const struct facts *loaded = &routine->instructions.items[load].facts;
    for (uint32_t at = load; at-- > 0 && load - at <= MOST_BEFORE_RELOAD;) {
        const struct facts *facts = &routine->instructions.items[at].facts;
        if (facts->flow == FLOW_CALL) break;
        if (facts->stores && facts->address_reads == loaded->address_reads &&
            facts->displacement == loaded->displacement)
            return loaded->loads && facts->reads & FACTS_GENERAL_REGISTERS &&
                   loaded->writes & FACTS_GENERAL_REGISTERS;
    }
    return false;
}

/* Whether the code from a jump's target up to the next jump uses a register that it did not set. */
static bool relies_on_registers(const struct routine *routine, uint32_t start) {
    uint64_t known = routine->set->stack_pointer | routine->set->frame_pointer;
    for (uint32_t at = start; at < routine->instructions.count; at++) {
        const struct facts *facts = &routine->instructions.items[at].facts;
        if (facts->flow != FLOW_NEXT && facts->flow != FLOW_PADDING) return false;
        if ((facts->reads | facts->address_reads) & ~known) return true;
        known |= facts->writes;
    }
    return false;
}

/* Unoptimised code keeps every variable in its frame, so it reloads what it has just stored, and
 * carries nothing around a loop in a register. On ARM64 the frame pointer tells nothing, as any
 * function that calls another sets it. There the reload has to be plainly needless. */
static bool looks_unoptimised(const struct routine *routine, bool needs_frame_pointer) {
    size_t in_frame = 0;
    bool sets_frame_pointer = false, reloads = false;
    bool is_arm64 = routine->set == &instruction_set_arm64;
    const struct facts *stored = NULL;
    VECTOR_FOR_EACH (instruction, &routine->instructions) {
        const struct facts *facts = &instruction->facts;
        sets_frame_pointer |= facts->operation == OPERATION_MOVE &&
                              facts->writes == routine->set->frame_pointer &&
                              facts->reads == routine->set->stack_pointer;
        if (facts->is_vector) return false;
        if (!is_in_frame(routine, facts)) continue;
        in_frame++;
        uint32_t at = (uint32_t)(instruction - routine->instructions.items);
        reloads |= is_arm64 ? reloads_needlessly(routine, at) : stored && facts->loads;
        if (facts->stores) stored = facts;
    }
    VECTOR_FOR_EACH (loop, &routine->loops)
        if (relies_on_registers(routine, loop->header)) return false;
    return (sets_frame_pointer || !needs_frame_pointer || is_arm64) && reloads &&
           in_frame * 5 >= routine_length(routine);
}

bool build_is_rust(const struct store_code *code) {
    return strstr(code->producer, "rustc");
}

bool build_is_plainly_optimised(const struct store_code *code) {
    const char *level = build_level(code);
    return !build_sanitizer(code) &&
           (code->flags & STORE_CODE_OPTIMISED || (level && level[2] != '0') ||
            !strncmp(code->producer, "Go ", 3));
}

enum build_kind build_kind_of(const struct routine *routine) {
    if (build_is_plainly_optimised(routine->stored)) return BUILD_OPTIMISED;
    if (build_sanitizer(routine->stored)) return BUILD_SANITIZED;
    /* Even beside the flags, the code has the last word: a pragma may have overridden them. */
    return looks_unoptimised(routine, !build_is_rust(routine->stored)) ? BUILD_UNOPTIMISED
                                                                       : BUILD_OPTIMISED;
}

/* Stands in for decode/facts.c, with just enough for the code of a hot function to be copied: where
 * its instructions end, and what they call. dwell decodes the copy afresh when it lists it. */
#include "decode/arm64_facts.h"

#include <elf.h>

static bool describe(enum cpu_kind kind, const uint8_t *bytes, size_t size, uint64_t address,
                     struct facts *facts) {
    struct instruction found;
    if (!instruction_decode(cpu_get(kind), bytes, size, address, &found)) return false;
    *facts = (struct facts){found.size, found.flow, found.target_kind, found.target};
    facts->loads = found.target_kind == TARGET_SLOT && found.target;
    facts->fixed_address = facts->loads ? found.target : 0;
    return true;
}

static bool describe_x86_64(const uint8_t *bytes, size_t size, uint64_t address,
                            struct facts *facts) {
    return describe(CPU_X86_64, bytes, size, address, facts);
}

static bool describe_x86_32(const uint8_t *bytes, size_t size, uint64_t address,
                            struct facts *facts) {
    return describe(CPU_X86_32, bytes, size, address, facts);
}

/* ARM64's facts need no library. These two stand in for decode/arm64_text.c, which does. */
bool arm64_write(const uint8_t *bytes, size_t size, uint64_t address, struct buffer *text) {
    (void)bytes, (void)size, (void)address, (void)text;
    return false;
}

const char *arm64_why_no_text(void) {
    return "The recorder lists no instructions.";
}

const struct instruction_set *instruction_set_of_elf(uint16_t machine) {
    static const struct instruction_set sets[] = {
        {"x86_64", EM_X86_64, 1, .describe = describe_x86_64},
        {"i686", EM_386, 1, .describe = describe_x86_32},
    };
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++)
        if (sets[i].elf_machine == machine) return &sets[i];
    return machine == EM_AARCH64 ? &instruction_set_arm64 : NULL;
}

#include "decode/facts.h"

#include "base/memory.h"

#include <string.h>

static const struct instruction_set *const sets[] = {
    &instruction_set_x86_64, &instruction_set_x86_32, &instruction_set_arm64};

const struct instruction_set *instruction_set_named(const char *architecture) {
    for (size_t i = 0; i < ARRAY_LENGTH(sets); i++)
        if (!strcmp(sets[i]->architecture, architecture)) return sets[i];
    return NULL;
}

const struct instruction_set *instruction_set_of_elf(uint16_t machine) {
    for (size_t i = 0; i < ARRAY_LENGTH(sets); i++)
        if (sets[i]->elf_machine == machine) return sets[i];
    return NULL;
}

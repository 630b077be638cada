/* A place in a procedure, as a language's runtime describes it. No string is NULL. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* The name, and the module, of the frame that stands for a garbage collector. */
#define PLACE_COLLECTOR "[gc]"

/* Ends the name of a frame for C that a generator wrote by itself. */
#define PLACE_GENERATED_MARK " [generated]"

/* Starts the note of a profile for which ptrace was chosen on account of a runtime. */
#define PLACE_PTRACE_NOTE "Sampled with ptrace, since "

struct place {
    const char *name;
    /* In compiled code, the C labels whose lines are those of the place and of the procedure. With
     * no `label`, the line is that of the instruction. */
    const char *label, *function_label;
    bool is_shared; /* The instruction serves other procedures too, and `label` is only near it. */
    /* Where the runtime itself knows the source. */
    const char *file;
    uint32_t line, function_line;
};

static inline struct place place_copy(struct arena *arena, struct place place) {
    place.name = arena_copy_string(arena, place.name);
    place.label = arena_copy_string(arena, place.label);
    place.function_label = arena_copy_string(arena, place.function_label);
    place.file = arena_copy_string(arena, place.file);
    return place;
}

static inline struct place place_named(const char *name) {
    return (struct place){name, "", "", false, ""};
}

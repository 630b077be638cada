/* The option that commands share for finding symbols, and the account of what was found. */
#pragma once

#include "cli/command.h"
#include "record/symbolize/symbolizer.h"

/* An entry for a table of options. */
#define SYMBOLIZING_OPTION                                                                         \
    {                                                                                              \
        "symbols", 0, "DIR", NULL,                                                                 \
            "Find unstripped binaries and debug files in this folder or sysroot. May be repeated"  \
    }

static inline struct symbol_paths symbolizing_paths(const struct arguments *arguments) {
    struct symbol_paths paths;
    paths.items = arguments_values(arguments, "symbols", &paths.count);
    return paths;
}

/* Lists on stderr the images that are still without lines, and why. */
void symbolizing_tell(const struct symbolizer_outcome *outcome);
/* Lists on stderr those that have gained names, and the files that gave them. */
void symbolizing_tell_gains(const struct symbolizer_outcome *outcome);

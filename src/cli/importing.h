/* The options that commands share for reading other tools' profiles, and unnamed ones. */
#pragma once

#include "cli/symbolizing.h"
#include "formats/import/import.h"

/* An entry for a table of options. */
#define IMPORTING_BINARY_OPTION                                                                    \
    {                                                                                              \
        "binary", 0, "PATH", NULL,                                                                 \
            "The program that wrote a gmon.out, or one that a perf.data names"                     \
    }

static inline struct import_options importing_options(const struct arguments *arguments) {
    struct import_options options = {.naming.embed_sources = true, .tell = symbolizing_tell};
    options.binaries = arguments_values(arguments, "binary", &options.binary_count);
    options.naming.source_maps =
        arguments_values(arguments, "source-map", &options.naming.source_map_count);
    options.naming.symbol_paths = symbolizing_paths(arguments);
    options.names_anew = options.naming.symbol_paths.count;
    return options;
}

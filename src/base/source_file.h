/* Tells source code from a user's other files, by name. A path in a profile or in debug information
 * may be anyone's choice, and must not get a key or a password shown or passed on. */
#pragma once

#include <stdbool.h>

enum source_file_kinds {
    SOURCE_FILE_COMPILED, /* Ahead of time or by a JIT. */
    SOURCE_FILE_ANY,      /* Also scripts, which imported profiles name. */
};

/* Ask again once links have been followed. */
bool source_file_is_named_as(const char *path, enum source_file_kinds kinds);

/* The files of web/, which the build puts inside the binary. */
#pragma once

#include <stddef.h>

struct asset {
    const char *name;  /* Its path within web/. NULL ends the list. */
    const char *bytes; /* With a NUL after them. */
    size_t size;
};

extern const struct asset assets[];

/* NULL if there is none. */
const struct asset *asset_find(const char *name);

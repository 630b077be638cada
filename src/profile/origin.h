/* Whose code a frame is: the user's own, or the system's. Judged from paths, so unless the user
 * asks, it only orders what is shown, and never changes a number. */
#pragma once

#include "profile/profile.h"

/* A file that the distribution installed, such as /usr/bin/sqlite3 or libc. */
bool origin_is_installed(const char *path);
/* A header or a standard library, which is compiled into the user's own binary. */
bool origin_is_toolchain_source(const char *path);
/* An installed library, the vDSO, the kernel or dwell's own code. The site is not a marker's. */
bool origin_is_in_system_module(const struct profile *profile, uint32_t site);
/* Not a system library, a header of one, the kernel, a marker, start-up code or stripped code. */
static inline bool origin_is_own(const struct profile *profile, uint32_t site) {
    return profile->sites.items[site].is_own;
}

/* For the loader: works that out afresh for every site. */
void origin_find_own(struct profile *profile);
/* What --hide-system hides: all that is not own, but for a stripped program and the markers that
 * say what is not known. */
bool origin_is_system(const struct profile *profile, uint32_t site);

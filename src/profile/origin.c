#include "profile/origin.h"

#include "agent/protocol.h"

#include <string.h>

static bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

bool origin_is_installed(const char *path) {
    if (starts_with(path, "/usr/"))
        return !starts_with(path, "/usr/src/") && !starts_with(path, "/usr/local/");
    return starts_with(path, "/lib/") || starts_with(path, "/lib64/") ||
           starts_with(path, "/bin/") || starts_with(path, "/sbin/");
}

bool origin_is_toolchain_source(const char *path) {
    return origin_is_installed(path) || starts_with(path, "/rustc/") ||
           starts_with(path, "/usr/src/rustc") || starts_with(path, "/usr/local/go/") ||
           strstr(path, "/include/c++/");
}

static const struct profile_image *image_of(const struct profile *profile, uint32_t site) {
    return &profile->images.items[profile_site_module(profile, site)->image];
}

/* What dwell puts into the program: the runtime of --count, and the library of --memory. */
static bool is_dwells(const struct profile_module *module) {
    return !strcmp(module->path, "[dwell]") || !strcmp(module->name, AGENT_LIBRARY_NAME);
}

bool origin_is_in_system_module(const struct profile *profile, uint32_t site) {
    const struct profile_module *module = profile_site_module(profile, site);
    return !strcmp(module->path, "[vdso]") || is_dwells(module) ||
           (origin_is_installed(module->path) && strstr(module->name, ".so")) ||
           image_of(profile, site)->file.kind == STORE_IMAGE_KERNEL;
}

bool origin_is_system(const struct profile *profile, uint32_t site) {
    const struct profile_module *module = profile_site_module(profile, site);
    if (!module->path) return !strcmp(module->name, "[system]");
    if (origin_is_in_system_module(profile, site)) return true;
    return image_of(profile, site)->naming >= STORE_NAMING_SYMBOLS && !origin_is_own(profile, site);
}

static bool is_own(const struct profile *profile, uint32_t site) {
    if (!profile_site_module(profile, site)->path || origin_is_in_system_module(profile, site))
        return false;
    /* The compiler's helpers for atomic instructions, which each program has a copy of. */
    if (starts_with(profile_site_function(profile, site)->name, "__aarch64_")) return false;
    const char *path = profile_file_path(profile, profile->sites.items[site].file);
    if (path) return !origin_is_toolchain_source(path);
    /* Beside code that has lines, code with none was linked in: start-up code, or a static libc. */
    return image_of(profile, site)->naming == STORE_NAMING_SYMBOLS &&
           strcmp(profile_site_function(profile, site)->name, "_start") != 0;
}

void origin_find_own(struct profile *profile) {
    for (uint32_t site = 0; site < profile->sites.count; site++)
        profile->sites.items[site].is_own = is_own(profile, site);
}

#include "record/namer/namer_sources.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/source_file.h"
#include "image/file_view.h"
#include "symbols/source_path.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>

enum { SOURCE_MAX_BYTES = 16 << 20, NOBODY = 65534 };

static bool is_source_file(int descriptor) {
    AUTO_FREE char *link = memory_format("/proc/self/fd/%d", descriptor);
    char target[PATH_MAX] = {0};
    return readlink(link, target, sizeof target - 1) > 0 &&
           source_file_is_named_as(target, SOURCE_FILE_COMPILED);
}

static bool read_text(int descriptor, struct buffer *text) {
    text->size = 0;
    return descriptor >= 0 && !file_read_descriptor(descriptor, SOURCE_MAX_BYTES, text) &&
           text->size && !memchr(text->data, 0, text->size);
}

/* Takes ownership of `opened`. */
static bool read_source(int opened, const struct namer_facts *image, struct namer_source *source) {
    AUTO_CLOSE int descriptor = opened;
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) || status.st_size > SOURCE_MAX_BYTES ||
        !is_source_file(descriptor))
        return false;
    source->is_newer = image->modified_unix_s && status.st_mtime > image->modified_unix_s;
    return read_text(descriptor, &source->text);
}

/* Only root has rights to lay aside. */
static int open_as(uid_t user, gid_t group, int root, const char *path) {
    if (geteuid() || !user) return file_view_open(root, path);
    int death_signal = 0; /* A change of identity clears it. */
    prctl(PR_GET_PDEATHSIG, &death_signal);
    setgroups(0, NULL);
    setfsgid(group);
    setfsuid(user);
    /* Its only sign of failure is that a second call returns another user. */
    int descriptor = (uid_t)setfsuid(user) == user ? file_view_open(root, path) : -1;
    setfsuid(geteuid());
    setfsgid(getegid());
    prctl(PR_SET_PDEATHSIG, death_signal);
    return descriptor;
}

/* OLD matches whole parts of a path; "." matches every relative one. NULL if it does not match. */
static char *apply_map(const char *map, const char *path) {
    const char *equals = strchr(map, '=');
    if (!equals) return NULL;
    AUTO_FREE char *given = memory_format("%.*s", (int)(equals - map), map);
    AUTO_FREE char *old = source_path_resolve(NULL, given);
    size_t length = strlen(old);
    if (strncmp(path, old, length) != 0 || (path[0] == '/') != (map[0] == '/')) return NULL;
    const char *rest = path + length;
    if ((length && *rest && *rest != '/') || !strncmp(rest, "../", 3)) return NULL;
    return memory_format("%s%s%s", equals + 1, *rest && *rest != '/' ? "/" : "", rest);
}

bool namer_sources_read(const struct namer_catalog *catalog, const struct namer_options *options,
                        const struct namer_facts *image, const char *path,
                        struct namer_source *source) {
    /* The user named these places, so they are read with the user's rights. */
    for (size_t i = 0; i < options->source_map_count; i++) {
        AUTO_FREE char *moved = apply_map(options->source_maps[i], path);
        if (moved && read_source(file_view_open(FILE_VIEW_OWN, moved), image, source)) return true;
    }
    if (path[0] != '/') return false;
    for (size_t i = 0; i < options->symbol_paths.count; i++) {
        AUTO_CLOSE int sysroot =
            open(options->symbol_paths.items[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (sysroot >= 0 && read_source(file_view_open(sysroot, path), image, source)) return true;
    }
    const struct namer_owner *owner = &image->owner;
    int root = namer_catalog_root(catalog, owner);
    if (read_source(open_as(owner->user, owner->group, root, path), image, source)) return true;
    /* A container's root has no rights outside it. */
    return root != FILE_VIEW_OWN &&
           read_source(open_as(NOBODY, NOBODY, FILE_VIEW_OWN, path), image, source);
}

bool namer_sources_read_download(const char *path, struct namer_source *source) {
    AUTO_CLOSE int descriptor = file_view_open(FILE_VIEW_OWN, path);
    source->is_newer = false;
    return read_text(descriptor, &source->text);
}

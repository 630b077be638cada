#include "image/folder_walk.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/string_table.h"
#include "image/file_view.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

struct folder {
    char *path;
    bool is_outside; /* A link led to it. Its own links to folders are not followed. */
};

struct folder_walk {
    char *real_root;
    folder_visitor *visit;
    void *context;
    VECTOR(struct folder) queue; /* By depth, so that what lies near the top is found early. */
    size_t entered;              /* How many of those. */
    DIR *list;                   /* Of the last of them, or NULL. */
    struct string_table seen;
};

static bool is_within(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") ? strlen(folder) : 0;
    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

static void visit_path(const struct folder_walk *walk, const char *path) {
    AUTO_CLOSE int descriptor = file_view_open(FILE_VIEW_OWN, path);
    if (descriptor >= 0) walk->visit(walk->context, path, descriptor);
}

/* Whether a link names something in the root, as if that were "/". The walk comes to it anyway. */
static bool is_rooted(const struct folder_walk *walk, const char *link) {
    char target[PATH_MAX] = {0};
    if (readlink(link, target, sizeof target - 1) <= 0 || target[0] != '/') return false;
    AUTO_FREE char *inside = memory_format("%s%s", walk->real_root, target);
    struct stat status;
    return !lstat(inside, &status);
}

static void follow_link(struct folder_walk *walk, const char *link, bool is_outside) {
    AUTO_FREE char *real = is_rooted(walk, link) ? NULL : realpath(link, NULL);
    struct stat status;
    if (!real || is_within(real, walk->real_root) || stat(real, &status)) return;
    if (S_ISREG(status.st_mode)) visit_path(walk, link);
    else if (S_ISDIR(status.st_mode) && !is_outside && !is_within(walk->real_root, real))
        VECTOR_PUSH(&walk->queue, {memory_copy_string(link), true});
}

static bool should_enter(struct folder_walk *walk, int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) || file_view_is_kernels(descriptor)) return false;
    const uint64_t key[] = {status.st_dev, status.st_ino};
    size_t known = walk->seen.entries.count;
    return string_table_intern_bytes(&walk->seen, key, sizeof key) == known;
}

static unsigned type_of(int folder, const struct dirent *entry) {
    struct stat status;
    if (entry->d_type != DT_UNKNOWN) return entry->d_type;
    return fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) ? DT_UNKNOWN
                                                                        : IFTODT(status.st_mode);
}

static void take_entry(struct folder_walk *walk, struct folder folder, int descriptor,
                       const struct dirent *entry) {
    const char *name = entry->d_name;
    if (!strcmp(name, ".") || !strcmp(name, "..")) return;
    bool has_slash = folder.path[strlen(folder.path) - 1] == '/';
    AUTO_FREE char *path = memory_format("%s%s%s", folder.path, has_slash ? "" : "/", name);
    unsigned type = type_of(descriptor, entry);
    if (type == DT_DIR) {
        VECTOR_PUSH(&walk->queue, {TAKE(path), folder.is_outside});
    } else if (type == DT_LNK) {
        follow_link(walk, path, folder.is_outside);
    } else if (type == DT_REG) {
        AUTO_CLOSE int file =
            openat(descriptor, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY);
        if (file >= 0) walk->visit(walk->context, path, file);
    }
}

static void enter(struct folder_walk *walk, struct folder folder) {
    walk->list = opendir(folder.path);
    if (!walk->list) visit_path(walk, folder.path);
    else if (!should_enter(walk, dirfd(walk->list))) closedir(TAKE(walk->list));
}

struct folder_walk *folder_walk_new(const char *root, folder_visitor *visit, void *context) {
    struct folder_walk *walk = memory_allocate(1, sizeof *walk);
    *walk = (struct folder_walk){realpath(root, NULL), visit, context};
    if (walk->real_root) VECTOR_PUSH(&walk->queue, {memory_copy_string(root), false});
    return walk;
}

bool folder_walk_step(struct folder_walk *walk) {
    if (walk->list) {
        const struct dirent *entry = readdir(walk->list);
        if (entry) take_entry(walk, walk->queue.items[walk->entered - 1], dirfd(walk->list), entry);
        else closedir(TAKE(walk->list));
        return true;
    }
    if (walk->entered == walk->queue.count) return false;
    enter(walk, walk->queue.items[walk->entered++]);
    return true;
}

void folder_walk_free(struct folder_walk *walk) {
    if (!walk) return;
    if (walk->list) closedir(walk->list);
    VECTOR_FOR_EACH (folder, &walk->queue) free(folder->path);
    VECTOR_FREE(&walk->queue);
    string_table_free(&walk->seen);
    free(walk->real_root);
    free(walk);
}

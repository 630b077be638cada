#include "image/folder_walk.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/string_table.h"
#include "image/file_view.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

struct folder {
    char *path;
    bool is_outside; /* A link led to it. Its own links to folders are not followed. */
};

struct walk {
    char *real_root;
    folder_visitor *visit;
    void *context;
    VECTOR(struct folder) queue;
    struct string_table seen;
};

static bool is_within(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") ? strlen(folder) : 0;
    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

static void visit_path(const struct walk *walk, const char *path) {
    AUTO_CLOSE int descriptor = file_view_open(FILE_VIEW_OWN, path);
    if (descriptor >= 0) walk->visit(walk->context, path, descriptor);
}

/* Whether a link names something in the root, as if that were "/". The walk comes to it anyway. */
static bool is_rooted(const struct walk *walk, const char *link) {
    char target[PATH_MAX] = {0};
    if (readlink(link, target, sizeof target - 1) <= 0 || target[0] != '/') return false;
    AUTO_FREE char *inside = memory_format("%s%s", walk->real_root, target);
    struct stat status;
    return !lstat(inside, &status);
}

static void follow_link(struct walk *walk, const char *link, bool is_outside) {
    AUTO_FREE char *real = is_rooted(walk, link) ? NULL : realpath(link, NULL);
    struct stat status;
    if (!real || is_within(real, walk->real_root) || stat(real, &status)) return;
    if (S_ISREG(status.st_mode)) visit_path(walk, link);
    else if (S_ISDIR(status.st_mode) && !is_outside && !is_within(walk->real_root, real))
        VECTOR_PUSH(&walk->queue, {memory_copy_string(link), true});
}

static bool should_enter(struct walk *walk, int descriptor) {
    struct stat status;
    struct statfs system;
    if (fstat(descriptor, &status) || fstatfs(descriptor, &system)) return false;
    /* Reading the kernel's files can wait for ever, or take what another reader needs. */
    static const unsigned long virtual[] = {PROC_SUPER_MAGIC, SYSFS_MAGIC, TRACEFS_MAGIC,
                                            DEBUGFS_MAGIC};
    for (size_t i = 0; i < ARRAY_LENGTH(virtual); i++)
        if ((unsigned long)system.f_type == virtual[i]) return false;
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

static void take_entry(struct walk *walk, struct folder folder, int descriptor,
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

static void enter(struct walk *walk, struct folder folder) {
    DIR *list = opendir(folder.path);
    if (!list) return visit_path(walk, folder.path);
    if (should_enter(walk, dirfd(list)))
        for (const struct dirent *entry; (entry = readdir(list));)
            take_entry(walk, folder, dirfd(list), entry);
    closedir(list);
}

void folder_walk(const char *root, folder_visitor *visit, void *context) {
    struct walk walk = {realpath(root, NULL), visit, context};
    if (!walk.real_root) return;
    VECTOR_PUSH(&walk.queue, {memory_copy_string(root), false});
    while (walk.queue.count) {
        struct folder folder = walk.queue.items[--walk.queue.count];
        enter(&walk, folder);
        free(folder.path);
    }
    VECTOR_FREE(&walk.queue);
    string_table_free(&walk.seen);
    free(walk.real_root);
}

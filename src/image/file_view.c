#include "image/file_view.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

bool file_view_is_kernels(int descriptor) {
    static const unsigned long types[] = {PROC_SUPER_MAGIC, SYSFS_MAGIC, TRACEFS_MAGIC,
                                          DEBUGFS_MAGIC};
    struct statfs system;
    if (fstatfs(descriptor, &system)) return false;
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
        if ((unsigned long)system.f_type == types[i]) return true;
    return false;
}

static int locate(int root, const char *path, int flags) {
    flags |= O_PATH | O_CLOEXEC;
    if (root == FILE_VIEW_OWN) return open(path, flags);
    struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_IN_ROOT};
    int found = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (found >= 0 || (errno != ENOSYS && errno != EPERM)) return found;
    /* Before Linux 5.6 an absolute link would lead out of the view. */
    return openat(root, path + strspn(path, "/"), flags | O_NOFOLLOW);
}

static int open_regular(int root, const char *path, int flags) {
    AUTO_CLOSE int found = locate(root, path, flags);
    struct stat status;
    if (found < 0 || fstat(found, &status) || !S_ISREG(status.st_mode) ||
        file_view_is_kernels(found))
        return -1;
    AUTO_FREE char *same_file = memory_format("/proc/self/fd/%d", found);
    return open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int file_view_open(int root, const char *path) {
    return open_regular(root, path, 0);
}

int file_view_open_unlinked(int root, const char *path) {
    return open_regular(root, path, O_NOFOLLOW);
}

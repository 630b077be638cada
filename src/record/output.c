#include "record/output.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

/* Far beyond any data, since some network file systems enforce locks. */
#define LOCKED_BYTE ((off_t)1 << 62)

static char *expand(const char *pattern, pid_t pid, const char *host) {
    struct buffer path = {0};
    for (const char *at = pattern; *at; at++) {
        char code = *at == '%' ? at[1] : 0;
        if (code == 'p') buffer_printf(&path, "%d", pid);
        else if (code == 'h') buffer_printf(&path, "%s", host);
        else buffer_put_u8(&path, (uint8_t)*at);
        if (code == 'p' || code == 'h' || code == '%') at++;
    }
    return buffer_take_string(&path);
}

static struct error *cannot_write(const char *path, int code) {
    return error_advise(error_from_errno(code, "cannot write %s", path),
                        "choose another place with -o");
}

static struct error *create_file(struct output *output, bool exists) {
    /* Through a link, the file that it leads to is the one to keep and replace. */
    AUTO_FREE char *target = exists ? realpath(output->path, NULL) : NULL;
    struct stat status;
    if (target && !lstat(output->path, &status) && S_ISLNK(status.st_mode)) {
        free(output->path);
        output->path = TAKE(target);
    }
    if (exists) {
        AUTO_FREE char *old_path = memory_format("%s.old", output->path);
        if (rename(output->path, old_path))
            return error_advise(
                error_from_errno(errno, "cannot keep %s as %s", output->path, old_path),
                "choose another place with -o");
        output->old_path = TAKE(old_path);
    }
    output->descriptor = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (output->descriptor < 0) return cannot_write(output->path, errno);
    output->is_file = true;
    /* For output_recorder. A file system without locks loses only that. */
    fcntl(output->descriptor, F_SETLK,
          &(struct flock){.l_type = F_WRLCK, .l_start = LOCKED_BYTE, .l_len = 1});
    return NULL;
}

static struct error *open_path(struct output *output) {
    struct stat status;
    if (!strcmp(output->path, "-")) {
        if (isatty(STDOUT_FILENO))
            return error_new("will not write a profile to a terminal; redirect stdout, or name a "
                             "file with -o");
        output->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    } else {
        bool exists = !stat(output->path, &status);
        if (!exists || S_ISREG(status.st_mode)) return create_file(output, exists);
        output->descriptor = open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    }
    return output->descriptor < 0 ? cannot_write(output->path, errno) : NULL;
}

struct error *output_open(struct output *output, const char *pattern, pid_t pid) {
    struct utsname system;
    return output_open_for(output, pattern, pid, uname(&system) ? "host" : system.nodename);
}

struct error *output_open_for(struct output *output, const char *pattern, pid_t pid,
                              const char *host) {
    *output = (struct output){.descriptor = -1, .path = expand(pattern, pid, host)};
    struct error *error = open_path(output);
    if (error) output_discard(output);
    return error;
}

pid_t output_recorder(int descriptor) {
    struct flock lock = {.l_type = F_RDLCK, .l_start = LOCKED_BYTE, .l_len = 1};
    return fcntl(descriptor, F_GETLK, &lock) || lock.l_type == F_UNLCK ? 0 : MAX(lock.l_pid, 0);
}

struct error *output_give(const struct output *output, uid_t user, gid_t group) {
    /* Some file systems have no owners. */
    if (!output->is_file || !fchown(output->descriptor, user, group) || errno == EPERM) return NULL;
    return error_from_errno(errno, "cannot give %s to user %u", output->path, user);
}

void output_discard(struct output *output) {
    if (output->descriptor >= 0) close(output->descriptor);
    if (output->is_file) unlink(output->path);
    if (output->old_path) rename(output->old_path, output->path);
    free(output->path);
    free(output->old_path);
    *output = (struct output){.descriptor = -1};
}

struct error *output_close(struct output *output) {
    free(TAKE(output->old_path));
    /* A network file system may report a full disk only here. */
    if (close(take_descriptor(&output->descriptor)))
        return error_from_errno(errno, "cannot write %s", output->path);
    return NULL;
}

#include "sampler/short_call.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "sampler/stop.h"

#include <fcntl.h>
#include <linux/major.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

enum { MAX_FINISHED_BYTES = 64 << 20, PIECE_BYTES = 64 << 10, MAX_INFO_BYTES = 1 << 20 };
enum { ZERO_MINOR = 5, RANDOM_MINOR = 8, URANDOM_MINOR = 9 };

static enum short_call finish(pid_t tid, uint64_t address, uint64_t size, bool with_zeros,
                              int64_t *result) {
    if (size - (uint64_t)*result > MAX_FINISHED_BYTES || address == STOP_LOST_ARGUMENT)
        return SHORT_CALL_CUT;
    AUTO_FREE uint8_t *bytes = memory_allocate(PIECE_BYTES, 1);
    while ((uint64_t)*result < size) {
        size_t piece = MIN(size - (uint64_t)*result, PIECE_BYTES);
        struct iovec ours = {bytes, piece},
                     theirs = {(void *)(uintptr_t)(address + (uint64_t)*result), piece};
        if (!with_zeros && getrandom(bytes, piece, GRND_NONBLOCK) != (ssize_t)piece)
            return SHORT_CALL_CUT;
        /* A buffer that ends early would have cut the call short anyway. */
        ssize_t written = process_vm_writev(tid, &ours, 1, &theirs, 1, 0);
        if (written <= 0) break;
        *result += written;
    }
    return SHORT_CALL_FINISHED;
}

static bool read_status(pid_t tid, int descriptor, struct stat *status) {
    AUTO_FREE char *path = memory_format("/proc/%d/fd/%d", tid, descriptor);
    return !stat(path, status);
}

static enum short_call mend_read(pid_t tid, const uint64_t *arguments, int64_t *result) {
    struct stat status;
    /* These devices stop at a page's end. That spares a look at most other reads. */
    if (*result % getpagesize() || !read_status(tid, (int)arguments[0], &status) ||
        !S_ISCHR(status.st_mode) || major(status.st_rdev) != MEM_MAJOR)
        return SHORT_CALL_NONE;
    unsigned kind = minor(status.st_rdev);
    if (kind != ZERO_MINOR && kind != RANDOM_MINOR && kind != URANDOM_MINOR) return SHORT_CALL_NONE;
    return finish(tid, arguments[1], arguments[2], kind == ZERO_MINOR, result);
}

/* A blocking pipe, socket or terminal would have waited for the rest. */
static enum short_call judge_transfer(pid_t tid, int descriptor) {
    AUTO_FREE char *path = memory_format("/proc/%d/fdinfo/%d", tid, descriptor);
    CLEANUP(buffer_free) struct buffer info = {0};
    struct stat status;
    file_read(path, MAX_INFO_BYTES, &info);
    const char *flags = strstr(buffer_string(&info), "flags:");
    bool blocks = flags && !(strtol(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
    return blocks && read_status(tid, descriptor, &status) && !S_ISREG(status.st_mode)
               ? SHORT_CALL_CUT
               : SHORT_CALL_NONE;
}

enum short_call short_call_mend(pid_t tid, const struct thread_call *call, int64_t *result) {
    const uint64_t *arguments = call->arguments;
    uint64_t size = arguments[call->number == SYS_getrandom ? 1 : 2];
    if (*result <= 0 || (uint64_t)*result >= size) return SHORT_CALL_NONE;
    switch (call->number) {
    case SYS_getrandom: return finish(tid, arguments[0], size, false, result);
    case SYS_read: return mend_read(tid, arguments, result);
    case SYS_write: return judge_transfer(tid, (int)arguments[0]);
    case SYS_sendto:
        return arguments[3] & MSG_DONTWAIT ? SHORT_CALL_NONE
                                           : judge_transfer(tid, (int)arguments[0]);
    case SYS_recvfrom:
        return arguments[3] & MSG_WAITALL ? judge_transfer(tid, (int)arguments[0])
                                          : SHORT_CALL_NONE;
    default: return SHORT_CALL_NONE;
    }
}

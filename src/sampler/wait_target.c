#include "sampler/wait_target.h"

#include "base/memory.h"
#include "sampler/blocked_call.h"
#include "sampler/proc.h"
#include "sampler/system_calls.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static size_t read_link(pid_t tid, int descriptor, char text[WAIT_TARGET_TEXT_BYTES]) {
    char path[64];
    if (descriptor == AT_FDCWD) snprintf(path, sizeof path, "/proc/%d/cwd", tid);
    else snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, descriptor);
    ssize_t got = readlink(path, text, WAIT_TARGET_TEXT_BYTES - 1);
    size_t size = (size_t)MAX(got, 0);
    text[size] = 0;
    return size;
}

static void read_descriptor(pid_t tid, uint64_t descriptor, bool is_writing,
                            struct wait_target *target) {
    target->descriptor = (int)descriptor;
    target->is_writing = is_writing;
    if (target->descriptor >= 0 && read_link(tid, target->descriptor, target->text))
        target->kind = WAIT_TARGET_DESCRIPTOR;
}

static void read_path(pid_t tid, int folder, uint64_t address, struct wait_target *target) {
    char given[WAIT_TARGET_TEXT_BYTES];
    ssize_t got = proc_read_memory(tid, address, given, sizeof given - 1);
    if (got <= 0) return;
    given[got] = 0;
    size_t size = *given == '/' ? 0 : read_link(tid, folder, target->text);
    const char *slash = size && *given && target->text[size - 1] != '/' ? "/" : "";
    if (snprintf(target->text + size, sizeof target->text - size, "%s%s", slash, given) >= 0)
        target->kind = WAIT_TARGET_PATH;
}

static void read_peer(pid_t tid, const uint64_t *arguments, struct wait_target *target) {
    target->size = MIN((uint32_t)arguments[2], sizeof(struct sockaddr_storage));
    if (proc_read_memory(tid, arguments[1], target->text, target->size) == (ssize_t)target->size)
        target->kind = WAIT_TARGET_PEER;
}

/* A read with a timeout is a poll on one descriptor. */
static void read_polled(pid_t tid, const uint64_t *arguments, struct wait_target *target) {
    struct pollfd only;
    if ((uint32_t)arguments[1] == 1 &&
        proc_read_memory(tid, arguments[0], &only, sizeof only) == sizeof only)
        read_descriptor(tid, (uint64_t)only.fd, !(only.events & POLLIN), target);
}

static void read_selected(pid_t tid, const uint64_t *arguments, struct wait_target *target) {
    uint8_t set[FD_SETSIZE / 8];
    size_t count = (uint32_t)arguments[0], size = (count + 7) / 8, found = 0, last = 0;
    if (!count || size > sizeof set || !arguments[1] == !arguments[2] ||
        proc_read_memory(tid, arguments[1] | arguments[2], set, size) != (ssize_t)size)
        return;
    for (size_t i = 0; i < count; i++) {
        if (!(set[i / 8] >> i % 8 & 1)) continue;
        found++;
        last = i;
    }
    if (found == 1) read_descriptor(tid, last, arguments[2], target);
}

void wait_target_read(int tid, const struct cpu *cpu, const struct thread_call *call,
                      struct wait_target *target) {
    const uint64_t *arguments = call->arguments;
    long number = blocked_call_number(cpu, call);
    target->kind = WAIT_TARGET_UNKNOWN;
    /* One number stands there for calls whose arguments differ. */
    if (cpu->kind == CPU_X86_32 && (number == SYS_open || number == SYS_recvmsg)) return;
    // clang-format off
    switch (number) {
    case SYS_read: case SYS_readv: case SYS_pread64: case SYS_preadv: case SYS_preadv2:
    case SYS_recvfrom: case SYS_recvmsg: case SYS_recvmmsg: case SYS_accept: case SYS_accept4:
    case SYS_splice: case SYS_tee: case SYS_ioctl: case SYS_flock: case SYS_fcntl: case SYS_fstat:
    case SYS_getdents64: case SYS_readahead: case SYS_copy_file_range:
        return read_descriptor(tid, arguments[0], false, target);
    case SYS_write: case SYS_writev: case SYS_pwrite64: case SYS_pwritev: case SYS_pwritev2:
    case SYS_sendto: case SYS_sendmsg: case SYS_sendmmsg: case SYS_sendfile: case SYS_vmsplice:
    case SYS_fsync: case SYS_fdatasync: case SYS_syncfs: case SYS_sync_file_range:
    case SYS_ftruncate: case SYS_fallocate:
        return read_descriptor(tid, arguments[0], true, target);
    case SYS_open: case SYS_creat: case SYS_stat: case SYS_lstat: case SYS_access:
    case SYS_readlink: case SYS_unlink: case SYS_rename: case SYS_mkdir: case SYS_rmdir:
    case SYS_truncate:
        return read_path(tid, AT_FDCWD, arguments[0], target);
    case SYS_openat: case SYS_openat2: case SYS_newfstatat: case SYS_statx: case SYS_faccessat:
    case SYS_readlinkat: case SYS_unlinkat: case SYS_renameat: case SYS_renameat2: case SYS_mkdirat:
        return read_path(tid, (int)arguments[0], arguments[1], target);
    case SYS_connect:
        return read_peer(tid, arguments, target);
    case SYS_poll: case SYS_ppoll:
        return read_polled(tid, arguments, target);
    case SYS_select: case SYS_pselect6:
        return read_selected(tid, arguments, target);
    case SYS_futex:
        target->kind = WAIT_TARGET_ADDRESS;
        target->address = arguments[0];
        return;
    default:
        return;
    }
    // clang-format on
}

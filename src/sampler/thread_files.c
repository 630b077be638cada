#include "sampler/thread_files.h"

#include "base/memory.h"
#include "sampler/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LINE_BYTES = 256, MAX_KEPT_DESCRIPTORS = 4096 };

long thread_files_budget(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) ? 0
                                            : (long)MIN(limit.rlim_cur / 4, MAX_KEPT_DESCRIPTORS);
}

struct thread_files thread_files_for(pid_t pid, pid_t tid, long *spare_descriptors) {
    return (struct thread_files){pid, tid, -1, -1, -1, spare_descriptors};
}

static void close_one(struct thread_files *files, int *descriptor) {
    if (*descriptor < 0) return;
    close(*descriptor);
    *descriptor = -1;
    ++*files->spare_descriptors;
}

static int read_line(struct thread_files *files, int *descriptor, const char *name,
                     char line[LINE_BYTES]) {
    if (*descriptor < 0) {
        snprintf(line, LINE_BYTES, "/proc/%d/task/%d/%s", files->pid, files->tid, name);
        if ((*descriptor = open(line, O_RDONLY | O_CLOEXEC)) < 0) return errno;
        --*files->spare_descriptors;
    }
    ssize_t size = pread(*descriptor, line, LINE_BYTES - 1, 0);
    int code = size < 0 ? errno : size ? 0 : ESRCH;
    if (code || *files->spare_descriptors < 0) close_one(files, descriptor);
    line[MAX(size, 0)] = 0;
    return code;
}

int thread_files_read_schedstat(struct thread_files *files, struct schedstat *schedstat) {
    char line[LINE_BYTES], *next = line;
    int code = read_line(files, &files->schedstat, "schedstat", line);
    if (code) return code;
    schedstat->run_ns = strtoull(next, &next, 10);
    schedstat->delay_ns = strtoull(next, &next, 10);
    schedstat->run_count = strtoull(next, &next, 10);
    return 0;
}

int thread_files_read_call(struct thread_files *files, struct thread_call *call) {
    char line[LINE_BYTES], *next = line;
    int code = read_line(files, &files->syscall, "syscall", line);
    if (code) return code;
    *call = (struct thread_call){.running = line[0] == 'r'};
    if (call->running) return 0;
    call->number = strtol(next, &next, 10);
    /* A thread that is let go after a stop looks as if it waited for a page, until the CPU that it
     * is woken on has noticed. A virtual one can take milliseconds. */
    struct proc_stat stat;
    call->running =
        call->number < 0 && proc_read_stat(files->pid, files->tid, &stat) && stat.state == 'R';
    if (call->running) return 0;
    for (int i = 0; call->number >= 0 && i < THREAD_SYSTEM_CALL_ARGUMENTS; i++)
        call->arguments[i] = strtoull(next, &next, 16);
    call->stack_pointer = strtoull(next, &next, 16);
    call->program_counter = strtoull(next, &next, 16);
    /* A thread that has exited has no registers to show. */
    return call->program_counter ? 0 : ESRCH;
}

int thread_files_read_io(struct thread_files *files, struct io_total totals[IO_DIRECTION_COUNT]) {
    char line[LINE_BYTES], *next = line;
    int code = read_line(files, &files->io, "io", line);
    if (code) return code;
    uint64_t *fields[] = {&totals[IO_READ].bytes, &totals[IO_WRITE].bytes, &totals[IO_READ].calls,
                          &totals[IO_WRITE].calls};
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++) {
        if (!(next = strchr(next, ':'))) return EINVAL;
        *fields[i] = strtoull(next + 1, &next, 10);
    }
    return 0;
}

void thread_files_close(struct thread_files *files) {
    close_one(files, &files->schedstat);
    close_one(files, &files->syscall);
    close_one(files, &files->io);
}

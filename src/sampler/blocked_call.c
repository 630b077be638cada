#include "sampler/blocked_call.h"

#include "base/memory.h"
#include "sampler/proc.h"
#include "sampler/system_calls.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/major.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

void blocked_call_registers(pid_t tid, const struct thread_call *call, struct event_stack *stack) {
    static const uint8_t argument_registers[CPU_KIND_COUNT][THREAD_SYSTEM_CALL_ARGUMENTS] = {
        [CPU_X86_64] = {X86_64_RDI, X86_64_RSI, X86_64_RDX, X86_64_R10, X86_64_R8, X86_64_R9},
        [CPU_X86_32] = {X86_32_EBX, X86_32_ECX, X86_32_EDX, X86_32_ESI, X86_32_EDI, X86_32_EBP},
        [CPU_ARM64] = {0, 1, 2, 3, 4, 5},
    };
    bool wide = (call->stack_pointer | call->program_counter) > UINT32_MAX;
    const struct cpu *cpu = stack->cpu = wide ? cpu_get(CPU_NATIVE) : proc_read_cpu(tid);
    /* As for a running thread, a 32-bit ARM program is said to be at an address with no code. */
    if (!cpu) {
        stack->cpu = cpu_get(CPU_NATIVE);
        stack->registers = (struct registers){.known = CPU_BIT(stack->cpu->register_count) - 1};
        return;
    }
    stack->registers.known = 0;
    for (int i = 0; call->number >= 0 && i < THREAD_SYSTEM_CALL_ARGUMENTS; i++)
        registers_set(&stack->registers, argument_registers[cpu->kind][i], call->arguments[i]);
    registers_set(&stack->registers, cpu->stack_pointer, call->stack_pointer);
    registers_set(&stack->registers, cpu->program_counter, call->program_counter);
}

static bool is_terminal(dev_t device) {
    unsigned kind = major(device);
    return kind == TTY_MAJOR || kind == TTYAUX_MAJOR ||
           kind - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
}

static enum wait_reason descriptor_reason(pid_t tid, uint64_t descriptor, bool reading) {
    char path[64];
    struct statx status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)descriptor);
    /* Without syncing: the file system that the thread waits for must not hold up the recorder. */
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status)) return WAIT_OTHER;
    dev_t device = makedev(status.stx_rdev_major, status.stx_rdev_minor);
    enum { PTMX_MINOR = 2 };
    switch (status.stx_mode & S_IFMT) {
    case S_IFIFO: return WAIT_PIPE;
    case S_IFSOCK: return WAIT_SOCKET;
    case S_IFCHR:
        /* The master side of a pseudo-terminal carries a program's output, not a person's input. */
        if (device == makedev(TTYAUX_MAJOR, PTMX_MINOR)) return WAIT_PIPE;
        return reading && is_terminal(device) ? WAIT_TERMINAL : WAIT_FILE;
    case 0: return WAIT_POLL; /* An eventfd, a timerfd and the like. */
    default: return WAIT_FILE;
    }
}

/* Line editors wait for a key with poll or select on the terminal alone. */
static enum wait_reason poll_reason(pid_t tid, const uint64_t *arguments) {
    struct pollfd only;
    if (!(uint32_t)arguments[1]) return WAIT_SLEEP;
    bool waits_for_key = (uint32_t)arguments[1] == 1 &&
                         proc_read_memory(tid, arguments[0], &only, sizeof only) == sizeof only &&
                         only.events & POLLIN &&
                         descriptor_reason(tid, (uint64_t)only.fd, true) == WAIT_TERMINAL;
    return waits_for_key ? WAIT_TERMINAL : WAIT_POLL;
}

static enum wait_reason select_reason(pid_t tid, const uint64_t *arguments) {
    if (!(uint32_t)arguments[0]) return WAIT_SLEEP;
    bool waits_for_key = (uint32_t)arguments[0] == 1 && arguments[1] &&
                         descriptor_reason(tid, STDIN_FILENO, true) == WAIT_TERMINAL;
    return waits_for_key ? WAIT_TERMINAL : WAIT_POLL;
}

/* glibc joins a thread by waiting on a shared futex that holds the thread's id. */
static enum wait_reason futex_reason(pid_t pid, const uint64_t *arguments) {
    char path[64];
    if (arguments[1] & FUTEX_PRIVATE_FLAG) return WAIT_LOCK;
    snprintf(path, sizeof path, "/proc/%d/task/%u", pid, (uint32_t)arguments[2]);
    return access(path, F_OK) ? WAIT_LOCK : WAIT_CHILD;
}

/* The 64-bit call that a 32-bit one amounts to here. */
static long widen_number(long number) {
    static const struct {
        short narrow, wide;
    } calls[] = {
        {3, SYS_read},        {145, SYS_read},      {180, SYS_read},       {4, SYS_write},
        {146, SYS_write},     {181, SYS_write},     {5, SYS_open},         {295, SYS_open},
        {118, SYS_fsync},     {148, SYS_fsync},     {7, SYS_wait4},        {114, SYS_wait4},
        {284, SYS_wait4},     {190, SYS_wait4},     {120, SYS_wait4},      {29, SYS_pause},
        {162, SYS_nanosleep}, {267, SYS_nanosleep}, {407, SYS_nanosleep},  {177, SYS_pause},
        {179, SYS_pause},     {421, SYS_pause},     {240, SYS_futex},      {422, SYS_futex},
        {168, SYS_poll},      {309, SYS_poll},      {414, SYS_poll},       {142, SYS_select},
        {308, SYS_select},    {413, SYS_select},    {256, SYS_epoll_wait}, {319, SYS_epoll_wait},
        {102, SYS_recvmsg},   {362, SYS_recvmsg},   {364, SYS_recvmsg},    {369, SYS_recvmsg},
        {370, SYS_recvmsg},   {371, SYS_recvmsg},   {372, SYS_recvmsg},    {143, SYS_flock},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
        if (calls[i].narrow == number) return calls[i].wide;
    return number >= SYS_io_uring_enter ? number : number ? -1 : SYS_restart_syscall;
}

long blocked_call_number(const struct cpu *cpu, const struct thread_call *call) {
    /* The numbers of 32-bit ARM are not known here. */
    if (cpu->kind == CPU_ARM64 && (call->stack_pointer | call->program_counter) <= UINT32_MAX)
        return -1;
    return cpu->kind == CPU_X86_32 ? widen_number(call->number) : call->number;
}

enum wait_reason blocked_call_reason(pid_t pid, pid_t tid, const struct cpu *cpu,
                                     const struct thread_call *call, enum wait_reason last) {
    struct proc_stat stat;
    if (call->number < 0) {
        bool stopped = proc_read_stat(pid, tid, &stat) && (stat.state == 'T' || stat.state == 't');
        return stopped ? WAIT_OTHER : WAIT_PAGE_FAULT;
    }
    // clang-format off
    switch (blocked_call_number(cpu, call)) {
    case SYS_read: case SYS_readv: case SYS_pread64: case SYS_preadv: case SYS_preadv2:
        return descriptor_reason(tid, call->arguments[0], true);
    case SYS_write: case SYS_writev: case SYS_pwrite64: case SYS_pwritev: case SYS_pwritev2:
    case SYS_sendfile: case SYS_splice: case SYS_tee: case SYS_vmsplice: case SYS_ioctl:
        return descriptor_reason(tid, call->arguments[0], false);
    case SYS_nanosleep: case SYS_clock_nanosleep: case SYS_pause: case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return WAIT_SLEEP;
    case SYS_futex:
        return futex_reason(pid, call->arguments);
    case NR_FUTEX_WAITV: case NR_FUTEX_WAIT: case SYS_semop: case SYS_semtimedop: case SYS_flock:
    case SYS_fcntl:
        return WAIT_LOCK;
    case SYS_poll: case SYS_ppoll:
        return poll_reason(tid, call->arguments);
    case SYS_select: case SYS_pselect6:
        return select_reason(tid, call->arguments);
    case SYS_epoll_wait: case SYS_epoll_pwait: case NR_EPOLL_PWAIT2: case SYS_io_uring_enter:
        return WAIT_POLL;
    case SYS_accept: case SYS_accept4: case SYS_connect: case SYS_recvfrom: case SYS_recvmsg:
    case SYS_recvmmsg: case SYS_sendto: case SYS_sendmsg: case SYS_sendmmsg:
        return WAIT_SOCKET;
    case SYS_msgrcv: case SYS_msgsnd: case SYS_mq_timedreceive: case SYS_mq_timedsend:
        return WAIT_PIPE;
    case SYS_wait4: case SYS_waitid: case SYS_vfork: case SYS_clone: case SYS_clone3:
        return WAIT_CHILD;
    case SYS_open: case SYS_openat: case SYS_openat2: case SYS_creat: case SYS_close:
    case SYS_fsync: case SYS_fdatasync: case SYS_sync: case SYS_syncfs: case SYS_sync_file_range:
    case SYS_msync: case SYS_stat: case SYS_lstat: case SYS_fstat: case SYS_newfstatat:
    case SYS_statx: case SYS_access: case SYS_faccessat: case SYS_getdents64: case SYS_readlink:
    case SYS_readlinkat: case SYS_unlink: case SYS_unlinkat: case SYS_rename: case SYS_renameat:
    case SYS_renameat2: case SYS_mkdir: case SYS_mkdirat: case SYS_rmdir: case SYS_truncate:
    case SYS_ftruncate: case SYS_fallocate: case SYS_copy_file_range: case SYS_readahead:
    case SYS_io_getevents: case SYS_io_submit:
        return WAIT_FILE;
    case SYS_restart_syscall:
        return last;
    default:
        return WAIT_OTHER;
    }
    // clang-format on
}

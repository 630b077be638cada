/* The numbers of system calls, and the instruction that makes them, on dwell's own CPU. */
#pragma once

#include <sys/syscall.h>

/* Newer than the oldest headers that dwell builds with. The same on every architecture. */
enum { NR_EPOLL_PWAIT2 = 441, NR_FUTEX_WAITV = 449, NR_FUTEX_WAIT = 455 };

#ifdef __aarch64__

#define SYSTEM_CALL_INSTRUCTION "\x01\x00\x00\xd4"
enum { SYSTEM_CALL_BYTES = 4, SYSTEM_CALL_ALIGNMENT = 4 };

/* ARM64 has only the later forms of these, such as openat. No call has such a number. */
// clang-format off
enum { SYS_open = -100, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_unlink,
       SYS_rename, SYS_mkdir, SYS_rmdir, SYS_pause, SYS_poll, SYS_select, SYS_epoll_wait,
       SYS_vfork };
// clang-format on

#else

#define SYSTEM_CALL_INSTRUCTION "\x0f\x05"
enum { SYSTEM_CALL_BYTES = 2, SYSTEM_CALL_ALIGNMENT = 1 };

#endif

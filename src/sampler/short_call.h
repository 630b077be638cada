/* A stop looks like a signal to a system call that is under way, and some then return early with
 * part of their work done. */
#pragma once

#include "sampler/thread_files.h"

#include <stddef.h>

enum short_call {
    SHORT_CALL_NONE,
    SHORT_CALL_FINISHED, /* The rest has been done for it. Its result is now the size that it asked
                            for. */
    SHORT_CALL_CUT,      /* The program will see a short result that it would not have had. */
};

#ifdef __aarch64__
#define SHORT_CALL_NOTE                                                                            \
    "Stopping a thread to sample it seems to have made a wait fail with EINTR, or a long read or " \
    "write return early, as a signal would; a program that does not check may have gone wrong."
#else
#define SHORT_CALL_NOTE                                                                            \
    "Stopping a thread to sample it made a long read or write return early, as a signal would; a " \
    "program that does not check the size may have gone wrong."
#endif

/* For a held 64-bit thread whose `call` has given `*result`. Reads of random bytes or zeros are
 * finished, since any such bytes will do. */
enum short_call short_call_mend(pid_t tid, const struct thread_call *call, int64_t *result);

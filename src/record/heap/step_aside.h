/* When no CPU is idle, the kernel may well wake the recorder on the one that the program is using.
 * With --memory the recorder has enough to do for that to show in the program's time. */
#pragma once

#include <sys/types.h>

/* Moves the calling thread to another CPU if thread `tid` is waiting for this one. The set of CPUs
 * that it may use stays as it was. */
void step_aside_for(pid_t pid, pid_t tid);

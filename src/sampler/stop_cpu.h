/* The part of a stop that differs from CPU to CPU. Each function is for a held thread. */
#pragma once

#include "sampler/stop.h"

/* Fills in the stop's registers, call and result. False if the thread is no longer held. */
bool stop_cpu_read(struct stop *stop);

void stop_cpu_set_result(struct stop *stop, int64_t result);

/* Has a call that failed with EINTR begin again, unless a signal's handler is about to run.
 * Sets `cut_a_call` if it should but cannot. */
void stop_cpu_restart_call(struct stop *stop);

/* Has a 64-bit thread go on with `call`, at its program counter, which is a call instruction. */
bool stop_cpu_begin_call(struct stop *stop, const struct thread_call *call);

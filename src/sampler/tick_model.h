/* Tells when a thread's timer must have fired although no sample came.
 *
 * For an ordinary user the kernel drops the samples that fall in the kernel, and a full ring drops
 * any. Each timer runs only while its thread is on its CPU, so the switch records say when it was
 * due. The kernel sometimes hands running timers from one thread to the next; then ticks come early
 * or late, and the differences are carried so that the count still comes out right. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One timer of one thread on one CPU. Zeroed at the thread's start. */
struct tick_model {
    int64_t elapsed_ns; /* Since the last tick. */
    int64_t carry_ns;   /* Time that no tick stands for yet, or, if negative, that two do. */
};

/* False if no tick can be missing. */
static inline bool tick_model_advance(struct tick_model *model, uint64_t period_ns,
                                      uint64_t running_ns) {
    model->elapsed_ns += (int64_t)running_ns;
    return model->elapsed_ns > (int64_t)period_ns || model->carry_ns >= (int64_t)period_ns;
}

/* Takes the earliest tick that is overdue by more than `slack_ns`, and says how late it is. */
bool tick_model_take_missing(struct tick_model *model, uint64_t period_ns, uint64_t slack_ns,
                             uint64_t *late_ns);

/* The CPU has stood still, and this timer's sample is about to come for all its overdue ticks.
 * Returns how late the first of them is. */
uint64_t tick_model_skip_overdue(struct tick_model *model, uint64_t period_ns);

/* A sample of this timer has come. */
void tick_model_observe(struct tick_model *model, uint64_t period_ns);

/* Lays out a polled thread's time between the visits to it, and sends its changes of activity. */
#pragma once

#include "base/memory.h"
#include "sampler/ptrace_state.h"

/* Time that the totals do not explain counts as blocked only in a thread that was seen to block
 * this recently. In others it is the cost of stopping them. */
#define RECENTLY_BLOCKED_NS (200 * MILLISECOND_NS)

static inline uint64_t excess_ns(uint64_t total_ns, uint64_t part_ns) {
    return total_ns - MIN(part_ns, total_ns);
}

static inline uint64_t polled_busy_ns(const struct polled_thread *thread) {
    return thread->schedstat.run_ns + thread->schedstat.delay_ns;
}

/* Whether the recorder stalled between the thread's last visit and `until_ns`, in this round too.
 */
static inline bool polled_has_stall(const struct ptrace_sampler *sampler,
                                    const struct polled_thread *thread, uint64_t until_ns) {
    return ptrace_is_overdue(sampler, thread) || until_ns > sampler->now_ns + STALL_NS;
}

void polled_set_activity(struct ptrace_sampler *sampler, struct polled_thread *thread,
                         enum activity activity, uint64_t time_ns);
/* Takes the totals that were last read as accounted for. */
void polled_count_totals(struct polled_thread *thread);

/* If the recorder was stopped or starved, it cannot say what the thread did until `until_ns`. */
void polled_lose_if_stalled(struct ptrace_sampler *sampler, struct polled_thread *thread,
                            uint64_t until_ns);
/* Lays out the time up to `until_ns`, when the thread was found in `activity`. The totals hold
 * `later_ns` from after that. */
void polled_account(struct ptrace_sampler *sampler, struct polled_thread *thread,
                    enum activity activity, uint64_t until_ns, uint64_t later_ns);
/* The time up to the present, for a thread that is not stopped. */
void polled_pass_time(struct ptrace_sampler *sampler, struct polled_thread *thread,
                      enum activity activity);

void polled_end(struct ptrace_sampler *sampler, struct polled_thread *thread);
/* It could not be read or stopped, for the errno `code`. It may have ended, or be hidden. */
void polled_handle_refusal(struct ptrace_sampler *sampler, struct polled_thread *thread, int code);

/* The sampler for hosts that refuse perf_event_open. At random moments it visits each thread. */
#include "base/clock.h"
#include "base/memory.h"
#include "sampler/ptrace_state.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

#define PAUSED_PACE_NS (500 * MILLISECOND_NS)
#define LONGEST_ROUND_NS (4 * MILLISECOND_NS)
#define LONGEST_POLL_NS (8 * MILLISECOND_NS)
#define LONGEST_REST_NS (25 * MILLISECOND_NS)
#define LEAST_NOTED_NS (20 * MILLISECOND_NS)
enum { PARKED_VISITS_PER_TICK = 8, REST_BEFORE_COMMAND_US = 2000 };

static struct ptrace_sampler *sampler_of(const struct sampler *sampler) {
    return CONTAINER_OF(sampler, struct ptrace_sampler, sampler);
}

static void read_clock(struct ptrace_sampler *sampler) {
    uint64_t now_ns = clock_now_ns();
    if (now_ns > sampler->now_ns + STALL_NS) sampler->back_ns = now_ns;
    sampler->now_ns = now_ns;
}

static void collect_pending(struct ptrace_sampler *sampler) {
    VECTOR_FOR_EACH (thread, &sampler->threads) {
        if (!sampler->pending_count) break;
        if ((*thread)->pending) ptrace_visit_pending(sampler, *thread);
    }
}

static void tick(struct ptrace_sampler *sampler) {
    ptrace_family_scan(sampler, false);
    size_t count = sampler->threads.count, turn = sampler->parked_turn, parked_visits = 0;
    uint64_t deadline_ns = clock_now_ns() + MAX(sampler->period_ns, LONGEST_ROUND_NS);
    bool is_late = false;
    for (size_t i = 0; i < count; i++) {
        size_t index = (turn + i) % count;
        struct polled_thread *thread = sampler->threads.items[index];
        bool parked = ptrace_is_parked(sampler, thread);
        /* Blocked threads take turns, so that a crowd of them does not crowd out the running ones.
         */
        if (thread->pending || (is_late && thread->activity == ACTIVITY_BLOCKED) ||
            (parked && parked_visits++ >= PARKED_VISITS_PER_TICK))
            continue;
        bool takes_turn = parked || (thread->activity == ACTIVITY_BLOCKED &&
                                     parked_visits < PARKED_VISITS_PER_TICK);
        if (takes_turn) sampler->parked_turn = index + 1;
        ptrace_visit(sampler, thread);
        is_late = clock_now_ns() > deadline_ns;
    }
    ptrace_family_bury(sampler);
    /* Finishing a call is the program's work, and no reason to look away from what follows it. */
    uint64_t began_ns = sampler->now_ns + sampler->finished_ns;
    /* With very many threads a round takes long. Resting as long keeps the recorder to half a core.
     */
    uint64_t end_ns = clock_now_ns(), spent_ns = end_ns - began_ns;
    uint64_t pace_ns = MAX(sampler->period_ns, 2 * MIN(spent_ns, LONGEST_REST_NS));
    sampler->next_tick_ns =
        MAX(began_ns + random_between(&sampler->random, pace_ns / 2, pace_ns * 3 / 2), end_ns);
}

/* The threads that come and go in a pause are of no interest, but the end of the last one is. */
static void catch_up(struct ptrace_sampler *sampler) {
    VECTOR_FOR_EACH (thread, &sampler->threads) ptrace_visit_in_passing(sampler, *thread);
    ptrace_family_scan(sampler, true);
    ptrace_family_bury(sampler);
}

/* The books would give a stall to the last waits of the threads that have not been visited since,
 * and a wait for a CPU to running. */
static void prepare_for_books(struct ptrace_sampler *sampler) {
    VECTOR_FOR_EACH (thread, &sampler->threads) {
        if ((*thread)->pending) ptrace_visit_still_pending(sampler, *thread);
        else if (!(*thread)->gone && ptrace_is_overdue(sampler, *thread))
            ptrace_visit(sampler, *thread);
    }
    ptrace_family_bury(sampler);
}

static uint64_t ptrace_pause(struct sampler *base) {
    struct ptrace_sampler *sampler = sampler_of(base);
    read_clock(sampler);
    prepare_for_books(sampler);
    sampler->paused = sampler->has_missed_time = true;
    return sampler->now_ns = clock_now_ns();
}

static void ptrace_resume(struct sampler *base, uint64_t time_ns) {
    struct ptrace_sampler *sampler = sampler_of(base);
    sampler->paused = false;
    sampler->now_ns = sampler->next_tick_ns = time_ns;
    catch_up(sampler);
}

static uint64_t ptrace_poll(struct sampler *base, int descriptor, uint64_t deadline_ns,
                            bool *readable) {
    struct ptrace_sampler *sampler = sampler_of(base);
    struct pollfd wait = {descriptor, POLLIN, 0};
    uint64_t now_ns = clock_now_ns(),
             until_ns = MAX(MIN(sampler->next_tick_ns, deadline_ns), now_ns);
    struct timespec timeout =
        clock_timespec(MIN(until_ns - now_ns, sampler->paused ? PAUSED_PACE_NS : LONGEST_POLL_NS));
    *readable = ppoll(&wait, 1, &timeout, NULL) > 0;
    read_clock(sampler);
    sampler->finished_ns = 0;
    collect_pending(sampler);
    /* A deadline that has passed asks for the present state of things. */
    if (sampler->now_ns < sampler->next_tick_ns && deadline_ns) return sampler->now_ns;
    if (sampler->paused) {
        catch_up(sampler);
        sampler->next_tick_ns = sampler->now_ns + PAUSED_PACE_NS;
    } else tick(sampler);
    return sampler->now_ns;
}

static bool ptrace_let_go(struct sampler *base) {
    struct ptrace_sampler *sampler = sampler_of(base);
    collect_pending(sampler);
    return !sampler->pending_count;
}

static void ptrace_settle(struct sampler *base, bool wholly) {
    (void)wholly;
    struct ptrace_sampler *sampler = sampler_of(base);
    if (!sampler->paused) prepare_for_books(sampler);
    VECTOR_FOR_EACH (each, &sampler->threads) {
        struct polled_thread *thread = *each;
        if (!thread->has_run) continue;
        thread->has_run = false;
        event_send(sampler->sink, polled_run_delay(thread, sampler->now_ns));
        proc_send_name(thread->process->pid, thread->tid, sampler->now_ns, sampler->sink);
    }
    if (sampler->lost_samples)
        event_send(sampler->sink,
                   (struct event){EVENT_LOSS, sampler->now_ns, .loss = {sampler->lost_samples}});
    sampler->lost_samples = 0;
}

static void ptrace_begin(struct sampler *base, uint64_t started_ns) {
    struct ptrace_sampler *sampler = sampler_of(base);
    sampler->started_ns = started_ns;
    sampler->now_ns = sampler->next_tick_ns = sampler->attached ? started_ns : clock_now_ns();
    ptrace_family_begin(sampler);
}

static size_t ptrace_thread_count(const struct sampler *base) {
    const struct ptrace_sampler *sampler = sampler_of(base);
    return sampler->threads.count + sampler->awaits_orphans;
}

static uint64_t nanoseconds(struct timeval time) {
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_usec * MICROSECOND_NS;
}

static uint64_t children_run_ns(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
}

/* What lives for less than a period may never be seen. Its CPU time still reaches its parent. */
static void note_unseen_time(struct ptrace_sampler *sampler) {
    if (sampler->attached || sampler->has_missed_time || !sampler->started_ns) return;
    uint64_t used_ns = children_run_ns() - sampler->earlier_run_ns;
    uint64_t unseen_ns = used_ns - MIN(sampler->seen_run_ns, used_ns);
    /* This has no figures, so that a thousand repeats make one note. */
    static const char missed[] =
        "Most of a run was over before the ptrace sampler could see it, so that time is "
        "missing and shares are rough. It needs a free CPU, and runs of a few milliseconds.";
    if (unseen_ns > used_ns / 2 && used_ns < LEAST_NOTED_NS)
        event_send(sampler->sink, (struct event){EVENT_NOTE, sampler->now_ns, .note = missed});
    if (unseen_ns < used_ns / 20 || unseen_ns < MAX(20 * sampler->period_ns, LEAST_NOTED_NS))
        return;
    char note[200];
    snprintf(note, sizeof note,
             "%.2f s of the command's %.2f s of CPU time was in threads and processes that ended "
             "before the ptrace sampler could see it.",
             (double)unseen_ns / SECOND_NS, (double)used_ns / SECOND_NS);
    event_send(sampler->sink, (struct event){EVENT_NOTE, sampler->now_ns, .note = note});
}

static void ptrace_close(struct sampler *base) {
    struct ptrace_sampler *sampler = sampler_of(base);
    sampler->closing = true;
    VECTOR_FOR_EACH (thread, &sampler->threads) {
        if ((*thread)->pending) stop_abandon(&(*thread)->stop);
        (*thread)->gone = true;
    }
    ptrace_family_bury(sampler);
    note_unseen_time(sampler);
    if (sampler->load_average >= 0) close(sampler->load_average);
    VECTOR_FREE(&sampler->threads);
    VECTOR_FREE(&sampler->processes);
    VECTOR_FREE(&sampler->tids);
    VECTOR_FREE(&sampler->children);
    id_map_free(&sampler->thread_by_tid);
    free(sampler);
}

static struct error *check_host(const struct sampler_options *options) {
    long spare_descriptors = 0;
    struct thread_files files = thread_files_for(options->pid, options->pid, &spare_descriptors);
    struct schedstat schedstat;
    struct thread_call call;
    /* This request does nothing, and fails with ESRCH wherever ptrace is allowed. */
    int code = ptrace(PTRACE_INTERRUPT, options->pid, 0, 0) && errno != ESRCH ? errno : 0;
    if (!code && !options->attach) code = thread_files_read_call(&files, &call);
    if (code)
        return error_advise(error_from_errno(code, "this host refuses ptrace"),
                            "see `dwell doctor`");
    code = thread_files_read_schedstat(&files, &schedstat);
    return code ? error_from_errno(code, "cannot read /proc/%d/schedstat", options->pid) : NULL;
}

struct error *ptrace_sampler_open(const struct sampler_options *options, struct sampler **opened) {
    TRY(check_host(options));
    /* Having just forked, the recorder has had its share of the CPU, and the scheduler would let a
     * short command run to its end first. The command is still held back. */
    if (!options->attach) usleep(REST_BEFORE_COMMAND_US);
    struct ptrace_sampler *sampler = memory_allocate(1, sizeof *sampler);
    sampler->sampler = (struct sampler){
        "ptrace", false,         false,         ptrace_begin,        ptrace_poll,  ptrace_pause,
        NULL,     ptrace_resume, ptrace_settle, ptrace_thread_count, ptrace_close, ptrace_let_go};
    sampler->sink = options->sink;
    sampler->random.state = options->seed;
    sampler->first_pid = options->pid;
    sampler->attached = options->attach;
    sampler->paused = sampler->has_missed_time = options->paused;
    sampler->period_ns = SECOND_NS / options->frequency_hz;
    sampler->spare_descriptors = thread_files_budget();
    sampler->load_average = -1;
    sampler->earlier_run_ns = children_run_ns();
    *opened = &sampler->sampler;
    return NULL;
}

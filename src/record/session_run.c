#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "record/session_state.h"
#include "record/target.h"
#include "runtime/runtime.h"

#include <poll.h>
#include <string.h>
#include <sys/random.h>

/* With the time for which a ledger may hold back a wait, this stays under a second. */
#define FLUSH_INTERVAL_NS (400 * MILLISECOND_NS)
#define NAMER_INTERVAL_NS (20 * MILLISECOND_NS)
#define RELAXED_NAMER_INTERVAL_NS (100 * MILLISECOND_NS)
/* How long what the command leaves behind may take to end before it counts as staying. */
#define ORPHAN_GRACE_NS (500 * MILLISECOND_NS)
#define LETTING_GO_NS (5 * SECOND_NS)

/* A language with a stack of its own, if the program is in one. That must be read at the instant of
 * a sample, so the perf sampler would have to stop the program too, and has no advantage. */
static const struct runtime *runtime_to_stop_for(const struct session *session) {
    const struct session_options *options = session->options;
    if (options->sampler != SESSION_SAMPLER_AUTO || session_needs_perf(options)) return NULL;
    AUTO_FREE char *running = memory_format("/proc/%d/exe", options->pid);
    return runtime_of_program(options->command ? session->launch.program : running);
}

static struct error *open_sampler(struct session *session) {
    const struct session_options *options = session->options;
    struct sampler_options wanted = {.pid = session_target_pid(session),
                                     .attach = !options->command,
                                     .whole_system = options->whole_system,
                                     .cgroup = options->cgroup,
                                     .helper_pid = &session->helper_pid,
                                     .frequency_hz = session->frequency_hz,
                                     .kernel_frames = options->kernel_frames,
                                     .paused = session->paused,
                                     .counters = options->counters,
                                     .counter_count = options->counter_count,
                                     .sink = recorder_sink(session->recorder)};
    if (getrandom(&wanted.seed, sizeof wanted.seed, GRND_NONBLOCK) < 0)
        wanted.seed = clock_now_ns();
    if (options->sampler == SESSION_SAMPLER_PTRACE)
        return ptrace_sampler_open(&wanted, &session->sampler);
    const struct runtime *runtime = runtime_to_stop_for(session);
    if (runtime) error_free(ptrace_sampler_open(&wanted, &session->sampler));
    if (runtime && session->sampler && !session->runs_begun)
        options->warn("sampling with ptrace, since the stacks of a %s program must be read at the "
                      "instant of each sample",
                      runtime->name);
    session->stops_for = session->sampler ? runtime : NULL;
    if (session->sampler) return NULL;
    struct error *perf_error = perf_sampler_open(&wanted, &session->sampler);
    if (!perf_error) return NULL;
    if (session_needs_perf(options)) return error_advise(perf_error, "see `dwell doctor`");
    if (options->sampler == SESSION_SAMPLER_PERF)
        return error_advise(perf_error, "use --sampler ptrace, or see `dwell doctor`");
    struct error *error = ptrace_sampler_open(&wanted, &session->sampler);
    if (error) error = error_wrap(error, "%s, and there is no fallback", perf_error->message);
    else if (!session->runs_begun)
        options->warn("sampling with ptrace, since %s (see `dwell doctor`)", perf_error->message);
    error_free(perf_error);
    return error;
}

struct error *session_prepare_run(struct session *session) {
    const struct session_options *options = session->options;
    if (options->delay_ns) session->paused = true;
    TRY(session_heap_prepare_run(session));
    if (options->command) {
        TRY(launch_fork(&session->launch, options->command, &session->inheritance,
                        !strcmp(options->output, "-")));
        supervisor_watch(&session->supervisor, session->launch.pid);
    }
    if (!options->command) call_reader_watch(session->calls, options->pid, true);
    return open_sampler(session);
}

/* The last chance to learn what the command used. */
static void read_last_usage(void *context) {
    struct session *session = context;
    if (session->sampler) usage_read(&session->usage, session->now_ns - session->started_ns);
}

/* A thread that waits for a CPU, or is in the kernel, takes a while to come to its stop. */
static void let_threads_go(void *context) {
    struct sampler *sampler = ((struct session *)context)->sampler;
    uint64_t deadline_ns = clock_now_ns() + LETTING_GO_NS;
    while (sampler && !sampler->let_go(sampler) && clock_now_ns() < deadline_ns) poll(NULL, 0, 1);
}

static void note_choice_of_sampler(struct session *session) {
    if (!session->stops_for || session->runs_begun) return;
    AUTO_FREE char *note = memory_format(
        PLACE_PTRACE_NOTE "the stacks of a %s program must be read at the instant of each sample.",
        session->stops_for->name);
    store_write_note(session->writer, note);
}

struct error *session_begin_run(struct session *session) {
    const struct session_options *options = session->options;
    struct sampler *sampler = session->sampler;
    regions_open(session->regions);
    if (options->command) call_reader_watch(session->calls, session->launch.pid, false);
    uint64_t unix_ns = clock_read_ns(CLOCK_REALTIME), started_ns = clock_now_ns();
    if (options->command) TRY(launch_release(&session->launch));
    session->now_ns = session->sampling_since_ns = session->started_ns = started_ns;
    session->resume_ns = options->delay_ns ? started_ns + options->delay_ns : 0;
    session->sampled_ns = session->command_ended_ns = 0;
    session->run =
        target_write_run(session->writer, options, sampler, session->frequency_hz, unix_ns);
    note_choice_of_sampler(session);
    session->runs_begun++;
    struct recorder_run run = {session->run, started_ns, session->frequency_hz,
                               sampler->exact_activity, !options->command};
    recorder_begin_run(session->recorder, &run);
    call_reader_begin_run(session->calls, session->run, started_ns, sampler->exact_activity);
    usage_begin_run(&session->usage, session->writer, options->command ? session->launch.pid : 0);
    session->supervisor.before_reaping = read_last_usage;
    session->supervisor.before_suspending = let_threads_go;
    session->supervisor.context = session;
    if (session->paused) recorder_set_paused(session->recorder, started_ns, true);
    session_heap_begin_run(session);
    sampler->begin(sampler, started_ns);
    return NULL;
}

static bool orphans_are_done(struct session *session) {
    const struct session_options *options = session->options;
    if (!session->sampler->thread_count(session->sampler) || !options->waits_for_orphans)
        return true;
    if (session->now_ns - session->command_ended_ns < ORPHAN_GRACE_NS) return false;
    if (session->supervisor.interrupted) return true;
    if (!session->has_told_of_orphans)
        options->warn("%s has exited, but processes that it started are still running; recording "
                      "them until they end or Ctrl-C (--no-wait ends with the command)",
                      options->command[0]);
    session->has_told_of_orphans = true;
    return false;
}

static bool is_over(struct session *session) {
    const struct session_options *options = session->options;
    bool is_scope = options->whole_system || options->cgroup;
    if (session->stopped ||
        (options->duration_ns && session_sampled_ns(session) >= options->duration_ns))
        return true;
    if (session->supervisor.command) return false;
    if (!options->command)
        return session->supervisor.interrupted ||
               (!is_scope && !session->sampler->thread_count(session->sampler));
    if (session->command_ended_ns) return is_scope || orphans_are_done(session);
    /* The command's last records were written before it ended, so one more poll has them all. */
    session->command_ended_ns = session->now_ns;
    return false;
}

static uint64_t next_deadline_ns(const struct session *session) {
    uint64_t duration_ns = session->options->duration_ns;
    if (session->command_ended_ns == session->now_ns) return 0;
    if (session->promises.count || regions_are_waiting(session->regions))
        return session->now_ns + NAMER_INTERVAL_NS;
    if (session->paused) return session->resume_ns ? session->resume_ns : UINT64_MAX;
    return duration_ns ? session->now_ns + duration_ns - session_sampled_ns(session) : UINT64_MAX;
}

static struct error *exchange_names(struct session *session) {
    namer_exchange(session->namer);
    session->helper_pid = namer_helper_pid(session->namer);
    return session_keep_promises(session);
}

static void steer(void *session, bool paused) {
    session_set_paused(session, paused);
}

/* The rings are not read during a settlement, and at a high frequency they fill in milliseconds. So
 * there it comes sooner, and has less to do. */
static uint64_t flush_interval_ns(const struct session *session) {
    enum { PERIODS = 1000 };
    if (!session->sampler->exact_activity) return FLUSH_INTERVAL_NS;
    return MIN(FLUSH_INTERVAL_NS,
               MAX(PERIODS * SECOND_NS / session->frequency_hz, FLUSH_INTERVAL_NS / 4));
}

static struct error *sample(struct session *session) {
    struct sampler *sampler = session->sampler;
    struct supervisor *supervisor = &session->supervisor;
    uint64_t flushed_ns = session->now_ns, named_ns = 0, interval_ns = flush_interval_ns(session);
    if (session->runs_begun == 1) TRY(store_writer_flush(session->writer));
    while (!is_over(session)) {
        bool signalled;
        uint64_t deadline_ns = session_heap_deadline_ns(&session->heap, next_deadline_ns(session));
        deadline_ns = MIN(deadline_ns, call_reader_deadline_ns(session->calls));
        deadline_ns = MIN(deadline_ns, regions_deadline_ns(session->regions, session->now_ns));
        uint64_t polled_ns =
            sampler->poll(sampler, supervisor->descriptor, deadline_ns, &signalled);
        session->now_ns = MAX(session->now_ns, polled_ns);
        supervisor_handle(supervisor, signalled);
        if (session->resume_ns && session->now_ns >= session->resume_ns)
            session_set_paused(session, false);
        if (supervisor->has_requests) session_handle_requests(session);
        regions_tend(session->regions, supervisor->has_requests, steer, session);
        supervisor->has_requests = false;
        call_reader_poll(session->calls, false);
        session_heap_poll(session);
        /* Early on, a slow file is best begun at once. Later, fewer and larger exchanges cost less.
         */
        bool is_urgent =
            session->promises.count || session->now_ns - session->started_ns < FLUSH_INTERVAL_NS;
        if (session->now_ns - named_ns >=
            (is_urgent ? NAMER_INTERVAL_NS : RELAXED_NAMER_INTERVAL_NS)) {
            TRY(exchange_names(session));
            named_ns = session->now_ns;
        }
        bool is_flushing = session->now_ns - flushed_ns >= interval_ns;
        usage_poll(&session->usage, session->now_ns - session->started_ns, is_flushing);
        if (!is_flushing) continue;
        flushed_ns = session->now_ns;
        sampler->settle(sampler, false);
        recorder_settle(session->recorder, session->now_ns, false);
        session_heap_settle(session);
        TRY(store_writer_flush(session->writer));
    }
    return NULL;
}

struct error *session_complete_run(struct session *session) {
    struct error *error = sample(session);
    session->sampler->settle(session->sampler, true);
    session->sampler->close(session->sampler);
    session->sampler = NULL;
    session->sampled_ns = session_sampled_ns(session);
    session->sampling_since_ns = session->now_ns;
    usage_end_run(&session->usage, session->now_ns - session->started_ns);
    recorder_end_run(session->recorder, session->now_ns);
    call_reader_end_run(session->calls, session->now_ns);
    session_heap_end_run(session);
    return error ? error : store_writer_flush(session->writer);
}

struct error *session_await_command(struct session *session) {
    struct supervisor *supervisor = &session->supervisor;
    supervisor_handle(supervisor, true);
    while (supervisor->command && !session->stopped) {
        poll(&(struct pollfd){supervisor->descriptor, POLLIN, 0}, 1,
             NAMER_INTERVAL_NS / MILLISECOND_NS);
        supervisor_handle(supervisor, true);
        session_handle_requests(session);
        TRY(exchange_names(session));
    }
    return NULL;
}

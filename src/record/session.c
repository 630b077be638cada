#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "record/session_state.h"
#include "record/target.h"

#include <unistd.h>

/* A repeated run is sampled fast enough for about this many samples, up to a limit. */
enum { SAMPLES_FOR_SHORT_RUN = 50, MAX_RAISED_FREQUENCY_HZ = 10000 };

static struct error *open_output(struct session *session) {
    const struct session_options *options = session->options;
    pid_t pid = session_target_pid(session) ? session_target_pid(session) : getpid();
    if (!options->relay) return output_open(&session->output, options->output, pid);
    session->output.path = memory_copy_string(options->output);
    return options->relay->open_output(options->relay, pid, &session->output.descriptor);
}

static void open_control(struct session *session) {
    const struct session_options *options = session->options;
    struct error *error = options->relay
                              ? control_listen_at(&options->relay->control, &session->control)
                              : control_listen(options->owner.uid, &session->control);
    if (error) options->warn("%s", error->message);
    error_free(error);
}

static struct error *open_file(struct session *session) {
    const struct session_options *options = session->options;
    TRY(open_output(session));
    if (options->owner.uid != geteuid())
        TRY(output_give(&session->output, options->owner.uid, options->owner.gid));
    TRY(error_wrap(store_writer_open(session->output.descriptor, &session->writer), "%s",
                   session->output.path));
    session->namer = namer_new(&options->naming, session->writer);
    session->regions = regions_new(session->writer,
                                   (struct regions_target){options->command ? 0 : options->pid,
                                                           options->whole_system, options->cgroup});
    struct recorder_options recording = {session->writer,         session->namer,
                                         options->max_frames,     options->counters,
                                         options->counter_count,  .usage = &session->usage,
                                         .calls = session->calls, .regions = session->regions};
    recorder_begin(session->recorder, &recording);
    if (options->steerable) open_control(session);
    if (options->created && session->output.is_file)
        options->created(options->created_context, session->output.path);
    return NULL;
}

static struct call_reader *open_calls(const struct session *session) {
    const struct session_options *options = session->options;
    if (options->whole_system || options->cgroup ||
        (!options->counted_count && !options->counts_instrumented))
        return NULL;
    /* The code of a process that is running already is changed only on request. */
    return call_reader_new(options->counted, options->counted_count,
                           options->command ? session->launch.program : NULL);
}

static struct error *prepare(struct session *session, struct session_result *result) {
    const struct session_options *options = session->options;
    inheritance_take(&session->inheritance);
    if (options->command) {
        struct error *error = launch_find(&session->launch, options->command[0]);
        result->command_failed = error;
        TRY(error);
        recorder_hold_files(session->recorder, session->launch.program, options->command);
    } else if (options->pid) TRY(target_check(options->pid));

    TRY(supervisor_open(&session->supervisor, options->command));
    if (options->relay) session->supervisor.relay = options->relay->pid;
    session->calls = open_calls(session);
    TRY(session_prepare_run(session));
    return open_file(session);
}

static struct error *begin_run(struct session *session, struct session_result *result) {
    if (session->runs_begun + 1 >= session->options->repeat) inheritance_let_go();
    struct error *error = session_begin_run(session);
    result->command_failed = error;
    return error;
}

static void write_run_end(struct session *session) {
    store_write_run_end(session->writer,
                        &(struct store_run_end){session->run, session->now_ns - session->started_ns,
                                                session->supervisor.exit_code,
                                                session->supervisor.signal});
}

static bool wants_another_run(const struct session *session) {
    const struct session_options *options = session->options;
    const struct supervisor *supervisor = &session->supervisor;
    if (session->runs_begun >= options->repeat || session->stopped) return false;
    if (!supervisor->exit_code && !supervisor->interrupted) return true;
    if (options->progress) options->progress(0, 0);
    options->warn("run %u of %u %s, so there are no more", session->runs_begun, options->repeat,
                  supervisor->interrupted ? "was interrupted" : "failed");
    return false;
}

/* A timer first fires after a whole period, so a run that is shorter would never have a sample. */
static void adapt_frequency(struct session *session) {
    uint64_t wanted_hz =
        SAMPLES_FOR_SHORT_RUN * SECOND_NS / MAX(session->now_ns - session->started_ns, 1);
    if (!session->options->frequency_is_fixed)
        session->frequency_hz =
            (uint32_t)MAX(session->frequency_hz, MIN(wanted_hz, MAX_RAISED_FREQUENCY_HZ));
}

/* The first run has begun. The last is left without its end, which waits for its names. */
static struct error *complete_runs(struct session *session, struct session_result *result) {
    const struct session_options *options = session->options;
    if (options->progress) options->progress(0, options->repeat);
    for (;;) {
        TRY(error_wrap(session_complete_run(session), "%s", session->output.path));
        if (session->runs_begun < options->repeat)
            TRY(error_wrap(session_await_command(session), "%s", session->output.path));
        if (options->progress) options->progress(session->runs_begun, options->repeat);
        if (!wants_another_run(session)) return NULL;
        write_run_end(session);
        session->run = ID_NONE;
        adapt_frequency(session);
        TRY(session_prepare_run(session));
        TRY(begin_run(session, result));
    }
}

static struct error *keep_first(struct error *first, struct error *second) {
    if (!first) return second;
    error_free(second);
    return first;
}

static void abandon_run(struct session *session) {
    if (session->sampler) session->sampler->close(session->sampler);
    session->sampler = NULL;
    if (session->run == ID_NONE) session->supervisor.command = 0;
    launch_close(&session->launch);
}

static struct error *finish(struct session *session, struct error *error) {
    const struct session_options *options = session->options;
    struct supervisor *supervisor = &session->supervisor;
    if (options->progress) options->progress(0, 0);
    /* While the command lives, Ctrl-C is meant for it. */
    if (!supervisor->command) supervisor_listen_for_interrupt(supervisor);
    call_reader_finish(session->calls);
    namer_finish(TAKE(session->namer), supervisor->command ? -1 : supervisor->descriptor);
    if (session->run != ID_NONE) write_run_end(session);
    error = keep_first(
        error, error_wrap(store_writer_close(TAKE(session->writer)), "%s", session->output.path));
    error = keep_first(error, output_close(&session->output));
    session_close_control(session, error);
    supervisor_handle(supervisor, supervisor->command);
    if (supervisor->command && error)
        options->warn("recording has stopped, and the command runs on: %s", error->message);
    else if (supervisor->command && options->steerable)
        options->warn("%s is complete; waiting for %s to end", session->output.path,
                      options->command[0]);
    supervisor_wait(supervisor);
    return error;
}

struct error *session_record(const struct session_options *options, struct session_result *result) {
    struct session session = {.options = options,
                              .supervisor.descriptor = -1,
                              .output.descriptor = -1,
                              .recorder = recorder_new(),
                              .control = -1,
                              .paused = options->paused,
                              .launch.channel = -1,
                              .run = ID_NONE,
                              .frequency_hz = options->frequency_hz};
    *result = (struct session_result){.exit_code = -1};
    struct error *error = prepare(&session, result);
    if (!error) error = begin_run(&session, result);
    if (!error) error = complete_runs(&session, result);
    abandon_run(&session);
    if (session.runs_begun) {
        error = finish(&session, error);
        *result = (struct session_result){result->command_failed, session.supervisor.exit_code,
                                          session.supervisor.signal, session.output.path,
                                          session.output.is_file};
    } else {
        session_close_control(&session, error);
        namer_finish(session.namer, -1);
        error_free(store_writer_close(session.writer));
        output_discard(&session.output);
    }
    session_heap_close(&session.heap);
    call_reader_free(session.calls);
    recorder_free(session.recorder);
    regions_free(session.regions);
    supervisor_close(&session.supervisor);
    return error;
}

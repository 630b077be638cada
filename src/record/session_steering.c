#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "record/session_state.h"

/* A dump does not wait for ever for names. A JIT may give its own only at its exit. */
#define NAMES_PATIENCE_NS (10 * SECOND_NS)

/* Fixes the moment of the change, and says whether there was one. A pause needs `wind_down` next.
 */
static bool switch_sampling(struct session *session, bool paused) {
    session->resume_ns = 0;
    struct sampler *sampler = session->sampler;
    /* Between runs, this is how the next one begins. */
    if (!sampler) session->paused = paused;
    if (paused == session->paused) return false;
    if (paused) session->now_ns = sampler->pause(sampler);
    else session->now_ns = clock_now_ns();
    session->sampled_ns = session_sampled_ns(session);
    session->sampling_since_ns = session->now_ns;
    session->paused = paused;
    if (paused) return true;
    recorder_set_paused(session->recorder, session->now_ns, false);
    sampler->resume(sampler, session->now_ns);
    return true;
}

/* Whatever is sampled until this is done is later than the pause, and is thrown away. */
static void wind_down(struct session *session) {
    /* The recorder must be taking events for as long as the sampler sends them. */
    if (session->sampler->wind_down) session->sampler->wind_down(session->sampler);
    recorder_set_paused(session->recorder, session->now_ns, true);
}

void session_set_paused(struct session *session, bool paused) {
    if (switch_sampling(session, paused) && paused) wind_down(session);
}

static struct control_status status_of(const struct session *session, pid_t pid) {
    bool is_sampling = session->sampler && !session->paused;
    struct control_status status = {.state = session->stopped ? CONTROL_STOPPED
                                             : is_sampling    ? CONTROL_RECORDING
                                                              : CONTROL_PAUSED,
                                    .recorder_pid = getpid(),
                                    .program_pid = session_target_pid(session),
                                    .elapsed_ns = session->now_ns - session->started_ns,
                                    .sampled_ns = session_sampled_ns(session),
                                    .samples = recorder_sample_count(session->recorder)};
    status.has_pid = pid == getpid() || pid == status.program_pid ||
                     (pid && recorder_has_process(session->recorder, pid));
    AUTO_FREE char *whole = session->output.is_file ? realpath(session->output.path, NULL) : NULL;
    snprintf(status.path, sizeof status.path, "%s", whole ? whole : session->output.path);
    return status;
}

static void answer(struct session *session, const struct control_peer *peer, pid_t pid) {
    struct control_status status = status_of(session, pid);
    control_answer(session->control, peer, &status);
}

static void settle_wholly(struct session *session) {
    if (session->sampler) session->sampler->settle(session->sampler, true);
    recorder_settle(session->recorder, session->now_ns, true);
}

/* The books are settled at a mark, so that no sample reaches across it. */
static void mark(struct session *session, const struct control_request *request,
                 const struct control_peer *peer) {
    struct sampler *sampler = session->sampler;
    bool readable;
    /* The request may have come since the last poll. */
    uint64_t polled_ns = sampler ? sampler->poll(sampler, -1, 0, &readable) : 0;
    session->now_ns = MAX(session->now_ns, polled_ns);
    uint64_t run_ns = clock_round_down_ns(session->now_ns - session->started_ns);
    store_write_mark(session->writer, &(struct store_mark){session->run, run_ns, request->text});
    answer(session, peer, request->pid);
    settle_wholly(session);
}

static void carry_out(struct session *session, const struct control_request *request,
                      const struct control_peer *peer) {
    bool has_paused = false;
    switch (request->verb) {
    case CONTROL_PAUSE: has_paused = switch_sampling(session, true); break;
    case CONTROL_RESUME: session_set_paused(session, false); break;
    case CONTROL_MARK: return mark(session, request, peer);
    case CONTROL_DUMP:
        call_reader_poll(session->calls, true);
        settle_wholly(session);
        VECTOR_PUSH(&session->promises, {*peer, namer_location_count(session->namer),
                                         clock_now_ns() + NAMES_PATIENCE_NS, session->run,
                                         session->now_ns - session->started_ns});
        return;
    case CONTROL_STOP:
        session->stopped = true;
        VECTOR_PUSH(&session->promises, {*peer, SIZE_MAX, UINT64_MAX});
        return;
    default: break;
    }
    answer(session, peer, request->pid);
    if (has_paused) wind_down(session);
}

void session_handle_requests(struct session *session) {
    struct control_request request;
    struct control_peer peer;
    while (session->control >= 0 &&
           control_take(session->control, session->options->owner.uid, &request, &peer))
        carry_out(session, &request, &peer);
}

struct error *session_keep_promises(struct session *session) {
    for (size_t i = session->promises.count; i-- > 0;) {
        struct session_promise *promise = &session->promises.items[i];
        if (promise->location_count == SIZE_MAX) continue;
        if (namer_has_named(session->namer, promise->location_count))
            store_write_dump(session->writer, promise->run, promise->time_ns);
        else if (clock_now_ns() < promise->deadline_ns) continue;
        TRY(store_writer_flush(session->writer));
        store_writer_wait(session->writer);
        TRY(store_writer_flush(session->writer));
        answer(session, &promise->peer, 0);
        *promise = session->promises.items[--session->promises.count];
    }
    return NULL;
}

void session_close_control(struct session *session, const struct error *failure) {
    if (session->control < 0) return;
    session->stopped = true;
    /* What was asked while the file was being finished has come true, or is too late. */
    struct control_request request;
    struct control_peer peer;
    while (control_take(session->control, session->options->owner.uid, &request, &peer)) {
        struct control_status status = status_of(session, request.pid);
        if (request.verb == CONTROL_DUMP || request.verb == CONTROL_STOP) {
            VECTOR_PUSH(&session->promises, {peer});
            continue;
        }
        if (request.verb != CONTROL_STATUS)
            snprintf(status.failure, sizeof status.failure, "it has ended");
        control_answer(session->control, &peer, &status);
    }
    if (session->promises.count) {
        struct control_status status = status_of(session, 0);
        if (failure) snprintf(status.failure, sizeof status.failure, "%s", failure->message);
        VECTOR_FOR_EACH (promise, &session->promises)
            control_answer(session->control, &promise->peer, &status);
    }
    VECTOR_FREE(&session->promises);
    close(take_descriptor(&session->control));
}

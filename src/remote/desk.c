#include "base/cleanup.h"
#include "base/clock.h"
#include "remote/bootstrap.h"
#include "remote/desk_state.h"

#include <errno.h>

enum { EXIT_SIGNAL_BASE = 128 };

void desk_fail(struct desk *desk, struct error *error) {
    if (desk->error) error_free(error);
    else desk->error = error;
}

void desk_disconnect(struct desk *desk, struct error *failure, bool is_stuck) {
    desk_fail(desk, failure);
    desk->is_connected = false;
    desk_end_profile(desk);
    channels_end_output(&desk->streams.channels);
    ssh_close(&desk->ssh, is_stuck);
}

static void accept_exit(struct desk *desk, struct cursor *content) {
    desk->result->status = (uint8_t)cursor_varint(content);
    int number = (uint8_t)cursor_varint(content);
    desk_disconnect(desk,
                    number ? error_new("the recorder on %s was ended by signal %d (%s)",
                                       desk->options->target, number, strsignal(number))
                           : NULL,
                    false);
}

static void accept_message(struct desk *desk, struct link_message *message) {
    struct cursor *content = &message->content;
    struct error *error;
    switch (message->type) {
    case PROTOCOL_OPEN:
        if ((error = desk_open_file(desk, content))) desk_disconnect(desk, error, false);
        break;
    case PROTOCOL_PROFILE:
        if (!desk->intake || desk->has_profile_ended) break;
        desk->profile_bytes += cursor_left(content);
        intake_feed(desk->intake, content->next, cursor_left(content));
        break;
    case PROTOCOL_PROFILE_END: desk_end_profile(desk); break;
    case PROTOCOL_ANSWER:
        if (steering_accept(&desk->steering, content, desk->profile_bytes) && desk->intake)
            intake_ask_written(desk->intake);
        break;
    case PROTOCOL_STOPPED: desk->is_to_suspend = true; break;
    case PROTOCOL_EXIT: accept_exit(desk, content); break;
    default: channels_accept(&desk->streams.channels, &desk->ssh.link, message);
    }
}

static struct error *describe_loss(const struct desk *desk) {
    const char *target = desk->options->target;
    switch (desk->ssh.link.state) {
    case LINK_SILENT:
        return error_new("lost the connection to %s: nothing came for %g s (see --ssh-timeout)",
                         target, (double)desk->options->patience_ns / SECOND_NS);
    case LINK_GARBLED:
        return error_new("what came from %s is garbled; check that its login scripts leave "
                         "nothing running that prints",
                         target);
    default: return error_new("lost the connection to %s", target);
    }
}

static void listen_to_device(struct desk *desk) {
    struct link *link = &desk->ssh.link;
    link_exchange(link);
    for (struct link_message message; desk->is_connected && link_take(link, &message);)
        accept_message(desk, &message);
    if (desk->is_connected && link->state != LINK_SOUND)
        desk_disconnect(desk, describe_loss(desk), link->state != LINK_CLOSED);
}

static void serve_once(struct desk *desk) {
    struct channels *channels = &desk->streams.channels;
    struct {
        struct pollfd link[LINK_WATCHED], channels[CHANNEL_COUNT], signals, intake;
    } watched;
    streams_follow_foreground(&desk->streams);
    int timeout_ms = link_watch(&desk->ssh.link, watched.link);
    channels_watch(channels, watched.channels);
    watched.signals = (struct pollfd){desk->signals, POLLIN};
    watched.intake = (struct pollfd){desk->intake ? intake_descriptor(desk->intake) : -1, POLLIN};
    poll((struct pollfd *)&watched, sizeof watched / sizeof(struct pollfd), timeout_ms);

    if (desk->is_connected) listen_to_device(desk);
    if (watched.signals.revents) desk_handle_signals(desk);
    channels_serve(channels, &desk->ssh.link, watched.channels);
    if (!desk->is_connected && !channels_has_output(channels)) streams_release(&desk->streams);
    desk_tend_file(desk);
    if (desk->is_to_suspend) desk_suspend(desk);
}

static void start_job(struct desk *desk) {
    const struct session_options *session = desk->options->session;
    struct protocol_start start = {desk->options->patience_ns,
                                   .words.items = (char **)desk->options->words};
    streams_open(&desk->streams, session->command, !strcmp(session->output, "-"), &start);
    CLEANUP(buffer_free) struct buffer content = {0};
    protocol_put_start(&content, &start);
    link_put(&desk->ssh.link, PROTOCOL_START, content.data, content.size);
    desk->ssh.link.patience_ns = start.patience_ns;
    desk->is_connected = true;
}

static struct error *connect_and_start(struct desk *desk) {
    const struct desk_options *options = desk->options;
    TRY(desk_watch_signals(desk, false));
    TRY(ssh_start(&desk->ssh, options->ssh_command, options->target));
    struct error *error = bootstrap_run(&desk->ssh, desk->signals);
    if (error && error->code == EINTR) {
        error_free(error);
        desk->result->status = EXIT_SIGNAL_BASE + desk_take_signal(desk, &(bool){0});
        return NULL;
    }
    TRY(error_wrap(error, "cannot record on %s", options->target));
    TRY(desk_watch_signals(desk, true));
    start_job(desk);
    return NULL;
}

struct error *desk_record(const struct desk_options *options, struct desk_result *result) {
    *result = (struct desk_result){0};
    struct desk desk = {.options = options,
                        .result = result,
                        .ssh.link = {-1, -1, LINK_CLOSED},
                        .streams = {channels_none(), -1},
                        .steering.descriptor = -1,
                        .signals = -1};
    desk.error = connect_and_start(&desk);
    while (desk.is_connected || desk.intake || channels_has_output(&desk.streams.channels))
        serve_once(&desk);
    streams_close(&desk.streams);
    link_close(&desk.ssh.link);
    desk_release_signals(&desk);
    return desk.error;
}

void desk_result_free(struct desk_result *result) {
    free(result->path);
    symbolizer_outcome_free(&result->naming);
}

#include "base/cleanup.h"
#include "base/memory.h"
#include "record/inheritance.h"
#include "remote/desk_state.h"
#include "store/block.h"

#include <ctype.h>

/* What the device calls itself must not choose the folder. */
static char *take_host_name(struct cursor *message) {
    const char *given = cursor_string(message);
    char *name = memory_copy_string(*given ? given : "_");
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr(".-", *at))) *at = '_';
    return name;
}

static void open_steering(struct desk *desk) {
    const struct session_options *session = desk->options->session;
    AUTO_FREE char *whole = desk->output.is_file ? realpath(desk->output.path, NULL) : NULL;
    struct error *error =
        steering_open(&desk->steering, session->owner.uid, whole ? whole : desk->output.path);
    if (error) session->warn("%s", error->message);
    error_free(error);
}

static struct error *start_intake(struct desk *desk) {
    const struct session_options *session = desk->options->session;
    struct output *output = &desk->output;
    if (session->owner.uid != geteuid())
        TRY(output_give(output, session->owner.uid, session->owner.gid));
    return error_wrap(intake_open(output->descriptor, &session->naming, &desk->intake), "%s",
                      output->path);
}

struct error *desk_open_file(struct desk *desk, struct cursor *message) {
    const struct session_options *session = desk->options->session;
    if (desk->intake || desk->has_profile_ended) return error_new("the device began twice");
    pid_t pid = (pid_t)cursor_varint(message);
    AUTO_FREE char *host = take_host_name(message);
    TRY(output_open_for(&desk->output, session->output, pid, host));
    struct error *error = start_intake(desk);
    if (error) output_discard(&desk->output);
    TRY(error);
    inheritance_let_go();
    open_steering(desk);
    desk->steering.latest.program_pid = session->command || session->pid ? pid : 0;
    if (session->created && desk->output.is_file)
        session->created(session->created_context, desk->output.path);
    link_put(&desk->ssh.link, PROTOCOL_OPENED, "", 0);
    return NULL;
}

void desk_end_profile(struct desk *desk) {
    if (desk->intake) intake_end(desk->intake);
    desk->has_profile_ended = true;
}

static void close_file(struct desk *desk) {
    struct output *output = &desk->output;
    struct error *error = intake_close(TAKE(desk->intake), &desk->result->naming);
    if (desk->profile_bytes <= STORE_FILE_HEADER_BYTES) {
        /* No run began, so the earlier profile is put back. */
        error_free(error);
        output_discard(output);
    } else {
        desk_fail(desk, error_wrap(error, "%s", output->path));
        desk_fail(desk, output_close(output));
        desk->result->path = TAKE(output->path);
        desk->result->is_file = output->is_file;
    }
    steering_close(&desk->steering, desk->error);
    if (desk->has_profile_ended || !desk->is_connected) return;
    desk->has_profile_ended = true;
    steering_send_stop(&desk->ssh.link);
    if (desk->error && desk->options->session->command) {
        streams_release(&desk->streams);
        desk->options->session->warn("recording has stopped, and the command runs on: %s",
                                     desk->error->message);
    }
}

void desk_tend_file(struct desk *desk) {
    if (!desk->intake) return;
    struct intake_progress progress = intake_progress(desk->intake);
    if (progress.is_done) return close_file(desk);
    if (!desk->is_connected) steering_take_requests(&desk->steering, NULL);
    steering_keep_promises(&desk->steering, progress.written_bytes);
}

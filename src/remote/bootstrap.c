#include "remote/bootstrap.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "remote/recorder_file.h"

#include <errno.h>
#include <sys/wait.h>

__asm__(".pushsection .rodata\n"
        "bootstrap_script: .incbin \"" BOOTSTRAP_FILE "\"\n"
        ".byte 0\n"
        ".popsection");
__attribute__((visibility("hidden"))) extern const char bootstrap_script[];

/* The copy shows no progress, since ssh takes all of it at once. A login has no limit. */
#define COPY_PATIENCE_NS (600 * SECOND_NS)

enum { SSH_FAILED = 255, NOT_FOUND = 127, MAX_QUOTED_BYTES = 200 };

struct bootstrap {
    struct ssh *ssh;
    struct recorder_file file;
    struct buffer unfit_places;
    char last_words[MAX_QUOTED_BYTES]; /* Of the login shell. */
    bool is_done;
};

static void free_bootstrap(struct bootstrap *bootstrap) {
    recorder_file_free(&bootstrap->file);
    buffer_free(&bootstrap->unfit_places);
}

/* What follows `start` in the line, or NULL. */
static const char *after(const char *line, const char *start) {
    return strncmp(line, start, strlen(start)) ? NULL : line + strlen(start);
}

static struct error *offer_recorder(struct bootstrap *bootstrap, const char *cpu) {
    struct recorder_file *file = &bootstrap->file;
    TRY(recorder_file_find(cpu, file));
    size_t line_count = 0;
    for (size_t i = 0; i < file->bytes.size; i++) line_count += file->bytes.data[i] == '\n';
    AUTO_FREE char *offer = memory_format("%s %zu\n", file->checksum, line_count);
    link_put_raw(&bootstrap->ssh->link, offer, strlen(offer));
    return NULL;
}

static struct error *hear(struct bootstrap *bootstrap, const char *said) {
    struct recorder_file *file = &bootstrap->file;
    struct buffer *unfit = &bootstrap->unfit_places;
    const char *rest = after(said, "cpu ");
    if (!file->path) return rest ? offer_recorder(bootstrap, rest) : NULL;
    if (!strcmp(said, "send"))
        link_put_raw(&bootstrap->ssh->link, file->bytes.data, file->bytes.size);
    if ((rest = after(said, "unfit "))) buffer_printf(unfit, "%s%s", unfit->size ? ", " : "", rest);
    if (!strcmp(said, "homeless"))
        return error_advise(
            error_new("it has no place for the recorder (%s)", buffer_string(unfit)),
            "have its login set TMPDIR to a folder that programs may run from, or "
            "put %s on its PATH as dwell-recorder",
            file->path);
    if (!strcmp(said, "unusable"))
        return error_advise(error_new("the copy of %s does not run there", file->path),
                            "check that it is a recorder for that CPU, and that the device runs "
                            "64-bit Linux programs");
    bootstrap->is_done = !strcmp(said, PROTOCOL_GREETING);
    if (!bootstrap->is_done && after(said, "relay "))
        return error_new("%s is of another version of dwell; build or install it again",
                         file->path);
    return NULL;
}

static struct error *explain_end(struct bootstrap *bootstrap) {
    struct ssh *ssh = bootstrap->ssh;
    ssh_close(ssh, ssh->link.state != LINK_CLOSED);
    if (bootstrap->file.path)
        return error_new("the connection ended before the recorder had started");
    int status = !ssh->pid && WIFEXITED(ssh->wait_status) ? WEXITSTATUS(ssh->wait_status) : 0;
    if (status == SSH_FAILED) return error_new("ssh could not log in; check that ssh alone can");
    if (status == NOT_FOUND)
        return error_new("ssh was not found here, or sh there; --ssh names another ssh");
    struct error *error = error_new("the login did not run sh");
    if (*bootstrap->last_words) error = error_advise(error, "it said: %s", bootstrap->last_words);
    return error_advise(error, "dwell needs an account that may run commands");
}

static struct error *converse(struct bootstrap *bootstrap, int cancel) {
    struct link *link = &bootstrap->ssh->link;
    link_put_raw(link, bootstrap_script, strlen(bootstrap_script));
    while (!bootstrap->is_done) {
        const char *line = link_take_line(link), *said = line ? after(line, PROTOCOL_MARK) : NULL;
        if (said) TRY(hear(bootstrap, said));
        else if (line && *line)
            snprintf(bootstrap->last_words, sizeof bootstrap->last_words, "%s", line);
        if (line) continue;
        if (bootstrap->file.path && clock_now_ns() - link->heard_ns > COPY_PATIENCE_NS)
            link->state = LINK_SILENT;
        if (link->state != LINK_SOUND) return explain_end(bootstrap);
        struct pollfd watched[1 + LINK_WATCHED] = {{cancel, POLLIN}};
        if (poll(watched, ARRAY_LENGTH(watched), link_watch(link, watched + 1)) > 0 &&
            watched[0].revents)
            return error_from_errno(EINTR, "cannot connect");
        link_exchange(link);
    }
    return NULL;
}

struct error *bootstrap_run(struct ssh *ssh, int cancel) {
    CLEANUP(free_bootstrap) struct bootstrap bootstrap = {ssh};
    struct error *error = converse(&bootstrap, cancel);
    if (error) ssh_close(ssh, error->code == EINTR);
    return error;
}

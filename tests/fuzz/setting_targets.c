/* What steers dwell: saved settings, command lines, and requests to a recorder. They are parsed,
 * and never carried out. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "fuzz/target.h"
#include "query/selector_options.h"
#include "record/control.h"

#include <signal.h>

enum { MOST_WORDS = 12 };

static const struct command *const commands[] = {
    &record_command, &report_command,
    &source_command, &advise_command,
    &view_command,   &info_command,
    &ctl_command,    &top_command,
    &stacks_command, &diff_command,
    &merge_command,  &export_command,
    &doctor_command, NULL,
};

static struct error *parse_all(struct arguments *arguments, char *const *words,
                               struct config_file *config) {
    TRY(arguments_parse(arguments, words));
    TRY(config_file_load(config));
    TRY(config_apply(config, commands, arguments));
    if (arguments->command != &report_command) return NULL;
    struct options options = arguments_options(arguments);
    free(selector_describe(&options));
    struct error *error = selector_parse(&(struct selector){0}, &options);
    return error ? config_blame(arguments, error) : NULL;
}

/* A byte that chooses the command, a line of its arguments, and then the settings. */
static bool run_settings(const uint8_t *bytes, size_t size) {
    struct cursor input = cursor_over(bytes, size);
    CLEANUP(arguments_free)
    struct arguments arguments = {commands[cursor_u8(&input) % (ARRAY_LENGTH(commands) - 1)]};
    AUTO_FREE char *line = fuzz_text(fuzz_take_part(&input, "\n"));
    char *words[MOST_WORDS + 1] = {0}, *rest = line;
    for (size_t i = 0; i < MOST_WORDS; i++) words[i] = strsep(&rest, " ");
    CLEANUP(fuzz_file_close) struct fuzz_file file = fuzz_file_new(input.next, cursor_left(&input));
    CLEANUP(config_file_free) struct config_file config = {0};
    setenv("DWELL_CONFIG", file.path, true);
    struct error *error = parse_all(&arguments, words, &config);
    setenv("DWELL_CONFIG", "", true);
    bool is_taken = !error;
    error_free(error);
    return is_taken;
}

static void seed_settings(struct fuzz_seeds *seeds) {
    fuzz_add_text(seeds, "\1--by=function --from 1.5s --to 25% --no-tree -- profile\n"
                         "\xef\xbb\xbf# mine\nhide_system\r\n[report]\nlimit: 5 ; few\n"
                         "focus = “a b”\ntree = yes\nstate = 'all'\n");
    static const char record[] = "\0-qF99 -e page-faults:5 ./program -x\n[record]\nno-sources\n";
    seeds->add(seeds, record, sizeof record - 1);
}

const struct fuzz_target settings_target = {"settings", run_settings, seed_settings};

/* One datagram, to a socket that this process listens on. */
static bool run_control(const uint8_t *bytes, size_t size) {
    static int listener = -1;
    static struct control_peer own = {.size = sizeof own.address};
    if (listener < 0) {
        signal(SIGIO, SIG_IGN);
        FUZZ_REQUIRE(!control_listen(getuid(), &listener));
        FUZZ_REQUIRE(!getsockname(listener, (struct sockaddr *)&own.address, &own.size));
    }
    AUTO_CLOSE int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sendto(sender, bytes, size, 0, (struct sockaddr *)&own.address, own.size) < 0) return false;
    struct control_request request;
    struct control_peer peer;
    if (!control_take(listener, getuid(), &request, &peer)) return false;
    FUZZ_REQUIRE(request.verb < CONTROL_VERB_COUNT);
    FUZZ_REQUIRE(strlen(request.text) <= CONTROL_MAX_TEXT_BYTES);
    return true;
}

static void seed_control(struct fuzz_seeds *seeds) {
    static const char mark[] = "\1\5\x64\0\0\0warm";
    seeds->add(seeds, mark, sizeof mark);
}

const struct fuzz_target control_target = {"control", run_control, seed_control};

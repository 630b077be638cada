/* The static recorder: dwell's recording code, without debug information or views. */
#include "base/cleanup.h"
#include "cli/command_help.h"
#include "cli/command_line.h"
#include "cli/record_plan.h"
#include "remote/recorder_file.h"
#include "remote/relay.h"

#include <string.h>

static int record(const struct arguments *arguments, const struct session_relay *relay) {
    CLEANUP(record_plan_free) struct record_plan plan = {0};
    struct error *error = record_plan_read(arguments, &plan);
    if (error) return command_fail_usage(arguments, error);
    plan.options.relay = relay;
    /* As in "sampling is complete". Whether the file is, only the desk knows. */
    if (relay) plan.options.output = "sampling";
    struct session_result result;
    error = session_record(&plan.options, &result);
    AUTO_FREE char *path = result.path;
    bool failed = error;
    int status = recording_exit_status(error, &result);
    if (result.is_file && failed) command_warn("%s holds what was recorded until then", path);
    else if (result.is_file && !arguments_value(arguments, "quiet"))
        command_warn("wrote %s; `dwell symbolize` gives it lines where the symbols are", path);
    return status;
}

static const struct command_option output_options[] = {
    {"output", 'o', "FILE", NULL, "The profile (default profile.dwell), or - for standard output"},
    {"quiet", 'q', NULL, NULL, "Print only errors"},
    {"no-sources", 0, NULL, NULL, "Embed no machine code"},
    {0},
};

static const struct command record_command = {
    .name = "record",
    .operands = "[--] COMMAND... | -p PID",
    .summary = "Record on a device, for `dwell symbolize` to name elsewhere",
    .description = "This is the static recorder, which `dwell record --host` copies to a device "
                   "and runs. It can also be copied and run by other means. It reads symbol "
                   "tables but no debug information, and no saved settings.",
    .examples = "dwell-recorder record -o /tmp/profile.dwell ./program\n",
    .groups = (const struct command_option_group[]){{"What to record", record_plan_what_options},
                                                    {"When", record_plan_when_options},
                                                    {"Sampling", recording_options},
                                                    {"Output", output_options},
                                                    {0}},
    .max_operands = SIZE_MAX,
    .runs_program = true,
    .ignores_settings = true,
    .unlisted_option = "source-map",
};

static int run_record(char *const *words, const struct session_relay *relay) {
    CLEANUP(arguments_free) struct arguments arguments = {.command = &record_command};
    struct error *error = arguments_parse(&arguments, words);
    if (error) return command_fail_usage(&arguments, error);
    if (!arguments.wants_help) return record(&arguments, relay);
    command_print_help(&record_command);
    return EXIT_SUCCESS;
}

/* By this, the desk knows that the copy here is whole and its own. */
static struct error *print_checksum(const char *own_path) {
    CLEANUP(recorder_file_free) struct recorder_file file = {0};
    TRY(recorder_file_read(own_path, &file));
    puts(file.checksum);
    return NULL;
}

static int exit_status(struct error *error) {
    return error ? command_fail(error) : EXIT_SUCCESS;
}

int main(int count, char **words) {
    const char *verb = count > 1 ? words[1] : "";
    if (!strcmp(verb, "record")) return run_record(words + 2, NULL);
    if (!strcmp(verb, "relay")) return exit_status(relay_run(run_record));
    if (!strcmp(verb, "checksum")) return exit_status(print_checksum(words[0]));
    if (!strcmp(verb, "--version")) return puts("dwell-recorder " DWELL_VERSION) < 0;
    command_print_help(&record_command);
    return strcmp(verb, "--help") ? EXIT_USAGE : EXIT_SUCCESS;
}

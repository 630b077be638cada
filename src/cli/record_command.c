/* dwell record: profile a command or a running process. */
#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/live_view.h"
#include "cli/record_plan.h"
#include "cli/remote_recording.h"
#include "cli/summary.h"
#include "cli/symbolizing.h"
#include "cli/viewing.h"

/* Has the last word on a profile that is a file. */
static void conclude(const struct arguments *arguments, const char *path, bool failed,
                     const struct live_view *view) {
    struct error *error;
    if (failed) command_warn("%s holds what was recorded until then", path);
    else if (!arguments_value(arguments, "quiet") && (error = summary_print(path, stderr)))
        command_fail(error);
    live_view_linger(view);
}

static int record_here(const struct arguments *arguments, const struct session_options *options,
                       const struct live_view *view) {
    struct session_result result;
    struct error *error = session_record(options, &result);
    AUTO_FREE char *path = result.path;
    bool failed = error;
    int status = recording_exit_status(error, &result);
    if (result.is_file) conclude(arguments, path, failed, view);
    return status;
}

static int record_on_device(const struct arguments *arguments, const struct desk_options *options,
                            const struct live_view *view) {
    CLEANUP(desk_result_free) struct desk_result result;
    struct error *error = desk_record(options, &result);
    bool failed = error;
    if (failed) command_fail(error);
    if (result.path && !arguments_value(arguments, "quiet")) symbolizing_tell(&result.naming);
    if (result.is_file) conclude(arguments, result.path, failed, view);
    return failed ? RECORDING_FAILED : result.status;
}

static int run_record(const struct arguments *arguments) {
    CLEANUP(record_plan_free) struct record_plan plan = {0};
    CLEANUP(remote_recording_free) struct remote_recording remote = {0};
    struct error *error = record_plan_read(arguments, &plan);
    if (!error) error = remote_recording_read(&remote, arguments, &plan.options);
    if (error) return command_fail_usage(arguments, error);
    struct live_view view = {0};
    if (arguments_value(arguments, "view")) {
        int status = live_view_start(&view, arguments);
        if (status) return status == EXIT_USAGE ? status : RECORDING_FAILED;
        plan.options.created = live_view_show;
        plan.options.created_context = &view;
    }
    return remote.options.target ? record_on_device(arguments, &remote.options, &view)
                                 : record_here(arguments, &plan.options, &view);
}

static const struct command_option output_options[] = {
    {"output", 'o', "FILE", NULL,
     "The profile (default profile.dwell; an earlier one is kept as FILE.old). %p is the pid, %h "
     "the host name, and - is standard output"},
    {"quiet", 'q', NULL, NULL, "Print no summary"},
    {"view", 0, NULL, NULL, "Open the browser view at once, live, and keep it open until Ctrl-C"},
    {"no-sources", 0, NULL, NULL, "Embed no source text and no machine code"},
    {0},
};

const struct command record_command = {
    .name = "record",
    .operands = "[--] COMMAND... | -p PID",
    .summary = "Run a program and find which lines its time goes to",
    .description = "Samples every thread of the command and of all that it starts, whether running "
                   "or waiting, and prints the top lines to standard error. The program needs no "
                   "rebuild, though lines need -g. The exit status is the command's, or 125 if "
                   "dwell itself fails.",
    .examples = "dwell record ./program input.txt\n"
                "dwell record -o build.dwell make -j8\n"
                "dwell record --repeat 100 ./short-program\n"
                "dwell record --delay 30s -d 10s ./game\n"
                "dwell record --memory ./program\n"
                "dwell record -e page-faults ./program\n"
                "dwell record --count 'parse_*' --count malloc ./program\n"
                "dwell record -p 4312 -d 10s\n"
                "dwell record --host pi@board --symbols build ./program\n",
    .groups =
        (const struct command_option_group[]){{"What to record", record_plan_what_options},
                                              {"When", record_plan_when_options},
                                              {"Sampling", recording_options},
                                              {"Output", output_options},
                                              {"On another machine", remote_recording_options},
                                              {"With --view", viewing_options},
                                              {0}},
    .max_operands = SIZE_MAX,
    .runs_program = true,
    .run = run_record,
};

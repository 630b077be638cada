/* dwell record: profile a command or a running process. */
#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/live_view.h"
#include "cli/record_plan.h"
#include "cli/summary.h"
#include "cli/viewing.h"

static int run_record(const struct arguments *arguments) {
    CLEANUP(record_plan_free) struct record_plan plan = {0};
    struct session_result result;
    struct error *error = record_plan_read(arguments, &plan);
    if (error) return command_fail_usage(arguments, error);
    struct live_view view = {0};
    if (arguments_value(arguments, "view")) {
        int status = live_view_start(&view, arguments);
        if (status) return status == EXIT_USAGE ? status : RECORDING_FAILED;
        plan.options.created = live_view_show;
        plan.options.created_context = &view;
    }
    error = session_record(&plan.options, &result);
    AUTO_FREE char *path = result.path;
    bool failed = error;
    int status = recording_exit_status(error, &result);
    if (!result.is_file) return status;
    if (failed) command_warn("%s holds what was recorded until then", path);
    else if (!arguments_value(arguments, "quiet") && (error = summary_print(path, stderr)))
        command_fail(error);
    live_view_linger(&view);
    return status;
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
                "dwell record -p 4312 -d 10s\n",
    .groups = (const struct command_option_group[]){{"What to record", record_plan_what_options},
                                                    {"When", record_plan_when_options},
                                                    {"Sampling", recording_options},
                                                    {"Output", output_options},
                                                    {"With --view", viewing_options},
                                                    {0}},
    .max_operands = SIZE_MAX,
    .runs_program = true,
    .run = run_record,
};

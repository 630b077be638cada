#include "cli/record_plan.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "cli/command_line.h"
#include "cli/progress.h"
#include "query/moment.h"
#include "sampler/scope.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_REPEATS = 1000000 };

const struct command_option record_plan_what_options[] = {
    {"pid", 'p', "PID", NULL, "Attach to a running process and its descendants, until Ctrl-C"},
    {"cgroup", 0, "PATH", NULL, "Every process in a control group. Needs root"},
    {"all", 'a', NULL, NULL,
     "The whole system. Needs root. With this or --cgroup, a command only sets how long"},
    {"event", 'e', "EVENT[:PERIOD]", NULL,
     "Also sample an event, such as page-faults or cache-misses"},
    {"memory", 0, NULL, NULL, "Also sample allocations, for the heap's peak and leaks"},
    {"count", 0, "GLOB", NULL,
     "Count and time the calls of matching functions, or of MODULE:GLOB. May be repeated"},
    {"no-count", 0, NULL, NULL, "Count no calls, even in a -pg or -finstrument-functions build"},
    {"depth", 0, "N", NULL, "Keep only the innermost N frames of each stack"},
    {"callgraph", 0, "N", NULL, "The same, by OProfile's name"},
    {0},
};

const struct command_option record_plan_when_options[] = {
    {"duration", 'd', "TIME", NULL,
     "End after sampling this long, such as 10s. The program runs on"},
    {"delay", 0, "TIME", NULL, "Begin sampling after this long"},
    {"paused", 0, NULL, NULL, "Begin sampling at `dwell ctl resume`"},
    {"repeat", 0, "N", NULL, "Run the command N times, and add the runs up"},
    {"no-wait", 0, NULL, NULL, "End with the command, even if processes that it started are left"},
    {0},
};

void record_plan_free(struct record_plan *plan) {
    free(plan->cgroup);
}

static void tell(const char *text) {
    command_warn("%s", text);
}

/* What depends on the machine is then left for the recorder there to check. */
static bool is_for_device(const struct arguments *arguments) {
    return arguments_value(arguments, "host");
}

struct error *record_plan_read_time(const struct arguments *arguments, const char *name,
                                    uint64_t *time_ns) {
    const char *text = arguments_value(arguments, name);
    struct moment moment;
    if (!text) return NULL;
    struct error *error = moment_parse(text, &moment);
    bool is_time = !error && moment.kind == MOMENT_TIME && moment.value < (double)(INT64_MAX / 2);
    error_free(error);
    if (!is_time) return error_new("--%s takes a time such as 10s or 200ms, not '%s'", name, text);
    *time_ns = (uint64_t)moment.value;
    return NULL;
}

static struct error *add_counter(struct record_plan *plan, const char *text) {
    size_t count = plan->options.counter_count;
    if (count == RECORD_PLAN_MAX_COUNTERS)
        return error_new("at most %d events can be sampled", RECORD_PLAN_MAX_COUNTERS);
    struct counter *counter = &plan->counters[count];
    TRY(counter_parse(text, counter));
    for (size_t i = 0; i < count; i++)
        if (!strcmp(plan->counters[i].name, counter->name))
            return error_new("%s is given twice", counter->name);
    if (counter->has_unit_mask)
        command_warn("sampling %s, the kernel's generic event, which takes no unit mask",
                     counter->name);
    plan->options.counter_count++;
    return NULL;
}

static struct error *read_counters(const struct arguments *arguments, struct record_plan *plan) {
    size_t count;
    const char *const *values = arguments_values(arguments, "event", &count);
    plan->options.counters = plan->counters;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *list = memory_copy_string(values[i]);
        for (char *rest = list; rest;) TRY(add_counter(plan, strsep(&rest, ",")));
    }
    return NULL;
}

static struct error *read_target(const struct arguments *arguments, struct record_plan *plan) {
    struct session_options *options = &plan->options;
    size_t count;
    char *const *command = arguments_operands(arguments, &count);
    const char *cgroup = arguments_value(arguments, "cgroup");
    options->command = count ? command : NULL;
    options->whole_system = arguments_value(arguments, "all");
    options->waits_for_orphans = !arguments_value(arguments, "no-wait");
    int scopes = (options->pid != 0) + options->whole_system + (cgroup != NULL);
    if (!count && !scopes) return error_new("name a command to run, or a process with -p PID");
    if (count && options->pid) return error_new("give a command or -p PID, not both");
    if (scopes > 1) return error_new("give only one of -p, --cgroup and -a");
    if (cgroup && is_for_device(arguments)) plan->cgroup = memory_copy_string(cgroup);
    else if (cgroup) TRY(scope_find_cgroup(cgroup, &plan->cgroup));
    options->cgroup = plan->cgroup;
    return NULL;
}

static bool is_saved(const struct arguments *arguments, const char *name) {
    const struct given_option *given = arguments_given(arguments, name);
    return given && given->saved_line;
}

/* Of two options that exclude each other, the one on the command line beats a saved one. */
static bool is_overruled(const struct arguments *arguments, const char *name, const char *rival) {
    return is_saved(arguments, name) && arguments_value(arguments, rival) &&
           !is_saved(arguments, rival);
}

bool record_plan_ignores(const struct arguments *arguments, const char *name) {
    static const char *const rivals[][2] = {
        {"paused", "delay"}, {"delay", "paused"}, {"no-count", "count"}, {"depth", "callgraph"}};
    for (size_t i = 0; i < ARRAY_LENGTH(rivals); i++)
        if (!strcmp(name, rivals[i][0])) return is_overruled(arguments, name, rivals[i][1]);
    size_t count;
    arguments_operands(arguments, &count);
    return !strcmp(name, "repeat") && !count && is_saved(arguments, name);
}

static struct error *read_schedule(const struct arguments *arguments,
                                   struct session_options *options) {
    long repeat = 1;
    TRY(arguments_number(arguments, "repeat", 1, MAX_REPEATS, &repeat));
    TRY(record_plan_read_time(arguments, "duration", &options->duration_ns));
    TRY(record_plan_read_time(arguments, "delay", &options->delay_ns));
    options->paused =
        arguments_value(arguments, "paused") && !record_plan_ignores(arguments, "paused");
    if (record_plan_ignores(arguments, "delay")) options->delay_ns = 0;
    if (record_plan_ignores(arguments, "repeat")) repeat = 1;
    options->repeat = (uint32_t)repeat;
    if (arguments_value(arguments, "duration") && !options->duration_ns)
        return error_new("--duration must be more than 0");
    if (options->paused && options->delay_ns)
        return error_new("give --paused or --delay, not both");
    if (repeat > 1 && !options->command) return error_new("--repeat needs a command to run");
    struct stat input;
    if (repeat > 1 && !is_for_device(arguments) && !fstat(STDIN_FILENO, &input) &&
        S_ISFIFO(input.st_mode))
        command_warn("the input is a pipe, so what one run reads is gone for the next; a file "
                     "(< FILE) is read afresh by each");
    if (repeat > 1 && !arguments_value(arguments, "quiet") && isatty(STDERR_FILENO))
        options->progress = progress_show;
    return NULL;
}

/* Under sudo, the profile is for the user who ran it. */
static void find_owner(struct session_options *options) {
    const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
    if (geteuid() || !user || !group) return;
    options->owner.uid = (uid_t)strtoul(user, NULL, 10);
    options->owner.gid = (gid_t)strtoul(group, NULL, 10);
}

static struct error *read_counted(const struct arguments *arguments,
                                  struct session_options *options) {
    if (arguments_value(arguments, "no-count") && !record_plan_ignores(arguments, "no-count"))
        return NULL;
    options->counts_instrumented = true;
    options->counted = arguments_values(arguments, "count", &options->counted_count);
    for (size_t i = 0; i < options->counted_count; i++)
        if (!*options->counted[i]) return error_new("--count needs a function's name or a glob");
    if (options->counted_count && (options->whole_system || options->cgroup))
        return error_new("--count patches code, so it needs a command or -p, not -a or --cgroup");
    return NULL;
}

struct error *record_plan_read(const struct arguments *arguments, struct record_plan *plan) {
    struct session_options *options = &plan->options;
    long depth = RECORDING_MAX_FRAMES;
    TRY(recording_configure(arguments, options));
    TRY(read_target(arguments, plan));
    TRY(read_schedule(arguments, options));
    if (!is_for_device(arguments)) TRY(read_counters(arguments, plan));
    TRY(read_counted(arguments, options));
    TRY(arguments_number(arguments, "callgraph", 0, RECORDING_MAX_FRAMES, &depth));
    if (!record_plan_ignores(arguments, "depth"))
        TRY(arguments_number(arguments, "depth", 1, RECORDING_MAX_FRAMES, &depth));
    if (options->sampler == SESSION_SAMPLER_PTRACE && session_needs_perf(options))
        return error_new("-e, -a and --cgroup need the perf sampler");
    const char *output = arguments_value(arguments, "output");
    if (output && !*output) return error_new("-o needs a file name");
    struct stat status;
    if (arguments_value(arguments, "view") && output &&
        (!strcmp(output, "-") || (!stat(output, &status) && !S_ISREG(status.st_mode))))
        return error_new("--view follows the profile, so -o must name a regular file");
    options->output = output ? output : "profile.dwell";
    options->max_frames = (size_t)MAX(depth, 1);
    options->samples_heap = arguments_value(arguments, "memory");
    options->steerable = true;
    options->naming.embed_sources = !arguments_value(arguments, "no-sources");
    options->naming.tell = tell;
    find_owner(options);
    return NULL;
}

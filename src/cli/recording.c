#include "cli/recording.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "cli/symbolizing.h"
#include "sampler/proc.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
    DEFAULT_FREQUENCY_HZ = 1000,
    MAX_FREQUENCY_HZ = 50000,

};

const struct command_option recording_options[] = {
    {"frequency", 'F', "HZ", NULL, "Mean samples a second for each thread (default 1000)"},
    {"sampler", 0, "NAME", "auto|perf|ptrace", "auto takes perf where the host allows it"},
    {"no-kernel", 0, NULL, NULL, "Leave out kernel frames"},
    {"source-map", 0, "OLD=NEW", NULL, "Look under NEW for sources that were built under OLD"},
    SYMBOLIZING_OPTION,
    {0},
};

struct error *recording_configure(const struct arguments *arguments,
                                  struct session_options *options) {
    long pid = 0, frequency_hz = DEFAULT_FREQUENCY_HZ;
    TRY(arguments_number(arguments, "pid", 1, INT_MAX, &pid));
    TRY(arguments_number(arguments, "frequency", 1, MAX_FREQUENCY_HZ, &frequency_hz));
    *options = (struct session_options){
        .pid = (pid_t)pid,
        .sampler = arguments_choice(arguments, "sampler", SESSION_SAMPLER_AUTO),
        .frequency_hz = (uint32_t)frequency_hz,
        .frequency_is_fixed = arguments_value(arguments, "frequency"),
        .max_frames = RECORDING_MAX_FRAMES,
        .owner = {geteuid(), getegid()},
        .kernel_frames = !arguments_value(arguments, "no-kernel"),
        .waits_for_orphans = true,
        .naming.embed_sources = true,
        .warn = command_warn,
    };
    struct namer_options *naming = &options->naming;
    naming->source_maps = arguments_values(arguments, "source-map", &naming->source_map_count);
    for (size_t i = 0; i < naming->source_map_count; i++)
        if (!strchr(naming->source_maps[i], '='))
            return error_new("--source-map takes OLD=NEW, not '%s'", naming->source_maps[i]);
    naming->symbol_paths = symbolizing_paths(arguments);
    return symbol_paths_check(naming->symbol_paths);
}

int recording_exit_status(struct error *error, const struct session_result *result) {
    if (!error)
        return result->signal ? EXIT_SIGNAL_BASE + result->signal : MAX(result->exit_code, 0);
    int status = error->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    command_fail(error);
    return result->command_failed ? status : RECORDING_FAILED;
}

int recording_run_piped(const void *options, int descriptor) {
    struct session_options piped = *(const struct session_options *)options;
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", descriptor);
    piped.output = path;
    struct session_result result;
    struct error *error = session_record(&piped, &result);
    free(result.path);
    return recording_exit_status(error, &result);
}

void recording_warn_if_stopped(pid_t pid) {
    struct proc_stat stat;
    if (!proc_read_live_stat(pid, pid, &stat)) return;
    if (stat.state == 'T')
        command_warn("%d is stopped by a signal; `kill -CONT %d` lets it go on", pid, pid);
    if (stat.state == 't') command_warn("%d is held by a debugger or a tracer", pid);
}

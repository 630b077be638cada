/* One recording from start to end: the command or process, the sampler, and the file. It takes
 * over the calling process's signals, children, stdin and stdout. */
#pragma once

#include "record/control.h"
#include "record/namer/namer.h"
#include "sampler/counter.h"

enum session_sampler { SESSION_SAMPLER_AUTO, SESSION_SAMPLER_PERF, SESSION_SAMPLER_PTRACE };

/* A process that stands between the recording and a user on another machine. */
struct session_relay {
    pid_t pid;                   /* What it sends with kill goes to the whole process group. */
    struct control_peer control; /* Where it sends the requests of `dwell ctl`. */
    /* Gives the descriptor to write the profile of the process `pid` to. */
    struct error *(*open_output)(const struct session_relay *relay, pid_t pid, int *descriptor);
};

struct session_options {
    /* What to record: a command, a process, or a control group's folder or the whole system, which
     * may have a command to set how long. */
    char *const *command;
    pid_t pid;
    const char *cgroup;
    bool whole_system;
    bool waits_for_orphans; /* Goes on while anything that the command started is left. */

    enum session_sampler sampler;
    uint32_t frequency_hz;
    bool frequency_is_fixed; /* Otherwise it is raised for short runs that are repeated. */
    size_t max_frames;
    bool kernel_frames;
    const struct counter *counters;
    size_t counter_count;
    const char *const *counted; /* The globs of --count. */
    size_t counted_count;
    bool counts_instrumented; /* Even with no globs, in a program that was built for it. */
    bool samples_heap;

    bool paused;
    uint64_t delay_ns;
    uint64_t duration_ns; /* Of sampling in each run. 0 for no limit. */
    uint32_t repeat;      /* 0 is once too. */
    bool steerable;       /* By `dwell ctl`. */

    const char *output;
    const struct session_relay *relay; /* Unless NULL, `output` is only a name for messages. */
    struct {
        uid_t uid;
        gid_t gid;
    } owner; /* Of the file. May steer. */
    struct namer_options naming;

    /* Tells the user something while the recording is under way. */
    __attribute__((format(printf, 1, 2))) void (*warn)(const char *format, ...);
    /* Unless NULL, called after each run, and with zeros before any message. */
    void (*progress)(uint32_t done, uint32_t total);
    /* Unless NULL, called once the profile has its header, if it is a regular file. */
    void (*created)(void *context, const char *path);
    void *created_context;
};

static inline bool session_needs_perf(const struct session_options *options) {
    return options->counter_count || options->cgroup || options->whole_system;
}

struct session_result {
    bool command_failed;   /* The error is that the command could not be run. */
    int exit_code, signal; /* As in struct store_run_end. */
    char *path;            /* Of the profile, or NULL if there is none. The caller frees it. */
    bool is_file;
};

/* Fills in `result` after a failure too: a full disk, for one, leaves a profile. */
MUST_CHECK struct error *session_record(const struct session_options *options,
                                        struct session_result *result);

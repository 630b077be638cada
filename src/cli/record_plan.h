/* From the options of `record` to those of a session. dwell and the static recorder share it. */
#pragma once

#include "cli/recording.h"

enum { RECORD_PLAN_MAX_COUNTERS = 8 };

/* The options, with what they point to. */
struct record_plan {
    struct session_options options;
    struct counter counters[RECORD_PLAN_MAX_COUNTERS];
    char *cgroup;
};

extern const struct command_option record_plan_what_options[], record_plan_when_options[];

/* `plan` is zeroed. An error is one of usage. */
MUST_CHECK struct error *record_plan_read(const struct arguments *arguments,
                                          struct record_plan *plan);
void record_plan_free(struct record_plan *plan);

/* Whether a saved option gives way to what the command line says. */
bool record_plan_ignores(const struct arguments *arguments, const char *name);

/* Leaves `time_ns` alone if the option was not given. */
MUST_CHECK struct error *record_plan_read_time(const struct arguments *arguments, const char *name,
                                               uint64_t *time_ns);

/* A command and its options, as one table that drives both parsing and --help. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum { EXIT_USAGE = 2 };

struct command_option {
    const char *name;       /* Without dashes. NULL ends a list. */
    char letter;            /* Or 0. */
    const char *value_name; /* "FILE" in the help. NULL for a flag. */
    const char *choices;    /* "text|json|csv" if only these are allowed, or NULL. */
    const char *help;
};

struct command_option_group {
    const char *title; /* NULL ends a list. */
    const struct command_option *options;
};

/* A parsed command line. */
struct arguments;

struct command {
    const char *name;
    const char *operands; /* For the usage line: "[FILE] FUNCTION-OR-PATH". */
    const char *summary;  /* One line. */
    const char *description;
    const char *examples; /* Lines, each ending in a newline. */
    const struct command_option_group *groups;
    size_t min_operands, max_operands;
    bool runs_program; /* Options end at the first operand: the rest is a command line. */
    bool ignores_settings;
    const char *unlisted_option; /* It is accepted, but does nothing, so the help leaves it out. */
    /* Returns the exit status. */
    int (*run)(const struct arguments *arguments);
};

/* The last value given for the option called `name`, or NULL. A flag's value is "". */
const char *arguments_value(const struct arguments *arguments, const char *name);
/* Every value given for it, in order. */
const char *const *arguments_values(const struct arguments *arguments, const char *name,
                                    size_t *count);
/* The position of its value among its `choices`, or `fallback` if it was not given. */
int arguments_choice(const struct arguments *arguments, const char *name, int fallback);
/* Its value as a whole number within bounds. Leaves `number` alone if it was not given. */
MUST_CHECK struct error *arguments_number(const struct arguments *arguments, const char *name,
                                          long minimum, long maximum, long *number);
/* The operands, with a NULL after the last. */
char *const *arguments_operands(const struct arguments *arguments, size_t *count);

/* Print the error to stderr and free it. They return EXIT_FAILURE, and EXIT_USAGE after a pointer
 * to the command's --help. */
int command_fail(struct error *error);
int command_fail_usage(const struct arguments *arguments, struct error *error);
/* A line on stderr, after "dwell: ". Like errors, it is made safe for the terminal. */
__attribute__((format(printf, 1, 2))) void command_warn(const char *format, ...);

/* Parses the words after the command's name, `words` ending in NULL, and runs the command or prints
 * its help. The saved settings are checked against `commands`, which ends in NULL. Returns the
 * exit status. */
int command_run(const struct command *command, const struct command *const *commands,
                char *const *words);

/* Picks the command, and has the last word on the exit status. */
#include "cli/command_help.h"
#include "cli/command_suggestion.h"
#include "cli/commands.h"
#include "cli/completions.h"
#include "cli/manual.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int run_help(const struct arguments *arguments);
static int run_generate(const struct arguments *arguments);

static const struct command help_command = {
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "Explain a command and its options",
    .examples = "dwell help record\n",
    .max_operands = 1,
    .run = run_help,
};

static const struct command generate_command = {
    .name = "generate",
    .operands = "bash|zsh|fish|man [COMMAND]",
    .summary = "Print a shell's completion script, or a man page",
    .description = "Installing dwell puts all of these in place. This is for a dwell that was only "
                   "built, or copied by itself.",
    .examples = "source <(dwell generate bash)\n"
                "dwell generate man record | man -l -\n",
    .min_operands = 1,
    .max_operands = 2,
    .run = run_generate,
};

/* In the order of the overview. */
static const struct command *const commands[] = {
    &record_command,
    &report_command,
    &source_command,
    &advise_command,
    &view_command,
    &info_command,
    &ctl_command,
    &top_command,
    &stacks_command,
    &diff_command,
    &merge_command,
    &export_command,
    &symbolize_command,
    &doctor_command,
    &generate_command,
    &help_command,
    NULL,
};

static void print_overview(FILE *out) {
    fputs("Usage: dwell COMMAND [OPTIONS]\n\n"
          "dwell shows which source lines a native program's wall-clock time went to,\n"
          "waiting included. It needs no rebuild and no root.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; commands[i]; i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  dwell record ./program input.txt\n"
          "  dwell report --tree\n"
          "  dwell source main\n\n"
          "'dwell COMMAND --help' lists a command's options. 'dwell --version' prints the\n"
          "version.\n",
          out);
}

static const struct command *find_command(const char *name) {
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(commands[i]->name, name) == 0) return commands[i];
    return NULL;
}

static int refuse_command(const char *name) {
    struct suggestion suggestion = {.typed = name};
    suggestion_consider(&suggestion, "--version");
    suggestion_consider(&suggestion, "--help");
    for (size_t i = 0; commands[i]; i++) suggestion_consider(&suggestion, commands[i]->name);
    if (suggestion.best)
        command_warn("'%s' is not a command; did you mean '%s'?", name, suggestion.best);
    else if (name[0] == '-')
        command_warn("'%s' is not a command; options come after the command", name);
    else if (strchr(name, '/'))
        command_warn("'%s' is not a command; to profile it, run 'dwell record %s'", name, name);
    else command_warn("'%s' is not a command", name);
    fputs("See 'dwell --help'.\n", stderr);
    return EXIT_USAGE;
}

static int run_help(const struct arguments *arguments) {
    size_t count;
    const char *name = arguments_operands(arguments, &count)[0];
    const struct command *command = count ? find_command(name) : NULL;
    if (count && !command) return refuse_command(name);
    if (command) command_print_help(command);
    else print_overview(stdout);
    return EXIT_SUCCESS;
}

static int run_generate(const struct arguments *arguments) {
    size_t count;
    char *const *operands = arguments_operands(arguments, &count);
    const char *what = operands[0], *name = operands[1];
    bool is_manual = strcmp(what, "man") == 0;
    if (name && !is_manual)
        return command_fail_usage(arguments, error_new("only man takes a command's name"));
    const struct command *command = name ? find_command(name) : NULL;
    if (name && !command) return refuse_command(name);
    if (command) manual_print_command(command);
    else if (is_manual) manual_print_overview(commands);
    else if (strcmp(what, "bash") == 0) completions_print_bash(commands);
    else if (strcmp(what, "zsh") == 0) completions_print_zsh(commands);
    else if (strcmp(what, "fish") == 0) completions_print_fish(commands);
    else
        return command_fail_usage(
            arguments, error_new("cannot generate '%s'; choose from bash|zsh|fish|man", what));
    return EXIT_SUCCESS;
}

static int dispatch(char *const *words) {
    const char *name = words[0];
    if (!name) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
        puts("dwell " DWELL_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) name = help_command.name;
    const struct command *command = find_command(name);
    return command ? command_run(command, commands, words + 1) : refuse_command(name);
}

/* If a standard descriptor is closed, the next file to be opened would take its number and receive
 * our messages. The stand-ins fail as closed ones do, and a program that we run does not get them.
 */
static void hold_closed_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0) return;
}

static int check_output(int status) {
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    if (status != EXIT_SUCCESS) return status;
    return command_fail(errno ? error_from_errno(errno, "cannot write the output")
                              : error_new("cannot write all of the output"));
}

int main(int count, char **words) {
    hold_closed_descriptors();
    return check_output(dispatch(count ? words + 1 : words));
}

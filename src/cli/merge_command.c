/* dwell merge: add up runs, hosts or ranks. */
#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/importing.h"
#include "cli/replacement.h"
#include "cli/text/figures.h"
#include "formats/merge.h"

#include <string.h>
#include <sys/stat.h>

static void warn(const char *text) {
    command_warn("warning: %s", text);
}

static bool find_file(const char *path, int standard, struct stat *status) {
    return !(strcmp(path, "-") ? stat(path, status) : fstat(standard, status)) &&
           S_ISREG(status->st_mode);
}

/* `dwell merge *.dwell -o all.dwell`, typed twice, would count everything twice. */
static struct error *check_apart(char *const *inputs, const char *output) {
    struct stat written, read;
    if (!find_file(output, STDOUT_FILENO, &written)) return NULL;
    for (; *inputs; inputs++)
        if (find_file(*inputs, STDIN_FILENO, &read) && read.st_dev == written.st_dev &&
            read.st_ino == written.st_ino)
            return error_new("%s is both an input and the output; leave it out, or write to "
                             "another file",
                             *inputs);
    return NULL;
}

static struct error *merge_files(char *const *inputs, struct import_options importing,
                                 const char *output, uint64_t *runs) {
    TRY(check_apart(inputs, output));
    CLEANUP(replacement_close) struct replacement file;
    TRY(replacement_open(&file, output));
    struct merge *merge = merge_new(warn);
    struct error *error = NULL;
    for (; !error && *inputs; inputs++) error = merge_add(merge, *inputs, &importing);
    if (!error) error = merge_write(merge, file.descriptor);
    *runs = merge_run_count(merge);
    merge_free(merge);
    return error ? error : replacement_commit(&file);
}

static int run_merge(const struct arguments *arguments) {
    const char *output = arguments_value(arguments, "output");
    if (!output || !*output)
        return command_fail_usage(arguments, error_new("name the result with -o FILE"));
    size_t count;
    uint64_t runs = 0;
    struct error *error = merge_files(arguments_operands(arguments, &count),
                                      importing_options(arguments), output, &runs);
    if (error) return command_fail(error);
    if (!arguments_value(arguments, "quiet"))
        command_warn("merged %s from %s into %s", figure_of(runs, "run", "runs").text,
                     figure_of(count, "file", "files").text, output);
    return EXIT_SUCCESS;
}

static const struct command_option merge_options[] = {
    {"output", 'o', "FILE", NULL, "The result, or - for standard output"},
    {"quiet", 'q', NULL, NULL, "Print only warnings and errors"},
    IMPORTING_BINARY_OPTION,
    SYMBOLIZING_OPTION,
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .operands = "FILE... -o FILE",
    .summary = "Add up the profiles of several runs, hosts or ranks",
    .description = "Every total of the result is the sum of the inputs', and each run keeps its "
                   "own threads. An earlier output is replaced only once the new one is complete.",
    .examples = "dwell merge monday.dwell tuesday.dwell -o week.dwell\n"
                "mpirun dwell record -q -o 'run.%h.%p.dwell' ./solver\n"
                "dwell merge run.*.dwell -o profile.dwell\n",
    .groups = (const struct command_option_group[]){{"Options", merge_options}, {0}},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_merge,
};

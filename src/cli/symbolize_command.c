/* dwell symbolize: name the frames of a profile that was taken from stripped binaries. */
#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/importing.h"
#include "cli/reading.h"
#include "cli/replacement.h"
#include "cli/symbolizing.h"
#include "record/output.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

struct job {
    const char *input, *output;
    struct import_options importing;
    struct symbolizer_outcome outcome;
};

static void tell(const char *text) {
    /* Here Ctrl-C ends the command, and skips nothing. */
    command_warn("%.*s", (int)strcspn(text, ";"), text);
}

static bool is_same_file(const char *input, const char *output, struct stat *status) {
    struct stat other;
    return !(strcmp(input, "-") ? stat(input, status) : fstat(STDIN_FILENO, status)) &&
           !(strcmp(output, "-") ? stat(output, &other) : fstat(STDOUT_FILENO, &other)) &&
           S_ISREG(other.st_mode) && status->st_dev == other.st_dev &&
           status->st_ino == other.st_ino;
}

static struct error *check_replaceable(const struct job *job, int input, bool is_copy) {
    pid_t recorder = output_recorder(input);
    if (is_copy || !strcmp(job->output, "-"))
        return error_new("will not write over %s, which is not a plain dwell profile; name the "
                         "result with -o FILE",
                         job->input);
    if (!recorder) return NULL;
    return error_new("process %d is still recording into %s; wait for it, or name the result with "
                     "-o FILE",
                     recorder, job->input);
}

static struct error *check_outcome(const struct job *job, bool is_in_place) {
    const struct store_summary *input = &job->outcome.input;
    if (job->outcome.failure)
        return error_new("cannot name %s, because %s; nothing was changed", job->input,
                         job->outcome.failure);
    if (input->ending == STORE_ENDING_DAMAGED && is_in_place)
        return error_new("%s is damaged (%s), and the rest of it would be lost; name the result "
                         "with -o FILE",
                         job->input, input->damage);
    if (input->ending == STORE_ENDING_CUT)
        command_warn("warning: %s is cut short; the result has its whole blocks", job->input);
    return NULL;
}

/* Only root can give a file away, and nobody else needs to. */
static struct error *keep_rights(int descriptor, const struct stat *earlier) {
    if ((!geteuid() && fchown(descriptor, earlier->st_uid, earlier->st_gid)) ||
        fchmod(descriptor, earlier->st_mode & ACCESSPERMS))
        return error_from_errno(errno, "cannot give the result the rights of the profile");
    return NULL;
}

static struct error *symbolize(struct job *job) {
    AUTO_CLOSE int input = -1;
    bool is_copy;
    struct stat earlier;
    TRY(import_open_unnamed(job->input, &job->importing, &input, &is_copy));
    bool is_in_place = is_same_file(job->input, job->output, &earlier);
    if (is_in_place) TRY(check_replaceable(job, input, is_copy));
    CLEANUP(replacement_close) struct replacement file;
    TRY(replacement_open(&file, job->output));
    TRY(error_wrap(symbolizer_run(input, file.descriptor, &job->importing.naming, &job->outcome),
                   "cannot name %s", job->input));
    TRY(check_outcome(job, is_in_place));
    if (is_in_place) TRY(keep_rights(file.descriptor, &earlier));
    return replacement_commit(&file);
}

static struct error *read_job(const struct arguments *arguments, struct job *job) {
    size_t count;
    char *const *operands = arguments_operands(arguments, &count);
    job->input = count ? operands[0] : READING_DEFAULT_PATH;
    job->output = arguments_value(arguments, "output");
    struct stat status;
    if (!job->output &&
        (!strcmp(job->input, "-") || (!stat(job->input, &status) && S_ISFIFO(status.st_mode))))
        return error_new("the profile comes from a pipe, so name the result with -o FILE");
    if (!job->output) job->output = job->input;
    if (!*job->output) return error_new("-o needs a file name");
    struct sources sources = {0};
    TRY(reading_parse_source_maps(&sources, arguments));
    job->importing = importing_options(arguments);
    job->importing.names_anew = true;
    job->importing.naming.embed_sources = !arguments_value(arguments, "no-sources");
    job->importing.naming.tell = tell;
    return NULL;
}

static int run_symbolize(const struct arguments *arguments) {
    struct job job = {0};
    struct error *error = read_job(arguments, &job);
    if (error) return command_fail_usage(arguments, error);
    error = symbolize(&job);
    if (!error && !arguments_value(arguments, "quiet")) symbolizing_tell_gains(&job.outcome);
    if (!error) symbolizing_tell(&job.outcome);
    bool has_gained = false;
    VECTOR_FOR_EACH (image, &job.outcome.images) has_gained |= image->has_gained;
    if (!error && !arguments_value(arguments, "quiet"))
        command_warn("wrote %s%s", strcmp(job.output, "-") ? job.output : "the profile",
                     has_gained ? "" : ", with no new names");
    symbolizer_outcome_free(&job.outcome);
    return error ? command_fail(error) : EXIT_SUCCESS;
}

static const struct command_option symbolize_options[] = {
    SYMBOLIZING_OPTION,
    {"output", 'o', "FILE", NULL, "The result, or - for standard output (default: FILE itself)"},
    {"source-map", 0, "OLD=NEW", NULL, "Look under NEW for sources that were built under OLD"},
    {"no-sources", 0, NULL, NULL, "Add no source text and no machine code"},
    {"quiet", 'q', NULL, NULL, "Print only what is missing, and errors"},
    IMPORTING_BINARY_OPTION,
    {0},
};

const struct command symbolize_command = {
    .name = "symbolize",
    .operands = "[FILE] --symbols DIR [-o FILE]",
    .summary = "Name the frames of a profile taken from stripped binaries",
    .description =
        "Finds unstripped binaries and debug files by build id, under any name, and adds "
        "their functions, lines and sources to the profile. A wrong build is never used, "
        "and what is missing is listed. The profile is replaced only once the result is "
        "complete.",
    .examples = "dwell symbolize board.dwell --symbols build\n"
                "dwell symbolize board.dwell --symbols build --symbols sysroot -o named.dwell\n"
                "dwell symbolize perf.data --symbols sysroot -o profile.dwell\n",
    .groups = (const struct command_option_group[]){{"Options", symbolize_options}, {0}},
    .max_operands = 1,
    .run = run_symbolize,
};

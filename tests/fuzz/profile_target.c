/* The profile reader, and every command that reads what it loads. An input is a byte that chooses
 * the command, and then a profile in plain blocks. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "formats/merge.h"
#include "fuzz/target.h"
#include "profile/profile.h"
#include "serve/viewer.h"

#include <glob.h>

enum { MOST_WORDS = 16 };

/* `@` is the input, and `+` another profile. Add to the end: kept inputs choose by place. */
static const char *const command_lines[] = {
    "report @",
    "report @ --by function --sort self --format json --state all",
    "report @ --by file --format csv --from 10% --to 90%",
    "report @ --by module --hide-system --state running",
    "report @ --by thread --from warm",
    "report @ --by process --format json",
    "report @ --by wait --state blocked",
    "report @ --by region",
    "report @ --by region --format json --from 30% --region *",
    "report @ --by call",
    "report @ --by call --format json --focus main --to 70%",
    "report @ --tree",
    "report @ --tree --recursion all --format json",
    "report @ --inverted --by function --ignore malloc",
    "report @ --callers *",
    "report @ --callees main --format quickfix",
    "report @ --metric alloc-bytes",
    "report @ --metric live-bytes --to 60%",
    "report @ --metric peak-bytes --tree",
    "report @ --metric io-bytes",
    "source @ *",
    "source @ *.c --full",
    "source @ * --asm",
    "advise @",
    "advise @ --format json --state all",
    "info @",
    "info @ --format json",
    "export @ --format folded",
    "export @ --format pprof",
    "export @ --format firefox",
    "export @ --format speedscope",
    "export @ --format trace",
    "export @ --format callgrind",
    "export @ --format dot",
    "export @ --format svg",
    "export @ --format html",
    "export @ --format firefox --metric alloc-bytes",
    "diff @ @",
    "diff + @",
    "diff @ + --by function --format json",
    "diff @ + --by call",
    "diff @ @ --by region --format csv",
    "merge",
    "api threads timeline?steps=9&lanes=t0,p0 stack?lane=t0&at=50%25",
    "api tracks?steps=9 tracks?steps=5&from=40%25&to=60%25",
    "api summary waits calls function?function=0 flame",
    "api source?function=0 assembly?function=0 advice",
    "api diff diff-flame",
};

static enum store_ending ending_of(const char *path) {
    CLEANUP(profile_cleanup) struct profile *profile = NULL;
    struct error *error = profile_load(path, &profile);
    error_free(error);
    return profile ? profile->summary.ending : STORE_ENDING_DAMAGED;
}

static void run_command_line(const char *line, char *input, char *other) {
    static const struct command *const commands[] = {&report_command,
                                                     &source_command,
                                                     &advise_command,
                                                     &info_command,
                                                     &export_command,
                                                     &diff_command,
                                                     NULL};
    AUTO_FREE char *copy = memory_copy_string(line);
    char *words[MOST_WORDS] = {0}, *rest = copy;
    for (size_t i = 0; rest; i++) {
        char *word = strsep(&rest, " ");
        words[i] = *word == '@' ? input : *word == '+' ? other : word;
    }
    const struct command *const *command = commands;
    while (strcmp((*command)->name, words[0]) != 0) command++;
    command_run(*command, commands, words + 1);
}

static void ignore_warning(__attribute__((unused)) const char *text) {
}

/* Not the command, which cancels a thread: AddressSanitizer takes that for an overflow. */
static void merge_and_check(const char *input, const char *other) {
    CLEANUP(fuzz_file_close) struct fuzz_file result = fuzz_file_new("", 0);
    struct merge *merge = merge_new(ignore_warning);
    struct error *error = merge_add(merge, other, &(struct import_options){0});
    for (int i = 0; i < 2 && !error; i++)
        error = merge_add(merge, input, &(struct import_options){0});
    if (!error) error = merge_write(merge, result.descriptor);
    if (!error) FUZZ_REQUIRE(ending_of(result.path) <= STORE_ENDING_UNFINISHED);
    error_free(error);
    merge_free(merge);
}

static void ask_routes(const char *requests, const char *input, const char *other) {
    CLEANUP(viewer_close) struct viewer viewer = {0};
    struct error *error = viewer_open(&viewer, DIFF_AFTER, input);
    if (!error && strstr(requests, "diff")) error = viewer_open(&viewer, DIFF_BEFORE, other);
    for (struct cursor rest = cursor_over(requests, strlen(requests));
         !error && cursor_left(&rest);)
        fuzz_ask(&viewer, fuzz_take_part(&rest, " "));
    error_free(error);
}

/* Whether a command has an answer depends on the profile, so the seeds are checked as they are
 * made. */
static bool run(const uint8_t *bytes, size_t size) {
    static struct fuzz_file other;
    if (!*other.path) other = fuzz_profile_new(0);
    struct cursor input = cursor_over(bytes, size);
    const char *line = command_lines[cursor_u8(&input) % ARRAY_LENGTH(command_lines)];
    CLEANUP(fuzz_file_close) struct fuzz_file file = fuzz_profile_pack(input);
    if (!strcmp(line, "merge")) merge_and_check(file.path, other.path);
    else if (!strncmp(line, "api ", 4)) ask_routes(line + 4, file.path, other.path);
    else run_command_line(line, file.path, other.path);
    return true;
}

/* With every `step`th command. */
static void add_profile(struct fuzz_seeds *seeds, const char *path, size_t first, size_t step) {
    CLEANUP(buffer_free) struct buffer plain = {0};
    buffer_put_u8(&plain, 0);
    fuzz_profile_unpack(path, &plain);
    CLEANUP(fuzz_file_close)
    struct fuzz_file packed = fuzz_profile_pack(cursor_over(plain.data + 1, plain.size - 1));
    FUZZ_REQUIRE(ending_of(packed.path) == STORE_ENDING_FINISHED);
    for (size_t command = first; command < ARRAY_LENGTH(command_lines); command += step) {
        plain.data[0] = (uint8_t)command;
        seeds->add(seeds, plain.data, plain.size);
    }
}

/* DWELL_FUZZER_RECORDINGS is a glob for more profiles. */
static void seed(struct fuzz_seeds *seeds) {
    const char *recordings = getenv("DWELL_FUZZER_RECORDINGS");
    for (size_t i = 0; i < FUZZ_PROFILE_COUNT; i++) {
        CLEANUP(fuzz_file_close) struct fuzz_file file = fuzz_profile_new(i);
        add_profile(seeds, file.path, recordings ? 0 : i, recordings ? 1 : FUZZ_PROFILE_COUNT);
    }
    CLEANUP(globfree) glob_t paths = {0};
    if (recordings) glob(recordings, 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) add_profile(seeds, paths.gl_pathv[i], i % 3, 3);
    add_profile(seeds, FIXTURES "/version-1-records.dwell", 0, recordings ? 1 : 8);
    CLEANUP(buffer_free) struct buffer whole = {0};
    buffer_put_u8(&whole, 0);
    FUZZ_REQUIRE(!file_read(FIXTURES "/version-1.dwell", SIZE_MAX, &whole));
    seeds->add(seeds, whole.data, whole.size);
}

const struct fuzz_target profile_target = {"profile", run, seed, .has_varints = true};

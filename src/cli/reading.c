#include "cli/reading.h"

#include "base/cleanup.h"
#include "cli/command_line.h"
#include "cli/importing.h"
#include "cli/text/caveats.h"
#include "query/imported.h"
#include "query/selector_options.h"

#include <errno.h>
#include <string.h>

const struct command_option reading_options[] = {
    {"from", 0, "TIME", NULL, "Start here: 1.5, 1.5s, 200ms, 25% or a mark"},
    {"to", 0, "TIME", NULL, "Stop here"},
    {"thread", 0, "NAME", NULL, "Only threads with this name, glob or id"},
    {"process", 0, "NAME", NULL, "Only processes with this name, glob or id"},
    {"focus", 0, "FUNCTION", NULL, "Only stacks that hold this function (a name or a glob)"},
    {"ignore", 0, "FUNCTION", NULL, "Leave out stacks that hold this function"},
    {"state", 0, "STATE", SELECTION_STATE_NAMES, "Which time counts; active is all but idle"},
    {"region", 0, "NAME", NULL, "Only time in this region or mark of dwell.h (a name or a glob)"},
    {"metric", 0, "NAME", NULL,
     "time (the default), alloc-bytes, live-bytes, peak-bytes, io-bytes, or an event"},
    {"hide-system", 0, NULL, NULL, "Charge system libraries and the kernel to their callers"},
    {"source-map", 0, "OLD=NEW", NULL, "Look in NEW for sources under OLD that the profile lacks"},
    IMPORTING_BINARY_OPTION,
    SYMBOLIZING_OPTION,
    {0},
};

static struct error *parse_options(struct reading *reading, const struct arguments *arguments) {
    struct options options = arguments_options(arguments);
    TRY(selector_parse(&reading->selector, &options));
    reading->selected = selector_describe(&options);
    reading->importing = importing_options(arguments);
    return reading_parse_source_maps(&reading->sources, arguments);
}

struct error *reading_parse_source_maps(struct sources *sources,
                                        const struct arguments *arguments) {
    sources->maps = arguments_values(arguments, "source-map", &sources->map_count);
    for (size_t i = 0; i < sources->map_count; i++)
        if (*sources->maps[i] == '=' || !strchr(sources->maps[i], '='))
            return error_new("--source-map takes OLD=NEW, not '%s'", sources->maps[i]);
    return NULL;
}

struct error *reading_load(struct reading *reading, const char *path) {
    struct error *error = import_load(path, &reading->importing, &reading->profile);
    if (error && error->code == ENOENT)
        return error_advise(error, "name a profile, or make one with `dwell record COMMAND`");
    if (error) return error;
    reading->sources.profile = reading->profile;
    reading->selection = selection_new(reading->profile, &reading->selector);
    reading->weights = weights_new(&reading->selection);
    return NULL;
}

static struct error *check_rows(const struct reading *reading, const struct arguments *arguments,
                                const char *path) {
    const char *by = arguments_value(arguments, "by");
    int grouping = by ? options_find_choice(GROUPING_NAMES, by) : -1;
    if (grouping < 0) return NULL;
    return error_wrap(imported_check_grouping(&reading->selection, grouping), "%s", path);
}

int reading_open(struct reading *reading, const struct arguments *arguments, const char *path) {
    if (!path) path = READING_DEFAULT_PATH;
    struct error *error = parse_options(reading, arguments);
    if (error) return command_fail_usage(arguments, error);
    error = reading_load(reading, path);
    if (!error) error = selector_check_available(reading->profile, &reading->selector, path);
    if (!error) error = check_rows(reading, arguments, path);
    if (error) return command_fail(error);
    error = selector_check_moments(reading->profile, &reading->selector, "--");
    if (error) return command_fail_usage(arguments, error);
    AUTO_FREE char *caveat = caveats_of_file(reading->profile);
    if (caveat) command_warn("warning: %s is %s", path, caveat);
    /* Text for people has them in its heading. Data has no place for what was skipped. */
    const char *format = arguments_value(arguments, "format");
    if (imported_format(reading->profile) && format && strcmp(format, "text") != 0)
        VECTOR_FOR_EACH (note, &reading->profile->notes) command_warn("%s: %s", path, *note);
    return EXIT_SUCCESS;
}

bool reading_warn_if_empty(const struct reading *reading) {
    if (reading->weights.whole.total_ns) return false;
    struct error *reason = selection_explain_empty(&reading->selection, &reading->selector);
    command_warn("%s", reason->message);
    error_free(reason);
    return true;
}

void reading_close(struct reading *reading) {
    sources_free(&reading->sources);
    weights_free(&reading->weights);
    selection_free(&reading->selection);
    free(reading->selected);
    profile_free(reading->profile);
}

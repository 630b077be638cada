#include "cli/remote_recording.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cli/command_line.h"
#include "cli/record_plan.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PATIENCE_NS (30 * SECOND_NS)

const struct command_option remote_recording_options[] = {
    {"host", 0, "SSH-TARGET", NULL,
     "Record over ssh on a device, such as pi@board, and name the frames here. The command, -p and "
     "--cgroup are the device's"},
    {"ssh", 0, "COMMAND", NULL, "Log in with this in place of ssh, such as 'ssh -p 2222 -i key'"},
    {"ssh-timeout", 0, "TIME", NULL,
     "Give up a connection that has been silent this long (default 30s)"},
    {0},
};

/* Any other goes to the device, whose recorder refuses by name one that it lacks. */
static bool is_for_desk(const char *name) {
    static const char *const names[] = {"host", "ssh",     "ssh-timeout", "output",    "view",
                                        "port", "no-open", "symbols",     "source-map"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (!strcmp(names[i], name)) return true;
    return false;
}

static void gather_words(struct remote_recording *recording, const struct arguments *arguments) {
    VECTOR_FOR_EACH (given, &arguments->given) {
        const char *name = given->option->name;
        if (is_for_desk(name) || record_plan_ignores(arguments, name)) continue;
        VECTOR_FOR_EACH (value, &given->values)
            VECTOR_PUSH(&recording->words, command_option_takes_value(given->option)
                                               ? memory_format("--%s=%s", name, *value)
                                               : memory_format("--%s", name));
    }
    VECTOR_PUSH(&recording->words, memory_copy_string("--"));
    size_t count;
    for (char *const *word = arguments_operands(arguments, &count); *word; word++)
        VECTOR_PUSH(&recording->words, memory_copy_string(*word));
    VECTOR_PUSH(&recording->words, NULL);
}

/* Saved, they are there for whenever --host is given. */
static struct error *refuse_without_host(const struct arguments *arguments) {
    for (const struct command_option *option = remote_recording_options; option->name; option++)
        if (arguments_value(arguments, option->name) &&
            !arguments_given(arguments, option->name)->saved_line)
            return error_new("--%s has no use without --host", option->name);
    return NULL;
}

struct error *remote_recording_read(struct remote_recording *recording,
                                    const struct arguments *arguments,
                                    const struct session_options *session) {
    struct desk_options *options = &recording->options;
    *options =
        (struct desk_options){arguments_value(arguments, "host"), arguments_value(arguments, "ssh"),
                              DEFAULT_PATIENCE_NS, .session = session};
    if (!options->target) return refuse_without_host(arguments);
    if (!*options->target || *options->target == '-')
        return error_new("--host takes a machine such as pi@board, not '%s'; ssh's options go in "
                         "--ssh 'ssh OPTIONS'",
                         options->target);
    if (options->ssh_command && !*options->ssh_command) return error_new("--ssh needs a command");
    TRY(record_plan_read_time(arguments, "ssh-timeout", &options->patience_ns));
    if (options->patience_ns < SECOND_NS) return error_new("--ssh-timeout must be 1s or more");
    struct stat input;
    if (session->repeat > 1 && !fstat(STDIN_FILENO, &input) && S_ISREG(input.st_mode) &&
        input.st_size)
        return error_new("with --host, --repeat cannot give each run the input file afresh; put "
                         "the file on the device, and record sh -c 'exec COMMAND < FILE'");
    gather_words(recording, arguments);
    options->words = recording->words.items;
    return NULL;
}

void remote_recording_free(struct remote_recording *recording) {
    VECTOR_FOR_EACH (word, &recording->words) free(*word);
    VECTOR_FREE(&recording->words);
}

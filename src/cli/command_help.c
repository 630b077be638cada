#include "cli/command_help.h"

#include <stdio.h>
#include <string.h>

enum { HELP_COLUMNS = 80, OPTION_COLUMNS = 26 };

void command_print_wrapped(const char *text, size_t column) {
    size_t indent = column;
    for (size_t spaces = 0; *text; spaces = strspn(text, " "), text += spaces) {
        size_t size = strcspn(text, " \n");
        if (*text == '\n' || (column > indent && column + spaces + size > HELP_COLUMNS)) {
            text += *text == '\n';
            if (*text) printf("\n%*s", (int)indent, "");
            column = indent;
            spaces = 0;
        }
        printf("%*s%.*s", (int)spaces, "", (int)size, text);
        column += spaces + size;
        text += size;
    }
    putchar('\n');
}

static void print_option(const struct command_option *option) {
    const char *value = option->choices ? option->choices : option->value_name;
    int used = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    used += printf("--%s%s%s", option->name, value ? " " : "", value ? value : "");
    if (used + 2 > OPTION_COLUMNS) printf("\n%*s", OPTION_COLUMNS, "");
    else printf("%*s", OPTION_COLUMNS - used, "");
    command_print_wrapped(option->help, OPTION_COLUMNS);
}

static void print_examples(const char *lines) {
    puts("\nExamples:");
    while (*lines) {
        int size = (int)strcspn(lines, "\n");
        printf("%s%.*s\n", size ? "  " : "", size, lines);
        lines += size + (lines[size] == '\n');
    }
}

void command_print_help(const struct command *command) {
    const char *operands = command->operands ? command->operands : "";
    printf("Usage: dwell %s%s%s%s\n\n", command->name, command->groups ? " [OPTIONS]" : "",
           *operands ? " " : "", operands);
    command_print_wrapped(command->description ? command->description : command->summary, 0);
    for (const struct command_option_group *group = command->groups; group && group->title;
         group++) {
        printf("\n%s:\n", group->title);
        for (const struct command_option *option = group->options; option->name; option++)
            if (!command->unlisted_option || strcmp(option->name, command->unlisted_option) != 0)
                print_option(option);
    }
    if (command->groups && !command->ignores_settings) {
        putchar('\n');
        command_print_wrapped("Defaults for options can be saved in ~/.config/dwell/config. "
                              "--no-NAME undoes one, and --no-config ignores them all.",
                              0);
    }
    if (command->examples) print_examples(command->examples);
}

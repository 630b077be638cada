#include "cli/manual.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <ctype.h>
#include <string.h>

/* Options and examples must paste into a shell, so roff may not make their marks typographic. */
static void put_text(const char *text) {
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n')) fputs("\\&", stdout);
        switch (*at) {
        case '-': fputs("\\-", stdout); break;
        case '\\': fputs("\\e", stdout); break;
        case '\'': fputs("\\(aq", stdout); break;
        case '"': fputs("\\(dq", stdout); break;
        case '`': fputs("\\(ga", stdout); break;
        case '~': fputs("\\(ti", stdout); break;
        case '^': fputs("\\(ha", stdout); break;
        case '|': fputs("|\\:", stdout); break;
        default: putchar(*at);
        }
    }
}

/* A line that is indented is an item of a list, which keeps its columns. */
static void put_paragraphs(const char *text) {
    while (*text) {
        int size = (int)strcspn(text, "\n");
        AUTO_FREE char *line = memory_format("%.*s", size, text);
        bool is_laid_out = *line == ' ' || strstr(line, "  ");
        if (is_laid_out) puts(".nf");
        put_text(line);
        puts(size ? "" : ".sp");
        if (is_laid_out) puts(".fi");
        text += size + (text[size] == '\n');
        if (size && !is_laid_out && *text && *text != '\n') puts(".br");
    }
}

static void put_title(const char *page, const char *summary) {
    fputs(".TH ", stdout);
    for (const char *at = page; *at; at++) putchar(toupper(*at));
    puts(" 1 \"\" \"dwell " DWELL_VERSION "\" \"dwell manual\"\n.nh\n.ad l\n.SH NAME");
    put_text(page);
    printf(" \\- %c", tolower(*summary));
    put_text(summary + 1);
    puts("\n.SH SYNOPSIS");
}

static void put_option(const struct command_option *option) {
    const char *value = option->choices ? option->choices : option->value_name;
    puts(".TP");
    if (option->letter) printf("\\fB\\-%c\\fR, ", option->letter);
    fputs("\\fB\\-\\-", stdout);
    put_text(option->name);
    fputs("\\fR", stdout);
    if (value) {
        fputs(option->choices ? " \\fB" : " \\fI", stdout);
        put_text(value);
        fputs("\\fR", stdout);
    }
    putchar('\n');
    put_paragraphs(option->help);
}

static void put_examples(const char *lines) {
    puts(".SH EXAMPLES\n.nf");
    put_text(lines);
    puts(".fi");
}

void manual_print_command(const struct command *command) {
    AUTO_FREE char *page = memory_format("dwell-%s", command->name);
    put_title(page, command->summary);
    printf("\\fBdwell %s\\fR%s%s", command->name, command->groups ? " [OPTIONS]" : "",
           command->operands ? " " : "");
    put_text(command->operands ? command->operands : "");
    puts("\n.SH DESCRIPTION");
    put_paragraphs(command->description ? command->description : command->summary);
    if (command->groups) puts(".SH OPTIONS\nDefaults can be saved; see\n.BR dwell (1).");
    for (const struct command_option_group *group = command->groups; group && group->title;
         group++) {
        if (strcmp(group->title, "Options") != 0) printf(".SS %s\n", group->title);
        for (const struct command_option *option = group->options; option->name; option++)
            put_option(option);
    }
    if (command->examples) put_examples(command->examples);
    puts(".SH SEE ALSO\n.BR dwell (1)");
}

static void put_entry(const char *term, const char *text) {
    fputs(".TP\n\\fB", stdout);
    put_text(term);
    puts("\\fR");
    put_paragraphs(text);
}

void manual_print_overview(const struct command *const *commands) {
    put_title("dwell", "Show which source lines a program's wall-clock time went to");
    puts("\\fBdwell\\fR COMMAND [OPTIONS]\n.SH DESCRIPTION");
    put_paragraphs("dwell is a profiler for native Linux programs. For each source line, it gives "
                   "the share of the wall-clock time that the line was on the stack, whether "
                   "computing or waiting. It needs no rebuild and no root. Lines need -g.");
    puts(".SH COMMANDS");
    for (; *commands; commands++) {
        printf(".TP\n.BR dwell\\-%s (1)\n", (*commands)->name);
        put_paragraphs((*commands)->summary);
    }
    puts(".SH EXIT STATUS");
    put_paragraphs("0 for success, 1 for a failure, and 2 for wrong usage. dwell record passes on "
                   "its command's status, and uses 125 for a failure of its own.");
    puts(".SH ENVIRONMENT");
    put_entry("DWELL_CONFIG", "Another file of settings, or none if it is empty.");
    put_entry("DEBUGINFOD_URLS", "Servers to ask for debug information and sources.");
    put_entry("DWELL_RECORDERS", "A folder with the static recorders that --host copies.");
    put_entry("BROWSER", "What dwell view opens its page with.");
    put_entry("COLUMNS", "The width of text.");
    put_entry("NO_COLOR", "Turns colours off.");
    puts(".SH FILES");
    put_entry("profile.dwell", "The profile that is written and read unless another is named.");
    put_entry("$XDG_CONFIG_HOME/dwell/config, or ~/.config/dwell/config",
              "Defaults for options, as lines of NAME = VALUE, for all commands or under "
              "[COMMAND]. --no-NAME undoes one, and --no-config ignores them all.");
    put_examples("dwell record ./program input.txt\ndwell report --tree\ndwell source main\n");
    puts(".SH SEE ALSO");
    put_paragraphs("The full manual is in share/doc/dwell, under the prefix that dwell is in.");
}

#include "symbols/kernel_symbols.h"

#include "base/arena.h"
#include "base/memory.h"
#include "symbols/demangle.h"
#include "symbols/range_index.h"

#include <stdio.h>
#include <string.h>

/* The list has no sizes. A longer way to the next symbol is a gap, with other code in it. */
enum { FUNCTION_MAX_BYTES = 256 << 10 };

struct kernel_symbol {
    uint64_t address;
    const char *text; /* NULL for what only ends the function before it. */
};

struct kernel_symbols {
    FILE *list;         /* NULL once all is read. */
    char input[BUFSIZ]; /* For /proc, stdio would read only 1 KB at a time. */
    char *line;
    size_t line_capacity;
    VECTOR(struct kernel_symbol) symbols;
    bool in_modules; /* The kernel's own symbols come first, in order. The rest have none. */
    struct arena arena;
};

struct kernel_symbols *kernel_symbols_open(const char *path) {
    struct kernel_symbols *kernel = memory_allocate(1, sizeof *kernel);
    kernel->list = fopen(path, "re");
    if (kernel->list) setvbuf(kernel->list, kernel->input, _IOFBF, sizeof kernel->input);
    return kernel;
}

static bool marks_an_end(const char *text) {
    return !strcmp(text, "_etext") || !strcmp(text, "_einittext");
}

static void add_line(struct kernel_symbols *kernel, char *line) {
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || strlen(rest) < strlen(" t x")) return;
    char *text = rest + strlen(" t ");
    size_t length = strcspn(text, "\t\n");
    if (text[length] == '\t') kernel->in_modules = true;
    text[length] = 0;
    if (*text == '$') return; /* ARM64's modules list where code and data begin. */
    struct kernel_symbol symbol = {address};
    if (strchr("tTwW", rest[1]) && !marks_an_end(text))
        symbol.text = arena_copy(&kernel->arena, text, demangle_base_length(text));
    struct kernel_symbol *last = kernel->symbols.count ? &VECTOR_LAST(&kernel->symbols) : NULL;
    if (!last || last->address != address) VECTOR_PUSH(&kernel->symbols, symbol);
    else if (symbol.text && (!last->text || demangle_compare_aliases(symbol.text, last->text) < 0))
        *last = symbol;
}

static void read_past(struct kernel_symbols *kernel, uint64_t address) {
    while (kernel->list && (kernel->in_modules || !kernel->symbols.count ||
                            VECTOR_LAST(&kernel->symbols).address <= address)) {
        if (getline(&kernel->line, &kernel->line_capacity, kernel->list) > 0) {
            add_line(kernel, kernel->line);
            continue;
        }
        fclose(kernel->list);
        kernel->list = NULL;
        RANGE_SORT(&kernel->symbols);
    }
}

bool kernel_symbols_are_visible(struct kernel_symbols *kernel) {
    read_past(kernel, 0);
    return kernel->symbols.count;
}

void kernel_symbols_find(struct kernel_symbols *kernel, uint64_t address, symbols_frames *frames) {
    frames->count = 0;
    read_past(kernel, address);
    size_t before = RANGE_COUNT_UP_TO(&kernel->symbols, address);
    if (!before || before == kernel->symbols.count) return;
    const struct kernel_symbol *symbol = &kernel->symbols.items[before - 1];
    if (!symbol->text || address - symbol->address >= FUNCTION_MAX_BYTES) return;
    VECTOR_PUSH(frames,
                symbols_frame_named(symbol->text, demangle_symbol(&kernel->arena, symbol->text)));
}

void kernel_symbols_close(struct kernel_symbols *kernel) {
    if (!kernel) return;
    if (kernel->list) fclose(kernel->list);
    free(kernel->line);
    VECTOR_FREE(&kernel->symbols);
    arena_free(&kernel->arena);
    free(kernel);
}

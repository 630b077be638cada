#include "symbols/symbols.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "image/section.h"
#include "symbols/debug_info.h"
#include "symbols/stubs.h"

#include <gelf.h>
#include <string.h>

struct symbols {
    char *path;
    enum symbols_detail detail;
    struct debug_file debug, shared;
    struct mapped_elf mini;
    struct symbol_table table;
    struct stub_table stubs;
    struct debug_info *info;
    struct build_id wanted;
    char *problem;
};

__attribute__((format(printf, 2, 3))) static void note_problem(struct symbols *symbols,
                                                               const char *format, ...) {
    if (symbols->problem) return;
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    symbols->problem = buffer_take_string(&text);
}

static void note_damaged_dwarf(struct symbols *symbols, const char *cause) {
    note_problem(symbols,
                 "The debug information of %s is damaged (%s), so lines are missing; rebuild or "
                 "reinstall it.",
                 symbols->path, cause);
}

static uint64_t find_code_start(Elf *image) {
    uint64_t start = UINT64_MAX;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            start = MIN(start, header.sh_addr);
    }
    return start == UINT64_MAX ? 0 : start;
}

/* A program built without -g still has DWARF if a library that was linked into it has. */
static bool is_mostly_described(struct symbols *symbols) {
    uint64_t code_bytes = 0;
    VECTOR_FOR_EACH (range, &symbols->table.by_address.ranges)
        code_bytes += range->end - range->start;
    return debug_info_covers(symbols->info, code_bytes / 2);
}

static void read_tables(struct symbols *symbols, Elf *image) {
    struct symbol_table *table = &symbols->table;
    table->is_go = section_find(image, ".go.buildinfo");
    bool damaged = false;
    if (symbol_table_read(table, symbols->debug.contents.elf, SHT_SYMTAB, &damaged) ||
        symbol_table_read(table, image, SHT_SYMTAB, &damaged)) {
        symbols->detail = SYMBOLS_FUNCTIONS;
    } else {
        /* MiniDebugInfo holds only what the dynamic table lacks. */
        symbol_table_read(table, image, SHT_DYNSYM, &damaged);
        if (section_find(image, ".gnu_debugdata") && !debug_file_unpack_mini(image, &symbols->mini))
            damaged = true;
        bool has_mini = symbol_table_read(table, symbols->mini.elf, SHT_SYMTAB, &damaged);
        symbols->detail = has_mini ? SYMBOLS_FUNCTIONS : SYMBOLS_EXPORTS;
    }
    symbol_table_index(table);
    if (damaged)
        note_problem(symbols,
                     "The symbol table of %s is damaged, so names are missing; rebuild or "
                     "reinstall it.",
                     symbols->path);
}

static void read_dwarf(struct symbols *symbols, Elf *image, const struct debug_search *search) {
    Elf *elf = symbols->debug.path ? symbols->debug.contents.elf : image;
    const char *path = symbols->debug.path ? symbols->debug.path : symbols->path;
    if (!debug_file_has_dwarf(elf)) {
        symbols->wanted = build_id_of(image);
        if (symbols->debug.path && !find_code_start(elf))
            note_damaged_dwarf(symbols, "its debug file has no sections");
        if (symbols->debug.rejected_path)
            note_problem(symbols, "%s is damaged or of another build than %s, and was not used.",
                         symbols->debug.rejected_path, symbols->path);
        return;
    }
    struct build_id shared_id;
    /* Given no shared file, libdw would take whichever has the right name. */
    if (debug_file_find_shared(search, elf, path, &symbols->shared, &shared_id) &&
        !symbols->shared.path) {
        symbols->wanted = shared_id;
        note_problem(symbols,
                     "%s has no lines, because the file that dwz moved part of its debug "
                     "information to (build id %s) is %s.",
                     symbols->path, shared_id.hex,
                     symbols->shared.rejected_path ? "of another build" : "missing");
        return;
    }
    struct error *error = debug_info_open(elf, symbols->shared.contents.elf, search->folders,
                                          &symbols->table, find_code_start(elf), &symbols->info);
    if (error) note_damaged_dwarf(symbols, error->message);
    else if (is_mostly_described(symbols)) symbols->detail = SYMBOLS_LINES;
    error_free(error);
}

struct symbols *symbols_open(Elf *image, const struct debug_search *search,
                             enum symbols_detail limit) {
    struct symbols *symbols = memory_allocate(1, sizeof *symbols);
    symbols->path = memory_copy_string(search->image_path);
    if (limit == SYMBOLS_NOTHING) return symbols;
    GElf_Ehdr header;
    /* An image with no section headers at all, such as one copied from memory, is only stripped. */
    if (!gelf_getehdr(image, &header) || (header.e_shoff && !find_code_start(image))) {
        note_problem(symbols, "%s is damaged, so it has no names; rebuild or reinstall it.",
                     symbols->path);
        return symbols;
    }
    if (limit == SYMBOLS_LINES && !debug_file_has_dwarf(image))
        debug_file_find(search, image, &symbols->debug);
    read_tables(symbols, image);
    stub_table_read(&symbols->stubs, image, &symbols->table);
    if (!strcmp(symbols->path, "[vdso]")) stubs_name_jump_targets(image, &symbols->table);
    if (limit == SYMBOLS_LINES) read_dwarf(symbols, image, search);
    return symbols;
}

static void find_in_dwarf(struct symbols *symbols, uint64_t address, symbols_frames *frames) {
    debug_info_find(symbols->info, address, frames);
    if (frames->count) symbols->detail = SYMBOLS_LINES;
    const char *damage = debug_info_damage(symbols->info);
    const char *split_file = debug_info_missing_split_file(symbols->info);
    if (damage) note_damaged_dwarf(symbols, damage);
    if (split_file)
        note_problem(symbols,
                     "Inlined calls in %s are not shown, because %s is missing or of another "
                     "build; keep the .dwo files where the compiler wrote them, or give their "
                     "folder with --symbols.",
                     symbols->path, split_file);
}

void symbols_find(struct symbols *symbols, uint64_t address, uint64_t function_address,
                  symbols_frames *frames) {
    frames->count = 0;
    const struct symbols_frame *stub = stub_table_find(&symbols->stubs, address);
    if (stub) {
        VECTOR_PUSH(frames, *stub);
        return;
    }
    if (symbols->info) find_in_dwarf(symbols, address, frames);
    if (frames->count && frames->items[0].symbol[0]) return;
    struct symbol *symbol = symbol_table_find(&symbols->table, address, function_address);
    if (!symbol) return;
    struct symbols_frame named = symbol_table_frame(&symbols->table, symbol);
    if (!frames->count) VECTOR_PUSH(frames, named);
    struct symbols_frame *outermost = &frames->items[0];
    outermost->symbol = named.symbol;
    outermost->name = named.name;
    if (!outermost->function_file[0]) outermost->function_file = named.function_file;
}

bool symbols_find_extent(struct symbols *symbols, uint64_t address, uint64_t *start,
                         uint64_t *size) {
    const struct symbol *symbol = symbol_table_find(&symbols->table, address, address);
    if (!symbol || !symbol->size) return false;
    *start = symbol->address;
    *size = symbol->size;
    return true;
}

struct symbols_build symbols_find_build(struct symbols *symbols, uint64_t address) {
    return symbols->info ? debug_info_find_build(symbols->info, address)
                         : (struct symbols_build){""};
}

const char *symbols_name_function(struct symbols *symbols, uint64_t address) {
    const struct symbols_frame *stub = stub_table_find(&symbols->stubs, address);
    if (stub) return stub->name;
    struct symbol *symbol = symbol_table_find(&symbols->table, address, address);
    return symbol ? symbol_table_frame(&symbols->table, symbol).name : NULL;
}

const char *symbols_name_slot(struct symbols *symbols, uint64_t address) {
    return stub_table_name_slot(&symbols->stubs, address);
}

uint32_t symbols_find_label(struct symbols *symbols, uint64_t address, const char *name,
                            const char **file) {
    return symbols->info ? debug_info_find_label(symbols->info, address, name, file) : 0;
}

const char *symbols_name_label(const struct symbols *symbols, uint64_t address) {
    return symbols->info ? debug_info_name_label(symbols->info, address) : NULL;
}

bool symbols_list_inlined(struct symbols *symbols, symbols_inlined_visitor *visit, void *context) {
    if (symbols->info) debug_info_list_inlined(symbols->info, visit, context);
    return symbols->info;
}

enum symbols_detail symbols_detail(const struct symbols *symbols) {
    return symbols->detail;
}

const char *symbols_problem(const struct symbols *symbols) {
    return symbols->problem;
}

const struct debug_file *symbols_debug_file(const struct symbols *symbols) {
    return &symbols->debug;
}

const char *symbols_wanted_build_id(const struct symbols *symbols) {
    return symbols->wanted.hex[0] ? symbols->wanted.hex : NULL;
}

struct symbol_table *symbols_table(struct symbols *symbols) {
    return &symbols->table;
}

void symbols_close(struct symbols *symbols) {
    if (!symbols) return;
    debug_info_close(symbols->info);
    stub_table_free(&symbols->stubs);
    symbol_table_free(&symbols->table);
    mapped_elf_free(&symbols->mini);
    debug_file_free(&symbols->shared);
    debug_file_free(&symbols->debug);
    free(symbols->problem);
    free(symbols->path);
    free(symbols);
}

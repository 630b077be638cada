#include "symbols/symbol_table.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "symbols/demangle.h"
#include "symbols/generated.h"

#include <gelf.h>
#include <string.h>

static bool is_code(Elf *elf, const GElf_Sym *entry, const char *text) {
    int type = GELF_ST_TYPE(entry->st_info);
    if (entry->st_shndx == SHN_UNDEF || !text[0]) return false;
    if (type == STT_FUNC || type == STT_GNU_IFUNC) return true;
    /* Assembly often leaves the type out. Marks for tools start with a dot or a dollar. */
    GElf_Shdr section;
    return type == STT_NOTYPE && text[0] != '.' && text[0] != '$' &&
           entry->st_shndx < SHN_LORESERVE &&
           gelf_getshdr(elf_getscn(elf, entry->st_shndx), &section) &&
           (section.sh_flags & SHF_EXECINSTR) &&
           entry->st_value - section.sh_addr < section.sh_size;
}

static bool read_entries(struct symbol_table *table, Elf *elf, Elf_Data *data, size_t strings) {
    const char *file = NULL;
    uint32_t file_index = 0;
    bool intact = data;
    GElf_Sym entry;
    for (int i = 1; data && gelf_getsym(data, i, &entry); i++) {
        if (GELF_ST_TYPE(entry.st_info) == STT_OBJECT) continue;
        const char *text = elf_strptr(elf, strings, entry.st_name);
        if (!text) intact = false;
        if (GELF_ST_TYPE(entry.st_info) == STT_FILE) {
            file = text && text[0] ? text : NULL;
            file_index = (uint32_t)i;
        }
        if (!text || !is_code(elf, &entry, text)) continue;
        table->is_nim |= !strcmp(text, "NimMain");
        bool is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL;
        /* Linkers make hidden functions local, and list them after any file. */
        bool is_static = is_local && GELF_ST_VISIBILITY(entry.st_other) == STV_DEFAULT;
        struct symbol symbol = {entry.st_value,          entry.st_size, text,
                                is_static ? file : NULL, file_index,    is_local};
        symbol.is_weak = GELF_ST_BIND(entry.st_info) == STB_WEAK;
        if (symbol.size) VECTOR_PUSH(&table->symbols, symbol);
        else VECTOR_PUSH(&table->labels, symbol);
    }
    return intact;
}

bool symbol_table_read(struct symbol_table *table, Elf *elf, uint32_t type, bool *damaged) {
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != type) continue;
        size_t before = table->symbols.count + table->labels.count;
        if (!read_entries(table, elf, elf_getdata(section, NULL), header.sh_link)) *damaged = true;
        return table->symbols.count + table->labels.count > before;
    }
    return false;
}

/* By address, and of those at one address the best known first. */
static int compare_symbols(const void *left, const void *right) {
    const struct symbol *a = left, *b = right;
    if (a->address != b->address) return range_compare_starts(a, b);
    if (a->is_local != b->is_local) return a->is_local ? 1 : -1;
    /* Of two public names, the weak one is the relic: index for strchr, bcmp for memcmp. */
    if (a->is_weak != b->is_weak && a->text[0] != '_' && b->text[0] != '_')
        return a->is_weak ? 1 : -1;
    return demangle_compare_aliases(a->text, b->text);
}

static void sort_symbols(struct symbol *symbols, size_t count) {
    if (count) qsort(symbols, count, sizeof *symbols, compare_symbols);
}

static void remember_alias(struct symbol_table *table, const char *name, size_t length,
                           const char *alias) {
    uint32_t id = string_table_intern_bytes(&table->aliased, name, length);
    if (id == table->aliases.count) VECTOR_PUSH(&table->aliases, alias);
    const char **known = &table->aliases.items[id];
    if (*known && strcmp(*known, alias) != 0) *known = NULL;
}

/* A linker also merges unrelated functions whose code is the same. So only a reserved name that
 * holds the better one, as "__libc_read" holds "read", counts as its alias. */
static void note_alias(struct symbol_table *table, const struct symbol *symbol,
                       const struct symbol *best) {
    if (symbol->text[0] != '_' || demangle_is_mangled(symbol->text)) return;
    const char *alias = symbol_table_base_name(table, best);
    if (strstr(symbol->text, alias + strspn(alias, "_")))
        remember_alias(table, symbol->text, demangle_base_length(symbol->text), alias);
}

/* "_ZL4hashPKc" is remembered under "_ZL4hash". */
static void note_static_symbol(struct symbol_table *table, const struct symbol *symbol) {
    if (strncmp(symbol->text, "_ZL", 3) != 0) return;
    char *name;
    unsigned long length = strtoul(symbol->text + 3, &name, 10);
    if (length < strlen(name))
        remember_alias(table, symbol->text, (size_t)(name - symbol->text) + length,
                       symbol_table_base_name(table, symbol));
}

void symbol_table_index(struct symbol_table *table) {
    sort_symbols(table->symbols.items, table->symbols.count);
    sort_symbols(table->labels.items, table->labels.count);
    const struct symbol *best = NULL;
    VECTOR_FOR_EACH (symbol, &table->symbols) {
        note_static_symbol(table, symbol);
        if (best && best->address == symbol->address && best->size == symbol->size) {
            note_alias(table, symbol, best);
            continue;
        }
        best = symbol;
        range_index_add(&table->by_address, symbol->address, symbol->address + symbol->size,
                        (uint32_t)(symbol - table->symbols.items), 0);
    }
}

void symbol_table_add_label(struct symbol_table *table, uint64_t address, const char *text) {
    VECTOR_PUSH(&table->labels, {address, 0, text, .is_local = true});
    sort_symbols(table->labels.items, table->labels.count);
}

struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address,
                                 uint64_t function_address) {
    uint32_t id = range_index_find(&table->by_address, address);
    if (id != ID_NONE) return &table->symbols.items[id];
    /* The first label in the entry is the function's; later ones are its loops. */
    size_t at = function_address ? RANGE_COUNT_UP_TO(&table->labels, function_address - 1) : 0;
    if (at == table->labels.count || table->labels.items[at].address > address) return NULL;
    struct symbol *label = &table->labels.items[at];
    return range_index_find(&table->by_address, label->address) == ID_NONE ? label : NULL;
}

static size_t base_length(const struct symbol_table *table, const char *text) {
    if (!table->is_go) return demangle_base_length(text);
    const char *suffix = strrchr(text, '.');
    return suffix && !strcmp(suffix, ".abi0") ? (size_t)(suffix - text) : strlen(text);
}

const char *symbol_table_base_name(struct symbol_table *table, const struct symbol *symbol) {
    size_t length = base_length(table, symbol->text);
    return symbol->text[length] ? arena_copy(&table->arena, symbol->text, length) : symbol->text;
}

static void index_namesakes(struct symbol_table *table) {
    for (size_t i = table->symbols.count; i--;) {
        struct symbol *symbol = &table->symbols.items[i];
        uint32_t id = string_table_intern_bytes(&table->base_names, symbol->text,
                                                base_length(table, symbol->text));
        if (id == table->first_namesakes.count) VECTOR_PUSH(&table->first_namesakes, ID_NONE);
        symbol->next_namesake = table->first_namesakes.items[id];
        table->first_namesakes.items[id] = (uint32_t)i;
    }
}

/* The pieces of a global function are local symbols too, and must not be kept apart from it. */
static const char *file_of_static(struct symbol_table *table, const struct symbol *symbol,
                                  const char *base_name) {
    if (!table->first_namesakes.count) index_namesakes(table);
    uint32_t id = string_table_find(&table->base_names, base_name);
    if (id == ID_NONE) return symbol->file;
    bool has_global = false, has_whole = false, has_twin_file = false;
    for (uint32_t at = table->first_namesakes.items[id]; at != ID_NONE;) {
        const struct symbol *other = &table->symbols.items[at];
        if (!other->file) has_global = true;
        else if (other->file_index == symbol->file_index)
            has_whole |= !strcmp(other->text, base_name);
        else has_twin_file |= !strcmp(other->file, symbol->file);
        at = other->next_namesake;
    }
    if (has_global && !has_whole) return "";
    if (!has_twin_file) return symbol->file;
    /* The table has no directories, so a/util.c and b/util.c differ only by their place in it. */
    AUTO_FREE char *numbered = memory_format("%s#%u", symbol->file, symbol->file_index);
    return arena_copy_string(&table->arena, numbered);
}

const char *symbol_table_demangle(struct symbol_table *table, const char *symbol) {
    const char *name = table->is_nim ? generated_demangle_nim(&table->arena, symbol) : NULL;
    return name ? name : demangle_symbol(&table->arena, symbol);
}

struct symbols_frame symbol_table_frame(struct symbol_table *table, struct symbol *symbol) {
    if (symbol->frame) return *symbol->frame;
    const char *base_name = symbol_table_base_name(table, symbol);
    const char *known = symbol_table_known_alias(table, base_name);
    struct symbols_frame frame = symbols_frame_named(known, symbol_table_demangle(table, known));
    if (symbol->file && known == base_name)
        frame.function_file = file_of_static(table, symbol, base_name);
    symbol->frame = arena_allocate(&table->arena, sizeof frame);
    return *symbol->frame = frame;
}

static const char *find_alias(const struct symbol_table *table, const char *name) {
    uint32_t id = string_table_find(&table->aliased, name);
    return id == ID_NONE ? NULL : table->aliases.items[id];
}

const char *symbol_table_known_alias(const struct symbol_table *table, const char *name) {
    const char *alias = name[0] == '_' ? find_alias(table, name) : NULL;
    if (alias) return alias;
    /* glibc's mark on the names by which it calls itself. */
    return strncmp(name, "__GI_", strlen("__GI_")) ? name : name + strlen("__GI_");
}

const char *symbol_table_static_symbol(const struct symbol_table *table, const char *name) {
    AUTO_FREE char *start = memory_format("_ZL%zu%s", strlen(name), name);
    return find_alias(table, start);
}

void symbol_table_free(struct symbol_table *table) {
    VECTOR_FREE(&table->symbols);
    VECTOR_FREE(&table->labels);
    VECTOR_FREE(&table->aliases);
    VECTOR_FREE(&table->first_namesakes);
    range_index_free(&table->by_address);
    string_table_free(&table->aliased);
    string_table_free(&table->base_names);
    arena_free(&table->arena);
}

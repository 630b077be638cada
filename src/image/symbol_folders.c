#include "image/symbol_folders.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/string_table.h"
#include "image/debug_file.h"
#include "image/file_view.h"
#include "image/folder_walk.h"
#include "image/section.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

/* How long the walk goes on before it sees whether it has found enough. */
#define STRETCH_NS (30 * MILLISECOND_NS)

/* What a file has to name code with, from poor to rich. */
enum worth { WORTH_NOTHING, WORTH_SECTIONS, WORTH_SYMBOLS, WORTH_DWARF };

struct entry {
    const char *path, *build_id;
    enum worth worth;
    bool has_code, is_split;
    bool is_summed;              /* The rest is read only when it is needed. */
    uint64_t contents, checksum; /* The second is of the whole file, or a split unit's id. */
};

struct search {
    uint32_t tag;
    struct identity identity;
};

struct symbol_folders {
    struct symbol_paths paths;
    void (*step)(void *context);
    void *context;
    size_t walked;            /* How many of the paths. */
    struct folder_walk *walk; /* Of the next one, or NULL. */
    VECTOR(struct search) searches;
    VECTOR(struct entry) entries;
    struct string_table files; /* The entries' paths. */
    struct arena arena;
};

struct error *symbol_paths_check(struct symbol_paths paths) {
    for (const char *const *path = paths.items; path && path < paths.items + paths.count; path++) {
        struct stat status;
        /* With no code, so that no caller takes it for a missing profile or command. */
        if (stat(*path, &status) || access(*path, S_ISDIR(status.st_mode) ? R_OK | X_OK : R_OK))
            return error_new("cannot look for symbols in '%s': %s", *path, strerror(errno));
        if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
            return error_new("cannot look for symbols in '%s': it is neither a folder nor a file",
                             *path);
    }
    return NULL;
}

struct symbol_folders *symbol_folders_new(struct symbol_paths paths, void (*step)(void *context),
                                          void *context) {
    if (!paths.count) return NULL;
    struct symbol_folders *folders = memory_allocate(1, sizeof *folders);
    *folders = (struct symbol_folders){paths, step, context};
    elf_version(EV_CURRENT);
    return folders;
}

static void take_step(const struct symbol_folders *folders) {
    if (folders->step) folders->step(folders->context);
}

static enum worth worth_of(Elf *elf) {
    if (debug_file_has_dwarf(elf)) return WORTH_DWARF;
    if (section_find(elf, ".symtab")) return WORTH_SYMBOLS;
    return elf_nextscn(elf, NULL) ? WORTH_SECTIONS : WORTH_NOTHING;
}

static void describe(struct symbol_folders *folders, const char *path, Elf *elf) {
    struct build_id id = build_id_of(elf);
    const char *link = id.hex[0] ? NULL : identity_read_supplement(elf, &id);
    /* A file that names a supplement is not that supplement. */
    if (link && *link) id.hex[0] = 0;
    struct entry entry = {NULL, arena_copy_string(&folders->arena, id.hex), worth_of(elf),
                          identity_has_code(elf), section_find(elf, ".debug_info.dwo")};
    /* Object files are of no use, and a build folder has many. */
    const Elf64_Ehdr *wide = elf64_getehdr(elf);
    const Elf32_Ehdr *narrow = elf32_getehdr(elf);
    bool is_object = (wide && wide->e_type == ET_REL) || (narrow && narrow->e_type == ET_REL);
    if (is_object && !id.hex[0] && !entry.is_split) return;
    entry.path = string_table_get(&folders->files, string_table_intern(&folders->files, path));
    VECTOR_PUSH(&folders->entries, entry);
}

static void examine(void *context, const char *path, int descriptor) {
    struct symbol_folders *folders = context;
    char magic[SELFMAG];
    take_step(folders);
    if (pread(descriptor, magic, sizeof magic, 0) != sizeof magic ||
        memcmp(magic, ELFMAG, SELFMAG) != 0 || string_table_find(&folders->files, path) != ID_NONE)
        return;
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (elf_kind(elf) == ELF_K_ELF) describe(folders, path, elf);
    elf_end(elf);
}

/* Takes ownership of `path`. */
static void try_path(struct symbol_folders *folders, char *path) {
    AUTO_CLOSE int descriptor = file_view_open(FILE_VIEW_OWN, path);
    if (descriptor >= 0) examine(folders, path, descriptor);
    free(path);
}

static void try_usual_places(struct symbol_folders *folders, const char *id, const char *path) {
    for (size_t i = folders->walked; i < folders->paths.count; i++) {
        const char *given = folders->paths.items[i];
        int length = (int)strlen(given);
        while (length && given[length - 1] == '/') length--;
        AUTO_FREE char *root = memory_format("%.*s", length, given);
        try_path(folders, memory_format("%s/%s", root, file_base_name(path)));
        if (*path == '/' && !strstr(path, "/../"))
            try_path(folders, memory_format("%s%s", root, path));
        if (strlen(id) <= 2) continue;
        try_path(folders, memory_format("%s/.build-id/%.2s/%s.debug", root, id, id + 2));
        try_path(folders,
                 memory_format("%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, id, id + 2));
    }
}

static void sum(const struct symbol_folders *folders, struct entry *entry) {
    if (entry->is_summed) return;
    entry->is_summed = true;
    take_step(folders);
    AUTO_CLOSE int descriptor = file_view_open(FILE_VIEW_OWN, entry->path);
    CLEANUP(mapped_elf_free) struct mapped_elf file = {0};
    if (descriptor < 0 || mapped_elf_map(&file, descriptor) || !mapped_elf_parse(&file)) return;
    entry->contents = identity_of(file.elf).contents;
    if (entry->worth >= WORTH_SYMBOLS) entry->checksum = identity_as_debug_file(file.elf);
}

static bool is_of_build(const struct symbol_folders *folders, struct entry *entry,
                        const struct identity *identity) {
    if (*identity->build_id.hex || *entry->build_id)
        return identity_is_same_id(identity->build_id.hex, entry->build_id);
    if (entry->is_split) return false;
    sum(folders, entry);
    return (identity->contents && identity->contents == entry->contents) ||
           (identity->debug_link && identity->debug_link == entry->checksum);
}

static bool is_namesake(const char *found, const char *path) {
    const char *name = file_base_name(path), *other = file_base_name(found);
    size_t length = strlen(name);
    return !strncmp(other, name, length) && (!other[length] || !strcmp(other + length, ".debug"));
}

static struct symbol_files choose(struct symbol_folders *folders, const struct identity *identity,
                                  const char *path) {
    const struct entry *binary = NULL, *debug = NULL;
    const char *other_build = NULL;
    VECTOR_FOR_EACH (entry, &folders->entries) {
        if (!is_of_build(folders, entry, identity)) {
            if (!other_build && entry->worth > WORTH_NOTHING && is_namesake(entry->path, path))
                other_build = entry->path;
            continue;
        }
        if (entry->has_code && (!binary || entry->worth > binary->worth)) binary = entry;
        if (entry->worth > (debug ? debug->worth : WORTH_SECTIONS)) debug = entry;
    }
    return (struct symbol_files){binary ? binary->path : NULL, debug ? debug->path : NULL,
                                 debug && debug->worth == WORTH_DWARF,
                                 binary || debug ? NULL : other_build};
}

/* False if nothing was left to walk. */
static bool walk_on(struct symbol_folders *folders) {
    if (folders->walked == folders->paths.count) return false;
    if (!folders->walk)
        folders->walk = folder_walk_new(folders->paths.items[folders->walked], examine, folders);
    take_step(folders);
    uint64_t until_ns = clock_now_ns() + STRETCH_NS;
    while (folder_walk_step(folders->walk))
        if (clock_now_ns() > until_ns) return true;
    folder_walk_free(TAKE(folders->walk));
    folders->walked++;
    return true;
}

/* Whether more walking could find nothing better. */
static bool is_settled(struct symbol_folders *folders, const struct identity *identity) {
    if (folders->walked == folders->paths.count) return true;
    struct symbol_files files = choose(folders, identity, "");
    return files.binary && files.has_dwarf;
}

struct symbol_files symbol_folders_find(struct symbol_folders *folders,
                                        const struct identity *identity, const char *path) {
    if (!folders || !identity_is_known(identity)) return (struct symbol_files){0};
    try_usual_places(folders, identity->build_id.hex, path);
    while (!is_settled(folders, identity)) walk_on(folders);
    return choose(folders, identity, path);
}

bool symbol_folders_start_search(struct symbol_folders *folders, const struct identity *identity,
                                 const char *path, uint32_t tag) {
    if (!folders || !identity_is_known(identity)) return false;
    try_usual_places(folders, identity->build_id.hex, path);
    if (is_settled(folders, identity)) return false;
    VECTOR_PUSH(&folders->searches, {tag, *identity});
    return true;
}

bool symbol_folders_are_searched(const struct symbol_folders *folders) {
    return folders && folders->searches.count;
}

bool symbol_folders_end_search(struct symbol_folders *folders, uint32_t *tag) {
    if (!symbol_folders_are_searched(folders)) return false;
    VECTOR_FOR_EACH (search, &folders->searches) {
        if (!is_settled(folders, &search->identity)) continue;
        *tag = search->tag;
        *search = folders->searches.items[--folders->searches.count];
        return true;
    }
    walk_on(folders);
    return false;
}

/* `name` is NULL for files of any name. */
static const char *choose_split(struct symbol_folders *folders, uint64_t id, const char *name,
                                uint64_t (*read_id)(const char *path)) {
    VECTOR_FOR_EACH (entry, &folders->entries) {
        if (!entry->is_split || (name && !is_namesake(entry->path, name))) continue;
        take_step(folders);
        if (!entry->is_summed) entry->checksum = read_id(entry->path);
        entry->is_summed = true;
        if (entry->checksum == id) return entry->path;
    }
    return NULL;
}

const char *symbol_folders_find_split(struct symbol_folders *folders, uint64_t id, const char *name,
                                      uint64_t (*read_id)(const char *path)) {
    if (!folders || !id) return NULL;
    while (walk_on(folders)) continue;
    const char *path = choose_split(folders, id, name, read_id);
    return path ? path : choose_split(folders, id, NULL, read_id);
}

void symbol_folders_free(struct symbol_folders *folders) {
    if (!folders) return;
    folder_walk_free(folders->walk);
    VECTOR_FREE(&folders->searches);
    VECTOR_FREE(&folders->entries);
    string_table_free(&folders->files);
    arena_free(&folders->arena);
    free(folders);
}

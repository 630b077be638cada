#include "symbols/debug_names.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "symbols/demangle.h"
#include "symbols/generated.h"
#include "symbols/source_path.h"

#include <dwarf.h>
#include <string.h>

/* Damaged references can form a ring. */
enum { MAX_LINKS = 16 };

static const char *string_of(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static bool follow(Dwarf_Die *entry, unsigned link) {
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(entry, link, &attribute), &target)) return false;
    *entry = target;
    return true;
}

/* The entry that all copies of a function refer to. */
static Dwarf_Die origin_of(Dwarf_Die entry) {
    for (int i = 0; i < MAX_LINKS && follow(&entry, DW_AT_abstract_origin); i++) {
    }
    return entry;
}

/* The entry that lies inside the function's class or namespace. */
static Dwarf_Die declaration_of(Dwarf_Die entry) {
    for (int i = 0; i < MAX_LINKS; i++)
        if (!follow(&entry, DW_AT_abstract_origin) && !follow(&entry, DW_AT_specification)) break;
    return entry;
}

/* `key` is any address that stands for this spelling of the path. */
static const char *intern_path(struct debug_names *names, const void *key, Dwarf_Die *unit,
                               const char *path) {
    uint32_t id = id_map_get(&names->path_by_entry, (uintptr_t)key);
    if (id != ID_NONE) return string_table_get(&names->paths, id);
    const char *directory = string_of(unit, DW_AT_comp_dir);
    /* libdw has joined the files of the compilation directory to it already. */
    size_t length = directory ? strlen(directory) : 0;
    bool is_joined = length && !strncmp(path, directory, length) && path[length] == '/';
    AUTO_FREE char *resolved = NULL;
    if (length && dwarf_diename(unit))
        resolved = generated_find_source(path + (is_joined ? length + 1 : 0), directory,
                                         dwarf_diename(unit));
    if (!resolved) resolved = source_path_resolve(is_joined ? NULL : directory, path);
    id = string_table_intern(&names->paths, resolved);
    id_map_put(&names->path_by_entry, (uintptr_t)key, id);
    return string_table_get(&names->paths, id);
}

void debug_names_note_skeleton(struct debug_names *names, Dwarf_CU *split, Dwarf_CU *skeleton) {
    id_map_put(&names->skeleton_by_split_unit, (uintptr_t)split, (uint32_t)names->skeletons.count);
    VECTOR_PUSH(&names->skeletons, skeleton);
}

const char *debug_names_file(struct debug_names *names, Dwarf_CU *unit, uint64_t index) {
    uint32_t skeleton = id_map_get(&names->skeleton_by_split_unit, (uintptr_t)unit);
    if (skeleton != ID_NONE) unit = names->skeletons.items[skeleton];
    Dwarf_Half version;
    Dwarf_Die top;
    if (dwarf_cu_info(unit, &version, NULL, &top, NULL, NULL, NULL, NULL)) return "";
    Dwarf_Files *files;
    if ((!index && version < 5) || dwarf_getsrcfiles(&top, &files, NULL)) return "";
    const char *path = dwarf_filesrc(files, index, NULL, NULL);
    return path ? intern_path(names, path, &top, path) : "";
}

const char *debug_names_file_in(struct debug_names *names, Dwarf_Attribute *attribute) {
    Dwarf_Word index;
    if (!attribute || dwarf_formudata(attribute, &index)) return "";
    return debug_names_file(names, attribute->cu, index);
}

const char *debug_names_unit_file(struct debug_names *names, Dwarf_Die *unit) {
    const char *path = dwarf_diename(unit);
    return path && path[0] != '<' ? intern_path(names, unit->addr, unit, path) : "";
}

uint32_t debug_names_line_in(Dwarf_Attribute *attribute) {
    Dwarf_Word line;
    return dwarf_formudata(attribute, &line) ? 0 : (uint32_t)line;
}

/* Moves from `scope` to the child that is or holds `entry`. Entries lie in the order of the tree.
 */
static bool descend_toward(Dwarf_Die *scope, const Dwarf_Die *entry) {
    Dwarf_Die next;
    if (dwarf_child(scope, &next)) return false;
    do *scope = next;
    while (scope->addr < entry->addr && !dwarf_siblingof(scope, &next) && next.addr <= entry->addr);
    return true;
}

static void put_qualified(struct buffer *out, Dwarf_Die entry, int links) {
    entry = declaration_of(entry);
    const char *name = dwarf_diename(&entry);
    bool is_call = name && !strncmp(name, "operator()", strlen("operator()"));
    Dwarf_Die scope;
    if (!dwarf_diecu(&entry, &scope, NULL, NULL)) return;
    while (descend_toward(&scope, &entry) && scope.addr < entry.addr) {
        int tag = dwarf_tag(&scope);
        const char *scope_name = dwarf_diename(&scope);
        if (tag == DW_TAG_subprogram && links < MAX_LINKS) {
            out->size = 0; /* It may be defined outside its own class. */
            put_qualified(out, scope, links + 1);
            buffer_printf(out, "::");
        } else if (scope_name && scope_name[0] != '<') {
            buffer_printf(out, "%s::", scope_name);
        } else if (is_call && (tag == DW_TAG_structure_type || tag == DW_TAG_class_type)) {
            buffer_printf(out, "{lambda}::");
        }
    }
    if (name) buffer_printf(out, "%s", name);
}

static const char *qualified_name(struct debug_names *names, Dwarf_Die *entry) {
    CLEANUP(buffer_free) struct buffer name = {0};
    put_qualified(&name, *entry, 0);
    return arena_copy_string(&names->arena, buffer_string(&name));
}

enum naming_style { STYLE_PLAIN, STYLE_SCOPED, STYLE_FORTRAN };

static enum naming_style style_of(Dwarf_Die *origin, Dwarf_Die *copy) {
    Dwarf_Die unit;
    int language = dwarf_diecu(origin, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    /* The units that dwz makes have no language. */
    if (language < 0 && dwarf_diecu(copy, &unit, NULL, NULL)) language = dwarf_srclang(&unit);
    switch (language) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case DW_LANG_Rust: return STYLE_SCOPED;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08: return STYLE_FORTRAN;
    default: return STYLE_PLAIN;
    }
}

static const char *linkage_name_of(Dwarf_Die *entry) {
    const char *symbol = string_of(entry, DW_AT_linkage_name);
    return symbol ? symbol : string_of(entry, DW_AT_MIPS_linkage_name);
}

void debug_names_note_code(struct debug_names *names, Dwarf_Die *subprogram, uint64_t address) {
    uint32_t next = (uint32_t)names->code_addresses.count;
    if (id_map_intern(&names->code_by_origin, (uintptr_t)origin_of(*subprogram).addr, next) == next)
        VECTOR_PUSH(&names->code_addresses, address);
}

static const char *symbol_of_code(struct debug_names *names, const Dwarf_Die *origin) {
    uint32_t id = id_map_get(&names->code_by_origin, (uintptr_t)origin->addr);
    if (id == ID_NONE) return NULL;
    uint64_t address = names->code_addresses.items[id];
    const struct symbol *symbol = symbol_table_find(names->symbols, address, address);
    return symbol ? symbol_table_base_name(names->symbols, symbol) : NULL;
}

static struct symbols_frame name_function(struct debug_names *names, Dwarf_Die *origin,
                                          enum naming_style style) {
    const char *name = dwarf_diename(origin), *symbol = linkage_name_of(origin);
    if (!symbol && (style != STYLE_PLAIN || !name)) symbol = symbol_of_code(names, origin);
    if (name && style == STYLE_FORTRAN) {
        name = qualified_name(names, origin);
        return symbols_frame_named(symbol ? symbol : name, name);
    }
    if (name && style == STYLE_SCOPED && !symbol) {
        name = qualified_name(names, origin);
        symbol = symbol_table_static_symbol(names->symbols, name);
        return symbols_frame_named(symbol ? symbol : name, demangle_shorten(&names->arena, name));
    }
    if (!symbol) symbol = name ? name : "";
    symbol = demangle_real_structor(&names->arena, symbol);
    symbol = symbol_table_known_alias(names->symbols, symbol);
    return symbols_frame_named(symbol, symbol_table_demangle(names->symbols, symbol));
}

/* Debian maps the build's folder to "." when it compiles, but not when it links. With LTO a
 * function is then declared in a relative path, while its lines are in the same file under a full
 * one. */
static const char *spell_as_in_unit(struct debug_names *names, Dwarf_Die *code, const char *path) {
    Dwarf_Die top;
    Dwarf_Files *files;
    size_t count, length = strlen(path);
    if (!dwarf_diecu(code, &top, NULL, NULL) || dwarf_getsrcfiles(&top, &files, &count))
        return path;
    const char *found = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *other = debug_names_file(names, code->cu, i);
        size_t start = strlen(other) - length;
        if (other == path) return path;
        if (*other != '/' || strlen(other) <= length || other[start - 1] != '/' ||
            strcmp(other + start, path) != 0)
            continue;
        if (found && found != other) return path;
        found = other;
    }
    return found ? found : path;
}

struct symbols_frame debug_names_function(struct debug_names *names, Dwarf_Die *entry) {
    Dwarf_Die origin = origin_of(*entry);
    uint32_t next = (uint32_t)names->functions.count;
    uint32_t id = id_map_intern(&names->function_by_origin, (uintptr_t)origin.addr, next);
    if (id != next) return names->functions.items[id];
    struct symbols_frame frame = name_function(names, &origin, style_of(&origin, entry));
    Dwarf_Attribute attribute;
    frame.function_file =
        debug_names_file_in(names, dwarf_attr_integrate(&origin, DW_AT_decl_file, &attribute));
    if (origin.cu != entry->cu && *frame.function_file && *frame.function_file != '/')
        frame.function_file = spell_as_in_unit(names, entry, frame.function_file);
    frame.function_line =
        debug_names_line_in(dwarf_attr_integrate(&origin, DW_AT_decl_line, &attribute));
    VECTOR_PUSH(&names->functions, frame);
    return frame;
}

void debug_names_free(struct debug_names *names) {
    VECTOR_FREE(&names->functions);
    VECTOR_FREE(&names->code_addresses);
    id_map_free(&names->function_by_origin);
    id_map_free(&names->code_by_origin);
    VECTOR_FREE(&names->skeletons);
    id_map_free(&names->skeleton_by_split_unit);
    id_map_free(&names->path_by_entry);
    string_table_free(&names->paths);
    arena_free(&names->arena);
}

#include "symbols/debug_info.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "image/section.h"
#include "symbols/debug_labels.h"
#include "symbols/debug_units.h"
#include "symbols/generated.h"
#include "symbols/line_table.h"
#include "symbols/split_units.h"

#include <dwarf.h>
#include <endian.h>
#include <gelf.h>

enum { MAX_NESTING = 1024 };

/* A function's code, or a call inlined into it. */
struct scope {
    Dwarf_Die entry;
    uint32_t caller;            /* A scope, or ID_NONE. */
    bool has_source;            /* Some of its own code is on the lines of a generator's source. */
    struct symbols_frame *call; /* Its function, at the place of the call. NULL until needed. */
};

struct unit_index {
    Dwarf_CU *unit;
    Dwarf_Die top; /* With split DWARF, of the unit in the .dwo file. */
    const char *file;
    VECTOR(struct scope) scopes;
    struct range_index by_address;
    struct line_table lines;
    bool damaged, is_generated;
};

struct debug_info {
    struct debug_units units;
    VECTOR(struct unit_index *) indexes; /* By unit. Each is NULL until it is needed. */
    struct symbol_folders *folders;
    struct section line_programs;
    uint64_t entry_point;
    struct debug_names names;
    struct debug_labels labels;
    const char *missing_split_file;
};

struct error *debug_info_open(Elf *elf, Elf *shared, struct symbol_folders *folders,
                              struct symbol_table *symbols, uint64_t code_start,
                              struct debug_info **result) {
    struct debug_info *info = memory_allocate(1, sizeof *info);
    GElf_Ehdr header;
    info->names.symbols = symbols;
    info->folders = folders;
    info->entry_point = gelf_getehdr(elf, &header) ? header.e_entry : 0;
    struct error *error = debug_units_open(&info->units, elf, shared, code_start);
    if (error) {
        debug_info_close(info);
        return error;
    }
    section_read(dwarf_getelf(info->units.own.dwarf), ".debug_line", &info->line_programs);
    *result = info;
    return NULL;
}

/* Returns the new scope, or ID_NONE if the entry has no code. */
static uint32_t add_scope(struct debug_info *info, struct unit_index *index, Dwarf_Die *entry,
                          uint32_t caller, uint32_t depth) {
    uint32_t id = (uint32_t)index->scopes.count;
    uint64_t address = debug_units_add_ranges(&info->units, &index->by_address, entry, id, depth);
    if (address && caller == ID_NONE) debug_names_note_code(&info->names, entry, address);
    /* gcc gives some calls no code of their own, though the calls inside them have some. */
    if (!address && caller == ID_NONE) return ID_NONE;
    VECTOR_PUSH(&index->scopes, {*entry, caller});
    return id;
}

static bool index_children(struct debug_info *info, struct unit_index *index, Dwarf_Die *parent,
                           uint32_t caller, uint32_t depth) {
    if (depth > MAX_NESTING) return false;
    Dwarf_Die entry;
    int status = dwarf_child(parent, &entry);
    for (; !status; status = dwarf_siblingof(&entry, &entry)) {
        uint32_t scope = caller;
        switch (dwarf_tag(&entry)) {
        case DW_TAG_subprogram:
            if (dwarf_hasattr(&entry, DW_AT_declaration)) continue;
            scope = add_scope(info, index, &entry, ID_NONE, depth);
            break;
        case DW_TAG_inlined_subroutine:
            if (caller == ID_NONE) continue;
            scope = add_scope(info, index, &entry, caller, depth);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
        case DW_TAG_enumeration_type: break;
        default: continue;
        }
        if (!index_children(info, index, &entry, scope, depth + 1)) return false;
    }
    return status > 0;
}

/* Asked for the files, libdw 0.188 also runs the program and sorts its rows, which is a
 * quarter of all the work. So for that call, our private copy of the program ends at its header. */
static bool read_files(Dwarf_Die *top, struct cursor program) {
    uint32_t length, header_length = (uint32_t)line_table_header_size(program);
    if (!header_length) return false;
    void *field = (void *)program.next;
    memcpy(&length, field, sizeof length);
    header_length = htole32(header_length - (uint32_t)sizeof length);
    if (length != UINT32_MAX) memcpy(field, &header_length, sizeof length);
    Dwarf_Files *files;
    bool is_read = !dwarf_getsrcfiles(top, &files, NULL);
    memcpy(field, &length, sizeof length);
    return is_read;
}

static bool read_lines(struct debug_info *info, Dwarf_Die *top, struct line_table *lines) {
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (!dwarf_attr(top, DW_AT_stmt_list, &attribute)) return true;
    if (dwarf_formudata(&attribute, &offset)) return false;
    struct cursor bytes = cursor_over(info->line_programs.bytes, info->line_programs.size);
    cursor_bytes(&bytes, offset);
    return read_files(top, bytes) && line_table_read(lines, bytes, info->units.code_start);
}

/* For a skeleton, moves `top` into its .dwo file. */
static void enter_split_unit(struct debug_info *info, Dwarf_Die *top) {
    const char *name = split_units_file_name(top);
    Dwarf_Die split;
    if (!name) return;
    if (split_units_find(top, info->folders, &split)) {
        debug_names_note_skeleton(&info->names, split.cu, top->cu);
        *top = split;
    } else if (!info->missing_split_file) {
        info->missing_split_file = name;
    }
}

static void find_generator_lines(struct debug_info *info, struct unit_index *index,
                                 Dwarf_CU *unit) {
    CLEANUP(id_map_free) struct id_map is_source_by_file = {0};
    VECTOR_FOR_EACH (row, &index->lines.rows) {
        if (id_map_get(&is_source_by_file, row->file) == ID_NONE)
            id_map_put(&is_source_by_file, row->file,
                       generated_is_source(debug_names_file(&info->names, unit, row->file)));
        if (!id_map_get(&is_source_by_file, row->file)) continue;
        index->is_generated = true;
        uint32_t scope = range_index_find(&index->by_address, row->address);
        if (scope != ID_NONE) index->scopes.items[scope].has_source = true;
    }
}

static void index_unit(struct debug_info *info, Dwarf_Die top, struct unit_index *index) {
    index->unit = top.cu;
    bool has_lines = read_lines(info, &top, &index->lines);
    enter_split_unit(info, &top);
    index->top = top;
    index->file = debug_names_unit_file(&info->names, &top);
    /* The assembler lists every alias as a function; the symbol table picks among them better. */
    bool has_scopes = dwarf_srclang(&top) == DW_LANG_Mips_Assembler ||
                      index_children(info, index, &top, ID_NONE, 0);
    if (!has_lines) debug_units_note_damage(&info->units, "a line table is unreadable");
    if (!has_scopes) debug_units_note_damage(&info->units, "a compilation unit is unreadable");
    index->damaged = !has_lines || !has_scopes;
    if (!index->damaged) find_generator_lines(info, index, index->unit);
}

/* NULL if the unit is damaged. */
static struct unit_index *index_of(struct debug_info *info, uint32_t id) {
    VECTOR_RESERVE(&info->indexes, info->units.all.count);
    info->indexes.count = info->units.all.count;
    struct unit_index *index = info->indexes.items[id];
    if (!index) {
        index = info->indexes.items[id] = memory_allocate(1, sizeof *index);
        const Dwarf_Die *top = debug_units_top(&info->units, id);
        if (top) index_unit(info, *top, index);
        else index->damaged = true;
    }
    return index->damaged ? NULL : index;
}

static const struct symbols_frame *call_of(struct debug_info *info, struct scope *scope) {
    if (scope->call) return scope->call;
    struct symbols_frame *call = arena_allocate(&info->names.arena, sizeof *call);
    Dwarf_Attribute attribute;
    *call = debug_names_function(&info->names, &scope->entry);
    call->file =
        debug_names_file_in(&info->names, dwarf_attr(&scope->entry, DW_AT_call_file, &attribute));
    call->line = debug_names_line_in(dwarf_attr(&scope->entry, DW_AT_call_line, &attribute));
    return scope->call = call;
}

/* Appends the callers of `id` and then itself, which is at `file` and `line`. */
static void add_frames(struct debug_info *info, struct unit_index *index, uint32_t id,
                       const char *file, uint32_t line, symbols_frames *frames) {
    struct scope *scope = &index->scopes.items[id];
    struct symbols_frame frame = *call_of(info, scope);
    if (scope->caller != ID_NONE)
        add_frames(info, index, scope->caller, frame.file, frame.line, frames);
    frame.file = line ? file : "";
    frame.line = file[0] ? line : 0;
    VECTOR_PUSH(frames, frame);
    if (index->is_generated && frame.line && generated_is_glue(file, index->file))
        generated_mark(&info->names.arena, frames,
                       scope->has_source || generated_is_source(frame.function_file));
}

/* _start is on every stack and in no unit, so it must not cost a look at all of a large file's. */
static bool is_worth_a_scan(struct debug_info *info, uint64_t address) {
    const struct symbol *symbol = symbol_table_find(info->names.symbols, address, address);
    return !info->units.is_large || !symbol || symbol->address != info->entry_point;
}

/* NULL if there is none, or it is damaged. */
static struct unit_index *find_unit(struct debug_info *info, uint64_t address) {
    uint32_t id = range_index_find(&info->units.by_address, address);
    if (id == ID_NONE && !info->units.is_scanned && is_worth_a_scan(info, address)) {
        debug_units_scan(&info->units);
        id = range_index_find(&info->units.by_address, address);
    }
    return id == ID_NONE ? NULL : index_of(info, id);
}

struct symbols_build debug_info_find_build(struct debug_info *info, uint64_t address) {
    struct symbols_build build = {""};
    struct unit_index *unit = find_unit(info, address);
    if (!unit) return build;
    Dwarf_Attribute attribute;
    const char *producer = dwarf_formstring(dwarf_attr(&unit->top, DW_AT_producer, &attribute));
    if (producer) build.producer = producer;
    const struct scope *scopes = unit->scopes.items;
    uint32_t id = range_index_find(&unit->by_address, address);
    if (id == ID_NONE || !strstr(build.producer, "clang")) return build;
    while (scopes[id].caller != ID_NONE) id = scopes[id].caller;
    /* clang records no flags by default, but describes calls only when it optimises. */
    Dwarf_Die function = scopes[id].entry;
    build.is_optimised = dwarf_hasattr(&function, DW_AT_call_all_calls) ||
                         dwarf_hasattr(&function, DW_AT_GNU_all_call_sites);
    return build;
}

void debug_info_find(struct debug_info *info, uint64_t address, symbols_frames *frames) {
    struct unit_index *index = find_unit(info, address);
    if (!index) return;

    const struct line_row *row = line_table_find(&index->lines, address);
    const char *file = row ? debug_names_file(&info->names, index->unit, row->file) : "";
    uint32_t line = row && file[0] ? row->line : 0;
    uint32_t scope = range_index_find(&index->by_address, address);
    if (scope != ID_NONE) add_frames(info, index, scope, file, line, frames);
    else if (row) VECTOR_PUSH(frames, {"", "", index->file, 0, line ? file : "", line});
}

uint32_t debug_info_find_label(struct debug_info *info, uint64_t address, const char *name,
                               const char **file) {
    struct unit_index *unit = find_unit(info, address);
    uint32_t id = unit ? range_index_find(&unit->by_address, address) : ID_NONE;
    if (id == ID_NONE) return 0;
    struct scope *scopes = unit->scopes.items;
    while (scopes[id].caller != ID_NONE) id = scopes[id].caller;
    struct debug_label label =
        debug_labels_find(&info->labels, &info->names, &scopes[id].entry, name);
    *file = label.file;
    return label.line;
}

const char *debug_info_name_label(const struct debug_info *info, uint64_t address) {
    return debug_labels_name(&info->labels, address);
}

static uint32_t number_in(Dwarf_Die *entry, unsigned name) {
    return debug_names_line_in(dwarf_attr_integrate(entry, name, &(Dwarf_Attribute){0}));
}

/* When gcc splits a function and joins it again, it describes that as a call from its own head. */
static bool is_own_part(Dwarf_Die *call) {
    return number_in(call, DW_AT_call_column) &&
           number_in(call, DW_AT_call_line) == number_in(call, DW_AT_decl_line) &&
           number_in(call, DW_AT_call_column) == number_in(call, DW_AT_decl_column);
}

void debug_info_list_inlined(struct debug_info *info, symbols_inlined_visitor *visit,
                             void *context) {
    debug_units_scan(&info->units);
    for (uint32_t id = 0; id < info->units.all.count; id++) {
        struct unit_index *unit = index_of(info, id);
        if (!unit) continue;
        VECTOR_FOR_EACH (scope, &unit->scopes) {
            if (scope->caller == ID_NONE || is_own_part(&scope->entry)) continue;
            visit(context, call_of(info, scope),
                  call_of(info, &unit->scopes.items[scope->caller])->name);
        }
    }
}

static uint64_t covered_bytes(const struct debug_info *info) {
    uint64_t bytes = 0;
    VECTOR_FOR_EACH (range, &info->units.by_address.ranges) bytes += range->end - range->start;
    return bytes;
}

bool debug_info_covers(struct debug_info *info, uint64_t code_bytes) {
    if (covered_bytes(info) <= code_bytes) debug_units_scan(&info->units);
    return covered_bytes(info) > code_bytes;
}

const char *debug_info_damage(const struct debug_info *info) {
    return info->units.damage;
}

const char *debug_info_missing_split_file(const struct debug_info *info) {
    return info->missing_split_file;
}

void debug_info_close(struct debug_info *info) {
    if (!info) return;
    VECTOR_FOR_EACH (index, &info->indexes) {
        if (!*index) continue;
        VECTOR_FREE(&(*index)->scopes);
        range_index_free(&(*index)->by_address);
        line_table_free(&(*index)->lines);
        free(*index);
    }
    VECTOR_FREE(&info->indexes);
    debug_labels_free(&info->labels);
    debug_names_free(&info->names);
    section_free(&info->line_programs);
    debug_units_close(&info->units);
    free(info);
}

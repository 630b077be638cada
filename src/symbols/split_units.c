#include "symbols/split_units.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "image/file_view.h"

#include <dwarf.h>
#include <string.h>

enum { ALIAS_BYTES = 32 };

static Dwarf_Attribute *find_name(Dwarf_Die *top, Dwarf_Attribute *name) {
    return dwarf_attr(top, DW_AT_dwo_name, name) ? name : dwarf_attr(top, DW_AT_GNU_dwo_name, name);
}

const char *split_units_file_name(Dwarf_Die *top) {
    uint8_t type;
    if (dwarf_cu_info(top->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) || type != DW_UT_skeleton)
        return NULL;
    return dwarf_formstring(find_name(top, &(Dwarf_Attribute){0}));
}

static uint64_t read_id(const char *path) {
    AUTO_CLOSE int descriptor = file_view_open(FILE_VIEW_OWN, path);
    Dwarf *dwarf = descriptor < 0 ? NULL : dwarf_begin(descriptor, DWARF_C_READ);
    uint64_t id = 0;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         !id && !dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, NULL);)
        if (type == DW_UT_split_compile)
            dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    dwarf_end(dwarf);
    return id;
}

static bool ask_libdw(Dwarf_Die *top, Dwarf_Die *split) {
    return !dwarf_cu_info(top->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) && split->addr;
}

/* Whether `size` bytes can be written at the name, and be no part of the entry itself. */
static bool has_room(Dwarf_Die *top, const char *name, size_t size) {
    size_t file_size = 0;
    const char *file = elf_rawfile(dwarf_getelf(dwarf_cu_getdwarf(top->cu)), &file_size);
    uintptr_t offset = (uintptr_t)name - (uintptr_t)file;
    return dwarf_whatform(find_name(top, &(Dwarf_Attribute){0})) != DW_FORM_string &&
           offset < file_size && size <= file_size - offset;
}

/* libdw cannot be handed a .dwo file: it opens the name that it reads. So for the length of that
 * call, the name in our private copy of the page is replaced by one for the file that was found. */
bool split_units_find(Dwarf_Die *top, struct symbol_folders *folders, Dwarf_Die *split) {
    char *name = (char *)split_units_file_name(top);
    uint64_t id = 0;
    dwarf_cu_info(top->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    const char *path = symbol_folders_find_split(folders, id, name, read_id);
    AUTO_CLOSE int descriptor = path ? file_view_open(FILE_VIEW_OWN, path) : -1;
    char alias[ALIAS_BYTES], saved[ALIAS_BYTES];
    size_t size = (size_t)snprintf(alias, sizeof alias, "/proc/self/fd/%d", descriptor) + 1;
    if (descriptor < 0 || !has_room(top, name, size)) return ask_libdw(top, split);
    memcpy(saved, name, size);
    memcpy(name, alias, size);
    bool is_found = ask_libdw(top, split);
    memcpy(name, saved, size);
    return is_found;
}

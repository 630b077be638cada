#include "record/waits/lock_name.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "image/debug_file.h"
#include "image/elf_symbols.h"
#include "image/file_view.h"
#include "symbols/demangle.h"

#include <inttypes.h>

/* A variable this small is one lock or condition, wherever in it the futex is. */
enum { ONE_LOCK_BYTES = 56 };

struct recorded_image *lock_name_image(const struct address_space *space, uint64_t *address) {
    VECTOR_FOR_EACH (mapping, space) {
        struct recorded_image *image = mapping->module->owner;
        if (!image->file || !elf_symbols_is_data(image->file->elf, *address - mapping->bias))
            continue;
        *address -= mapping->bias;
        return image;
    }
    return NULL;
}

struct search {
    uint64_t address;
    struct buffer *name;
};

static bool name_if_holding(void *context, const struct elf_symbol *symbol) {
    const struct search *search = context;
    uint64_t offset = search->address - symbol->address;
    if (symbol->is_function || offset >= symbol->size || !*symbol->name) return false;
    /* Without its version. */
    CLEANUP(arena_free) struct arena arena = {0};
    const char *bare = arena_copy(&arena, symbol->name, 1 + strcspn(symbol->name + 1, "@"));
    buffer_printf(search->name, "%s", demangle_symbol(&arena, bare));
    if (offset && symbol->size > ONE_LOCK_BYTES) buffer_printf(search->name, "+0x%" PRIx64, offset);
    return true;
}

bool lock_name_in_file(Elf *elf, uint64_t address, struct buffer *name) {
    return elf_symbols_find(elf, name_if_holding, &(struct search){address, name});
}

void lock_name_in_image(const struct recorded_image *image, uint64_t address, struct buffer *name) {
    if (lock_name_in_file(image->file->elf, address, name)) return;
    CLEANUP(debug_file_free) struct debug_file debug = {0};
    debug_file_find(&(struct debug_search){image->path, FILE_VIEW_OWN}, image->file->elf, &debug);
    if (!lock_name_in_file(debug.contents.elf, address, name))
        buffer_printf(name, "%s+0x%" PRIx64, file_base_name(image->path), address);
}

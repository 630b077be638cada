/* Names the locks that a stripped binary left as `program+0x4040`. */
#include "base/file.h"
#include "record/symbolize/symbolizer_state.h"

#include <string.h>

/* The image with that file name, or ID_NONE if there is none, or the name leaves the build open. */
static uint32_t find_image(const struct symbolizer *symbolizer, const char *name, size_t length) {
    const struct symbolizer_image *found = NULL;
    VECTOR_FOR_EACH (image, &symbolizer->images) {
        const char *base = file_base_name(image->description.path);
        if (strlen(base) != length || strncmp(base, name, length) != 0) continue;
        if (image->description.kind != STORE_IMAGE_ELF) return ID_NONE;
        if (!found) found = image;
        else if (!*image->description.build_id ||
                 image->description.build_id != found->description.build_id)
            return ID_NONE;
    }
    return found ? (uint32_t)(found - symbolizer->images.items) : ID_NONE;
}

bool symbolizer_hold_lock(struct symbolizer *symbolizer, uint32_t id,
                          const struct store_frame *frame) {
    const char *plus = strrchr(frame->name, '+');
    if (symbolizer->stacks.locations.items[id].address != STORE_MARKER_WAIT_TARGET ||
        frame->line != STORE_WAIT_LOCK || !plus || strncmp(plus, "+0x", strlen("+0x")) != 0)
        return false;
    VECTOR_PUSH(&symbolizer->unasked_locks, id);
    return true;
}

void symbolizer_ask_for_locks(struct symbolizer *symbolizer) {
    size_t kept = 0;
    VECTOR_FOR_EACH (id, &symbolizer->unasked_locks) {
        const char *name = symbolizer->locations.items[*id].old_frames->name;
        const char *plus = strrchr(name, '+');
        uint32_t image = find_image(symbolizer, name, (size_t)(plus - name));
        if (image == ID_NONE) symbolizer_take_new_frames(symbolizer, *id, NULL, 0);
        else if (!symbolizer->images.items[image].is_added)
            symbolizer->unasked_locks.items[kept++] = *id;
        else namer_add_variable(symbolizer->namer, *id, image, strtoull(plus + 1, NULL, 16));
    }
    symbolizer->unasked_locks.count = kept;
}

void symbolizer_write_lock(struct symbolizer *symbolizer, uint32_t id, const char *variable) {
    struct store_frame frame = *symbolizer->locations.items[id].old_frames;
    if (variable) frame.name = variable;
    store_write_frames(symbolizer->writer, id, &frame, 1);
}

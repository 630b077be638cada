#include "cli/symbolizing.h"

#include "agent/protocol.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"

#include <string.h>

static char *explain_lack(const struct symbolized_image *image) {
    const char *found = image->finding.path;
    if (!image->is_identified)
        return memory_copy_string("the profile has no build id for it; link with -Wl,--build-id");
    switch (image->finding.kind) {
    case NAMER_FOUND_OTHER_BUILD: return memory_format("%s is another build", found);
    case NAMER_FOUND_TOO_LITTLE:
        return memory_copy_string("its debug file was found, but the binary is needed too");
    case NAMER_FOUND_NOTHING: return memory_copy_string("not found");
    default: break;
    }
    if (image->note) return memory_copy_string(image->note);
    if (!strcmp(found, image->path)) return memory_copy_string("no debug file was found");
    return memory_format("%s has no debug information", found);
}

/* No user has the debug files of these. */
static bool is_beyond_help(const struct symbolized_image *image) {
    return *image->path == '[' || !strcmp(file_base_name(image->path), AGENT_LIBRARY_NAME);
}

void symbolizing_tell(const struct symbolizer_outcome *outcome) {
    if (outcome->input.damage)
        command_warn("warning: the profile is damaged (%s), so only what comes before that is used",
                     outcome->input.damage);
    VECTOR_FOR_EACH (image, &outcome->images) {
        if (image->naming == STORE_NAMING_LINES && image->has_gained && image->note)
            command_warn("%s", image->note);
        if (image->naming == STORE_NAMING_LINES || is_beyond_help(image)) continue;
        AUTO_FREE char *cause = explain_lack(image);
        AUTO_FREE char *id = memory_format(" (build id %s)", image->build_id);
        command_warn("no %s for %s%s: %s",
                     image->naming == STORE_NAMING_SYMBOLS ? "lines" : "symbols", image->path,
                     *image->build_id ? id : "", cause);
    }
}

void symbolizing_tell_gains(const struct symbolizer_outcome *outcome) {
    VECTOR_FOR_EACH (image, &outcome->images)
        if (image->has_gained)
            command_warn("%s for %s from %s",
                         image->naming == STORE_NAMING_LINES ? "lines" : "names", image->path,
                         image->finding.path);
}

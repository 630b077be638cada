/* What naming a profile again needs, and no reader of it does. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/place.h"
#include "store/decoding.h"

enum store_hint_kind {
    STORE_HINT_CHECKSUMS, /* Tell the files of an image that has no build id. */
    STORE_HINT_NOTE,      /* A note on an image's names, which better names make untrue. */
    STORE_HINT_PLACE,     /* What a runtime said of a location. It comes before the location. */
    STORE_HINT_KIND_COUNT
};

struct store_hint {
    enum store_hint_kind kind;
    uint32_t subject; /* An image, or for a place a location. */
    union {
        struct {
            uint64_t contents, debug_link; /* As in image/identity.h. */
        } checksums;
        const char *note;
        struct place place;
    };
};

void store_hints_put(struct buffer *out, const struct store_hint *hint);
/* A visitor that takes no hints is given their notes as any other. */
const char *store_hints_decode(struct cursor payload, struct store_decoding *decoding);

#include "store/hints.h"

#include "store/columns.h"

static void put_place(struct buffer *out, const struct place *place) {
    buffer_put_string(out, place->name);
    buffer_put_string(out, place->label);
    buffer_put_string(out, place->function_label);
    buffer_put_string(out, place->file);
    buffer_put_varint(out, place->is_shared);
    buffer_put_varint(out, place->line);
    buffer_put_varint(out, place->function_line);
}

void store_hints_put(struct buffer *out, const struct store_hint *hint) {
    buffer_put_varint(out, hint->kind);
    buffer_put_varint(out, hint->subject);
    if (hint->kind == STORE_HINT_PLACE) return put_place(out, &hint->place);
    if (hint->kind == STORE_HINT_NOTE) return buffer_put_string(out, hint->note);
    buffer_put_varint(out, hint->checksums.contents);
    buffer_put_varint(out, hint->checksums.debug_link);
}

static struct place get_place(struct cursor *in) {
    struct place place = {cursor_string(in)};
    place.label = cursor_string(in);
    place.function_label = cursor_string(in);
    place.file = cursor_string(in);
    place.is_shared = store_get_below(in, 2);
    place.line = store_get_below(in, (uint64_t)UINT32_MAX + 1);
    place.function_line = store_get_below(in, (uint64_t)UINT32_MAX + 1);
    return place;
}

static struct store_hint get_hint(struct cursor *in, const struct store_counts *defined) {
    struct store_hint hint = {store_get_below(in, STORE_HINT_KIND_COUNT)};
    hint.subject = store_get_below(in, hint.kind == STORE_HINT_PLACE ? ID_NONE : defined->images);
    if (hint.kind == STORE_HINT_PLACE) {
        hint.place = get_place(in);
    } else if (hint.kind == STORE_HINT_NOTE) {
        hint.note = cursor_string(in);
    } else {
        hint.checksums.contents = cursor_varint(in);
        hint.checksums.debug_link = cursor_varint(in);
    }
    return hint;
}

const char *store_hints_decode(struct cursor payload, struct store_decoding *decoding) {
    static const char malformed[] = "a block of hints is malformed";
    struct cursor records;
    if (!store_columns_split(payload, &records, 1)) return malformed;
    struct cursor rehearsal = records;
    while (cursor_left(&rehearsal)) get_hint(&rehearsal, &decoding->defined);
    if (rehearsal.failed) return malformed;
    const struct store_visitor *visitor = decoding->visitor;
    while (cursor_left(&records)) {
        struct store_hint hint = get_hint(&records, &decoding->defined);
        if (visitor->hint) visitor->hint(decoding->context, &hint);
        else if (hint.kind == STORE_HINT_NOTE && visitor->note)
            visitor->note(decoding->context, hint.note);
    }
    return NULL;
}

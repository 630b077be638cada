/* Hands the helper's answers to the writer, or to the listener. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "record/namer/namer_state.h"
#include "store/code.h"
#include "store/hints.h"

void namer_write_note(struct namer *namer, uint32_t image, const char *format, ...) {
    if (image >= namer->images.count) {
        image = ID_NONE;
    } else {
        if (namer->images.items[image].has_note) return;
        namer->images.items[image].has_note = true;
    }
    CLEANUP(buffer_free) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    const char *note = buffer_string(&text);
    if (namer->listener) return namer->listener->note(namer->listener_context, image, note);
    size_t count = namer->notes.entries.count;
    if (string_table_intern(&namer->notes, note) != count) return;
    if (image == ID_NONE) store_write_note(namer->writer, note);
    else
        store_write_hint(namer->writer, &(struct store_hint){STORE_HINT_NOTE, image, .note = note});
}

static void write_naming(struct namer *namer, uint32_t image, enum store_naming naming) {
    if (image >= namer->images.count || naming >= STORE_NAMING_COUNT) return;
    struct namer_image_state *state = &namer->images.items[image];
    if (state->has_naming && state->naming == naming) return;
    state->has_naming = true;
    state->naming = naming;
    if (namer->listener) namer->listener->naming(namer->listener_context, image, naming);
    else store_write_naming(namer->writer, image, naming);
}

static void write_code(struct namer *namer, uint32_t number, const struct cursor *content) {
    if (number >= namer->entries.count || namer->entries.items[number].answered) return;
    struct namer_entry *entry = &namer->entries.items[number];
    entry->answered = true;
    CLEANUP(store_code_free) struct store_code code;
    bool is_there = store_code_parse(content->next, cursor_left(content), &code);
    if (namer->listener)
        namer->listener->code(namer->listener_context, &entry->location, is_there ? &code : NULL);
    else if (is_there) store_write_code(namer->writer, entry->location.image, &code);
    namer->code_bytes += cursor_left(content);
}

static void write_frames(struct namer *namer, uint32_t number, struct cursor *content) {
    if (number >= namer->entries.count || namer->entries.items[number].answered) return;
    struct namer_entry *entry = &namer->entries.items[number];
    entry->answered = true;
    namer->frames.count = 0;
    while (cursor_left(content)) VECTOR_PUSH(&namer->frames, namer_answer_take_frame(content));
    size_t count = content->failed ? 0 : namer->frames.count;
    if (namer->listener)
        namer->listener->frames(namer->listener_context, entry->id, namer->frames.items, count);
    else if (count) store_write_frames(namer->writer, entry->id, namer->frames.items, count);
}

static void write_source(struct namer *namer, struct cursor *content, bool is_newer) {
    const char *path = cursor_string(content);
    uint32_t id = string_table_intern(&namer->catalog.sources, path);
    store_write_source(namer->writer, path, content->next, cursor_left(content));
    if (is_newer && !namer->newer_source_count++) namer->first_newer_source = id;
}

static void write_checksums(struct namer *namer, uint32_t image, struct cursor *content) {
    struct store_hint hint = {STORE_HINT_CHECKSUMS, image};
    hint.checksums.contents = cursor_varint(content);
    hint.checksums.debug_link = cursor_varint(content);
    if (image < namer->images.count) store_write_hint(namer->writer, &hint);
}

static void tell_finding(struct namer *namer, uint32_t image, struct cursor *content) {
    struct namer_finding finding = {cursor_u8(content)};
    finding.path = cursor_string(content);
    if (namer->listener && image < namer->images.count)
        namer->listener->finding(namer->listener_context, image, &finding);
}

void namer_write_answer(struct namer *namer, struct namer_answer *answer) {
    struct cursor *content = &answer->content;
    switch (answer->type) {
    case NAMER_ANSWER_FRAMES: write_frames(namer, answer->subject, content); break;
    case NAMER_ANSWER_NAMING: write_naming(namer, answer->subject, cursor_u8(content)); break;
    case NAMER_ANSWER_NOTE:
        namer_write_note(namer, answer->subject, "%s", cursor_string(content));
        break;
    case NAMER_ANSWER_SOURCE: write_source(namer, content, false); break;
    case NAMER_ANSWER_NEWER_SOURCE: write_source(namer, content, true); break;
    case NAMER_ANSWER_CODE: write_code(namer, answer->subject, content); break;
    case NAMER_ANSWER_CHECKSUMS: write_checksums(namer, answer->subject, content); break;
    case NAMER_ANSWER_FINDING: tell_finding(namer, answer->subject, content); break;
    case NAMER_ANSWER_DONE: namer->done = true; break;
    }
}

void namer_write_last_words(struct namer *namer) {
    VECTOR_FOR_EACH (entry, &namer->entries)
        if (!namer->images.items[entry->location.image].has_naming)
            write_naming(namer, entry->location.image, STORE_NAMING_NOTHING);
    uint32_t count = namer->newer_source_count;
    if (!count) return;
    const char *path = string_table_get(&namer->catalog.sources, namer->first_newer_source);
    AUTO_FREE char *others =
        memory_format(" and %u more source file%s", count - 1, count > 2 ? "s" : "");
    namer_write_note(namer, ID_NONE, "%s%s changed after the build, so lines may be off; rebuild.",
                     path, count > 1 ? others : "");
}

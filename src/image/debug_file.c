#include "image/debug_file.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/memory.h"
#include "image/file_view.h"
#include "image/section.h"

#include <lzma.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

enum { MINI_MAX_BYTES = 256 << 20, MINI_STEP_BYTES = 64 << 10 };

/* What is being looked for, and how to know it. */
struct hunt {
    const struct debug_search *search;
    struct build_id id;
    uint64_t debug_link;
    struct debug_file *found;
};

bool debug_file_has_dwarf(Elf *elf) {
    return section_find(elf, ".debug_info") || section_find(elf, ".zdebug_info");
}

static bool is_wanted(const struct hunt *hunt, const struct mapped_elf *file) {
    struct build_id id = build_id_of(file->elf);
    if (!id.hex[0]) identity_read_supplement(file->elf, &id);
    if (id.hex[0] && hunt->id.hex[0]) return !strcmp(id.hex, hunt->id.hex);
    return hunt->debug_link && identity_as_debug_file(file->elf) == hunt->debug_link;
}

static bool try_file(const struct hunt *hunt, int root, const char *path) {
    AUTO_CLOSE int descriptor = file_view_open(root, path);
    if (descriptor < 0) return false;
    struct debug_file *found = hunt->found;
    struct mapped_elf *file = &found->contents;
    if (!mapped_elf_map(file, descriptor) && mapped_elf_parse(file) && is_wanted(hunt, file)) {
        found->path = memory_copy_string(path);
        return true;
    }
    mapped_elf_free(file);
    if (!found->rejected_path) found->rejected_path = memory_copy_string(path);
    return false;
}

/* Takes ownership of `path`. */
static bool try_views(const struct hunt *hunt, char *path) {
    int root = hunt->search->root;
    bool found = (root != FILE_VIEW_OWN && try_file(hunt, root, path)) ||
                 try_file(hunt, FILE_VIEW_OWN, path);
    free(path);
    return found;
}

char *debug_file_installed_path(const struct build_id *id) {
    if (strlen(id->hex) <= 2) return NULL;
    return memory_format(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id->hex, id->hex + 2);
}

static bool try_build_id(const struct hunt *hunt) {
    if (strlen(hunt->id.hex) <= 2) return false;
    for (size_t i = hunt->search->candidate_count; i--;)
        if (try_file(hunt, FILE_VIEW_OWN, hunt->search->candidates[i])) return true;
    return try_views(hunt, debug_file_installed_path(&hunt->id));
}

/* The folders have shown that it is of this build. `path` may be NULL. */
static bool take_proven(const char *path, struct debug_file *found) {
    AUTO_CLOSE int descriptor = path ? file_view_open(FILE_VIEW_OWN, path) : -1;
    if (descriptor >= 0 && !mapped_elf_map(&found->contents, descriptor) &&
        mapped_elf_parse(&found->contents))
        found->path = memory_copy_string(path);
    else mapped_elf_free(&found->contents);
    return found->path;
}

static int directory_length(const char *path) {
    return (int)(file_base_name(path) - path);
}

static bool try_debug_link(struct hunt *hunt, Elf *image) {
    const char *name = identity_read_debug_link(image, &hunt->debug_link);
    if (!name) return false;
    const char *path = hunt->search->image_path;
    int length = directory_length(path);
    /* A link may have the image's own name, and the image has the right build id. */
    bool names_itself = !strcmp(name, path + length);
    if (!names_itself && try_views(hunt, memory_format("%.*s%s", length, path, name))) return true;
    if (try_views(hunt, memory_format("%.*s.debug/%s", length, path, name))) return true;
    return try_views(hunt, memory_format(DEBUG_DIRECTORY "%.*s%s", length, path, name));
}

void debug_file_find(const struct debug_search *search, Elf *image, struct debug_file *found) {
    struct hunt hunt = {search, build_id_of(image), .found = found};
    struct identity identity = search->folders ? identity_of(image) : (struct identity){0};
    struct symbol_files files = symbol_folders_find(search->folders, &identity, search->image_path);
    if ((files.has_dwarf && take_proven(files.debug, found)) || try_build_id(&hunt) ||
        try_debug_link(&hunt, image) || take_proven(files.debug, found))
        return;
    if (files.other_build && !found->rejected_path)
        found->rejected_path = memory_copy_string(files.other_build);
}

bool debug_file_find_shared(const struct debug_search *search, Elf *debug, const char *debug_path,
                            struct debug_file *found, struct build_id *id) {
    CLEANUP(section_free) struct section link = {0};
    const char *name;
    if (section_read(debug, ".gnu_debugaltlink", &link)) {
        struct cursor cursor = cursor_over(link.bytes, link.size);
        name = cursor_string(&cursor);
        *id = build_id_from_bytes(cursor.next, cursor_left(&cursor));
    } else if (!(name = identity_read_supplement(debug, id))) {
        return false;
    }
    struct hunt hunt = {search, *id, .found = found};
    if (try_build_id(&hunt)) return true;
    /* A relative link counts from the file itself, and .build-id may hold only a link to that. */
    AUTO_FREE char *real_path = realpath(debug_path, NULL);
    const char *base = real_path ? real_path : debug_path;
    int length = name[0] == '/' ? 0 : directory_length(base);
    if (!try_views(&hunt, memory_format("%.*s%s", length, base, name)))
        take_proven(symbol_folders_find(search->folders, &(struct identity){*id}, name).debug,
                    found);
    return true;
}

static bool unpack_xz(const struct section *packed, struct buffer *unpacked) {
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MINI_MAX_BYTES, 0);
    stream.next_in = packed->bytes;
    stream.avail_in = packed->size;
    while (status == LZMA_OK && unpacked->size < MINI_MAX_BYTES) {
        stream.next_out = buffer_reserve(unpacked, MINI_STEP_BYTES);
        stream.avail_out = MINI_STEP_BYTES;
        status = lzma_code(&stream, LZMA_FINISH);
        unpacked->size = stream.total_out;
    }
    return status == LZMA_STREAM_END;
}

bool debug_file_unpack_mini(Elf *image, struct mapped_elf *mini) {
    CLEANUP(section_free) struct section packed = {0};
    CLEANUP(buffer_free) struct buffer unpacked = {0};
    if (!section_read(image, ".gnu_debugdata", &packed) || !unpack_xz(&packed, &unpacked) ||
        !unpacked.data || !mapped_elf_allocate(mini, unpacked.size))
        return false;
    memcpy(mini->bytes, unpacked.data, unpacked.size);
    return mapped_elf_parse(mini);
}

void debug_file_free(struct debug_file *file) {
    mapped_elf_free(&file->contents);
    free(file->path);
    free(file->rejected_path);
    *file = (struct debug_file){0};
}

#include "record/namer/namer_absent.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "image/debug_file.h"
#include "image/file_view.h"
#include "store/code.h"

#include <gelf.h>
#include <sys/stat.h>

static bool is_of_build(const struct identity *wanted, Elf *elf) {
    if (*wanted->build_id.hex)
        return identity_is_same_id(wanted->build_id.hex, build_id_of(elf).hex);
    return (wanted->contents && identity_of(elf).contents == wanted->contents) ||
           (wanted->debug_link && identity_as_debug_file(elf) == wanted->debug_link);
}

/* `path` may be NULL. */
static bool try_file(struct namer_image *image, const char *path, struct namer_finding *finding) {
    AUTO_CLOSE int descriptor = path ? file_view_open(FILE_VIEW_OWN, path) : -1;
    CLEANUP(mapped_elf_free) struct mapped_elf file = {0};
    if (descriptor < 0 || mapped_elf_map(&file, descriptor) || !mapped_elf_parse(&file) ||
        !is_of_build(&image->facts.identity, file.elf))
        return false;
    bool has_code = identity_has_code(file.elf);
    /* A debug file does not say which offsets its binary's code is at. */
    if (!has_code && image->facts.has_file_offsets) {
        *finding = (struct namer_finding){NAMER_FOUND_TOO_LITTLE, finding->path};
        return false;
    }
    namer_catalog_give_file(image, descriptor);
    /* The profile chose this file, so root reads the sources that it names as its owner would. */
    struct stat status;
    if (path == image->path && !fstat(descriptor, &status) && status.st_uid) {
        image->facts.owner.user = status.st_uid;
        image->facts.owner.group = status.st_gid;
    }
    free(image->found_path);
    image->found_path = memory_copy_string(path);
    *finding = (struct namer_finding){has_code ? NAMER_FOUND_BINARY : NAMER_FOUND_DEBUG_FILE,
                                      image->found_path};
    return true;
}

bool namer_absent_start_search(struct namer_catalog *catalog, uint32_t id,
                               struct symbol_folders *folders) {
    struct namer_image *image = &catalog->images.items[id];
    if (!folders || image->facts.kind != STORE_IMAGE_ELF || image->limit != SYMBOLS_LINES)
        return false;
    if (image->facts.is_absent)
        return symbol_folders_start_search(folders, &image->facts.identity, image->path, id);
    if (!image->file.bytes || !namer_catalog_is_unchanged(image) ||
        !mapped_elf_parse(&image->file) || debug_file_has_dwarf(image->file.elf))
        return false;
    struct identity identity = identity_of(image->file.elf);
    return symbol_folders_start_search(folders, &identity, image->path, id);
}

struct namer_finding namer_absent_find(struct namer_image *image, struct symbol_folders *folders,
                                       const char *download) {
    const struct identity *identity = &image->facts.identity;
    struct symbol_files files = symbol_folders_find(folders, identity, image->path);
    struct namer_finding finding = {NAMER_FOUND_NOTHING, ""};
    if (files.other_build)
        finding = (struct namer_finding){NAMER_FOUND_OTHER_BUILD, files.other_build};
    if (image->facts.has_lines && !files.has_dwarf) return finding;
    AUTO_FREE char *installed = debug_file_installed_path(&identity->build_id);
    const char *paths[] = {files.binary, *image->path == '/' ? image->path : NULL, files.debug,
                           installed, download};
    for (size_t i = 0; i < ARRAY_LENGTH(paths) && !try_file(image, paths[i], &finding); i++)
        continue;
    return finding;
}

bool namer_absent_shift(const struct namer_image *image, uint64_t address, uint64_t *shift) {
    *shift = 0;
    if (!image->facts.has_file_offsets) return true;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->file.elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
            address - segment.p_offset >= segment.p_filesz)
            continue;
        *shift = segment.p_vaddr - segment.p_offset;
        return true;
    }
    return false;
}

void namer_absent_shift_code(struct buffer *encoded, uint64_t shift) {
    CLEANUP(store_code_free) struct store_code code = {0};
    if (!shift || !store_code_parse(encoded->data, encoded->size, &code)) return;
    code.address -= shift;
    size_t kept = 0;
    VECTOR_FOR_EACH (target, &code.targets)
        if (target->address >= shift)
            code.targets.items[kept++] =
                (struct store_code_target){target->address - shift, target->name};
    code.targets.count = kept;
    struct buffer shifted = {0};
    store_code_encode(&code, &shifted);
    buffer_free(encoded);
    *encoded = shifted;
}

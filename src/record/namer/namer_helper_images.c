/* Opens each image's symbols, in the naming helper. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "record/namer/namer_absent.h"
#include "record/namer/namer_helper_state.h"

/* A build or a test suite runs thousands of files once each. */
enum { MAX_OPEN_IMAGES = 256 };

/* A file that is written in place, as cp does, changes under every mapping of it. */
bool namer_helper_check_unchanged(struct helper *helper, uint32_t id) {
    struct namer_image *image = &helper->catalog->images.items[id];
    if (image->limit == SYMBOLS_NOTHING) return false;
    if (namer_catalog_is_unchanged(image)) return true;
    namer_answer_put_note(&helper->out, id,
                          "%s was overwritten during the run, so names are missing; replace it by "
                          "renaming or deleting it instead.",
                          image->path);
    image->limit = SYMBOLS_NOTHING;
    return false;
}

enum store_naming namer_helper_naming_of(const struct symbols *symbols) {
    static const enum store_naming namings[] = {[SYMBOLS_NOTHING] = STORE_NAMING_NOTHING,
                                                [SYMBOLS_EXPORTS] = STORE_NAMING_EXPORTS,
                                                [SYMBOLS_FUNCTIONS] = STORE_NAMING_SYMBOLS,
                                                [SYMBOLS_LINES] = STORE_NAMING_LINES};
    return namings[symbols_detail(symbols)];
}

/* Counts an image as open, in place of the one that was used longest ago if they are too many. */
static void make_room(struct helper *helper, uint32_t id) {
    struct image_work *images = helper->images.items;
    uint32_t *oldest = helper->open_images.items;
    images[id].used_at = helper->progress->steps;
    VECTOR_FOR_EACH (open, &helper->open_images) {
        if (*open == id) return;
        if (images[*open].used_at < images[*oldest].used_at) oldest = open;
    }
    if (helper->open_images.count < MAX_OPEN_IMAGES) {
        VECTOR_PUSH(&helper->open_images, id);
        return;
    }
    marks_close(TAKE(images[*oldest].marks));
    symbols_close(TAKE(images[*oldest].symbols));
    mapped_elf_rest(&helper->catalog->images.items[*oldest].file);
    images[*oldest].is_set_aside = true;
    *oldest = id;
}

enum store_naming namer_helper_open_elf(struct helper *helper, uint32_t id) {
    struct namer_image *image = &helper->catalog->images.items[id];
    struct image_work *work = &helper->images.items[id];
    if (!namer_helper_check_unchanged(helper, id)) return STORE_NAMING_NOTHING;
    make_room(helper, id);
    work->is_set_aside = false;
    mapped_elf_parse(&image->file);
    struct debug_search search = {image->found_path && *image->path != '[' ? image->found_path
                                                                           : image->path,
                                  namer_catalog_root(helper->catalog, &image->facts.owner),
                                  work->downloaded, work->download_count, helper->folders};
    work->symbols = symbols_open(image->file.elf, &search, image->limit);
    if (symbols_detail(work->symbols) == SYMBOLS_NOTHING) return STORE_NAMING_NOTHING;
    if (!work->lacks_code) work->marks = marks_open(image->file.elf, work->symbols);
    /* So that its unstripped twin can be told later. */
    if (!image->facts.is_absent && !*image->facts.identity.build_id.hex &&
        symbols_detail(work->symbols) != SYMBOLS_LINES) {
        struct identity identity = identity_of(image->file.elf);
        namer_answer_put_checksums(&helper->out, id, &identity);
    }
    return namer_helper_naming_of(work->symbols);
}

static enum store_naming open_absent(struct helper *helper, uint32_t id) {
    struct namer_image *image = &helper->catalog->images.items[id];
    struct image_work *work = &helper->images.items[id];
    struct namer_finding finding = namer_absent_find(image, helper->folders, work->downloaded[0]);
    work->lacks_code = finding.kind != NAMER_FOUND_BINARY;
    enum store_naming naming =
        image->file.bytes ? namer_helper_open_elf(helper, id) : STORE_NAMING_NOTHING;
    if (work->symbols && symbols_debug_file(work->symbols)->path)
        finding.path = symbols_debug_file(work->symbols)->path;
    namer_answer_put_finding(&helper->out, id, finding);
    return naming;
}

static enum store_naming open_kernel(struct helper *helper, uint32_t id) {
    if (!helper->kernel) helper->kernel = kernel_symbols_open("/proc/kallsyms");
    if (kernel_symbols_are_visible(helper->kernel)) return STORE_NAMING_SYMBOLS;
    namer_answer_put_note(&helper->out, id,
                          "Kernel functions have no names, because /proc/kallsyms hides their "
                          "addresses; run as root, with kernel.kptr_restrict below 2.");
    return STORE_NAMING_NOTHING;
}

static bool start_download(struct helper *helper, uint32_t id) {
    struct image_work *work = &helper->images.items[id];
    const struct namer_facts *facts = &helper->catalog->images.items[id].facts;
    const char *wanted = work->symbols ? symbols_wanted_build_id(work->symbols) : NULL;
    if (facts->is_absent && !work->symbols && !work->download_count && !facts->has_lines &&
        !facts->has_file_offsets && *facts->identity.build_id.hex)
        wanted = facts->identity.build_id.hex;
    work->is_downloading = wanted && helper->downloads && work->download_count < MAX_DOWNLOADS;
    if (work->is_downloading) namer_downloads_add(helper->downloads, id, wanted, NULL);
    return work->is_downloading;
}

void namer_helper_open_image(struct helper *helper, uint32_t id, bool may_download) {
    namer_helper_flush(helper); /* This may take long, or be our end. */
    namer_helper_announce(helper, NAMER_READING, id);
    const struct namer_image *image = &helper->catalog->images.items[id];
    struct image_work *work = &helper->images.items[id];
    work->is_open = true;
    enum store_naming naming = STORE_NAMING_NOTHING;
    marks_close(TAKE(work->marks));
    symbols_close(TAKE(work->symbols));
    if (image->limit == SYMBOLS_NOTHING) return namer_answer_put_naming(&helper->out, id, naming);
    if (image->facts.kind == STORE_IMAGE_JIT) {
        work->jit = memory_allocate(1, sizeof *work->jit);
        return;
    } else if (image->facts.kind == STORE_IMAGE_KERNEL) {
        naming = open_kernel(helper, id);
    } else if (image->facts.is_absent ||
               (image->facts.kind == STORE_IMAGE_ELF && image->file.bytes)) {
        naming =
            image->facts.is_absent ? open_absent(helper, id) : namer_helper_open_elf(helper, id);
        if (may_download && start_download(helper, id)) return;
    } else {
        namer_answer_put_note(&helper->out, id,
                              "%s has no names, because it was deleted, replaced or unreadable "
                              "when dwell came to open it.",
                              image->path);
    }
    namer_answer_put_naming(&helper->out, id, naming);
}

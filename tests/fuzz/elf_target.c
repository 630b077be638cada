/* Everything that reads an ELF file: headers, notes, compressed sections, unwind data, symbols,
 * stubs, DWARF, marks, and the plan of what `--count` would patch. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "count/plan.h"
#include "fuzz/target.h"
#include "marks/marks.h"
#include "record/images.h"

#include <fcntl.h>

enum { ADDRESSES = 24, STRIDE = 7 };

static void name_addresses(const struct image *file, uint64_t start) {
    struct symbols *symbols =
        symbols_open(file->elf, &(struct debug_search){"/nowhere/subject", -1}, SYMBOLS_LINES);
    struct marks *marks = marks_open(file->elf, symbols);
    symbols_frames frames = {0};
    for (uint64_t i = 0, address = start, extent, size; i < ADDRESSES; i++, address += STRIDE) {
        const char *path;
        symbols_find(symbols, address, address, &frames);
        if (marks) marks_add_frames(marks, address, &frames);
        VECTOR_FOR_EACH (frame, &frames) FUZZ_REQUIRE(frame->name && frame->symbol && frame->file);
        symbols_find_extent(symbols, address, &extent, &size);
        symbols_find_build(symbols, address);
        symbols_name_slot(symbols, address);
        symbols_find_label(symbols, address, "label", &path);
    }
    VECTOR_FREE(&frames);
    marks_close(marks);
    symbols_close(symbols);
}

static void plan_counting(int descriptor) {
    CLEANUP(count_patterns_free) count_patterns patterns = {0};
    CLEANUP(count_remarks_free) struct count_remarks remarks = {PTHREAD_MUTEX_INITIALIZER};
    count_patterns_add(&patterns, "*");
    struct plan *plan = plan_new(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "/nowhere/subject", -1,
                                 &patterns, &remarks);
    if (plan) plan_free(plan);
}

static bool run(const uint8_t *bytes, size_t size) {
    CLEANUP(fuzz_file_close) struct fuzz_file file = fuzz_file_new(bytes, size);
    CLEANUP(images_free) struct images images = {0};
    struct recorded_image *image = images_add_file(&images, file.descriptor, "/nowhere/subject");
    if (!image) return false;
    uint64_t start = module_code(&image->module)->start, callee;
    for (uint64_t i = 0; i < ADDRESSES; i++) {
        uint32_t index = module_site(&image->module, start + i * STRIDE, i % 2);
        struct site *site = &image->module.sites.items[index];
        module_distance(&image->module, site, image->module.cpu->frame_pointer);
        if (site->call == SITE_AFTER_CALL) module_callee(&image->module, site, &callee);
    }
    image->runtime.file = image->file;
    runtime_of_image(&image->runtime);
    name_addresses(image->file, start);
    plan_counting(file.descriptor);
    return true;
}

static void seed(struct fuzz_seeds *seeds) {
    fuzz_add_file(seeds, FUZZ_SUBJECT);
}

const struct fuzz_target elf_target = {"elf", run, seed};

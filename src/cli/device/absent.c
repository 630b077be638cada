/* Stands in for what the static recorder does without: libdw, debuginfod, Zydis, and reading zstd.
 * The linker takes these first, and then has no need of the objects that really define them. */
#include "base/memory.h"
#include "record/namer/namer_downloads.h"
#include "runtime/gambit.h"
#include "symbols/debug_info.h"

#include <zstd.h>
#include <zstd_errors.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)

/* It succeeds with no result, as for a file that has no debug information. */
struct error *debug_info_open(Elf *elf, Elf *shared, struct symbol_folders *folders,
                              struct symbol_table *symbols, uint64_t code_start,
                              struct debug_info **info) {
    *info = NULL;
    return NULL;
}

void debug_info_find(struct debug_info *info, uint64_t address, symbols_frames *frames) {
}

struct symbols_build debug_info_find_build(struct debug_info *info, uint64_t address) {
    return (struct symbols_build){""};
}

uint32_t debug_info_find_label(struct debug_info *info, uint64_t address, const char *name,
                               const char **file) {
    return 0;
}

const char *debug_info_name_label(const struct debug_info *info, uint64_t address) {
    return NULL;
}

void debug_info_list_inlined(struct debug_info *info, symbols_inlined_visitor *visit,
                             void *context) {
}

bool debug_info_covers(struct debug_info *info, uint64_t code_bytes) {
    return false;
}

const char *debug_info_damage(const struct debug_info *info) {
    return NULL;
}

const char *debug_info_missing_split_file(const struct debug_info *info) {
    return NULL;
}

void debug_info_close(struct debug_info *info) {
}

struct namer_downloads *namer_downloads_new(void) {
    return NULL;
}

void namer_downloads_add(struct namer_downloads *downloads, uint32_t image, const char *build_id,
                         const char *source) {
}

const struct namer_download *namer_downloads_take(struct namer_downloads *downloads) {
    return NULL;
}

bool namer_downloads_are_pending(const struct namer_downloads *downloads) {
    return false;
}

int namer_downloads_descriptor(const struct namer_downloads *downloads) {
    return -1;
}

uint64_t namer_downloads_last_progress_ns(const struct namer_downloads *downloads) {
    return 0;
}

void namer_downloads_abandon(struct namer_downloads *downloads, int code) {
}

/* Only for a .debug_frame that zstd has compressed, which then counts as missing. */
size_t ZSTD_decompress(void *dst, size_t dstCapacity, const void *src, size_t compressedSize) {
    return (size_t)-ZSTD_error_GENERIC;
}

/* Reading Scheme stacks means following machine code in detail, which takes Zydis. */
static bool read_no_scheme(struct runtime_reader *reader, struct runtime_sample *sample,
                           struct runtime_stack *stack) {
    stack->note = "A Gambit Scheme program is shown by its C functions, since the static recorder "
                  "cannot read Scheme stacks; install dwell on that machine and record there.";
    return false;
}

static void close_reader(struct runtime_reader *reader) {
    free(reader);
}

static struct runtime_reader *open_reader(void) {
    struct runtime_reader *reader = memory_allocate(1, sizeof *reader);
    *reader = (struct runtime_reader){read_no_scheme, NULL, close_reader};
    return reader;
}

const struct runtime gambit_runtime = {"Gambit Scheme", (const char *const[]){GAMBIT_MARKS, NULL},
                                       open_reader, .is_unreadable = true};

// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)

/* Where names come from besides ELF files, and what is done to them before they are shown. */
#include "base/cleanup.h"
#include "base/gambit_name.h"
#include "base/memory.h"
#include "base/text.h"
#include "fuzz/target.h"
#include "symbols/demangle.h"
#include "symbols/generated.h"
#include "symbols/jit_symbols.h"
#include "symbols/kernel_symbols.h"

/* The bytes are read as a perf map, a jitdump and a kallsyms, the first two while they grow. */
static bool run_jit(const uint8_t *bytes, size_t size) {
    CLEANUP(fuzz_file_close) struct fuzz_file file = fuzz_file_new(bytes, size / 2);
    CLEANUP(jit_symbols_free) struct jit_symbols jit = {0};
    jit_symbols_read_map(&jit, file.descriptor, false);
    jit_symbols_read_dump(&jit, file.descriptor);
    FUZZ_REQUIRE(pwrite(file.descriptor, bytes, size, 0) == (ssize_t)size);
    jit_symbols_read_map(&jit, file.descriptor, true);
    jit_symbols_read_dump(&jit, file.descriptor);
    symbols_frames frames = {0};
    VECTOR_FOR_EACH (function, &jit.functions)
        jit_symbols_find(&jit, function->address + 2, &frames);
    struct kernel_symbols *kernel = kernel_symbols_open(file.path);
    if (kernel_symbols_are_visible(kernel))
        kernel_symbols_find(kernel, UINT64_C(0xffffffff81000012), &frames);
    bool has_name = frames.count || jit.functions.count;
    kernel_symbols_close(kernel);
    VECTOR_FREE(&frames);
    return has_name;
}

static void put_record(struct buffer *dump, uint32_t type, const uint64_t *words, size_t count,
                       const char *text) {
    buffer_put_u32(dump, type);
    buffer_put_u32(dump, (uint32_t)((2 + count) * sizeof *words + strlen(text) + 1));
    buffer_append(dump, &(uint64_t){0}, sizeof *words);
    buffer_append(dump, words, count * sizeof *words);
    buffer_put_string(dump, text);
}

static void seed_jit(struct fuzz_seeds *seeds) {
    fuzz_add_text(seeds, "1000 20 LazyCompile:*sum app.js:3\r\n0x1010 8 stub\n");
    fuzz_add_text(seeds, "ffffffff81000000 T _text\nffffffff81000010 t schedule.cold\t[module]\n"
                         "ffffffff81000040 T _etext\n");
    CLEANUP(buffer_free) struct buffer dump = {0};
    buffer_append(&dump, (uint32_t[10]){0x4a695444, 1, 40, 62, 0xdeadbeef}, 40);
    put_record(&dump, 2, (uint64_t[]){0x1000, 1, 0x1040, 7}, 4, "file:///app.js");
    put_record(&dump, 0, (uint64_t[]){1, 0x1000, 0x1000, 32, 5}, 5, "sum");
    put_record(&dump, 1, (uint64_t[]){1, 0x2000, 0x1000, 0x2000, 32, 5}, 6, "");
    seeds->add(seeds, dump.data, dump.size);
}

const struct fuzz_target jit_target = {"jit", run_jit, seed_jit};

static void check_showing(const char *name, size_t width) {
    AUTO_FREE char *safe = text_safe(name);
    for (const char *at = safe; *at; at++) FUZZ_REQUIRE((uint8_t)*at >= ' ' && *at != 0x7f);
    AUTO_FREE char *again = text_safe(safe);
    FUZZ_REQUIRE(!strcmp(safe, again));
    for (enum text_keep keep = 0; keep <= TEXT_KEEP_END; keep++) {
        CLEANUP(buffer_free) struct buffer cut = {0};
        FUZZ_REQUIRE(text_append_cut(&cut, safe, width, keep, "…") <= width);
        FUZZ_REQUIRE(text_width(buffer_string(&cut)) <= width);
    }
}

static bool run_names(const uint8_t *bytes, size_t size) {
    AUTO_FREE char *symbol = fuzz_text(cursor_over(bytes, size));
    CLEANUP(arena_free) struct arena arena = {0};
    FUZZ_REQUIRE(demangle_base_length(symbol) <= strlen(symbol));
    const char *name = demangle_symbol(&arena, symbol);
    FUZZ_REQUIRE(demangle_compare_aliases(symbol, symbol) == 0);
    demangle_shorten(&arena, symbol);
    demangle_real_structor(&arena, symbol);
    bool is_nim = generated_demangle_nim(&arena, symbol);
    CLEANUP(buffer_free) struct buffer encoded = {0}, decoded = {0};
    gambit_name_encode(symbol, &encoded);
    gambit_name_decode(symbol, &decoded);
    check_showing(name, size % 16);
    return is_nim || strcmp(name, symbol) != 0;
}

static void seed_names(struct fuzz_seeds *seeds) {
    static const char *const symbols[] = {
        "_ZNSt6vectorIN5Dense3RowESaIS1_EEixB5cxx11Em",
        "_ZZ4mainENKUlvE_clEv",
        "_ZN5DenseC4Ev",
        "_ZN4core3ptr13drop_in_place17h0123456789abcdefE",
        "_RNvCs1234_5crate4main",
        "_D3app5parseFiZv",
        "__solver_MOD_step",
        "__pyx_pf_9orbit_sim_2advance",
        "___H_mesh_23_make_2d_grid",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(symbols); i++) fuzz_add_text(seeds, symbols[i]);
}

const struct fuzz_target names_target = {"names", run_names, seed_names};

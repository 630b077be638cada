/* What the parts of the naming helper share. Only they include this. */
#pragma once

#include "marks/marks.h"
#include "record/namer/namer_code.h"
#include "record/namer/namer_downloads.h"
#include "record/namer/namer_helper.h"
#include "record/namer/namer_jit.h"
#include "record/namer/namer_sources.h"
#include "symbols/kernel_symbols.h"

/* The debug file, then the one that it shares with others. */
enum { MAX_DOWNLOADS = 2 };

struct image_work {
    bool is_open, is_searching, is_downloading, has_told_problem;
    bool lacks_code;   /* Its file is a debug file. */
    bool is_set_aside; /* Its symbols were closed to save memory. */
    uint64_t used_at;  /* In the helper's steps. */
    struct symbols *symbols;
    struct marks *marks; /* NULL if it has none. */
    struct namer_jit *jit;
    struct namer_code code;
    VECTOR(struct namer_question) waiting;
    const char *downloaded[MAX_DOWNLOADS];
    size_t download_count;
};

struct helper {
    struct namer_catalog *catalog;
    const struct namer_options *options;
    struct namer_progress *progress;
    int requests, answers;
    struct buffer out;
    VECTOR(struct image_work) images;
    VECTOR(uint32_t) open_images; /* Those that have symbols. */
    struct kernel_symbols *kernel;
    struct namer_downloads *downloads; /* NULL if no server is set. */
    struct symbol_folders *folders;    /* NULL if none is given. */
    symbols_frames frames;
    VECTOR(struct place) places;
    struct arena place_texts;
    struct namer_source source;
    uint64_t next_jit_refresh_ns;
    bool finishing, recorder_is_gone;
};

/* namer_helper.c. Tells the recorder what is being done, and that it goes on. */
void namer_helper_announce(struct helper *helper, enum namer_activity activity, uint32_t image);
/* Sends the answers that have gathered. */
void namer_helper_flush(struct helper *helper);

/* namer_helper_images.c. Answers with the image's naming, unless it has started a download. */
void namer_helper_open_image(struct helper *helper, uint32_t id, bool may_download);
/* Only reads the symbols, as for an image that was set aside. */
enum store_naming namer_helper_open_elf(struct helper *helper, uint32_t id);
/* False, with a note, once the image's file has been overwritten. */
bool namer_helper_check_unchanged(struct helper *helper, uint32_t id);
enum store_naming namer_helper_naming_of(const struct symbols *symbols);

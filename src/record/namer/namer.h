/* Names locations while the recording runs, and embeds the source files that they lie in.
 *
 * The work is done in a helper process: reading debug information never holds up sampling, and a
 * file that crashes or hangs its reader costs only that image's names. No call here but
 * namer_finish waits for the helper. It ends when the recorder does, however that happens, and
 * ignores the terminal's signals. */
#pragma once

#include "base/place.h"
#include "image/symbol_folders.h"
#include "store/writer.h"

#include <sys/types.h>

struct namer_options {
    bool embed_sources;             /* And the code of hot functions. */
    const char *const *source_maps; /* Each is "OLD=NEW". */
    size_t source_map_count;
    /* Called once, with a line for the user, if namer_finish is slow. May be NULL. */
    void (*tell)(const char *text);
    /* How long one step of reading a file may take before it counts as a hang. 0 means 30 s. */
    uint64_t patience_ns;
    struct symbol_paths symbol_paths; /* Where to look for binaries, debug files and sources. */
};

/* What the search for an absent image's file came to. */
struct namer_finding {
    enum namer_found {
        NAMER_FOUND_NOTHING,
        NAMER_FOUND_OTHER_BUILD,
        NAMER_FOUND_TOO_LITTLE, /* A debug file, for an image whose addresses are file offsets. */
        NAMER_FOUND_DEBUG_FILE, /* But not the code. */
        NAMER_FOUND_BINARY,
    } kind;
    const char *path; /* Empty if there is none. */
};

/* Takes the answers in place of the writer, which then gets only sources. */
struct namer_listener {
    /* There may be no frames, and `code` may be NULL. */
    void (*frames)(void *context, uint32_t location, const struct store_frame *frames,
                   size_t count);
    void (*code)(void *context, const struct store_location *asked, const struct store_code *code);
    void (*naming)(void *context, uint32_t image, enum store_naming naming);
    void (*note)(void *context, uint32_t image, const char *text); /* `image` may be ID_NONE. */
    void (*finding)(void *context, uint32_t image, const struct namer_finding *finding);
};

struct namer;

/* Everything that is learnt goes to `writer`, from within namer_exchange and namer_finish.
 * The source maps must outlive the namer. */
struct namer *namer_new(const struct namer_options *options, struct store_writer *writer);

/* Call it before anything is added. */
void namer_listen(struct namer *namer, const struct namer_listener *listener, void *context);

/* Introduces an image, before the first of its locations. `descriptor` is its open file, which the
 * caller may close afterwards, or -1. `pid` is a process that maps it: debug files, sources and a
 * JIT's maps are also looked for in that process's view of the file system. */
void namer_add_image(struct namer *namer, uint32_t image, const struct store_image *description,
                     int descriptor, pid_t pid);

/* The same for one that ran elsewhere or earlier, whose file the helper must find. If it
 * `has_lines` already, only the symbol paths are searched. */
void namer_add_absent_image(struct namer *namer, uint32_t image,
                            const struct store_image *description, const struct identity *identity,
                            bool has_lines);

/* Adds a jit-PID.dump that the process of a STORE_IMAGE_JIT has mapped. Duplicates `descriptor`. */
void namer_add_jitdump(struct namer *namer, uint32_t jit_image, int descriptor);

/* Queues a location. Makes no system call. */
void namer_add_location(struct namer *namer, uint32_t id, const struct store_location *location);

/* The same for a place that a runtime has named. */
void namer_add_place(struct namer *namer, uint32_t id, const struct store_location *location,
                     const struct place *place);

/* The same for a variable. Its one frame has only a name. */
void namer_add_variable(struct namer *namer, uint32_t id, uint32_t image, uint64_t address);

/* Queues the storing of the function that holds a location. */
void namer_add_code(struct namer *namer, const struct store_location *location);

/* With a listener: queues the describing of code that a profile has, and a debug file has not. */
void namer_add_stored_code(struct namer *namer, uint32_t image, const struct store_code *code);
/* Keeps a helper that has yet to start from embedding a source file. */
void namer_skip_source(struct namer *namer, const char *path);

/* Sends what is queued, and writes the answers that have come. Called ten times a second or more.
 */
void namer_exchange(struct namer *namer);

/* 0 while there is no helper. */
pid_t namer_helper_pid(const struct namer *namer);

/* How many locations have been queued, and whether the first `count` have been answered. JIT code
 * is left aside, since its names may come at any time. */
size_t namer_location_count(const struct namer *namer);
bool namer_has_named(const struct namer *namer, size_t count);

/* Why the namer has given up, or NULL. */
const char *namer_failure(const struct namer *namer);
/* The waiting of namer_finish. Nothing can be added afterwards. */
void namer_await(struct namer *namer, int cancel);

/* Waits for the remaining answers and writes them, then frees the namer. If `cancel` is not -1 and
 * becomes readable, it gives up and writes a note. Accepts NULL. */
void namer_finish(struct namer *namer, int cancel);

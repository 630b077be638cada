/* What the recorder has told the namer of. The recorder keeps it; a helper starts with a copy, by
 * fork, and hears of additions by message. Images are held as mappings and not as descriptors, so
 * thousands fit under any limit, and a helper that replaces a dead one has them all.
 * A zeroed catalog is empty. */
#pragma once

#include "base/string_table.h"
#include "store/records.h"
#include "symbols/symbols.h"

#include <sys/types.h>

/* The process that an image was first seen in. */
struct namer_owner {
    uid_t user;
    gid_t group;
    pid_t inner_pid;        /* As the process sees itself. */
    int64_t started_unix_s; /* 0 if not known. */
    uint32_t view;          /* ID_NONE if it sees the file system as we do. */
};

/* What is known of an image without reading it. Plain data, so that it can be sent. */
struct namer_facts {
    enum store_image_kind kind;
    struct identity identity; /* Its checksums are known only if it is absent. */
    bool is_absent, has_file_offsets, has_lines;
    struct namer_owner owner;
    int64_t modified_unix_s;
    uint32_t fingerprint; /* Of the file's start, which shows if it is overwritten in place. */
};

struct namer_image {
    char *path; /* NULL for an id that was never added. */
    struct namer_facts facts;
    struct mapped_elf file;
    char *found_path;          /* Of that file, if the image is absent. */
    enum symbols_detail limit; /* Lowered each time that the image costs a helper its life. */
};

struct namer_view {
    int root;
    int mounts; /* The mount namespace, which is dismantled when nothing refers to it; or -1. */
    uint64_t identity[3];
};

struct namer_jitdump {
    uint32_t image;
    int descriptor;
};

struct namer_catalog {
    VECTOR(struct namer_image) images;
    VECTOR(struct namer_view) views;
    VECTOR(struct namer_jitdump) jitdumps;
    struct string_table sources; /* Paths that have been dealt with. */
    bool has_stored_code;
    int stored_code; /* A file in memory, which questions about code point into. */
};

/* Looks at a file, if `descriptor` is not -1, and at a process, whose view it adds if that is new.
 */
struct namer_facts namer_catalog_examine(struct namer_catalog *catalog,
                                         const struct store_image *description, int descriptor,
                                         pid_t pid);
/* `descriptor` stays the caller's. */
void namer_catalog_add_image(struct namer_catalog *catalog, uint32_t id, const char *path,
                             const struct namer_facts *facts, int descriptor);

/* Replaces the file of an absent image. */
void namer_catalog_give_file(struct namer_image *image, int descriptor);

/* Whether the image's file still starts as it did when it was examined. */
bool namer_catalog_is_unchanged(const struct namer_image *image);
/* The root of a process's view, for image/file_view.h. */
int namer_catalog_root(const struct namer_catalog *catalog, const struct namer_owner *owner);
bool namer_catalog_holds_descriptor(struct namer_catalog *catalog, int descriptor);

void namer_catalog_free(struct namer_catalog *catalog);

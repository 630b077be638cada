/* Finds the binaries and debug files of a build in folders that the user named, whatever they are
 * called. The usual places in a folder are tried first. Each folder is walked once, as far as is
 * needed, and only the headers of its files are read, unless an image without a build id is asked
 * for. */
#pragma once

#include "base/error.h"
#include "image/identity.h"

struct symbol_paths {
    const char *const *items; /* Folders, or single files. */
    size_t count;
};

/* Paths, or NULL. They last as long as the folders. One file may be both of the first two. */
struct symbol_files {
    const char *binary; /* It has the code. */
    const char *debug;  /* It has DWARF or, failing that, a symbol table. */
    bool has_dwarf;
    const char *other_build; /* With neither of those, a file that has only the right name. */
};

struct symbol_folders;

/* Fails unless each is a folder or a file that can be read. */
MUST_CHECK struct error *symbol_paths_check(struct symbol_paths paths);

/* NULL if there are no paths, which every function here accepts. The paths must outlive the result.
 * `step`, which may be NULL, is called for each file that is looked at. */
struct symbol_folders *symbol_folders_new(struct symbol_paths paths, void (*step)(void *context),
                                          void *context);
/* `path` is where the image was when it ran. */
struct symbol_files symbol_folders_find(struct symbol_folders *folders,
                                        const struct identity *identity, const char *path);

/* For a caller that has other work meanwhile. False if symbol_folders_find can answer at once. */
bool symbol_folders_start_search(struct symbol_folders *folders, const struct identity *identity,
                                 const char *path, uint32_t tag);
bool symbol_folders_are_searched(const struct symbol_folders *folders);
/* Gives the tag of a search that can now be answered at once, or else walks on for a moment. */
bool symbol_folders_end_search(struct symbol_folders *folders, uint32_t *tag);

/* The path of the .dwo file for a split unit, or NULL. `name` is what the compiler called it, and
 * `read_id` gives the id of a file's unit, or 0. */
const char *symbol_folders_find_split(struct symbol_folders *folders, uint64_t id, const char *name,
                                      uint64_t (*read_id)(const char *path));
void symbol_folders_free(struct symbol_folders *folders);

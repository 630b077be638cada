/* Finds the files that hold an image's debug information, where that is not the image itself.
 * A file is taken only if its build id, or failing that its checksum, proves it is of this build.
 */
#pragma once

#include "image/mapped_elf.h"
#include "image/symbol_folders.h"

struct debug_search {
    const char *image_path;
    int root; /* The view of a process that maps the image, which is searched before our own. */
    const char *const
        *candidates; /* Further files that may be the right ones, such as downloads. */
    size_t candidate_count;
    struct symbol_folders *folders; /* Or NULL. */
};

/* A zeroed one is empty. */
struct debug_file {
    struct mapped_elf contents; /* Empty if none was found. */
    char *path;
    char *rejected_path; /* A file in the right place that is damaged or of another build. */
};

bool debug_file_has_dwarf(Elf *elf);

/* Where a package puts the debug file of a build, or NULL if `id` is none. The caller frees it. */
char *debug_file_installed_path(const struct build_id *id);

/* In the folders, then by build id under /usr/lib/debug, then by .gnu_debuglink. */
void debug_file_find(const struct debug_search *search, Elf *image, struct debug_file *found);

/* Finds the file into which dwz moved what `debug`, at `debug_path`, shares with other files.
 * Returns false if there never was one. Otherwise `id` is what identifies it. */
bool debug_file_find_shared(const struct debug_search *search, Elf *debug, const char *debug_path,
                            struct debug_file *found, struct build_id *id);

/* Unpacks the symbol table that MiniDebugInfo keeps in .gnu_debugdata. */
bool debug_file_unpack_mini(Elf *image, struct mapped_elf *mini);

void debug_file_free(struct debug_file *file);

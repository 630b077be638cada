#include "runtime/runtime.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "runtime/gambit.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

/* The search holds up a sample, so it leaves out the tables of very large programs. */
enum { MAX_NAMES_BYTES = 4 << 20 };

static const struct runtime *const runtimes[] = {&gambit_runtime};

static const struct runtime *find_in_names(const struct image *file, const char *section_name) {
    GElf_Shdr header;
    Elf_Scn *section = section_find(file->elf, section_name);
    if (!section || !gelf_getshdr(section, &header) || header.sh_size > MAX_NAMES_BYTES)
        return NULL;
    /* Read apart from libelf, which would keep the names of every image in memory. */
    AUTO_FREE char *names = memory_allocate(header.sh_size + 1, 1);
    ssize_t size = pread(file->descriptor, names, header.sh_size, (off_t)header.sh_offset);
    for (size_t i = 0; size > 0 && i < ARRAY_LENGTH(runtimes); i++)
        for (const char *const *mark = runtimes[i]->marks; *mark; mark++)
            if (memmem(names, (size_t)size, *mark, strlen(*mark))) return runtimes[i];
    return NULL;
}

static const struct runtime *find_in_file(const struct image *file) {
    const struct runtime *runtime = find_in_names(file, ".dynstr");
    return runtime ? runtime : find_in_names(file, ".strtab");
}

const struct runtime *runtime_of_image(struct runtime_image *image) {
    if (!image->examined && image->file) image->runtime = find_in_file(image->file);
    image->examined = true;
    return image->runtime;
}

const struct runtime *runtime_of_program(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct image *file = descriptor < 0 ? NULL : image_open(descriptor);
    const struct runtime *runtime = file ? find_in_file(file) : NULL;
    image_close(file);
    return runtime && !runtime->is_unreadable ? runtime : NULL;
}

void runtime_image_free(struct runtime_image *image) {
    if (image->cache) image->free_cache(image->cache);
}

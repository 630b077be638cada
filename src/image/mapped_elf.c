#include "image/mapped_elf.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

static int map(struct mapped_elf *file, size_t size, int flags, int descriptor) {
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, descriptor, 0);
    if (bytes == MAP_FAILED) return errno;
    *file = (struct mapped_elf){bytes, size};
    return 0;
}

int mapped_elf_map(struct mapped_elf *file, int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status)) return errno;
    return map(file, (size_t)status.st_size, MAP_NORESERVE, descriptor);
}

bool mapped_elf_allocate(struct mapped_elf *file, size_t size) {
    if (map(file, size, MAP_ANONYMOUS, -1)) return false;
    /* Faulting in small pages takes about as long as unpacking into them. */
    madvise(file->bytes, size, MADV_HUGEPAGE);
    return true;
}

bool mapped_elf_parse(struct mapped_elf *file) {
    if (file->elf) return true;
    elf_version(EV_CURRENT);
    Elf *elf = file->bytes ? elf_memory((char *)file->bytes, file->size) : NULL;
    if (elf && elf_kind(elf) == ELF_K_ELF) file->elf = elf;
    else elf_end(elf);
    return file->elf;
}

void mapped_elf_rest(struct mapped_elf *file) {
    elf_end(file->elf);
    file->elf = NULL;
    /* This also undoes what libelf wrote into the headers. */
    madvise(file->bytes, file->size, MADV_DONTNEED);
}

void mapped_elf_free(struct mapped_elf *file) {
    elf_end(file->elf);
    if (file->bytes) munmap(file->bytes, file->size);
    *file = (struct mapped_elf){0};
}

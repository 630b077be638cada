/* An ELF file in memory. It holds no descriptor, so any number can be open at once. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one is empty. */
struct mapped_elf {
    uint8_t *bytes; /* A private, writable mapping: libelf updates headers in place. */
    size_t size;
    Elf *elf; /* NULL until mapped_elf_parse succeeds. */
};

/* Maps a file without reading any of it. Returns 0 or an errno. */
int mapped_elf_map(struct mapped_elf *file, int descriptor);
/* Maps zeroes, to be filled with a file's contents. */
bool mapped_elf_allocate(struct mapped_elf *file, size_t size);
/* False if the bytes are not ELF. */
bool mapped_elf_parse(struct mapped_elf *file);
/* Gives back the memory of parsing a file from mapped_elf_map, which can then be parsed again. */
void mapped_elf_rest(struct mapped_elf *file);
void mapped_elf_free(struct mapped_elf *file);

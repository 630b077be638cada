#include "image/image.h"

#include "base/memory.h"

#include <gelf.h>
#include <unistd.h>

const struct cpu *image_cpu_of(Elf *elf) {
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header)) return NULL;
    if (header.e_machine == EM_X86_64 && header.e_ident[EI_CLASS] == ELFCLASS64)
        return cpu_get(CPU_X86_64);
    if (header.e_machine == EM_AARCH64 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
        header.e_ident[EI_DATA] == ELFDATA2LSB)
        return cpu_get(CPU_ARM64);
    return header.e_machine == EM_386 ? cpu_get(CPU_X86_32) : NULL;
}

static bool read_headers(struct image *image) {
    GElf_Ehdr header;
    GElf_Phdr segment;
    if (!image->elf || !gelf_getehdr(image->elf, &header)) return false;
    image->cpu = image_cpu_of(image->elf);
    image->entry_point = header.e_entry;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        struct image_segment found = {segment.p_vaddr, segment.p_offset, segment.p_filesz,
                                      segment.p_flags & PF_X};
        if (segment.p_type == PT_LOAD) VECTOR_PUSH(&image->segments, found);
        if (segment.p_type == PT_GNU_EH_FRAME) image->eh_frame_header = found;
    }
    return image->cpu && image->segments.count;
}

struct image *image_open(int descriptor) {
    elf_version(EV_CURRENT);
    struct image *image = memory_allocate(1, sizeof *image);
    image->descriptor = descriptor;
    image->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (!read_headers(image)) {
        image_close(image);
        return NULL;
    }
    image->build_id = build_id_of(image->elf);
    return image;
}

void image_close(struct image *image) {
    if (!image) return;
    elf_end(image->elf);
    close(image->descriptor);
    VECTOR_FREE(&image->segments);
    free(image);
}

bool image_find_bias(const struct image *image, uint64_t start, uint64_t size, uint64_t file_offset,
                     uint64_t *bias) {
    VECTOR_FOR_EACH (segment, &image->segments) {
        if (!segment->executable || segment->file_offset >= file_offset + size ||
            segment->file_offset + segment->file_size <= file_offset)
            continue;
        *bias = start - file_offset + segment->file_offset - segment->address;
        return true;
    }
    return false;
}

/* The file offset of `address`. Cuts `size` to the end of the segment, or to 0 outside any. */
static uint64_t find_in_file(const struct image *image, uint64_t address, uint64_t *size) {
    VECTOR_FOR_EACH (segment, &image->segments) {
        uint64_t offset = address - segment->address;
        if (offset >= segment->file_size) continue;
        *size = MIN(*size, segment->file_size - offset);
        return segment->file_offset + offset;
    }
    return *size = 0;
}

size_t image_read(const struct image *image, uint64_t address, void *bytes, size_t size) {
    uint64_t wanted = size, offset = find_in_file(image, address, &wanted);
    ssize_t got = wanted ? pread(image->descriptor, bytes, wanted, (off_t)offset) : 0;
    return (size_t)MAX(got, 0);
}

bool image_read_range(const struct image *image, uint64_t address, uint64_t size,
                      struct section *section) {
    uint64_t offset = find_in_file(image, address, &size);
    Elf_Data *data =
        size ? elf_getdata_rawchunk(image->elf, (int64_t)offset, size, ELF_T_BYTE) : NULL;
    *section = data ? (struct section){data->d_buf, data->d_size, address} : (struct section){0};
    return data;
}

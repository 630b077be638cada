#include "image/identity.h"

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "image/section.h"

#include <endian.h>
#include <gelf.h>
#include <zlib.h>

enum { SHORT_ID_DIGITS = 40 };

struct sums {
    uLong crc, adler;
};

static void add_bytes(struct sums *sums, const void *bytes, size_t size) {
    sums->crc = crc32_z(sums->crc, bytes, size);
    sums->adler = adler32_z(sums->adler, bytes, size);
}

/* The headers are left out, since they say where the sections are. 0 if the file is cut short. */
static uint64_t sum_contents(Elf *elf) {
    GElf_Ehdr header;
    size_t size = 0;
    const char *file = elf_rawfile(elf, &size);
    if (!file || !gelf_getehdr(elf, &header)) return 0;
    uint64_t headers_end = header.e_ehsize;
    if (header.e_phoff == headers_end) headers_end += (uint64_t)header.e_phnum * header.e_phentsize;
    struct sums sums = {0, 1};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !segment.p_filesz) continue;
        if (segment.p_offset > size || segment.p_filesz > size - segment.p_offset) return 0;
        uint64_t address = htole64(segment.p_vaddr), end = segment.p_offset + segment.p_filesz;
        uint64_t start = MIN(MAX(segment.p_offset, headers_end), end);
        add_bytes(&sums, &address, sizeof address);
        add_bytes(&sums, file + start, end - start);
    }
    return (uint64_t)sums.adler << 32 | sums.crc;
}

struct identity identity_of(Elf *elf) {
    struct identity identity = {build_id_of(elf)};
    if (identity.build_id.hex[0]) return identity;
    if (identity_has_code(elf)) identity.contents = sum_contents(elf);
    identity_read_debug_link(elf, &identity.debug_link);
    return identity;
}

uint64_t identity_as_debug_file(Elf *elf) {
    size_t size = 0;
    const char *file = elf_rawfile(elf, &size);
    return file ? (uint64_t)crc32_z(0, (const Bytef *)file, size) + 1 : 0;
}

const char *identity_read_debug_link(Elf *elf, uint64_t *debug_link) {
    CLEANUP(section_free) struct section link = {0};
    if (!section_read(elf, ".gnu_debuglink", &link) || link.unpacked) return NULL;
    struct cursor cursor = cursor_over(link.bytes, link.size);
    const char *name = cursor_string(&cursor);
    cursor_bytes(&cursor, 3 - strlen(name) % 4);
    uint32_t checksum = cursor_u32(&cursor);
    if (cursor.failed) return NULL;
    *debug_link = (uint64_t)checksum + 1;
    return name;
}

const char *identity_read_supplement(Elf *elf, struct build_id *id) {
    CLEANUP(section_free) struct section section = {0};
    if (!section_read(elf, ".debug_sup", &section) || section.unpacked) return NULL;
    struct cursor cursor = cursor_over(section.bytes, section.size);
    cursor_bytes(&cursor, 3); /* The version, and which of the two files this is. */
    const char *path = cursor_string(&cursor);
    struct cursor checksum = cursor_slice(&cursor, cursor_varint(&cursor));
    *id = build_id_from_bytes(checksum.next, cursor_left(&checksum));
    return path;
}

bool identity_is_known(const struct identity *identity) {
    return identity->build_id.hex[0] || identity->contents || identity->debug_link;
}

bool identity_is_same_id(const char *recorded, const char *found) {
    size_t size = MIN(strlen(recorded), strlen(found));
    if (!size || strncmp(recorded, found, size) != 0) return false;
    if (found[size]) return size == SHORT_ID_DIGITS;
    return !recorded[size + strspn(recorded + size, "0")];
}

bool identity_has_code(Elf *elf) {
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_type == ET_REL) return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr found;
        if (gelf_getshdr(section, &found) && found.sh_flags & SHF_EXECINSTR)
            return found.sh_type != SHT_NOBITS;
    }
    /* A binary may do without sections. One that names some and has none is cut short. */
    return !header.e_shoff;
}

#include "symbols/stubs.h"

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "image/section.h"
#include "symbols/demangle.h"

#include <gelf.h>

/* Every linker's entries are aligned to 8 within their section. On x86 they are 8 or 16 bytes long.
 */
enum { ENTRY_ALIGNMENT = 8, X86_MAX_BYTES = 16 };

struct reader {
    struct stub_table *table;
    Elf *elf;
    struct symbol_table *symbols;
    bool is_32_bit, is_arm64;
    uint64_t table_address; /* What i386 code keeps in ebx. */
    size_t first_lazy_target;
};

static unsigned machine_of(Elf *elf) {
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) ? header.e_machine : EM_NONE;
}

static bool is_known(Elf *elf) {
    unsigned machine = machine_of(elf);
    return machine == EM_X86_64 || machine == EM_386 || machine == EM_AARCH64;
}

static struct cursor bytes_at(Elf *elf, uint64_t address) {
    size_t size = 0;
    const char *file = elf_rawfile(elf, &size);
    struct cursor bytes = cursor_over(file, size);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz) continue;
        cursor_bytes(&bytes, segment.p_offset + (address - segment.p_vaddr));
        return bytes;
    }
    cursor_fail(&bytes);
    return bytes;
}

static bool accept_bytes(struct cursor *code, const char *bytes) {
    size_t size = strlen(bytes);
    if (cursor_left(code) < size || memcmp(code->next, bytes, size) != 0) return false;
    return cursor_bytes(code, size);
}

static bool accept_branch_mark(struct cursor *code) {
    return accept_bytes(code, "\xf3\x0f\x1e\xfa") || accept_bytes(code, "\xf3\x0f\x1e\xfb");
}

static bool accept_arm64_branch_mark(struct cursor *code) {
    return accept_bytes(code, "\x5f\x24\x03\xd5"); /* bti c */
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *relocation) {
    if (data->d_type == ELF_T_RELA) return gelf_getrela(data, index, relocation);
    GElf_Rel plain;
    if (!gelf_getrel(data, index, &plain)) return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static const char *indirect_target(const struct reader *reader, const GElf_Rela *relocation) {
    struct cursor slot = bytes_at(reader->elf, relocation->r_offset);
    uint64_t resolver = reader->is_32_bit ? cursor_u32(&slot) : (uint64_t)relocation->r_addend;
    const struct symbol *symbol = symbol_table_find(reader->symbols, resolver, resolver);
    if (!symbol || symbol->address != resolver) return NULL;
    return symbol_table_base_name(reader->symbols, symbol);
}

static void read_relocations(struct reader *reader, Elf_Scn *section, size_t symbols_index) {
    Elf_Scn *symbols = elf_getscn(reader->elf, symbols_index);
    Elf_Data *data = elf_getdata(section, NULL), *entries = elf_getdata(symbols, NULL);
    GElf_Shdr header = {0};
    gelf_getshdr(symbols, &header);
    unsigned indirect = reader->is_32_bit ? R_386_IRELATIVE : R_X86_64_IRELATIVE;
    unsigned lazy = R_X86_64_JUMP_SLOT, bound = R_X86_64_GLOB_DAT; /* And i386's. */
    if (reader->is_arm64) {
        indirect = R_AARCH64_IRELATIVE;
        lazy = R_AARCH64_JUMP_SLOT;
        bound = R_AARCH64_GLOB_DAT;
    }
    GElf_Rela relocation;
    for (int i = 0; data && read_relocation(data, i, &relocation); i++) {
        unsigned type = (unsigned)GELF_R_TYPE(relocation.r_info);
        const char *target = NULL;
        GElf_Sym entry;
        if (type == indirect) target = indirect_target(reader, &relocation);
        else if (type != lazy && type != bound) continue;
        else if (gelf_getsym(entries, (int)GELF_R_SYM(relocation.r_info), &entry))
            target = elf_strptr(reader->elf, header.sh_link, entry.st_name);
        id_map_put(&reader->table->by_slot, relocation.r_offset,
                   (uint32_t)reader->table->targets.count);
        VECTOR_PUSH(&reader->table->targets, target);
    }
}

static void read_targets(struct reader *reader) {
    Elf_Scn *lazy = section_find(reader->elf, reader->is_32_bit ? ".rel.plt" : ".rela.plt");
    for (Elf_Scn *section = NULL; (section = elf_nextscn(reader->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC)) continue;
        if (section == lazy) reader->first_lazy_target = reader->table->targets.count;
        if (header.sh_type == SHT_RELA || header.sh_type == SHT_REL)
            read_relocations(reader, section, header.sh_link);
        Elf_Data *dynamic = header.sh_type == SHT_DYNAMIC ? elf_getdata(section, NULL) : NULL;
        GElf_Dyn entry;
        for (int i = 0; dynamic && gelf_getdyn(dynamic, i, &entry); i++)
            if (entry.d_tag == DT_PLTGOT) reader->table_address = entry.d_un.d_ptr;
    }
}

/* In mold's code ebx points at .got, whatever DT_PLTGOT says. Its PLT starts by pushing ecx. */
static void correct_table_address(struct reader *reader) {
    CLEANUP(section_free) struct section stubs = {0}, table = {0};
    if (!section_read(reader->elf, ".plt", &stubs)) return;
    struct cursor code = cursor_over(stubs.bytes, stubs.size);
    accept_branch_mark(&code);
    if (accept_bytes(&code, "\x51") && section_read(reader->elf, ".got", &table))
        reader->table_address = table.address;
}

/* The relocation that the entry at `address` jumps through, or ID_NONE. */
static size_t decode_x86_entry(const struct reader *reader, struct cursor code, uint64_t address) {
    const uint8_t *start = code.next;
    /* With branch marks, the half of an entry that binds lazily stands apart: push number. */
    if (accept_branch_mark(&code) && accept_bytes(&code, "\x68"))
        return reader->first_lazy_target +
               cursor_u32(&code) / (reader->is_32_bit ? sizeof(Elf32_Rel) : 1);
    /* mold passes the number in r11d or ecx. */
    if (accept_bytes(&code, "\x41\xbb") || accept_bytes(&code, "\xb9")) cursor_u32(&code);
    accept_bytes(&code, "\xf2"); /* bnd */
    bool through_ebx = reader->is_32_bit && accept_bytes(&code, "\xff\xa3");
    if (!through_ebx && !accept_bytes(&code, "\xff\x25")) return ID_NONE;
    uint64_t slot = (uint64_t)(int32_t)cursor_u32(&code);
    if (reader->is_32_bit) slot = (uint32_t)(slot + (through_ebx ? reader->table_address : 0));
    else slot += address + (uint64_t)(code.next - start);
    return code.failed ? ID_NONE : id_map_get(&reader->table->by_slot, slot);
}

/* The same, and the entry's size. It is adrp x16; ldr x17, [x16, ...]; and soon br x17. A branch
 * mark may come first, and a check of the pointer's signature before the jump. */
static size_t decode_arm64_entry(const struct reader *reader, struct cursor code, uint64_t address,
                                 size_t *size) {
    enum { MOST_BEFORE_JUMP = 2, PAGE_BITS = 12 };
    const uint8_t *start = code.next;
    accept_arm64_branch_mark(&code);
    uint64_t page = (address + (uint64_t)(code.next - start)) >> PAGE_BITS;
    uint32_t high = cursor_u32(&code), low = cursor_u32(&code);
    if ((high & 0x9f00001f) != 0x90000010 || (low & 0xffc003ff) != 0xf9400211) return ID_NONE;
    page += (uint64_t)((int32_t)(high << 8) >> 13) << 2 | (high >> 29 & 3);
    for (int i = 0; !accept_bytes(&code, "\x20\x02\x1f\xd6"); i++)
        if (i == MOST_BEFORE_JUMP || !cursor_u32(&code)) return ID_NONE;
    *size = (size_t)(code.next - start);
    return id_map_get(&reader->table->by_slot,
                      (page << PAGE_BITS) + UINT64_C(8) * (low >> 10 & 0xfff));
}

static void read_entries(const struct reader *reader, const char *name) {
    struct stub_table *table = reader->table;
    CLEANUP(section_free) struct section section = {0};
    if (!section_read(reader->elf, name, &section)) return;
    size_t end = section.size;
    for (size_t count = (section.size + ENTRY_ALIGNMENT - 1) / ENTRY_ALIGNMENT; count--;) {
        size_t at = count * ENTRY_ALIGNMENT;
        struct cursor code = cursor_over(section.bytes + at, section.size - at);
        size_t size = X86_MAX_BYTES;
        size_t index = reader->is_arm64
                           ? decode_arm64_entry(reader, code, section.address + at, &size)
                           : decode_x86_entry(reader, code, section.address + at);
        if (index >= reader->table->targets.count) continue;
        const char *target = reader->table->targets.items[index];
        if (target && target[0])
            VECTOR_PUSH(&table->stubs,
                        {section.address + at, section.address + MIN(end, at + size), target});
        end = at;
    }
}

void stub_table_read(struct stub_table *table, Elf *elf, struct symbol_table *symbols) {
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    if (!is_known(elf)) return;
    struct reader reader = {table, elf, symbols, gelf_getclass(elf) == ELFCLASS32,
                            machine_of(elf) == EM_AARCH64};
    read_targets(&reader);
    if (reader.is_32_bit) correct_table_address(&reader);
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++) read_entries(&reader, sections[i]);
    RANGE_SORT(&table->stubs);
    GElf_Shdr slots;
    if (!gelf_getshdr(section_find(elf, ".got"), &slots)) return;
    table->slots_start = slots.sh_addr;
    table->slots_size = slots.sh_size;
}

static const char *with_suffix(struct arena *arena, const char *name) {
    AUTO_FREE char *text = memory_format("%s@plt", name);
    return arena_copy_string(arena, text);
}

const struct symbols_frame *stub_table_find(struct stub_table *table, uint64_t address) {
    size_t before = RANGE_COUNT_UP_TO(&table->stubs, address);
    if (!before || address >= table->stubs.items[before - 1].end) return NULL;
    struct stub *stub = &table->stubs.items[before - 1];
    if (stub->frame) return stub->frame;
    struct arena *arena = &table->arena;
    stub->frame = arena_allocate(arena, sizeof *stub->frame);
    *stub->frame = symbols_frame_named(with_suffix(arena, stub->target),
                                       with_suffix(arena, demangle_symbol(arena, stub->target)));
    return stub->frame;
}

const char *stub_table_name_slot(struct stub_table *table, uint64_t address) {
    uint32_t index = id_map_get(&table->by_slot, address);
    const char *target = index == ID_NONE ? NULL : table->targets.items[index];
    if (!target) return address - table->slots_start < table->slots_size ? "@got" : NULL;
    AUTO_FREE char *name = memory_format("%s@got", demangle_symbol(&table->arena, target));
    return arena_copy_string(&table->arena, name);
}

void stub_table_free(struct stub_table *table) {
    VECTOR_FREE(&table->targets);
    id_map_free(&table->by_slot);
    VECTOR_FREE(&table->stubs);
    arena_free(&table->arena);
}

/* Both give the distance from where they leave `code`, or fail it if that is no jump. */
static int64_t read_x86_jump(struct cursor *code) {
    accept_branch_mark(code);
    accept_bytes(code, "\x55\x48\x89\xe5\x5d"); /* A frame that is made and undone at once. */
    if (accept_bytes(code, "\xe9")) return (int32_t)cursor_u32(code);
    if (!accept_bytes(code, "\xeb")) cursor_fail(code);
    return (int64_t)(cursor_u8(code) ^ 0x80) - 0x80;
}

static int64_t read_arm64_jump(struct cursor *code) {
    accept_arm64_branch_mark(code);
    uint32_t word = cursor_u32(code);
    if (word >> 26 != 5) cursor_fail(code);
    return ((int32_t)(word << 6) >> 4) - (int64_t)sizeof word;
}

void stubs_name_jump_targets(Elf *elf, struct symbol_table *symbols) {
    if (!is_known(elf)) return;
    VECTOR_FOR_EACH (symbol, &symbols->symbols) {
        struct cursor code = bytes_at(elf, symbol->address);
        const uint8_t *start = code.next;
        int64_t distance =
            machine_of(elf) == EM_AARCH64 ? read_arm64_jump(&code) : read_x86_jump(&code);
        uint64_t target = symbol->address + (uint64_t)(code.next - start + distance);
        if (!code.failed) symbol_table_add_label(symbols, target, symbol->text);
    }
}

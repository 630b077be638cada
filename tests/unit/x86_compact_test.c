/* Holds the decoder that needs no library to what Zydis says: on every opcode under many prefixes,
 * and on every instruction of real files. DWELL_DECODE_FILES names more, apart by colons. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "decode/x86.h"
#include "decode/x86_compact.h"

#include <gelf.h>
#include <link.h>
#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

enum { ADDRESS = 0x401000, MOST_SHOWN = 60 };

struct tally {
    size_t sweeps, compared, different;
    ZydisMnemonic last_shown;
};

/* No ordinary program runs these, so only their length is held to. */
static bool is_for_systems(const ZydisDecodedInstruction *raw) {
    if (raw->meta.isa_set == ZYDIS_ISA_SET_LWP) return true;
    if (raw->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) return raw->mnemonic != ZYDIS_MNEMONIC_HLT;
    switch (raw->meta.isa_ext) {
    case ZYDIS_ISA_EXT_PADLOCK:
    case ZYDIS_ISA_EXT_SGX:
    case ZYDIS_ISA_EXT_SGX_ENCLV:
    case ZYDIS_ISA_EXT_SMX:
    case ZYDIS_ISA_EXT_SVM:
    case ZYDIS_ISA_EXT_UINTR:
    case ZYDIS_ISA_EXT_VTX: return true;
    default: return raw->meta.category == ZYDIS_CATEGORY_SYSRET;
    }
}

/* The first Xeon Phi had an instruction set of its own. */
static bool is_for_coprocessor(const ZydisDecodedInstruction *raw) {
    ZydisISAExt extension = raw->meta.isa_ext;
    return extension == ZYDIS_ISA_EXT_KNC || extension == ZYDIS_ISA_EXT_KNCE ||
           extension == ZYDIS_ISA_EXT_KNCV;
}

static bool has_same_effect(const struct instruction *ours, const struct instruction *theirs) {
    if (ours->effect != theirs->effect || ours->written != theirs->written) return false;
    if (ours->effect == EFFECT_OTHER || ours->effect == EFFECT_LEAVE) return true;
    if (ours->effect == EFFECT_PUSH) return ours->source == theirs->source;
    return ours->destination == theirs->destination && ours->source == theirs->source &&
           ours->amount == theirs->amount;
}

static bool is_same(const struct instruction *ours, const struct instruction *theirs) {
    return ours->flow == theirs->flow && ours->target_kind == theirs->target_kind &&
           ours->target == theirs->target && has_same_effect(ours, theirs);
}

/* Zydis 4.0 leaves out the pointers that some string instructions step, and takes xend, which has
 * no target, for a branch. */
static void mend(const struct cpu *cpu, const ZydisDecodedInstruction *raw,
                 struct instruction *theirs) {
    uint64_t source = CPU_BIT(x86_enclosing_register(cpu, ZYDIS_REGISTER_SI));
    uint64_t destination = CPU_BIT(x86_enclosing_register(cpu, ZYDIS_REGISTER_DI));
    if (raw->mnemonic == ZYDIS_MNEMONIC_XEND) *theirs = (struct instruction){theirs->size};
    if (raw->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || raw->opcode_map) return;
    int pair = raw->opcode & ~1;
    if (pair == 0x6e || pair == 0xa6) theirs->written |= source;
    if (pair == 0x6c || pair == 0xa6 || pair == 0xae) theirs->written |= destination;
}

/* Returns how far to step. What Zydis refuses must at least not pass for a call. */
static size_t compare(struct tally *tally, const struct cpu *cpu, const uint8_t *bytes,
                      size_t size) {
    struct instruction ours = {0}, theirs = {.size = 1}, cut;
    struct x86_decoded whole;
    bool is_real = x86_decode(cpu, bytes, size, ADDRESS, &theirs, &whole);
    bool is_taken = x86_instruction_decode(cpu, bytes, size, ADDRESS, &ours);
    const ZydisDecodedInstruction *raw = &whole.instruction;
    if (is_real && is_for_coprocessor(raw)) return theirs.size;
    tally->compared += is_real;
    if (is_real) mend(cpu, raw, &theirs);
    if (is_real ? is_taken && ours.size == theirs.size &&
                      !x86_instruction_decode(cpu, bytes, ours.size - 1U, ADDRESS, &cut) &&
                      (is_for_systems(raw) || is_same(&ours, &theirs))
                : !is_taken || ours.flow != FLOW_CALL)
        return theirs.size;
    if (tally->different && tally->last_shown == raw->mnemonic) return theirs.size;
    tally->last_shown = raw->mnemonic;
    if (tally->different++ >= MOST_SHOWN) return theirs.size;
    for (size_t i = 0; i < MAX(ours.size, theirs.size); i++) print_error("%02x ", bytes[i]);
    print_error("%s: size %d/%d flow %d/%d target %lx/%lx effect %d/%d written %lx/%lx\n",
                ZydisMnemonicGetString(raw->mnemonic), ours.size, theirs.size, ours.flow,
                theirs.flow, ours.target, theirs.target, ours.effect, theirs.effect, ours.written,
                theirs.written);
    return theirs.size;
}

/* Every opcode after `head`, with each group number in registers and in memory. The wider sweep
 * tries every shape of operand, and the usual one takes them in turns. */
static void sweep(struct tally *tally, const struct cpu *cpu, const char *head, size_t size) {
    static const uint8_t shapes[] = {0xc0, 0xc5, 0x05, 0x44, 0x83, 0xc1, 0x04, 0xc6, 0x06};
    uint8_t bytes[2 * INSTRUCTION_MAX_BYTES];
    memcpy(bytes, head, size);
    for (size_t i = size; i < sizeof bytes; i++) bytes[i] = (uint8_t)(0x80 + 37 * i);
    size_t shape_count = getenv("DWELL_DECODE_FILES") ? sizeof shapes : 1;
    size_t first_shape = tally->sweeps++;
    for (unsigned opcode = 0; opcode < 256; opcode++)
        for (unsigned i = 0; i < 8 * shape_count; i++) {
            bytes[size] = (uint8_t)opcode;
            bytes[size + 1] =
                (uint8_t)(shapes[(first_shape + i / 8 + i % 8) % sizeof shapes] | i % 8 << 3);
            bytes[size + 2] = (uint8_t)(i % 3 ? 0x25 + opcode : 0x24);
            compare(tally, cpu, bytes, sizeof bytes);
        }
}

static void sweep_legacy(struct tally *tally, const struct cpu *cpu) {
    static const char *const prefixes[] = {"",     "\x66", "\xf2", "\xf3",     "\xf0",    "\x67",
                                           "\x64", "\x41", "\x4e", "\x66\x48", "\x48\x66"};
    static const char *const escapes[] = {"", "\x0f", "\x0f\x38", "\x0f\x3a"};
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        for (size_t j = 0; j < ARRAY_LENGTH(escapes); j++) {
            AUTO_FREE char *head = memory_format("%s%s", prefixes[i], escapes[j]);
            sweep(tally, cpu, head, strlen(head));
        }
}

static void sweep_vector(struct tally *tally, const struct cpu *cpu) {
    for (int variant = 0; variant < 8; variant++) {
        int tail = (variant & 4 ? 0xf8 : 0x78) | (variant & 3);
        sweep(tally, cpu, (char[]){(char)0xc5, (char)tail}, 2);
        for (int map = 1; map <= 3; map++) {
            sweep(tally, cpu, (char[]){(char)0xc4, (char)(0xc0 | map), (char)tail}, 3);
            if (!(variant & 3))
                sweep(tally, cpu, (char[]){(char)0x8f, (char)(0xe7 + map), (char)tail}, 3);
        }
        for (int map = 1; map <= 6; map++)
            sweep(tally, cpu, (char[]){0x62, (char)(0xd0 | map), (char)(tail | 4), 0x08}, 4);
    }
}

static void every_opcode_agrees(void **state) {
    (void)state;
    struct tally tally = {0};
    for (enum cpu_kind kind = CPU_X86_64; kind <= CPU_X86_32; kind++) {
        sweep_legacy(&tally, cpu_get(kind));
        sweep_vector(&tally, cpu_get(kind));
    }
    assert_int_equal(tally.different, 0);
    assert_true(tally.compared > 100000);
}

static void compare_file(struct tally *tally, const char *path) {
    CLEANUP(buffer_free) struct buffer file = {0};
    assert_int_equal(file_read(path, SIZE_MAX / 2, &file), 0);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)file.data, file.size);
    GElf_Ehdr header;
    bool is_x86 =
        gelf_getehdr(elf, &header) && (header.e_machine == EM_X86_64 || header.e_machine == EM_386);
    for (Elf_Scn *section = NULL; is_x86 && (section = elf_nextscn(elf, section));) {
        GElf_Shdr text;
        if (!gelf_getshdr(section, &text) || text.sh_type != SHT_PROGBITS ||
            !(text.sh_flags & SHF_EXECINSTR))
            continue;
        const struct cpu *cpu = cpu_get(header.e_machine == EM_386 ? CPU_X86_32 : CPU_X86_64);
        for (size_t at = 0; at < text.sh_size;)
            at += compare(tally, cpu, file.data + text.sh_offset + at, text.sh_size - at);
    }
    elf_end(elf);
}

static int compare_c_library(struct dl_phdr_info *library, size_t size, void *tally) {
    (void)size;
    if (strstr(library->dlpi_name, "/libc.so")) compare_file(tally, library->dlpi_name);
    return 0;
}

static void real_code_agrees(void **state) {
    (void)state;
    struct tally tally = {0};
    dl_iterate_phdr(compare_c_library, &tally);
    const char *named = getenv("DWELL_DECODE_FILES");
    AUTO_FREE char *files = memory_copy_string(named ? named : "");
    for (char *rest = files, *path; (path = strsep(&rest, ":"));)
        if (*path) compare_file(&tally, path);
    if (!tally.compared) skip(); /* The C library is for another CPU. */
    print_message("%zu instructions\n", tally.compared);
    assert_int_equal(tally.different, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_opcode_agrees),
                                       cmocka_unit_test(real_code_agrees)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

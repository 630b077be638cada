/* How an ARM64 instruction is written. Capstone is loaded when it is first needed: it has many
 * relocations, which would slow every start of dwell. What it does not know is written as a word,
 * with what is known of it. */
#include "base/cursor.h"
#include "base/memory.h"
#include "decode/arm64_facts.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>

#define QUOTE(text) #text
#define LIBRARY_OF(version) "libcapstone.so." QUOTE(version)
#define LIBRARY LIBRARY_OF(CS_API_MAJOR)

struct capstone {
    __typeof__(cs_open) *open;
    __typeof__(cs_disasm) *disassemble;
    __typeof__(cs_free) *free;
    __typeof__(cs_close) *close;
};

/* It stays loaded. */
static bool load(struct capstone *library) {
    void *handle = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    return handle && (library->open = dlsym(handle, "cs_open")) &&
           (library->disassemble = dlsym(handle, "cs_disasm")) &&
           (library->free = dlsym(handle, "cs_free")) &&
           (library->close = dlsym(handle, "cs_close"));
}

const char *arm64_why_no_text(void) {
    return load(&(struct capstone){0}) ? NULL
                                       : "ARM64 instructions are listed with Capstone, and " LIBRARY
                                         " cannot be loaded; install it. Advice does not need it.";
}

/* An address goes without the mark of a constant, as other disassemblers write it. */
static void append_operands(const char *operands, bool ends_in_address, struct buffer *text) {
    const char *mark = ends_in_address ? strrchr(operands, '#') : NULL;
    if (mark) buffer_printf(text, " %.*s%s", (int)(mark - operands), operands, mark + 1);
    else if (*operands) buffer_printf(text, " %s", operands);
}

static bool write_known(const uint8_t *bytes, uint64_t address, const struct facts *facts,
                        struct buffer *text) {
    enum { ARCHITECTURE_ARM64 = 1 /* Its name differs between versions. */ };
    struct capstone library;
    csh handle;
    cs_insn *found;
    if (!load(&library) || library.open((cs_arch)ARCHITECTURE_ARM64, CS_MODE_ARM, &handle))
        return false;
    size_t count = library.disassemble(handle, bytes, facts->size, address, 1, &found);
    if (count) {
        buffer_printf(text, "%s", found->mnemonic);
        append_operands(found->op_str, facts->target_kind == TARGET_DIRECT || facts->fixed_address,
                        text);
        library.free(found, count);
    }
    library.close(&handle);
    return count;
}

/* Capstone writes these as numbered hints. */
static const char *name_hint(uint32_t word) {
    static const char *const names[] = {
        [7] = "xpaclri",    [8] = "pacia1716", [10] = "pacib1716", [12] = "autia1716",
        [14] = "autib1716", [20] = "csdb",     [24] = "paciaz",    "paciasp",
        "pacibz",           "pacibsp",         "autiaz",           "autiasp",
        "autibz",           "autibsp",         [32] = "bti",       [34] = "bti c",
        [36] = "bti j",     [38] = "bti jc"};
    unsigned number = field(word, 11, 5);
    return (word & 0xfffff01f) == 0xd503201f && number < ARRAY_LENGTH(names) ? names[number] : NULL;
}

static const char *name_atomic(uint32_t word) {
    static const char *const names[16] = {"atomic add", "atomic clear", "atomic xor",
                                          "atomic or",  "atomic max",   "atomic min",
                                          "atomic max", "atomic min",   "atomic swap"};
    if (!bit(word, 29)) return "atomic compare and swap";
    return names[field(word, 15, 12)] ?: "atomic";
}

static const char *name_kind(uint32_t word, const struct facts *facts) {
    if (field(word, 28, 25) == 2)
        return facts->loads ? "SVE load" : facts->stores ? "SVE store" : "SVE";
    if (facts->flow == FLOW_RETURN) return "return";
    if (facts->flow == FLOW_CALL) return "call";
    if (facts->flow == FLOW_JUMP || facts->flow == FLOW_BRANCH) return "jump";
    if (facts->flow == FLOW_TRAP) return "trap";
    if (facts->operation == OPERATION_ATOMIC) return name_atomic(word);
    if (facts->operation == OPERATION_REPEAT) return facts->loads ? "copy" : "fill";
    if (facts->loads || facts->stores) return facts->loads ? "load" : "store";
    if (facts->is_vector) return "vector";
    return facts_is_float_arithmetic(facts) ? "floating-point" : NULL;
}

bool arm64_write(const uint8_t *bytes, size_t size, uint64_t address, struct buffer *text) {
    struct facts facts;
    if (!instruction_set_arm64.describe(bytes, size, address, &facts)) return false;
    struct cursor in = cursor_over(bytes, size);
    uint32_t word = cursor_u32(&in);
    if (name_hint(word)) buffer_printf(text, "%s", name_hint(word));
    else if (!write_known(bytes, address, &facts, text)) {
        buffer_printf(text, ".inst 0x%08" PRIx32, word);
        if (name_kind(word, &facts)) buffer_printf(text, " (%s)", name_kind(word, &facts));
    }
    return true;
}

/* Call frame information, the analyses of machine code, and the walk. An input's parts are:
 * a setting, .eh_frame, .eh_frame_hdr, .debug_frame, code, and the words of the registers and
 * stack.
 */
#include "base/cleanup.h"
#include "base/memory.h"
#include "fuzz/target.h"
#include "unwind/unwind.h"

enum { CODE = 0x1000, FRAMES = 0x3000, HEADER = 0x5000, STACK = 0x70000, STACK_BYTES = 512 };
enum { MOST_FRAMES = 32 };

/* A word is one of these and a byte, so that a change is likely to give another useful address. */
enum word_kind { WORD_SMALL, WORD_CODE, WORD_STACK, WORD_WHOLE, WORD_KIND_COUNT };

struct parts {
    struct cfi_section frames, header, debug_frames, code;
    uint64_t entry_point;
};

/* In a block of its own size, so that reading past the end is caught. */
static struct cfi_section take_section(struct cursor *input, uint64_t address) {
    struct cursor part = fuzz_take_part(input, FUZZ_SEPARATOR);
    size_t size = cursor_left(&part);
    return (struct cfi_section){memcpy(memory_allocate(size, 1), part.next, size), size, address};
}

static void parts_free(struct parts *parts) {
    free((void *)parts->frames.bytes);
    free((void *)parts->header.bytes);
    free((void *)parts->debug_frames.bytes);
    free((void *)parts->code.bytes);
}

static void load(void *owner, struct module_contents *contents) {
    const struct parts *parts = owner;
    *contents = (struct module_contents){parts->frames, parts->header, parts->entry_point, CODE,
                                         CODE + parts->code.size};
}

static void load_debug_frame(void *owner, struct cfi_section *debug_frame) {
    *debug_frame = ((const struct parts *)owner)->debug_frames;
}

static size_t read_code(void *owner, uint64_t address, void *bytes, size_t size) {
    const struct cfi_section *code = &((const struct parts *)owner)->code;
    if (address - CODE >= code->size) return 0;
    size = MIN(size, code->size - (address - CODE));
    memcpy(bytes, code->bytes + (address - CODE), size);
    return size;
}

static uint64_t take_word(struct cursor *input) {
    switch (cursor_u8(input) % WORD_KIND_COUNT) {
    case WORD_SMALL: return cursor_u8(input);
    case WORD_CODE: return CODE + cursor_u8(input);
    case WORD_STACK: return STACK + 4 * cursor_u8(input);
    default: return cursor_u64(input);
    }
}

static struct registers take_registers(const struct cpu *cpu, struct cursor *input) {
    struct registers registers = {0};
    registers_set(&registers, cpu->program_counter, take_word(input));
    registers_set(&registers, cpu->stack_pointer, take_word(input));
    for (uint8_t count = cursor_u8(input) % 4; count; count--) {
        unsigned number = cursor_u8(input) % CPU_MAX_REGISTERS;
        registers_set(&registers, number, take_word(input));
    }
    return registers;
}

static bool walk(struct module *module, struct cursor *input) {
    const struct cpu *cpu = module->cpu;
    struct registers registers = take_registers(cpu, input);
    AUTO_FREE uint8_t *words = memory_allocate(STACK_BYTES, 1);
    for (size_t at = 0; at < STACK_BYTES && cursor_left(input); at += cpu->word_size)
        memcpy(words + at, &(uint64_t){take_word(input)}, cpu->word_size);
    struct module jit = {cpu};
    struct unwind_mapping mappings[] = {{0x80, 0x100, 0, &jit}, {CODE, CODE + 0x1000, 0, module}};
    struct stack_view stack = {STACK, words, STACK_BYTES};
    struct unwind_request request = {cpu, mappings, 2, &registers, &stack, MOST_FRAMES};
    struct unwind_frames frames = {0}, again = {0};
    enum unwind_end end = unwind_stack(&request, &frames);
    FUZZ_REQUIRE(end != UNWIND_GOES_ON && frames.count <= MOST_FRAMES);
    /* What is cached must not change the answer. */
    FUZZ_REQUIRE(unwind_stack(&request, &again) == end && again.count == frames.count);
    for (size_t i = 0; i < frames.count; i++)
        FUZZ_REQUIRE(again.items[i].site == frames.items[i].site);
    struct registers outer;
    unwind_registers(&request, frames.count / 2, &again, &outer);
    bool is_deep = frames.count > 2;
    VECTOR_FREE(&frames);
    VECTOR_FREE(&again);
    module_free(&jit);
    return is_deep;
}

static bool run(const uint8_t *bytes, size_t size) {
    static const struct module_source source = {load, load_debug_frame, read_code};
    struct cursor input = cursor_over(bytes, size);
    const struct cpu *cpu = cpu_get(cursor_u8(&input) % CPU_KIND_COUNT);
    CLEANUP(parts_free) struct parts parts = {.entry_point = take_word(&input)};
    parts.frames = take_section(&input, FRAMES);
    parts.header = take_section(&input, HEADER);
    parts.debug_frames = take_section(&input, 0);
    parts.code = take_section(&input, CODE);
    cfi_header_frames_address(cpu, &parts.header);
    CLEANUP(module_free) struct module module = {cpu, &source, &parts};
    return walk(&module, &input);
}

// clang-format off
/* The entry point calls `outer`, which keeps a frame pointer and calls `leaf`. */
#define X86_64_CODE                                                                                \
    "\xe8\x0b\0\0\0\xf4\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90"                                   \
    "\x55\x48\x89\xe5\x48\x83\xec\x10\xe8\x03\0\0\0\xc9\xc3\x90"                                   \
    "\x53\x48\xff\xc0\x5b\xc3"
#define X86_64_WORDS "\1\x21" "\2\0" "\0" "\0\0" "\1\x1d" "\0\0" "\0\0" "\0\0" "\1\5"
#define CIE_FIELDS "\1\x78\x10"
#define CIE_RULES "\x0c\7\x08\x90\1"
#define OUTER_RULES "\x41\x0e\x10\x86\2\x43\x0d\6\x0a\x4a\x0c\7\x08\x0b\0"
#define LEAF_RULES "\x41\x0f\4\x77\x08\x38\x22\x10\3\2\x77\0\x44\x0c\7\x08\xc3\0\0"
#define EH_FRAME                                                                                   \
    "\x14\0\0\0" "\0\0\0\0" "\1zR\0" CIE_FIELDS "\1\3" CIE_RULES "\0\0"                            \
    "\x1c\0\0\0" "\x1c\0\0\0" "\x10\x10\0\0" "\x0f\0\0\0" "\0" OUTER_RULES                         \
    "\x20\0\0\0" "\x3c\0\0\0" "\x20\x10\0\0" "\6\0\0\0" "\0" LEAF_RULES
#define EH_FRAME_HEADER                                                                            \
    "\1\3\3\x3b" "\0\x30\0\0" "\2\0\0\0"                                                           \
    "\x10\xc0\xff\xff" "\x18\xe0\xff\xff" "\x20\xc0\xff\xff" "\x38\xe0\xff\xff"
#define DEBUG_FRAME                                                                                \
    "\x0e\0\0\0" "\xff\xff\xff\xff" "\1\0" CIE_FIELDS CIE_RULES                                    \
    "\x23\0\0\0" "\0\0\0\0" "\x10\x10\0\0\0\0\0\0" "\x0f\0\0\0\0\0\0\0" OUTER_RULES

/* The same for ARM64. `leaf` makes a system call, in which the link register is unknown. */
#define ARM64_CODE                                                                                 \
    "\4\0\0\x94" "\0\0\x20\xd4" "\x1f\x20\3\xd5" "\x1f\x20\3\xd5"                                  \
    "\xfd\x7b\xbf\xa9" "\xfd\3\0\x91" "\3\0\0\x94" "\xfd\x7b\xc1\xa8" "\xc0\3\x5f\xd6"             \
    "\1\0\0\xd4" "\xc0\3\x5f\xd6"
#define ARM64_STACK "\0\0" "\1\4"
#define ARM64_RUNNING "\1\x28" "\2\0" "\2" "\x1e\1\x1c" "\x1d\2\0" ARM64_STACK
#define ARM64_BLOCKED "\1\x28" "\2\0" "\0" ARM64_STACK
#define ARM64_EH_FRAME                                                                             \
    "\x10\0\0\0" "\0\0\0\0" "\1zR\0" "\4\x78\x1e" "\1\3" "\x0c\x1f\0"                              \
    "\x1c\0\0\0" "\x18\0\0\0" "\x10\x10\0\0" "\x14\0\0\0" "\0"                                     \
    "\x41\x0e\x10\x9d\2\x9e\1\x43\xde\xdd\x0e\0\0\0\0"                                             \
    "\x10\0\0\0" "\x38\0\0\0" "\x24\x10\0\0" "\x08\0\0\0" "\0" "\0\0\0"

#define ADD(cpu, frames, header, debug_frames, code, words)                                        \
    do {                                                                                           \
        char bytes[] = "?" "\1\0" frames FUZZ_SEPARATOR header FUZZ_SEPARATOR                      \
            debug_frames FUZZ_SEPARATOR code FUZZ_SEPARATOR words;                                 \
        bytes[0] = cpu;                                                                            \
        seeds->add(seeds, bytes, sizeof bytes - 1);                                                \
    } while (0)
// clang-format on

static void seed(struct fuzz_seeds *seeds) {
    ADD(CPU_X86_64, EH_FRAME, EH_FRAME_HEADER, "", X86_64_CODE, X86_64_WORDS);
    ADD(CPU_X86_64, EH_FRAME, "", "", X86_64_CODE, X86_64_WORDS);
    ADD(CPU_X86_64, "", "", DEBUG_FRAME, X86_64_CODE, X86_64_WORDS);
    ADD(CPU_ARM64, ARM64_EH_FRAME, "", "", ARM64_CODE, ARM64_RUNNING);
    ADD(CPU_ARM64, ARM64_EH_FRAME, "", "", ARM64_CODE, ARM64_BLOCKED);
    ADD(CPU_ARM64, "", "", "", ARM64_CODE, ARM64_RUNNING);
}

const struct fuzz_target unwind_target = {"unwind", run, seed, .has_varints = true};

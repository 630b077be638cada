#include "record/waits/io_calls.h"

#include "base/memory.h"
#include "decode/arm64.h"
#include "image/elf_symbols.h"
#include "record/images.h"

/* The system call may be made this many calls below the function that has the name. */
enum { MOST_INNER_FRAMES = 4, LARGEST_CALL_BYTES = 0x7ffff000 };

enum shape { PLAIN, VECTORED, COPY };

/* The kernel counts neither send nor recv. */
static const struct io_function {
    const char *name;
    enum io_direction direction;
    enum shape shape;
} functions[] = {
    // clang-format off
    {"read", IO_READ, PLAIN},            {"write", IO_WRITE, PLAIN},
    {"__read_nocancel", IO_READ, PLAIN}, {"__write_nocancel", IO_WRITE, PLAIN},
    {"pread", IO_READ, PLAIN},           {"pwrite", IO_WRITE, PLAIN},
    {"pread64", IO_READ, PLAIN},         {"pwrite64", IO_WRITE, PLAIN},
    {"syscall.read", IO_READ, PLAIN},    {"syscall.write", IO_WRITE, PLAIN},
    {"syscall.pread", IO_READ, PLAIN},   {"syscall.pwrite", IO_WRITE, PLAIN},
    {"readv", IO_READ, VECTORED},        {"writev", IO_WRITE, VECTORED},
    {"preadv", IO_READ, VECTORED},       {"pwritev", IO_WRITE, VECTORED},
    {"preadv2", IO_READ, VECTORED},      {"pwritev2", IO_WRITE, VECTORED},
    {"sendfile", IO_READ, COPY},         {"copy_file_range", IO_READ, COPY},
    // clang-format on
};

static bool add_function(void *context, const struct elf_symbol *symbol) {
    for (uint32_t i = 0; symbol->is_function && i < ARRAY_LENGTH(functions); i++)
        if (*symbol->name == *functions[i].name && !strcmp(symbol->name, functions[i].name))
            id_map_put(context, symbol->address, i);
    return false;
}

static void search_image(struct recorded_image *image) {
    if (image->has_io_functions) return;
    image->has_io_functions = true;
    if (image->file) elf_symbols_find(image->file->elf, add_function, &image->io_functions);
}

/* An x86-64 system call leaves its return address in rcx, and its arguments where they were. ARM64
 * leaves no trace but in the code, which is read only for the functions above. */
static bool may_be_at_system_call(const struct event_stack *stack) {
    const uint64_t *values = stack->registers.values;
    return stack->cpu->kind == CPU_ARM64 ||
           (stack->cpu->kind == CPU_X86_64 && values[X86_64_RCX] == values[X86_64_RIP]);
}

static bool follows_arm64_call(struct unwind_frame frame) {
    struct instruction before;
    return code_decode(module_code(frame.module),
                       unwind_frame_site(frame)->address - ARM64_INSTRUCTION_BYTES, &before) &&
           before.flow == FLOW_SYSTEM_CALL;
}

static struct io_sighting sizes_of(const struct event_stack *stack, enum shape shape,
                                   bool is_blocked) {
    static const uint8_t third_argument[CPU_KIND_COUNT] = {
        [CPU_X86_64] = X86_64_RDX, [CPU_X86_32] = X86_32_EDX, [CPU_ARM64] = ARM64_X0 + 2};
    const uint64_t *values = stack->registers.values;
    uint64_t asked = values[third_argument[stack->cpu->kind]];
    /* The result is in the first register on each CPU. */
    uint64_t result = !is_blocked && stack->registers.known & CPU_BIT(0) ? values[0] : 0;
    struct io_sighting sighting = {.most_bytes = shape == PLAIN ? MIN(asked, LARGEST_CALL_BYTES)
                                                                : LARGEST_CALL_BYTES};
    if (result <= sighting.most_bytes && result) sighting.bytes = result;
    else if (shape == PLAIN) sighting.bytes = sighting.most_bytes;
    return sighting;
}

bool io_call_find(const struct unwind_frames *frames, const struct event_stack *stack,
                  bool is_blocked, struct io_call *call) {
    if (!stack->cpu || !frames->count || !(is_blocked || may_be_at_system_call(stack)))
        return false;
    /* The image that makes the call is the one with the name, so no other is read. */
    struct recorded_image *image = frames->items[0].module->owner;
    search_image(image);
    for (size_t i = 0;
         i < MIN(frames->count, MOST_INNER_FRAMES + 1) && frames->items[i].module->owner == image;
         i++) {
        uint32_t id =
            id_map_get(&image->io_functions, unwind_frame_site(frames->items[i])->function_address);
        if (id == ID_NONE) continue;
        if (!is_blocked && stack->cpu->kind == CPU_ARM64 && !follows_arm64_call(frames->items[0]))
            return false;
        enum shape shape = functions[id].shape;
        *call = (struct io_call){functions[id].direction, shape == COPY, i,
                                 sizes_of(stack, shape, is_blocked)};
        return true;
    }
    return false;
}

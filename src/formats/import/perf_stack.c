#include "formats/import/perf_stack.h"

#include "sampler/perf_events.h"

/* perf's numbers for x86: the first eight registers and the program counter, then r8 to r15. */
enum { X86_PROGRAM_COUNTER = 8, X86_FIRST_EXTRA = 16, X86_EXTRA_COUNT = 8 };
enum { ARM64_VECTOR_LENGTH = 46 };

static void read_chain(struct perf_stack *stack, const struct perf_file *file, struct cursor chain,
                       uint64_t context) {
    while (cursor_left(&chain)) {
        uint64_t address = perf_u64(file, &chain);
        if (address >= (uint64_t)PERF_CONTEXT_MAX) context = address;
        else if (context == (uint64_t)PERF_CONTEXT_KERNEL)
            VECTOR_PUSH(&stack->kernel_frames, address);
        /* A guest's addresses mean nothing in the host's mappings, and nothing is mapped at 0. */
        else VECTOR_PUSH(&stack->user_frames, context == (uint64_t)PERF_CONTEXT_USER ? address : 0);
    }
}

static void read_calls(struct perf_stack *stack, const struct perf_file *file,
                       struct cursor calls) {
    if (!cursor_left(&calls)) return;
    if (stack->user_frames.count) stack->user_frames.count = 1;
    while (cursor_left(&calls)) {
        uint64_t from = perf_u64(file, &calls), to = perf_u64(file, &calls);
        cursor_u64(&calls);
        if (!stack->user_frames.count) VECTOR_PUSH(&stack->user_frames, to);
        /* It is the call's first byte, and a replay steps back one from a return address. */
        VECTOR_PUSH(&stack->user_frames, from + 1);
    }
}

/* A file that was cut has lost its word on that. No other CPU's registers have x86's gap. */
static bool is_x86(const struct perf_file *file, const struct perf_event_kind *kind) {
    const char *name = file->builder->run.architecture;
    if (!*name) return !file->is_swapped && kind->user_registers == 0xff0fff;
    return !strcmp(name, "x86_64") ||
           (name[0] == 'i' && strlen(name) == 4 && !strcmp(name + 2, "86"));
}

static bool is_arm64(const struct perf_file *file, const struct perf_event_kind *kind) {
    const char *name = file->builder->run.architecture;
    uint64_t all = CPU_BIT(ARM64_PC + 1) - 1;
    if (!*name)
        return !file->is_swapped && (kind->user_registers & ~CPU_BIT(ARM64_VECTOR_LENGTH)) == all;
    return !strcmp(name, "aarch64") || !strcmp(name, "arm64");
}

/* perf numbers them as DWARF does. */
static bool read_arm64_registers(struct event_stack *copy, const struct perf_file *file,
                                 const struct perf_event_kind *kind,
                                 const struct perf_sample *sample) {
    struct cursor registers = sample->registers;
    copy->cpu = cpu_get(CPU_ARM64);
    for (unsigned number = 0; number <= ARM64_PC; number++)
        if (kind->user_registers & CPU_BIT(number))
            registers_set(&copy->registers, number, perf_u64(file, &registers));
    uint64_t needed = CPU_BIT(ARM64_SP) | CPU_BIT(ARM64_PC);
    return sample->register_abi == PERF_SAMPLE_REGS_ABI_64 &&
           (kind->user_registers & needed) == needed;
}

static bool read_x86_registers(struct event_stack *copy, const struct perf_file *file,
                               const struct perf_event_kind *kind,
                               const struct perf_sample *sample) {
    uint64_t values[PERF_REGISTER_COUNT] = {0}, wanted = CPU_BIT(X86_PROGRAM_COUNTER + 1) - 1;
    if (sample->register_abi != PERF_SAMPLE_REGS_ABI_32)
        wanted |= (CPU_BIT(X86_EXTRA_COUNT) - 1) << X86_FIRST_EXTRA;
    if ((kind->user_registers & wanted) != wanted) return false;
    struct cursor registers = sample->registers;
    size_t count = 0;
    for (uint64_t left = kind->user_registers; left; left &= left - 1) {
        uint64_t value = perf_u64(file, &registers);
        if (left & -left & wanted) values[count++] = value;
    }
    perf_events_registers(sample->register_abi, values, copy);
    return true;
}

static bool read_copy(struct perf_stack *stack, const struct perf_file *file,
                      const struct perf_event_kind *kind, const struct perf_sample *sample) {
    stack->copy = (struct event_stack){.view = &stack->view};
    if (!(is_x86(file, kind) && read_x86_registers(&stack->copy, file, kind, sample)) &&
        !(is_arm64(file, kind) && read_arm64_registers(&stack->copy, file, kind, sample)))
        return false;
    stack->view = (struct stack_view){stack->copy.registers.values[stack->copy.cpu->stack_pointer],
                                      sample->stack.next, cursor_left(&sample->stack)};
    return true;
}

void perf_stack_fill(struct perf_stack *stack, const struct perf_file *file,
                     const struct perf_event_kind *kind, const struct perf_sample *sample,
                     unsigned mode) {
    bool is_kernel = mode == PERF_RECORD_MISC_KERNEL;
    bool is_user = mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    stack->kernel_frames.count = stack->user_frames.count = 0;
    read_chain(stack, file, sample->chain,
               (uint64_t)(is_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER));
    if (is_kernel && !stack->kernel_frames.count)
        VECTOR_PUSH(&stack->kernel_frames, sample->address);
    if (!is_kernel && !stack->user_frames.count)
        VECTOR_PUSH(&stack->user_frames, is_user ? sample->address : 0);
    /* The chain starts where the interrupt came, and a precise event knows better. */
    if (is_kernel && sample->address) *stack->kernel_frames.items = sample->address;
    if (is_user && sample->address) *stack->user_frames.items = sample->address;
    read_calls(stack, file, sample->calls);
    stack->replayed = (struct replay_stack){stack->kernel_frames.items, stack->user_frames.items,
                                            stack->kernel_frames.count, stack->user_frames.count};
    if (!(kind->sample_type & PERF_SAMPLE_STACK_USER) || !sample->register_abi ||
        (!is_kernel && !is_user))
        return;
    if (read_copy(stack, file, kind, sample)) stack->replayed.copy = &stack->copy;
    else stack->replayed.lacks_callers = stack->user_frames.count < 2;
}

void perf_stack_free(struct perf_stack *stack) {
    VECTOR_FREE(&stack->kernel_frames);
    VECTOR_FREE(&stack->user_frames);
}

#include "formats/import/perf_stack.h"

#include "sampler/perf_registers.h"

#include <linux/perf_event.h>

/* perf's number for a register that only some CPUs have. */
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
    uint64_t all = perf_registers_mask(CPU_ARM64);
    if (!*name)
        return !file->is_swapped && (kind->user_registers & ~CPU_BIT(ARM64_VECTOR_LENGTH)) == all;
    return !strcmp(name, "aarch64") || !strcmp(name, "arm64");
}

/* Those of `wanted`, in order. False if the file lacks any. */
static bool read_registers(const struct perf_file *file, const struct perf_event_kind *kind,
                           const struct perf_sample *sample, uint64_t wanted, uint64_t *values) {
    struct cursor registers = sample->registers;
    for (uint64_t left = kind->user_registers; left; left &= left - 1) {
        uint64_t value = perf_u64(file, &registers);
        if (left & -left & wanted) *values++ = value;
    }
    return (kind->user_registers & wanted) == wanted;
}

static bool read_copy(struct perf_stack *stack, const struct perf_file *file,
                      const struct perf_event_kind *kind, const struct perf_sample *sample) {
    bool is_narrow = sample->register_abi == PERF_SAMPLE_REGS_ABI_32;
    if (!is_x86(file, kind) && (is_narrow || !is_arm64(file, kind))) return false;
    enum cpu_kind cpu = is_narrow ? CPU_X86_32 : is_x86(file, kind) ? CPU_X86_64 : CPU_ARM64;
    uint64_t values[CPU_MAX_REGISTERS] = {0};
    if (!read_registers(file, kind, sample, perf_registers_mask(cpu), values)) return false;
    stack->copy = (struct event_stack){.view = &stack->view};
    perf_registers_read(cpu, sample->register_abi, values, &stack->copy);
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
    if (!sample->register_abi || (!is_kernel && !is_user)) return;
    if (sample->register_abi == PERF_SAMPLE_REGS_ABI_64 &&
        kind->sample_type & PERF_SAMPLE_CALLCHAIN && is_arm64(file, kind))
        read_registers(file, kind, sample, CPU_BIT(ARM64_LR), &stack->replayed.link);
    if (!(kind->sample_type & PERF_SAMPLE_STACK_USER)) return;
    if (read_copy(stack, file, kind, sample)) stack->replayed.copy = &stack->copy;
    else stack->replayed.lacks_callers = stack->user_frames.count < 2;
}

void perf_stack_free(struct perf_stack *stack) {
    VECTOR_FREE(&stack->kernel_frames);
    VECTOR_FREE(&stack->user_frames);
}

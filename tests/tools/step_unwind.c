/* step_unwind all|few PROGRAM...: single-steps a program, and at every instruction sets the
 * unwinder's stack beside the calls that really were made. With `few` the unwinder gets only the
 * stack pointer and the program counter, as for a blocked thread. Prints counts as JSON. A static
 * ARM64 program is stepped under qemu. */
#include "base/memory.h"
#include "record/address_space.h"
#include "record/images.h"
#include "sampler/live_stack.h"
#include "sampler/proc.h"
#include "sampler/stop_cpu.h"
#include "support/emulated.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

struct call {
    uint64_t stack_pointer, return_address;
};

struct stepper {
    struct event_sink sink;
    struct images images;
    struct address_space space;
    struct unwind_frames frames;
    VECTOR(struct call) calls;
    struct live_stack live;
    struct emulated emulated;
    pid_t pid;
    long whole, incomplete, wrong;
};

static void handle(struct event_sink *sink, const struct event *event) {
    struct stepper *stepper = CONTAINER_OF(sink, struct stepper, sink);
    struct unwind_mapping mapping;
    if (event->kind == EVENT_UNMAP_ALL) stepper->space.count = 0;
    else if (strcmp(event->map.path, "[vsyscall]") != 0 &&
             images_map_file(&stepper->images, event, cpu_get(CPU_NATIVE), &mapping))
        address_space_map(&stepper->space, mapping);
}

static bool is_call(const struct stepper *stepper, struct unwind_frame frame, struct call call) {
    const struct unwind_mapping *mapping =
        unwind_find_mapping(stepper->space.items, stepper->space.count, call.return_address - 1);
    if (!mapping || mapping->module != frame.module) return false;
    struct site site = *unwind_frame_site(frame);
    uint64_t address = call.return_address - mapping->bias;
    if (!site.is_vague) return site.address + 1 == address;
    frame.site = module_site(frame.module, address, true);
    return unwind_frame_site(frame)->function_address == site.function_address;
}

static void check(struct stepper *stepper, const struct event_stack *stack, bool few) {
    const struct cpu *cpu = stack->cpu;
    struct registers registers = stack->registers;
    if (few) registers.known = CPU_BIT(cpu->stack_pointer) | CPU_BIT(cpu->program_counter);
    struct unwind_request request = {cpu,        stepper->space.items, stepper->space.count,
                                     &registers, stack->view,          1000};
    enum unwind_end end = unwind_stack(&request, &stepper->frames);
    size_t depth = stepper->calls.count, count = stepper->frames.count;
    bool right = end == UNWIND_ROOT ? count == depth + 1 : count <= depth + 1;
    for (size_t i = 1; right && i < count; i++)
        right = is_call(stepper, stepper->frames.items[i], stepper->calls.items[depth - i]);
    ++*(!right ? &stepper->wrong : end == UNWIND_ROOT ? &stepper->whole : &stepper->incomplete);
    if (!count || (right && (end == UNWIND_ROOT || !getenv("SHOW_INCOMPLETE")))) return;
    struct unwind_frame leaf = stepper->frames.items[0], last = stepper->frames.items[count - 1];
    fprintf(stderr, "%s at %s+%#lx: %zu of %zu frames, end %d at %#lx\n", right ? "short" : "wrong",
            ((struct recorded_image *)leaf.module->owner)->path, unwind_frame_site(leaf)->address,
            count, depth + 1, end, unwind_frame_site(last)->address);
}

/* An ARM64 call leaves the stack pointer as it was, so only the address tells that it has returned.
 */
static bool has_ended(const struct cpu *cpu, struct call call, uint64_t top, uint64_t at) {
    return top > call.stack_pointer ||
           (top == call.stack_pointer && (cpu->kind != CPU_ARM64 || at == call.return_address));
}

/* Checks the stack, and returns the flow of the next instruction. */
static enum instruction_flow visit(struct stepper *stepper, const struct event_stack *stack,
                                   bool few) {
    const struct cpu *cpu = stack->cpu;
    uint64_t top = stack->registers.values[cpu->stack_pointer];
    uint64_t at = stack->registers.values[cpu->program_counter];
    struct instruction instruction = {0};
    while (stepper->calls.count && has_ended(cpu, VECTOR_LAST(&stepper->calls), top, at))
        stepper->calls.count--;
    check(stepper, stack, few);
    const struct unwind_mapping *mapping =
        unwind_find_mapping(stepper->space.items, stepper->space.count, at);
    if (mapping) code_decode(module_code(mapping->module), at - mapping->bias, &instruction);
    if (instruction.flow == FLOW_CALL) VECTOR_PUSH(&stepper->calls, {top, at + instruction.size});
    return instruction.flow;
}

/* False once the program has ended. */
static bool step(struct stepper *stepper, bool few) {
    struct stop stop = {stepper->pid, stepper->pid};
    struct event_stack stack = {.view = &stepper->live.view};
    int status;
    stop_cpu_read(&stop);
    stop_registers(&stop, &stack);
    live_stack_begin(&stepper->live, stepper->pid);
    enum instruction_flow flow = visit(stepper, &stack, few);
    ptrace(PTRACE_SINGLESTEP, stepper->pid, 0, 0);
    if (waitpid(stepper->pid, &status, 0) < 0 || !WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP)
        return false;
    if (flow == FLOW_SYSTEM_CALL) proc_send_maps(stepper->pid, stepper->pid, 0, &stepper->sink);
    return true;
}

static void step_natively(struct stepper *stepper, char **command, bool few) {
    stepper->sink.handle = handle;
    stepper->pid = fork();
    if (!stepper->pid) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(*command, command);
        _exit(127);
    }
    waitpid(stepper->pid, NULL, 0);
    ptrace(PTRACE_SETOPTIONS, stepper->pid, 0, PTRACE_O_EXITKILL);
    proc_send_maps(stepper->pid, stepper->pid, 0, &stepper->sink);
    while (step(stepper, few)) continue;
}

static void step_emulated(struct stepper *stepper, struct recorded_image *image, bool few) {
    struct event_stack stack = {image->module.cpu, .view = &stepper->emulated.view};
    const struct code *code = module_code(&image->module);
    address_space_map(&stepper->space,
                      (struct unwind_mapping){code->start, code->end, 0, &image->module});
    for (bool runs = emulated_start(&stepper->emulated, image->path); runs;) {
        emulated_read_registers(&stepper->emulated, &stack.registers);
        visit(stepper, &stack, few);
        uint32_t word = 0;
        image_read(image->file, stack.registers.values[ARM64_PC], &word, sizeof word);
        runs = emulated_step(&stepper->emulated, stack.registers.values[ARM64_PC], word);
    }
    emulated_free(&stepper->emulated);
}

int main(int count, char **words) {
    if (count < 3) return 2;
    struct stepper *stepper = memory_allocate(1, sizeof *stepper);
    bool few = !strcmp(words[1], "few");
    int descriptor = open(words[2], O_RDONLY | O_CLOEXEC);
    struct recorded_image *image = images_add_file(&stepper->images, descriptor, words[2]);
    close(descriptor);
    if (image && image->module.cpu->kind == CPU_ARM64 && CPU_NATIVE != CPU_ARM64)
        step_emulated(stepper, image, few);
    else step_natively(stepper, words + 2, few);
    printf("{\"whole\": %ld, \"incomplete\": %ld, \"wrong\": %ld}\n", stepper->whole,
           stepper->incomplete, stepper->wrong);
    images_free(&stepper->images);
    VECTOR_FREE(&stepper->space);
    VECTOR_FREE(&stepper->frames);
    VECTOR_FREE(&stepper->calls);
    free(stepper);
    return 0;
}

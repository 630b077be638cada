/* Turns a sample record into a tick, and decides what to do when the walk runs off the end of the
 * stack that the kernel copied. */
#include "base/clock.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "sampler/perf_registers.h"
#include "sampler/perf_state.h"
#include "sampler/proc.h"
#include "sampler/system_calls.h"

#include <sys/uio.h>

/* The thread has run on since the sample, so its outer frames are believed only this long. */
#define MAX_COMPLETION_AGE_NS MILLISECOND_NS
enum {
    OVERLAP_BYTES = 2048,
    MAX_FRAME_BYTES = 1 << 20,
    PREPARED_BYTES = 128 * 1024,
    STACK_BYTES = 8 << 20
};

struct sample {
    struct event_stack stack;
    struct stack_view view, copy;
    struct perf_sampler *perf;
    struct perf_thread *thread;
    enum { COPY_SUFFICES, COPY_COMPLETED, COPY_SHORT } completion;
    bool is_count;
};

/* Whether the outer end of the copy is still what the thread has there. A copy that is short
 * because it ran into an untouched page ends in the unused part of a frame, which proves nothing.
 */
static bool copy_is_current(const struct sample *sample) {
    uint8_t live[OVERLAP_BYTES];
    size_t size = sizeof live, offset = sample->copy.size - size;
    return sample->copy.size >= size &&
           proc_read_memory(sample->thread->tid, sample->copy.start + offset, live, size) ==
               (ssize_t)size &&
           !memcmp(live, sample->copy.bytes + offset, size);
}

static void begin_completion(struct sample *sample, uint64_t address) {
    struct perf_sampler *perf = sample->perf;
    uint64_t offset = address - sample->copy.start, word;
    live_stack_begin(&perf->live, sample->thread->tid);
    /* A copy stops at the first page that was never touched. Reading the gap once maps it. */
    sample->completion = COPY_SHORT;
    if (offset < perf->events.stack_copy_bytes - OVERLAP_BYTES) {
        proc_read_memory(sample->thread->tid, sample->copy.start, perf->live.buffer,
                         perf->events.stack_copy_bytes);
        return;
    }
    if (stack_view_read(&perf->live.view, address, 1, &word))
        perf_deep_note_depth(perf, sample->thread, offset);
    bool recent = clock_now_ns() - perf->now_ns < MAX_COMPLETION_AGE_NS;
    bool hit_gap = sample->copy.size < perf->events.stack_copy_bytes - OVERLAP_BYTES &&
                   offset < MAX_FRAME_BYTES;
    if (recent && !hit_gap && copy_is_current(sample)) sample->completion = COPY_COMPLETED;
}

static bool move(struct stack_view *view, uint64_t address, size_t size) {
    struct sample *sample = CONTAINER_OF(view, struct sample, view);
    struct stack_view *source = &sample->copy;
    if (!stack_view_holds(source, address, size)) {
        if (sample->completion == COPY_SUFFICES) begin_completion(sample, address);
        source = &sample->perf->live.view;
        if (sample->completion == COPY_SHORT ||
            !(stack_view_holds(source, address, size) || source->move(source, address, size)))
            return false;
    }
    *view = (struct stack_view){source->start, source->bytes, source->size, move};
    return true;
}

static enum trust confirm(struct event_stack *stack, const struct stack_walk *walk) {
    const struct sample *sample = CONTAINER_OF(stack, struct sample, stack);
    if (walk->complete && sample->copy.size)
        perf_deep_note_depth(sample->perf, sample->thread,
                             walk->outermost_address - sample->copy.start);
    if (walk->needs_stillness && !sample->is_count)
        stack->will_be_still = perf_deep_keep_still(sample->perf, sample->thread);
    return sample->completion == COPY_COMPLETED ? TRUST_INFERRED : TRUST_CERTAIN;
}

static void read_kernel_frames(struct cursor *body, struct event_stack *stack) {
    uint32_t count = (uint32_t)cursor_u64(body);
    const uint64_t *frames = (const void *)cursor_bytes(body, count * sizeof *frames);
    if (!frames || !count || frames[0] != (uint64_t)PERF_CONTEXT_KERNEL) return;
    stack->kernel_frames = frames + 1;
    while (stack->kernel_frame_count < count - 1 &&
           stack->kernel_frames[stack->kernel_frame_count] < (uint64_t)PERF_CONTEXT_MAX)
        stack->kernel_frame_count++;
}

/* The copy was written on another CPU. A walk would miss the cache at one frame after another. */
__attribute__((always_inline)) static inline void prefetch(const uint8_t *bytes, size_t size) {
    enum { LINE_BYTES = 64, MOST_BYTES = 4096 };
    for (size_t at = 0; at < MIN(size, MOST_BYTES); at += LINE_BYTES)
        __builtin_prefetch(bytes + at);
}

static void read_user_stack(struct cursor *body, struct sample *sample) {
    uint64_t abi = cursor_u64(body);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE) return;
    const void *values = cursor_bytes(body, cpu_get(CPU_NATIVE)->register_count * sizeof(uint64_t));
    uint64_t room = cursor_u64(body);
    const uint8_t *bytes = cursor_bytes(body, room);
    uint64_t copied = room ? cursor_u64(body) : 0;
    if (body->failed) return;
    prefetch(bytes, MIN(copied, room));
    perf_registers_read(CPU_NATIVE, abi, values, &sample->stack);
    uint64_t start = sample->stack.registers.values[sample->stack.cpu->stack_pointer];
    sample->view = sample->copy = (struct stack_view){start, bytes, MIN(copied, room), move};
}

/* The kernel's copy stops at the first page that was never touched, as happens in a large frame.
 * Reading such pages maps them, so that is done ahead of the stack's growth. */
static void prepare_stack(struct perf_sampler *perf, struct perf_thread *thread,
                          uint64_t stack_pointer) {
    enum { PAGE_BYTES = 4096 };
    uint64_t prepared = thread->prepared_stack, here = stack_pointer / PAGE_BYTES * PAGE_BYTES;
    if (prepared &&
        (here >= prepared + PREPARED_BYTES / 2 || thread->first_stack - here > STACK_BYTES))
        return;
    if (!prepared) thread->first_stack = here;
    thread->prepared_stack = here - PREPARED_BYTES;
    /* Downwards, since the read ends at the first page that is not the stack's. */
    struct iovec pages[PREPARED_BYTES / PAGE_BYTES],
        bytes = {perf->live.buffer, ARRAY_LENGTH(pages)};
    for (size_t i = 0; i < ARRAY_LENGTH(pages); i++)
        pages[i] = (struct iovec){(void *)(uintptr_t)(here - (i + 1) * PAGE_BYTES), 1};
    process_vm_readv(thread->tid, &bytes, 1, pages, ARRAY_LENGTH(pages), 0);
}

/* On x86-64 the instruction for a system call leaves its return address in rcx. On ARM64 the code
 * has to be read, which is worth it only in the kernel. */
static uint64_t system_call_just_left(const struct sample *sample, bool in_kernel) {
    const struct cpu *cpu = sample->stack.cpu;
    if (!cpu || cpu->kind != CPU_NATIVE) return 0;
    const uint64_t *values = sample->stack.registers.values, address = values[cpu->program_counter];
    if (cpu->kind == CPU_X86_64) return values[X86_64_RCX] == address ? address : 0;
    char code[SYSTEM_CALL_BYTES];
    bool left =
        in_kernel &&
        proc_read_memory(sample->thread->tid, address - sizeof code, code, sizeof code) > 0 &&
        !memcmp(code, SYSTEM_CALL_INSTRUCTION, sizeof code);
    return left ? address : 0;
}

static void send_tick(struct sample *sample, uint32_t timer, bool in_kernel) {
    struct perf_sampler *perf = sample->perf;
    struct perf_thread *thread = sample->thread;
    uint64_t late_ns = perf_timers_observe(perf, thread, timer);
    if (sample->copy.start && !perf->events.per_cpu)
        prepare_stack(perf, thread, sample->copy.start);
    uint64_t call = system_call_just_left(sample, in_kernel);
    perf_probe_count_tick(perf, thread, in_kernel && call);
    perf_probe_note_call(thread, call);
    perf_probe_note_user(perf, thread, late_ns);
    struct event event = perf_event_of(perf, thread, EVENT_TICK);
    event.tick.kind = in_kernel ? TICK_SYSTEM : TICK_USER;
    event.tick.stack = &sample->stack;
    event.tick.late_ns = late_ns;
    event.tick.was_waiting = false;
    if (perf_deep_keeps_tick(perf, thread, event.tick.kind)) event_send(perf->sink, event);
}

static void send_cause(struct sample *sample, uint64_t claim_ns) {
    struct event event = perf_event_of(sample->perf, sample->thread, EVENT_CAUSE);
    event.cause.stack = &sample->stack;
    event.cause.claim_ns = claim_ns;
    const struct perf_deep *deep = &sample->thread->deep;
    if (!(deep->needs_stillness && deep->until_ns)) event_send(sample->perf->sink, event);
}

static void send_count(struct sample *sample, uint32_t counter, bool in_kernel) {
    struct event event = perf_event_of(sample->perf, sample->thread, EVENT_COUNT);
    event.count.stack = &sample->stack;
    event.count.counter = counter;
    event.count.weight = sample->perf->events.counters[counter].period;
    event.count.in_kernel = in_kernel;
    event_send(sample->perf->sink, event);
}

void perf_handle_sample(struct perf_sampler *perf, uint32_t cpu, const uint8_t *record) {
    const struct perf_event_header *header = (const void *)record;
    struct cursor body = cursor_over(record + sizeof *header, header->size - sizeof *header);
    pid_t pid = (pid_t)cursor_u32(&body), tid = (pid_t)cursor_u32(&body);
    cursor_u64(&body); /* The time. */
    uint64_t id = cursor_u64(&body);
    uint32_t source = id_map_get(&perf->events.source_by_id, id);
    perf->lost_ticks += perf->blind_until_ns && source != PERF_SOURCE_FAULTS && source != ID_NONE;
    if (perf->blind_until_ns || perf->events.paused || !perf_is_watched(perf, pid, tid)) return;
    struct perf_thread *thread = perf_thread_find(perf, tid);
    if (!thread && !proc_is_alive(pid, tid)) return;
    if (!thread) thread = perf_thread_adopt(perf, pid, tid);
    bool is_count = source >= PERF_SOURCE_FIRST_COUNTER && source != ID_NONE;
    bool in_kernel = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    /* A context switch is counted next to its own record. */
    if (thread->cpu != cpu && !is_count)
        perf_thread_set_activity(perf, thread, ACTIVITY_RUNNING, cpu);
    if (source >= PERF_TIMER_COUNT && !is_count) perf_timers_advance(perf, thread);
    struct sample sample = {.stack = {.view = &sample.view, .confirm = confirm},
                            .perf = perf,
                            .thread = thread,
                            .is_count = is_count};
    if (perf->events.kernel_frames) read_kernel_frames(&body, &sample.stack);
    read_user_stack(&body, &sample);
    /* Until a call ends, that holds an argument, which could be taken for its result. */
    if (CPU_NATIVE == CPU_ARM64 && in_kernel) sample.stack.registers.known &= ~CPU_BIT(ARM64_X0);
    if (source < PERF_TIMER_COUNT) {
        send_tick(&sample, source, in_kernel);
    } else if (is_count) {
        send_count(&sample, source - PERF_SOURCE_FIRST_COUNTER, in_kernel);
    } else if (source == PERF_SOURCE_FAULTS) {
        uint64_t claim_ns = perf->events.faults_per_sample * perf->events.fault_cost_ns;
        perf_probe_count_tick(perf, thread, -(double)claim_ns / (double)perf->period_ns);
        thread->in_user_ns = thread->running_ns;
        send_cause(&sample, claim_ns);
    } else {
        uint64_t claim_ns = perf_probe_hit(perf, thread, id);
        if (system_call_just_left(&sample, in_kernel)) send_cause(&sample, claim_ns);
    }
}

#include "record/recorder.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "record/calls/call_reader.h"
#include "record/heap/heap_recorder.h"
#include "record/ledger.h"
#include "record/stack_walker.h"
#include "record/waits/io_ledger.h"
#include "record/waits/wait_names.h"

#include <fnmatch.h>

enum { NAME_BYTES = 64 };

struct process {
    uint32_t id;
    pid_t pid;
    size_t thread_count;
    const struct cpu *cpu;
    struct address_space space;
    pid_t space_pid;            /* Whose mappings they are: a parent's, until its own are known. */
    struct recorded_image *jit; /* NULL until it has anonymous code. */
    bool has_name, has_jitdump;
    bool between_programs; /* From exec until it is seen in the new program. */
};

struct thread {
    pid_t tid;
    struct process *process;
    char name[NAME_BYTES];
    struct ledger ledger;
    struct io_ledger io;
};

struct recorder {
    struct event_sink sink;
    struct recorder_run run;
    uint64_t event_ns; /* The time of the event that is being handled. */

    struct store_writer *writer;
    struct usage *usage;
    struct call_reader *calls;
    struct regions *regions;
    struct images images;
    struct stack_table stacks;
    struct stack_walker walker;
    struct ledger_book book;
    struct io_book io;
    struct wait_names waits;
    struct heap_recorder *heap; /* Or NULL. */
    VECTOR(struct thread *) threads;
    struct id_map thread_by_tid;
    struct string_table notes;
};

static uint64_t run_time_ns(const struct recorder *recorder, uint64_t time_ns) {
    return MAX(time_ns, recorder->run.started_ns) - recorder->run.started_ns;
}

static struct thread *find_thread(const struct recorder *recorder, pid_t tid) {
    uint32_t index = id_map_get(&recorder->thread_by_tid, (uint64_t)tid);
    return index == ID_NONE ? NULL : recorder->threads.items[index];
}

static void note_once(struct recorder *recorder, const char *text) {
    if (string_table_find(&recorder->notes, text) != ID_NONE) return;
    string_table_intern(&recorder->notes, text);
    store_write_note(recorder->writer, text);
}

static void note_hidden(struct recorder *recorder, const struct thread *thread, const char *what) {
    AUTO_FREE char *text = memory_format("%s may not be inspected (it is setuid, not dumpable, or "
                                         "traced by another program), so %s.",
                                         thread->name, what);
    note_once(recorder, text);
}

static void note_if_hidden(struct recorder *recorder, const struct thread *thread,
                           uint64_t time_ns) {
    /* A thread that calls exec in a process of several looks hidden for an instant. */
    if (thread->ledger.activity == ACTIVITY_HIDDEN &&
        time_ns > thread->ledger.began_ns + MILLISECOND_NS)
        note_hidden(recorder, thread, "its time has no stacks, and what it started may be missing");
}

static void set_name(struct recorder *recorder, struct thread *thread, const char *name) {
    if (!strncmp(thread->name, name, NAME_BYTES - 1)) return;
    snprintf(thread->name, NAME_BYTES, "%s", name);
    store_write_thread_name(recorder->writer, thread->ledger.thread, name);
    /* An attach may find that the main thread has gone. */
    if (thread->tid != thread->process->pid && thread->process->has_name) return;
    store_write_process_name(recorder->writer, thread->process->id, name);
    thread->process->has_name = true;
}

static struct process *process_for(struct recorder *recorder, const struct event *event,
                                   const struct thread *parent) {
    if (parent && parent->process->pid == event->pid) return parent->process;
    if (!parent || event->tid != event->pid)
        VECTOR_FOR_EACH (thread, &recorder->threads)
            if ((*thread)->process->pid == event->pid) return (*thread)->process;
    struct process *process = memory_allocate(1, sizeof *process);
    struct store_process stored = {recorder->run.id, parent ? parent->process->id : ID_NONE,
                                   (uint32_t)event->pid};
    process->id = store_write_process(recorder->writer, &stored);
    process->pid = event->pid;
    if (recorder->usage)
        usage_add_process(recorder->usage, process->id, process->pid,
                          run_time_ns(recorder, event->time_ns));
    process->cpu = parent ? parent->process->cpu : cpu_get(CPU_NATIVE);
    process->space_pid = parent ? parent->process->space_pid : process->pid;
    if (parent) address_space_copy(&process->space, &parent->process->space);
    return process;
}

static void end_thread(struct recorder *recorder, struct thread *thread, uint64_t time_ns) {
    note_if_hidden(recorder, thread, time_ns);
    ledger_close(&thread->ledger, time_ns);
    call_reader_end_thread(recorder->calls, thread->tid, recorder->run.started_ns + time_ns);
    io_ledger_close(&thread->io, time_ns);
    regions_end_thread(recorder->regions, thread->process->pid, thread->tid,
                       recorder->run.started_ns + time_ns);
    uint32_t index = id_map_get(&recorder->thread_by_tid, (uint64_t)thread->tid);
    struct thread *last = recorder->threads.items[--recorder->threads.count];
    recorder->threads.items[index] = last;
    id_map_put(&recorder->thread_by_tid, (uint64_t)last->tid, index);
    id_map_remove(&recorder->thread_by_tid, (uint64_t)thread->tid);
    if (!--thread->process->thread_count) {
        call_reader_end_process(recorder->calls, thread->process->space_pid, thread->name,
                                &thread->process->space);
        heap_recorder_end_process(recorder->heap, thread->process->pid, thread->name,
                                  &thread->process->space, time_ns);
        regions_end_process(recorder->regions, thread->process->pid);
        address_space_free(&thread->process->space);
        free(thread->process);
    }
    free(thread);
}

static void start_thread(struct recorder *recorder, const struct event *event, uint64_t time_ns) {
    const struct thread *parent = find_thread(recorder, event->start.parent_tid);
    struct thread *thread = memory_allocate(1, sizeof *thread);
    thread->tid = event->tid;
    thread->process = process_for(recorder, event, parent);
    thread->process->thread_count++;
    uint32_t id = store_write_thread(
        recorder->writer, &(struct store_thread){thread->process->id, (uint32_t)event->tid});
    heap_recorder_add_thread(recorder->heap, event->pid, event->tid, thread->process->id, id);
    regions_start_thread(recorder->regions, event->pid, event->tid, thread->process->id, id);
    call_reader_add_thread(recorder->calls,
                           (struct call_thread){event->pid, event->tid, thread->process->id, id});
    ledger_open(&thread->ledger, &recorder->book, id, time_ns, event->start.activity, parent);
    bool is_new = (parent || !recorder->run.is_attached) && !recorder->book.paused;
    thread->io = (struct io_ledger){&recorder->io, id,
                                    is_new && time_ns >= recorder->book.resumed_ns, time_ns};
    id_map_put(&recorder->thread_by_tid, (uint64_t)event->tid, (uint32_t)recorder->threads.count);
    VECTOR_PUSH(&recorder->threads, thread);
    if (parent) set_name(recorder, thread, parent->name);
}

static void sweep_images(struct recorder *recorder) {
    VECTOR_FOR_EACH (thread, &recorder->threads) {
        struct process *process = (*thread)->process;
        if (process->jit) process->jit->in_use = true;
        VECTOR_FOR_EACH (mapping, &process->space)
            ((struct recorded_image *)mapping->module->owner)->in_use = true;
    }
    if (recorder->walker.kernel) recorder->walker.kernel->in_use = true;
    heap_recorder_keep_images(recorder->heap);
    images_sweep(&recorder->images);
}

static struct recorded_image *jit_image(struct recorder *recorder, struct process *process) {
    if (!process->jit || process->jit->module.cpu != process->cpu)
        process->jit =
            images_add_fileless(&recorder->images, STORE_IMAGE_JIT, process->cpu, process->pid);
    return process->jit;
}

/* A JIT announces its dump by mapping it as code. */
static void add_jitdump(struct recorder *recorder, struct process *process,
                        const struct event *event) {
    AUTO_CLOSE int descriptor = mapped_file_open_path(event->tid, event->map.path);
    if (descriptor < 0 || !recorder->images.namer || process->has_jitdump) return;
    process->has_jitdump = true;
    uint32_t image = images_define(&recorder->images, jit_image(recorder, process), event->tid);
    namer_add_jitdump(recorder->images.namer, image, descriptor);
}

static void map(struct recorder *recorder, struct process *process, const struct event *event) {
    const char *path = event->map.path;
    struct unwind_mapping mapping;
    struct unwind_mapping own[2];
    size_t own_count = call_reader_map(recorder->calls, &event->map, own);
    for (size_t i = 0; i < own_count; i++) address_space_map(&process->space, own[i]);
    if (own_count) return;
    if (!fnmatch("jit-*.dump", file_base_name(path), 0))
        return add_jitdump(recorder, process, event);
    if (images_sweep_is_due(&recorder->images)) sweep_images(recorder);
    if ((*path == '/' || !strcmp(path, "[vdso]")) &&
        images_map_file(&recorder->images, event, process->cpu, &mapping))
        process->cpu = mapping.module->cpu;
    else
        mapping = (struct unwind_mapping){event->map.start, event->map.end, 0,
                                          &jit_image(recorder, process)->module};
    address_space_map(&process->space, mapping);
    regions_map(recorder->regions, process->pid,
                ((struct recorded_image *)mapping.module->owner)->file, mapping.bias);
    if (process->jit && mapping.module == &process->jit->module)
        heap_recorder_add_jit(recorder->heap, process->pid, mapping);
}

static uint32_t region_at(struct recorder *recorder, const struct thread *thread,
                          uint64_t time_ns) {
    return regions_find(recorder->regions, thread->process->pid, thread->tid, time_ns, true);
}

static struct walked_stack walk(struct recorder *recorder, struct thread *thread,
                                struct event_stack *stack, bool in_kernel) {
    struct process *process = thread->process;
    process->between_programs &= in_kernel;
    /* A sampler without exact times takes every stack from a thread that is standing still. */
    bool is_present = stack->is_held || !recorder->run.exact_activity;
    recorder->stacks.region_plus_one =
        region_at(recorder, thread, is_present ? REGIONS_NOW : recorder->event_ns) + 1;
    struct walked_stack walked = stack_walker_walk(&recorder->walker, &process->space, thread->tid,
                                                   stack, process->between_programs);
    recorder->stacks.region_plus_one = 0;
    return walked;
}

static void tick(struct recorder *recorder, struct thread *thread, const struct event *event,
                 uint64_t time_ns) {
    enum store_state state =
        event->tick.kind == TICK_SYSTEM ? STORE_STATE_SYSTEM : STORE_STATE_USER;
    struct walked_stack stack = {ID_NONE};
    uint8_t flags = 0;
    if (event->tick.stack) {
        stack = walk(recorder, thread, event->tick.stack, state == STORE_STATE_SYSTEM);
        if (stack.id == ID_NONE) return;
        flags = stack.inferred ? STORE_SAMPLE_INFERRED : 0;
        io_ledger_see(&thread->io, time_ns, &recorder->walker.frames, event->tick.stack, stack.id,
                      STORE_WAIT_NONE);
    } else if (event->tick.kind == TICK_LOST) {
        stack.id = stack_table_mark(&recorder->stacks, ID_NONE, STORE_MARKER_LOST);
        state = STORE_STATE_UNKNOWN;
        flags = STORE_SAMPLE_DERIVED;
    } else {
        thread->ledger.region = region_at(recorder, thread, event->time_ns - event->tick.late_ns);
    }
    if (event->tick.was_waiting) ledger_waiting_tick(&thread->ledger, time_ns, state, stack.id);
    else ledger_tick(&thread->ledger, time_ns, event->tick.late_ns, state, stack.id, flags);
    if (event->tick.stack && event->tick.late_ns && !event->tick.was_waiting)
        ledger_tick(&thread->ledger, time_ns, 0, state, stack.id, STORE_SAMPLE_DERIVED);
    if (event->tick.stack && event->tick.stack->stayed_ns)
        ledger_leave(&thread->ledger, time_ns + event->tick.stack->stayed_ns, state, stack.id);
}

static void look(struct recorder *recorder, struct thread *thread, const struct event *event) {
    _Static_assert(STORE_WAIT_OTHER - STORE_WAIT_SLEEP == WAIT_OTHER - WAIT_SLEEP, "same reasons");
    struct walked_stack walked = {ID_NONE};
    if (event->look.stack) walked = walk(recorder, thread, event->look.stack, true);
    else {
        walked.id = stack_table_mark(&recorder->stacks, ID_NONE, STORE_MARKER_HIDDEN);
        note_hidden(recorder, thread, "its waits have no stacks");
    }
    uint32_t stack = walked.id;
    if (stack == ID_NONE ||
        call_reader_hides(recorder->calls, &thread->process->space, event->look.stack))
        return;
    enum store_wait wait = STORE_WAIT_SLEEP + (event->look.reason - WAIT_SLEEP);
    if (event->look.stack)
        io_ledger_see(&thread->io, run_time_ns(recorder, event->time_ns), &recorder->walker.frames,
                      event->look.stack, stack, wait);
    ledger_look(&thread->ledger, wait,
                wait_names_add(&recorder->waits, stack, wait, event, &thread->process->space));
    if (walked.inferred) thread->ledger.look.flags |= STORE_SAMPLE_INFERRED;
}

static void cause(struct recorder *recorder, struct thread *thread, const struct event *event) {
    struct walked_stack stack = walk(recorder, thread, event->cause.stack, false);
    if (stack.id == ID_NONE || stack.inferred) return;
    uint64_t time_ns = run_time_ns(recorder, event->time_ns);
    io_ledger_see(&thread->io, time_ns, &recorder->walker.frames, event->cause.stack, stack.id,
                  STORE_WAIT_NONE);
    if (event->cause.claim_ns)
        ledger_cause(&thread->ledger, time_ns, stack.id, event->cause.claim_ns);
}

static void count(struct recorder *recorder, struct thread *thread, const struct event *event) {
    struct walked_stack stack = walk(recorder, thread, event->count.stack, event->count.in_kernel);
    struct store_event stored = {run_time_ns(recorder, event->time_ns), event->count.weight,
                                 stack.id,
                                 event->count.in_kernel ? STORE_STATE_SYSTEM : STORE_STATE_USER};
    if (stack.id != ID_NONE && !recorder->book.paused)
        store_write_events(recorder->writer, thread->ledger.thread, event->count.counter, &stored,
                           1);
}

static void handle_for_thread(struct recorder *recorder, struct thread *thread,
                              const struct event *event, uint64_t time_ns) {
    switch (event->kind) {
    case EVENT_END: end_thread(recorder, thread, time_ns); break;
    case EVENT_NAME: set_name(recorder, thread, event->name); break;
    case EVENT_UNMAP_ALL:
        regions_unmap_all(recorder->regions, event->pid, event->time_ns);
        address_space_clear(&thread->process->space);
        thread->process->space_pid = event->pid;
        thread->process->between_programs = true;
        break;
    case EVENT_MAP: map(recorder, thread->process, event); break;
    case EVENT_ACTIVITY:
        note_if_hidden(recorder, thread, time_ns);
        ledger_switch(&thread->ledger, time_ns, event->activity);
        break;
    case EVENT_TICK: tick(recorder, thread, event, time_ns); break;
    case EVENT_LOOK: look(recorder, thread, event); break;
    case EVENT_MISS: ledger_miss(&thread->ledger); break;
    case EVENT_CAUSE: cause(recorder, thread, event); break;
    case EVENT_COUNT: count(recorder, thread, event); break;
    case EVENT_IO:
        if (!recorder->book.paused) io_ledger_read(&thread->io, time_ns, event->io);
        break;
    case EVENT_RUN_DELAY: ledger_run_delay(&thread->ledger, event->run_delay_ns); break;
    default: break;
    }
}

static void handle(struct event_sink *sink, const struct event *event) {
    struct recorder *recorder = CONTAINER_OF(sink, struct recorder, sink);
    recorder->event_ns = event->time_ns;
    uint64_t time_ns = run_time_ns(recorder, event->time_ns);
    struct thread *thread = find_thread(recorder, event->tid);
    if (event->kind == EVENT_NOTE) note_once(recorder, event->note);
    else if (event->kind == EVENT_LOSS)
        store_write_loss(recorder->writer,
                         &(struct store_loss){recorder->run.id, time_ns, event->loss.samples,
                                              event->loss.other_records});
    else if (thread) handle_for_thread(recorder, thread, event, time_ns);
    else if (event->kind == EVENT_START) start_thread(recorder, event, time_ns);
}

static void list_processes(void *context, struct pid_list *pids) {
    const struct recorder *recorder = context;
    VECTOR_FOR_EACH (thread, &recorder->threads)
        if ((*thread)->tid == (*thread)->process->pid) VECTOR_PUSH(pids, (*thread)->tid);
}

struct recorder *recorder_new(void) {
    struct recorder *recorder = memory_allocate(1, sizeof *recorder);
    recorder->sink.handle = handle;
    return recorder;
}

struct event_sink *recorder_sink(struct recorder *recorder) {
    return &recorder->sink;
}

void recorder_hold_files(struct recorder *recorder, const char *program, char *const *arguments) {
    spare_files_gather(&recorder->images.spares, program, arguments);
}

void recorder_begin(struct recorder *recorder, const struct recorder_options *options) {
    recorder->writer = recorder->images.writer = recorder->stacks.writer = options->writer;
    recorder->images.namer = recorder->stacks.namer = options->namer;
    recorder->walker =
        (struct stack_walker){&recorder->images, &recorder->stacks, options->max_frames};
    recorder->usage = options->usage;
    recorder->calls = options->calls;
    call_reader_begin(recorder->calls, &recorder->images, &recorder->stacks);
    recorder->book.stacks = recorder->io.stacks = &recorder->stacks;
    recorder->waits = (struct wait_names){&recorder->stacks, list_processes, recorder};
    recorder->regions = options->regions;
    for (size_t i = 0; i < options->counter_count; i++) {
        const struct counter *counter = &options->counters[i];
        store_write_metric(
            options->writer,
            &(struct store_metric){counter->name, counter->is_clock ? "ns" : "events"});
    }
}

void recorder_begin_run(struct recorder *recorder, const struct recorder_run *run) {
    recorder->run = *run;
    regions_begin_run(recorder->regions, run->id, run->started_ns);
    recorder->book.period_ns = recorder->io.period_ns = SECOND_NS / run->frequency_hz;
    recorder->book.exact_activity = run->exact_activity;
    recorder->book.paused = false;
    recorder->book.resumed_ns = 0;
}

void recorder_settle(struct recorder *recorder, uint64_t time_ns, bool wholly) {
    regions_settle(recorder->regions);
    VECTOR_FOR_EACH (thread, &recorder->threads) {
        ledger_settle(&(*thread)->ledger, run_time_ns(recorder, time_ns), wholly);
        io_ledger_settle(&(*thread)->io, run_time_ns(recorder, time_ns), wholly);
    }
    hot_code_review(&recorder->stacks.hot, &recorder->stacks, wholly);
}

void recorder_set_paused(struct recorder *recorder, uint64_t time_ns, bool paused) {
    /* The file's times are whole microseconds, and no sample may reach into a pause. */
    uint64_t run_ns = clock_round_down_ns(run_time_ns(recorder, time_ns));
    VECTOR_FOR_EACH (thread, &recorder->threads) {
        if (paused) note_if_hidden(recorder, *thread, run_ns);
        ledger_settle(&(*thread)->ledger, run_ns, true);
        (*thread)->io.has_reading = false;
    }
    if (recorder->usage) usage_set_paused(recorder->usage, run_ns, paused);
    regions_set_paused(recorder->regions, paused);
    call_reader_set_paused(recorder->calls, paused);
    recorder->book.paused = paused;
    recorder->book.resumed_ns = run_ns;
    store_write_sampling(recorder->writer,
                         &(struct store_sampling){recorder->run.id, run_ns, !paused});
}

uint64_t recorder_sample_count(const struct recorder *recorder) {
    return recorder->book.observation_count;
}

bool recorder_has_process(const struct recorder *recorder, pid_t pid) {
    VECTOR_FOR_EACH (thread, &recorder->threads)
        if ((*thread)->process->pid == pid) return true;
    return false;
}

struct heap_recorder *recorder_heap(struct recorder *recorder) {
    if (!recorder->heap)
        recorder->heap = heap_recorder_new(&recorder->walker, recorder->regions, &recorder->io);
    return recorder->heap;
}

void recorder_end_run(struct recorder *recorder, uint64_t time_ns) {
    regions_end_run(recorder->regions, time_ns);
    while (recorder->threads.count)
        end_thread(recorder, VECTOR_LAST(&recorder->threads), run_time_ns(recorder, time_ns));
    hot_code_review(&recorder->stacks.hot, &recorder->stacks, true);
}

void recorder_free(struct recorder *recorder) {
    VECTOR_FREE(&recorder->threads);
    VECTOR_FREE(&recorder->book.samples);
    id_map_free(&recorder->thread_by_tid);
    string_table_free(&recorder->notes);
    heap_recorder_free(recorder->heap);
    wait_names_free(&recorder->waits);
    stack_walker_free(&recorder->walker);
    stack_table_free(&recorder->stacks);
    images_free(&recorder->images);
    free(recorder);
}

#include "record/heap/heap_recorder.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "record/heap/agent_watch.h"
#include "record/heap/heap_blocks.h"
#include "record/heap/step_aside.h"
#include "sampler/live_stack.h"
#include "sampler/proc.h"
#include "store/metrics.h"

#include <errno.h>
#include <signal.h>

/* About a millisecond's work, so that the sampler's own buffers do not overflow meanwhile. */
enum { RECORDS_AT_ONCE = 256 };
/* While threads wait for their stacks to be read, the recorder looks often. */
#define HURRIED_PACE_NS (100 * MICROSECOND_NS)
#define HURRY_FOR_NS (50 * MILLISECOND_NS)
#define STEPPING_INTERVAL_NS (2 * MILLISECOND_NS)
#define COLLECTING_INTERVAL_NS (5 * MILLISECOND_NS)

/* A process, from its fork or an exec up to its end or the next exec. */
struct program {
    uint32_t number;
    pid_t pid;
    const char *name;
    uint64_t last_ns;
    bool is_quiet; /* Since the last settling. */
    struct address_space space;
    struct heap_blocks blocks;
};

/* A thread that has allocated. The sampler is given time to find it first. */
struct owner {
    pid_t pid, tid;
    const char *name;
    uint32_t thread;
};

struct change {
    uint32_t owner;
    enum heap_change kind;
    struct store_event event;
};

/* A sampled send or recv. */
struct transfer {
    uint32_t owner;
    double calls;
    struct store_event bytes;
};

/* Kept until the last records of the process are in. */
struct ending {
    pid_t pid;
    uint64_t time_ns;
    uint64_t noticed_ns; /* By the clock. All its records are from before this. */
    bool is_unseen;      /* It ended as a program that does not have the library. */
};

struct heap_recorder {
    struct stack_walker *walker;
    struct regions *regions;
    struct store_writer *writer;
    struct io_book *io;
    struct heap_gaps gaps;
    uint32_t metrics[HEAP_CHANGE_COUNT];
    struct string_table texts;
    struct live_stack live;

    uint32_t run;
    struct agent_link *link;
    uint64_t started_ns, hurry_until_ns, drained_ns, collected_ns, stepped_ns;
    pid_t last_pid, last_tid; /* Of the last record. */
    bool has_heard;
    VECTOR(struct program) programs;
    struct id_map program_by_pid;
    VECTOR(struct owner) owners;
    struct id_map owner_by_key;
    struct id_map process_by_pid, thread_by_ids; /* In the profile. */
    VECTOR(struct change) changes;
    VECTOR(struct transfer) transfers;
    double owed_calls; /* What rounding has left over. */
    VECTOR(struct ending) endings;
};

struct heap_recorder *heap_recorder_new(struct stack_walker *walker, struct regions *regions,
                                        struct io_book *io) {
    struct heap_recorder *heap = memory_allocate(1, sizeof *heap);
    heap->walker = walker;
    heap->regions = regions;
    heap->io = io;
    heap->writer = walker->stacks->writer;
#define DEFINE(name) store_write_metric(heap->writer, &(struct store_metric){name, "bytes"})
    heap->metrics[HEAP_ALLOCATED] = DEFINE(METRIC_ALLOC_BYTES);
    DEFINE(METRIC_LIVE_BYTES);
    DEFINE(METRIC_PEAK_BYTES);
    heap->metrics[HEAP_LEAKED] = DEFINE(METRIC_LEAKED_BYTES);
    heap->metrics[HEAP_FREED] = DEFINE(METRIC_FREED_BYTES);
    return heap;
}

void heap_recorder_begin_run(struct heap_recorder *heap, struct agent_link *link, uint32_t run,
                             uint64_t started_ns) {
    heap->link = link;
    heap->run = run;
    heap->started_ns = started_ns;
    heap->has_heard = false;
}

static uint64_t run_time_ns(const struct heap_recorder *heap, uint64_t time_ns) {
    return MAX(time_ns, heap->started_ns) - heap->started_ns;
}

static const char *keep(struct heap_recorder *heap, const char *text) {
    return string_table_get(&heap->texts, string_table_intern(&heap->texts, text));
}

static void on_change(void *context, enum heap_change kind, const struct heap_block *block,
                      uint64_t time_ns) {
    struct heap_recorder *heap = context;
    VECTOR_PUSH(&heap->changes,
                {block->owner,
                 kind,
                 {time_ns, block->weight, block->stack, STORE_STATE_USER, block->is_exact}});
}

static struct program *find_program(const struct heap_recorder *heap, pid_t pid) {
    uint32_t index = heap ? id_map_get(&heap->program_by_pid, (uint64_t)pid) : ID_NONE;
    return index == ID_NONE ? NULL : &heap->programs.items[index];
}

static void remove_program(struct heap_recorder *heap, struct program *program) {
    pid_t pid = program->pid;
    heap_blocks_free(&program->blocks);
    VECTOR_FREE(&program->space);
    *program = heap->programs.items[--heap->programs.count];
    id_map_put(&heap->program_by_pid, (uint64_t)program->pid,
               (uint32_t)(program - heap->programs.items));
    id_map_remove(&heap->program_by_pid, (uint64_t)pid);
}

static agent_watch_handler take_watched;

/* While the program and its mappings are still as they were for these blocks. */
static void empty_watch(struct heap_recorder *heap, const struct program *program,
                        uint64_t until_ns) {
    agent_watch_empty(heap->link, program->number, until_ns, take_watched, heap);
}

static struct program *program_of(struct heap_recorder *heap, const struct agent_record *record) {
    pid_t pid = (pid_t)record->pid;
    struct program *program = find_program(heap, pid);
    if (program && program->number == record->program) return program;
    if (program) {
        empty_watch(heap, program, UINT64_MAX);
        /* What an exec throws away is no leak. */
        heap_blocks_end(&program->blocks, HEAP_FREED, run_time_ns(heap, record->time_ns));
        remove_program(heap, program);
    }
    id_map_put(&heap->program_by_pid, (uint64_t)pid, (uint32_t)heap->programs.count);
    VECTOR_PUSH(&heap->programs, {record->program, pid, "", .blocks = {on_change, heap}});
    return &VECTOR_LAST(&heap->programs);
}

/* Mappings that have gone do no harm, so the new are only laid over the old. */
static void take_maps(struct heap_recorder *heap, struct program *program,
                      const struct agent_record *record, const void *payload) {
    struct agent_program about;
    if (record->payload_size < sizeof about) return;
    if (program->space.count) empty_watch(heap, program, record->time_ns);
    memcpy(&about, payload, sizeof about);
    about.name[sizeof about.name - 1] = 0;
    if (!*program->name) program->name = keep(heap, about.name);
    if (about.has_own_malloc) heap_gaps_add(&heap->gaps, HEAP_GAP_OWN_ALLOCATOR, program->name);
    CLEANUP(proc_maps_free) struct proc_maps maps = {0};
    buffer_append(&maps.text, (const char *)payload + sizeof about,
                  record->payload_size - sizeof about);
    proc_maps_parse(&maps);
    VECTOR_FOR_EACH (each, &maps.mappings) {
        struct event event = {EVENT_MAP, record->time_ns, program->pid, (pid_t)record->tid,
                              .map = each->map};
        struct unwind_mapping mapping;
        if ((*each->map.path == '/' || !strcmp(each->map.path, "[vdso]")) &&
            images_map_file(heap->walker->images, &event, cpu_get(AGENT_CPU), &mapping))
            address_space_map(&program->space, mapping);
    }
}

static uint32_t walk_stack(struct heap_recorder *heap, const struct program *program,
                           const struct agent_record *record, const struct agent_stack *sent,
                           struct stack_view *copy) {
    struct event_stack stack = {cpu_get(AGENT_CPU), sent->registers, copy};
    struct stack_walker *walker = heap->walker;
    pid_t tid = (pid_t)record->tid;
    if (sent->is_waiting) {
        heap->hurry_until_ns = record->time_ns + HURRY_FOR_NS;
        live_stack_begin(&heap->live, tid);
        stack.view = &heap->live.view;
        uint32_t id = stack_walker_walk_request(walker, &program->space, tid, &stack);
        if (sent->is_waiting) return id;
        /* It gave up, and has run on. */
        stack.view = copy;
    }
    return stack_walker_walk_request(walker, &program->space, tid, &stack);
}

static uint32_t take_stack(struct heap_recorder *heap, const struct program *program,
                           const struct agent_record *record, const struct agent_stack *sent,
                           struct stack_view *copy) {
    uint32_t stack = walk_stack(heap, program, record, sent, copy);
    if (stack == ID_NONE) return ID_NONE;
    uint32_t region =
        regions_find(heap->regions, program->pid, (pid_t)record->tid, record->time_ns, false);
    return stack_table_move(heap->walker->stacks, stack, region);
}

static uint32_t owner_of(struct heap_recorder *heap, const struct program *program, pid_t tid) {
    uint32_t next = (uint32_t)heap->owners.count;
    uint32_t id = id_map_intern(&heap->owner_by_key, id_pair(program->number, (uint32_t)tid), next);
    if (id == next) VECTOR_PUSH(&heap->owners, {program->pid, tid, program->name, ID_NONE});
    return id;
}

static struct heap_block block_of(struct heap_recorder *heap, const struct program *program,
                                  const struct agent_record *record, uint32_t stack) {
    uint64_t weight = record->kind == AGENT_ALLOCATED ? record->weight : record->size;
    return (struct heap_block){record->address,
                               weight,
                               run_time_ns(heap, record->time_ns),
                               stack,
                               owner_of(heap, program, (pid_t)record->tid),
                               weight == record->size};
}

static void take_block(struct heap_recorder *heap, struct program *program,
                       const struct agent_record *record, uint32_t stack) {
    struct heap_block block = block_of(heap, program, record, stack);
    if (record->kind == AGENT_ALLOCATED) heap_blocks_allocate(&program->blocks, &block);
    else heap_blocks_map(&program->blocks, &block);
}

static void take_watched(void *context, const struct agent_record *record,
                         const struct agent_stack *sent, struct stack_view *view,
                         uint64_t freed_ns) {
    struct heap_recorder *heap = context;
    struct program *program = find_program(heap, (pid_t)record->pid);
    if (!program || program->number != record->program) return;
    uint32_t stack = take_stack(heap, program, record, sent, view);
    if (stack == ID_NONE) return;
    program->last_ns = MAX(program->last_ns, run_time_ns(heap, MAX(record->time_ns, freed_ns)));
    if (!freed_ns) return take_block(heap, program, record, stack);
    /* Its address may be another block's by now. */
    struct heap_block block = block_of(heap, program, record, stack);
    on_change(heap, HEAP_ALLOCATED, &block, block.born_ns);
    on_change(heap, HEAP_FREED, &block, MAX(run_time_ns(heap, freed_ns), block.born_ns));
}

static void take_transfer(struct heap_recorder *heap, const struct program *program,
                          const struct agent_record *record, uint32_t stack) {
    VECTOR_PUSH(&heap->transfers, {owner_of(heap, program, (pid_t)record->tid),
                                   (double)record->weight / (double)MAX(record->size, 1),
                                   {run_time_ns(heap, record->time_ns), record->weight, stack,
                                    STORE_STATE_SYSTEM, record->weight == record->size}});
}

/* Its frees will not be told, so what it holds must not pass for leaks. */
static void take_confinement(struct heap_recorder *heap, struct program *program,
                             uint64_t time_ns) {
    empty_watch(heap, program, UINT64_MAX);
    heap_gaps_add(&heap->gaps, HEAP_GAP_SECCOMP, program->name);
    heap_blocks_end(&program->blocks, HEAP_FREED, time_ns);
}

static void handle(void *context, const struct agent_record *record, void *payload,
                   struct stack_view *copy) {
    struct heap_recorder *heap = context;
    struct program *program = program_of(heap, record);
    struct heap_blocks *blocks = &program->blocks;
    uint64_t time_ns = run_time_ns(heap, record->time_ns);
    program->last_ns = MAX(program->last_ns, time_ns);
    program->is_quiet = false;
    heap->has_heard = true;
    heap->drained_ns = record->time_ns;
    heap->last_pid = (pid_t)record->pid;
    heap->last_tid = (pid_t)record->tid;
    if (record->kind == AGENT_REMAPPED && !heap_blocks_is_mapped(blocks, record->old.address))
        return;
    uint32_t stack = copy ? take_stack(heap, program, record, payload, copy) : ID_NONE;
    if (copy && stack == ID_NONE) return;
    switch (record->kind) {
    case AGENT_MAPS: return take_maps(heap, program, record, payload);
    case AGENT_ALLOCATED:
    case AGENT_MAPPED: return take_block(heap, program, record, stack);
    case AGENT_FREED: return heap_blocks_release(blocks, record->address, time_ns);
    case AGENT_UNMAPPED: return heap_blocks_unmap(blocks, record->address, record->size, time_ns);
    case AGENT_REMAPPED:
        heap_blocks_unmap(blocks, record->old.address, record->old.size,
                          MIN(run_time_ns(heap, record->old.time_ns), time_ns));
        return take_block(heap, program, record, stack);
    case AGENT_TRANSFERRED: return take_transfer(heap, program, record, stack);
    case AGENT_CONFINED: return take_confinement(heap, program, time_ns);
    default: return;
    }
}

static void bury_programs(struct heap_recorder *heap) {
    VECTOR_FOR_EACH (ending, &heap->endings) {
        struct program *program = find_program(heap, ending->pid);
        /* One that has been heard from since has only got the same pid. */
        if (!program || program->last_ns > run_time_ns(heap, ending->noticed_ns)) continue;
        empty_watch(heap, program, UINT64_MAX);
        heap_blocks_end(&program->blocks, ending->is_unseen ? HEAP_FREED : HEAP_LEAKED,
                        MAX(program->last_ns + 1,
                            ending->is_unseen ? 0 : ending->time_ns - MIN(ending->time_ns, 1)));
        remove_program(heap, program);
    }
    heap->endings.count = 0;
}

uint64_t heap_recorder_drain(struct heap_recorder *heap, uint64_t until_ns) {
    /* A sampler may tell of an end that came after it read the clock. */
    if (heap->endings.count) until_ns = MAX(until_ns, VECTOR_LAST(&heap->endings).noticed_ns);
    bool has_more = agent_link_drain(heap->link, until_ns, RECORDS_AT_ONCE, handle, heap);
    if (!has_more) heap->drained_ns = until_ns;
    if (heap->drained_ns >= heap->collected_ns + COLLECTING_INTERVAL_NS) {
        agent_watch_collect(heap->link, MIN(heap->drained_ns, until_ns), take_watched, heap);
        heap->collected_ns = MIN(heap->drained_ns, until_ns);
    }
    if (has_more && until_ns >= heap->stepped_ns + STEPPING_INTERVAL_NS) {
        step_aside_for(heap->last_pid, heap->last_tid);
        heap->stepped_ns = until_ns;
    }
    if (has_more) return 0;
    bury_programs(heap);
    return until_ns < heap->hurry_until_ns ? HURRIED_PACE_NS : SECOND_NS;
}

/* One that the sampler never saw has allocations, but no time. */
static uint32_t thread_of(struct heap_recorder *heap, struct owner *owner) {
    uint64_t ids = id_pair((uint32_t)owner->pid, (uint32_t)owner->tid);
    if (owner->thread == ID_NONE) owner->thread = id_map_get(&heap->thread_by_ids, ids);
    if (owner->thread != ID_NONE) return owner->thread;
    uint32_t process = id_map_get(&heap->process_by_pid, (uint64_t)owner->pid);
    if (process == ID_NONE) {
        process = store_write_process(
            heap->writer, &(struct store_process){heap->run, ID_NONE, (uint32_t)owner->pid});
        store_write_process_name(heap->writer, process, owner->name);
    }
    owner->thread =
        store_write_thread(heap->writer, &(struct store_thread){process, (uint32_t)owner->tid});
    heap_recorder_add_thread(heap, owner->pid, owner->tid, process, owner->thread);
    return owner->thread;
}

/* For those whose end the sampler will not tell. */
static void find_ended_programs(struct heap_recorder *heap, bool is_last) {
    VECTOR_FOR_EACH (program, &heap->programs) {
        if ((program->is_quiet || is_last) && program->pid > 0 && kill(program->pid, 0) &&
            errno == ESRCH)
            VECTOR_PUSH(&heap->endings, {program->pid, 0, clock_now_ns()});
        program->is_quiet = true;
    }
}

static void write_transfers(struct heap_recorder *heap) {
    if (heap->transfers.count) io_book_define_metrics(heap->io);
    VECTOR_FOR_EACH (each, &heap->transfers)
        store_write_events(heap->writer, thread_of(heap, &heap->owners.items[each->owner]),
                           heap->io->bytes_metric, &each->bytes, 1);
    VECTOR_FOR_EACH (each, &heap->transfers) {
        struct store_event calls = each->bytes;
        heap->owed_calls += MIN(each->calls, UINT32_MAX);
        calls.weight = (uint64_t)(heap->owed_calls + 0.5);
        heap->owed_calls -= (double)calls.weight;
        if (calls.weight)
            store_write_events(heap->writer, thread_of(heap, &heap->owners.items[each->owner]),
                               heap->io->calls_metric, &calls, 1);
    }
    heap->transfers.count = 0;
}

void heap_recorder_settle(struct heap_recorder *heap) {
    write_transfers(heap);
    find_ended_programs(heap, false);
    for (enum heap_change kind = 0; kind < HEAP_CHANGE_COUNT; kind++)
        VECTOR_FOR_EACH (change, &heap->changes)
            if (change->kind == kind)
                store_write_events(heap->writer,
                                   thread_of(heap, &heap->owners.items[change->owner]),
                                   heap->metrics[kind], &change->event, 1);
    heap->changes.count = 0;
}

static void forget_run(struct heap_recorder *heap) {
    while (heap->programs.count) remove_program(heap, heap->programs.items);
    VECTOR_FREE(&heap->owners);
    VECTOR_FREE(&heap->endings);
    id_map_free(&heap->owner_by_key);
    id_map_free(&heap->process_by_pid);
    id_map_free(&heap->thread_by_ids);
}

bool heap_recorder_end_run(struct heap_recorder *heap) {
    VECTOR_FOR_EACH (program, &heap->programs) empty_watch(heap, program, heap->drained_ns);
    find_ended_programs(heap, true);
    bury_programs(heap);
    heap_recorder_settle(heap);
    forget_run(heap);
    return heap->has_heard;
}

void heap_recorder_add_thread(struct heap_recorder *heap, pid_t pid, pid_t tid, uint32_t process,
                              uint32_t thread) {
    if (!heap) return;
    id_map_put(&heap->process_by_pid, (uint64_t)pid, process);
    id_map_put(&heap->thread_by_ids, id_pair((uint32_t)pid, (uint32_t)tid), thread);
}

void heap_recorder_end_process(struct heap_recorder *heap, pid_t pid, const char *name,
                               const struct address_space *space, uint64_t time_ns) {
    if (!heap) return;
    bool is_unseen = heap_gaps_examine(&heap->gaps, name, space);
    /* A sampler may lose sight of a process that lives on. */
    if (!proc_is_alive(pid, pid))
        VECTOR_PUSH(&heap->endings, {pid, time_ns, clock_now_ns(), is_unseen});
}

struct heap_gaps *heap_recorder_gaps(struct heap_recorder *heap) {
    return &heap->gaps;
}

void heap_recorder_add_jit(struct heap_recorder *heap, pid_t pid, struct unwind_mapping mapping) {
    struct program *program = find_program(heap, pid);
    if (program) address_space_map(&program->space, mapping);
}

void heap_recorder_keep_images(const struct heap_recorder *heap) {
    if (!heap) return;
    VECTOR_FOR_EACH (program, &heap->programs)
        VECTOR_FOR_EACH (mapping, &program->space)
            ((struct recorded_image *)mapping->module->owner)->in_use = true;
}

void heap_recorder_free(struct heap_recorder *heap) {
    if (!heap) return;
    forget_run(heap);
    VECTOR_FREE(&heap->programs);
    VECTOR_FREE(&heap->changes);
    VECTOR_FREE(&heap->transfers);
    heap_gaps_free(&heap->gaps);
    id_map_free(&heap->program_by_pid);
    string_table_free(&heap->texts);
    free(heap);
}

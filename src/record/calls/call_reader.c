#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "count/tracee.h"
#include "record/calls/call_reader_state.h"

#include <sys/mman.h>

#define READING_INTERVAL_NS (10 * MILLISECOND_NS)
#define LONGEST_INTERVAL_NS (400 * MILLISECOND_NS)
/* Readings are spaced so that the file gets a record in this time at most, on average. */
#define RECORD_NS (200 * MICROSECOND_NS)
/* For how long after a program's end its last samples may still come. */
#define STACK_PATIENCE_NS SECOND_NS

enum { REST_PER_WORK = 20, NOTABLE_COST_PERCENT = 2 };

/* The recorder may lose the CPU between the two. */
static struct call_moment read_clocks(void) {
    struct call_moment best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t before = code_ticks(), now_ns = clock_now_ns(), gap = code_ticks() - before;
        if (gap < least) best = (struct call_moment){before + gap / 2, now_ns};
        least = MIN(least, gap);
    }
    return best;
}

struct call_reader *call_reader_new(const char *const *globs, size_t count, const char *path) {
    if (!count && !(path && plan_is_instrumented(path))) return NULL;
    struct call_reader *reader = memory_allocate(1, sizeof *reader);
    reader->counting = counting_new(globs, count);
    reader->first = read_clocks();
    reader->call_ps = counting_measure_call_ps();
    return reader;
}

void call_reader_begin(struct call_reader *reader, struct images *images,
                       struct stack_table *stacks) {
    if (!reader) return;
    reader->images = images;
    reader->stacks = stacks;
    size_t size;
    const uint8_t *runtime = count_runtime_file(&size);
    AUTO_CLOSE int descriptor = memfd_create("dwell", MFD_CLOEXEC);
    if (descriptor >= 0 && !file_write_all(descriptor, runtime, size))
        reader->runtime = images_add_file(images, descriptor, "[dwell]");
    if (reader->runtime) reader->runtime->is_pinned = true;
}

void call_reader_watch(struct call_reader *reader, pid_t pid, bool is_running) {
    if (reader && is_running) counting_attach(reader->counting, pid);
    else if (reader) counting_follow(reader->counting, pid);
}

void call_reader_begin_run(struct call_reader *reader, uint32_t run, uint64_t started_ns,
                           bool sees_every_exec) {
    if (!reader) return;
    reader->run = run;
    reader->started_ns = started_ns;
    reader->sees_every_exec = sees_every_exec;
    reader->limit_ns = UINT64_MAX;
    reader->is_paused = reader->has_cost = false;
    reader->threads.count = 0;
    id_map_free(&reader->thread_by_tid);
    id_map_free(&reader->process_by_pid);
}

void call_reader_add_thread(struct call_reader *reader, struct call_thread thread) {
    if (!reader) return;
    id_map_put(&reader->thread_by_tid, (uint64_t)thread.tid, (uint32_t)reader->threads.count);
    id_map_put(&reader->process_by_pid, (uint64_t)thread.pid, thread.process);
    VECTOR_PUSH(&reader->threads, thread);
}

void call_reader_end_thread(struct call_reader *reader, pid_t tid, uint64_t time_ns) {
    uint32_t index = reader ? id_map_get(&reader->thread_by_tid, (uint64_t)tid) : ID_NONE;
    if (index != ID_NONE) reader->threads.items[index].ended_ns = time_ns;
}

void call_reader_end_process(struct call_reader *reader, pid_t pid, const char *name,
                             const struct address_space *space) {
    if (!reader || !space->count ||
        (!reader->sees_every_exec && counting_has_tried(reader->counting, pid)))
        return;
    VECTOR_FOR_EACH (mapping, space)
        if (mapping->detour) return;
    count_remark(&reader->counting->plans.remarks,
                 (struct store_call_remark){STORE_CALL_LEFT_OUT, name},
                 "it was not started through the C library of a process that dwell had patched");
}

size_t call_reader_map(struct call_reader *reader, const struct event_map *map,
                       struct unwind_mapping mappings[2]) {
    struct count_program *program =
        reader ? counting_program(reader->counting, count_program_id_of(map->path)) : NULL;
    if (!program || !reader->runtime) return 0;
    mappings[0] = mappings[1] = (struct unwind_mapping){
        map->start, map->end, map->start - map->file_offset, &reader->runtime->module};
    mappings[0].detour = &program->detour;
    if (map->file_offset) return 1;
    mappings[0].start = mappings[1].end = MIN(map->start + COUNT_STUBS_OFFSET, map->end - 1);
    return 2;
}

bool call_reader_hides(const struct call_reader *reader, const struct address_space *space,
                       const struct event_stack *stack) {
    if (!reader || !stack || !stack->cpu) return false;
    uint64_t address = stack->registers.values[stack->cpu->program_counter];
    const struct unwind_mapping *mapping = unwind_find_mapping(space->items, space->count, address);
    return mapping && mapping->end - address <= TRACEE_MAX_GADGET_BYTES &&
           !strcmp(((const struct recorded_image *)mapping->module->owner)->path, "[vdso]");
}

static void write_remarks(struct call_reader *reader) {
    struct store_writer *writer = reader->images->writer;
    struct store_call_record record = {STORE_CALL_REMARK};
    while (count_remarks_take(&reader->counting->plans.remarks, &record.remark))
        store_write_calls(writer, &record);
    record = (struct store_call_record){
        STORE_CALL_COUNTING,
        .counting = {reader->run, reader->call_ps, counting_take_held_ns(reader->counting)}};
    if (record.counting.held_ns || !reader->has_cost) store_write_calls(writer, &record);
    reader->has_cost = true;
}

static size_t read_program(struct call_reader *reader, uint32_t id, bool wholly) {
    struct count_program *program = counting_program(reader->counting, id);
    struct call_program *known = &reader->programs.items[id];
    if (known->is_done || !count_program_is_live(program)) return 0;
    pthread_mutex_lock(&program->lock);
    uint64_t ended_ns = program->ended_ns;
    pthread_mutex_unlock(&program->lock);
    known->is_done = reader->limit_ns != UINT64_MAX ||
                     (ended_ns && reader->now.ns > ended_ns + STACK_PATIENCE_NS);
    size_t written = call_counters_read(reader, program, wholly || known->is_done);
    if (!known->is_done) return written;
    count_program_let_go(program);
    VECTOR_FREE(&known->tallies);
    VECTOR_FREE(&known->unplaced);
    return written;
}

uint64_t call_reader_deadline_ns(const struct call_reader *reader) {
    return reader && !reader->is_paused ? reader->due_ns : UINT64_MAX;
}

void call_reader_poll(struct call_reader *reader, bool wholly) {
    if (!reader || (!wholly && clock_now_ns() < reader->due_ns)) return;
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    size_t written = 0, count = counting_program_count(reader->counting);
    reader->now = read_clocks();
    while (reader->programs.count < count) VECTOR_PUSH(&reader->programs, {0});
    while (reader->first_live_program < count &&
           reader->programs.items[reader->first_live_program].is_done)
        reader->first_live_program++;
    for (size_t id = reader->first_live_program; id < count; id++)
        written += read_program(reader, (uint32_t)id, wholly);
    write_remarks(reader);
    uint64_t rest_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * REST_PER_WORK;
    rest_ns = MAX(rest_ns, written * RECORD_NS);
    reader->due_ns = reader->now.ns + MAX(READING_INTERVAL_NS, MIN(rest_ns, LONGEST_INTERVAL_NS));
}

void call_reader_set_paused(struct call_reader *reader, bool paused) {
    if (!reader) return;
    /* A run that begins paused has nothing to keep, and no threads yet. */
    if (reader->threads.count) call_reader_poll(reader, true);
    reader->is_paused = paused;
}

void call_reader_end_run(struct call_reader *reader, uint64_t time_ns) {
    if (!reader) return;
    counting_stop(reader->counting);
    reader->limit_ns = time_ns;
    reader->duration_ns += time_ns - MIN(reader->started_ns, time_ns);
    call_reader_poll(reader, true);
}

/* Whoever reads only the time profile has to learn of it too. */
static void note_cost(const struct call_reader *reader) {
    double cost_ns = (double)reader->call_count * (double)reader->call_ps / 1000;
    if (!cost_ns || cost_ns * 100 < (double)reader->duration_ns * NOTABLE_COST_PERCENT) return;
    bool was_asked = reader->counting->plans.patterns.count;
    AUTO_FREE char *note = memory_format(
        "%s added about %.0f ms to the %.0f ms recorded, so shares are too high where calls are "
        "many; record %s for the time alone.",
        was_asked ? "Counting calls"
                  : "Counting the calls of this -pg or -finstrument-functions build",
        cost_ns / MILLISECOND_NS, (double)reader->duration_ns / MILLISECOND_NS,
        was_asked ? "without --count" : "with --no-count");
    store_write_note(reader->images->writer, note);
}

void call_reader_finish(struct call_reader *reader) {
    if (!reader) return;
    counting_stop(reader->counting);
    counting_remark_on_inlining(reader->counting);
    write_remarks(reader);
    note_cost(reader);
}

void call_reader_free(struct call_reader *reader) {
    if (!reader) return;
    counting_free(reader->counting);
    VECTOR_FOR_EACH (program, &reader->programs) {
        VECTOR_FREE(&program->tallies);
        VECTOR_FREE(&program->unplaced);
    }
    VECTOR_FREE(&reader->programs);
    VECTOR_FREE(&reader->threads);
    id_map_free(&reader->thread_by_tid);
    id_map_free(&reader->process_by_pid);
    id_map_free(&reader->location_by_place);
    id_map_free(&reader->location_by_ifunc);
    free(reader);
}

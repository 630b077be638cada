/* perf.data: its records are replayed, and each event that has samples becomes a metric. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "formats/import/importer.h"
#include "formats/import/perf_names.h"
#include "formats/import/perf_order.h"
#include "formats/import/perf_stack.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

enum { BUILD_ID_ROOM = 20, MISC_MAP_HAS_BUILD_ID = 1 << 14, MISC_FORK_IS_MADE_UP = 1 << 13 };

struct reader {
    const struct import_source *source;
    struct builder *builder;
    struct perf_file file;
    struct replay *replay;
    struct perf_stack stack;
    struct id_map count_by_id;
    VECTOR(uint64_t) counts; /* The latest of each counter that a leader reads. */
    uint64_t bad_records, lost_in_rings, lost_in_summary, lost_by_events;
    bool has_foreign_stacks;
};

static void reader_free(struct reader *reader) {
    replay_free(reader->replay);
    perf_file_close(&reader->file);
    perf_stack_free(&reader->stack);
    id_map_free(&reader->count_by_id);
    VECTOR_FREE(&reader->counts);
}

/* Not made sooner, because a pipe describes its host in its first records. */
static struct replay *replay_of(struct reader *reader) {
    if (reader->replay) return reader->replay;
    const struct import_options *options = reader->source->options;
    const char *name = reader->builder->run.host;
    struct utsname here = {0};
    uname(&here);
    /* A file that was cut has lost its host's name, which leaves the inodes to tell. */
    struct replay_host host = {!*name || !strcmp(name, here.nodename),
                               *name && !strcmp(name, here.nodename) &&
                                   !strcmp(reader->file.release, here.release),
                               reader->source->modified,
                               options->binaries,
                               options->binary_count,
                               options->names_anew ? &options->naming : NULL};
    return reader->replay = replay_new(&reader->builder->stacks, &host);
}

static unsigned mode_of(const struct perf_record *record) {
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* Returns whether the mapping may hold code. */
static bool read_identity(const struct perf_file *file, struct perf_record *record,
                          struct replay_map *map) {
    struct cursor *in = &record->body;
    if (record->misc & MISC_MAP_HAS_BUILD_ID) {
        size_t size = cursor_u32(in) & UINT8_MAX;
        const uint8_t *bytes = cursor_bytes(in, BUILD_ID_ROOM);
        if (bytes) map->build_id = build_id_from_bytes(bytes, MIN(size, BUILD_ID_ROOM));
    } else {
        uint32_t major_number = perf_u32(file, in), minor_number = perf_u32(file, in);
        map->device = makedev(major_number, minor_number);
        map->inode = perf_u64(file, in);
        map->generation = perf_u64(file, in);
    }
    cursor_u64(in);
    return !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
}

/* The latest time of day that a record can be from, or zero. perf's clock runs from the boot, close
 * to the monotonic one. A record from an earlier boot, or from before a suspension, is older still.
 */
static struct timespec latest_date_of(uint64_t time_ns) {
    enum { MOST_DRIFT_PART = 1000 };
    uint64_t now_ns = clock_now_ns();
    if (!time_ns || time_ns > now_ns) return (struct timespec){0};
    return clock_timespec(clock_read_ns(CLOCK_REALTIME) - (now_ns - time_ns) + 2 * SECOND_NS +
                          now_ns / MOST_DRIFT_PART);
}

static void read_map(struct reader *reader, struct perf_record *record) {
    const struct perf_file *file = &reader->file;
    struct timespec made_by = latest_date_of(perf_record_time_ns(file, record));
    struct cursor *in = &record->body;
    uint32_t pid = perf_u32(file, in);
    cursor_u32(in);
    struct replay_map map = {perf_u64(file, in), .made_by = made_by};
    if (__builtin_add_overflow(map.start, perf_u64(file, in), &map.end)) map.end = UINT64_MAX;
    map.file_offset = perf_u64(file, in);
    bool has_code = record->type == PERF_RECORD_MMAP2
                        ? read_identity(file, record, &map)
                        : !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
    map.path = cursor_string(in);
    if (in->failed || !has_code) return;
    bool is_kernel = words_start_with(words_of(map.path), "[kernel");
    if (!*map.build_id.hex)
        map.build_id = perf_file_build_id(file, is_kernel ? "[kernel.kallsyms]" : map.path);
    /* perf writes zeros for a kernel whose addresses it was not allowed to see. */
    if (is_kernel && map.end <= map.start) map.end = UINT64_MAX;
    if (mode_of(record) == PERF_RECORD_MISC_KERNEL) replay_map_kernel(replay_of(reader), &map);
    else if (mode_of(record) != PERF_RECORD_MISC_GUEST_KERNEL &&
             mode_of(record) != PERF_RECORD_MISC_GUEST_USER)
        replay_map(replay_of(reader), pid, &map);
}

static uint32_t thread_of(struct reader *reader, uint32_t pid, uint32_t tid) {
    /* A task that is being torn down has -1 for its ids. */
    return builder_thread(reader->builder, pid == UINT32_MAX ? 0 : pid,
                          tid == UINT32_MAX ? 0 : tid);
}

static void read_name(struct reader *reader, struct perf_record *record) {
    uint32_t pid = perf_u32(&reader->file, &record->body);
    uint32_t tid = perf_u32(&reader->file, &record->body);
    const char *name = cursor_string(&record->body);
    if (record->body.failed) return;
    builder_name_thread(reader->builder, thread_of(reader, pid, tid), words_of(name));
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC) replay_exec(replay_of(reader), pid);
}

static void read_fork(struct reader *reader, struct perf_record *record) {
    uint32_t ids[4];
    for (size_t i = 0; i < ARRAY_LENGTH(ids); i++) ids[i] = perf_u32(&reader->file, &record->body);
    /* For a process that was there already, its own name and mappings follow. */
    if (record->body.failed || record->misc & MISC_FORK_IS_MADE_UP) return;
    uint32_t parent = thread_of(reader, ids[1], ids[3]), child = thread_of(reader, ids[0], ids[2]);
    builder_name_thread(reader->builder, child,
                        words_of(reader->builder->threads.items[parent].name));
    replay_fork(replay_of(reader), ids[0], ids[1]);
}

/* Modifiers such as :u are left off, unless they are all that tells two events apart. */
static uint32_t metric_of(struct reader *reader, struct perf_event_kind *kind) {
    if (kind->metric != ID_NONE) return kind->metric;
    struct words name = words_of(perf_file_event_name(&reader->file, kind));
    struct words base = perf_event_base_name(name);
    VECTOR_FOR_EACH (other, &reader->file.kinds) {
        struct words its = words_of(perf_file_event_name(&reader->file, other));
        if (!words_equal(its, name.start) && perf_event_base_name(its).size == base.size &&
            !memcmp(its.start, base.start, base.size))
            base = name;
    }
    bool is_clock = kind->type == PERF_TYPE_SOFTWARE && kind->config <= PERF_COUNT_SW_TASK_CLOCK;
    bool has_period = kind->sample_type & PERF_SAMPLE_PERIOD || !kind->is_frequency;
    const char *unit = !has_period ? "samples" : is_clock ? "ns" : "events";
    return kind->metric = builder_metric(reader->builder, base, words_of(unit));
}

/* Each of a group's counters has gone up by so much since its leader's last sample. */
static void add_counts(struct reader *reader, struct builder_sample sample,
                       const struct perf_sample *parsed) {
    for (struct cursor counts = parsed->counts; cursor_left(&counts);) {
        struct cursor count = cursor_slice(&counts, parsed->count_words * sizeof(uint64_t));
        uint64_t value = perf_u64(&reader->file, &count), id = perf_u64(&reader->file, &count);
        uint32_t kind = id_map_get(&reader->file.kind_by_id, id);
        if (kind == ID_NONE) continue;
        uint32_t place = id_map_intern(&reader->count_by_id, id, (uint32_t)reader->counts.count);
        if (place == reader->counts.count) VECTOR_PUSH(&reader->counts, 0);
        sample.weight = value - MIN(value, reader->counts.items[place]);
        sample.metric = metric_of(reader, &reader->file.kinds.items[kind]);
        reader->counts.items[place] = value;
        if (sample.weight) builder_add(reader->builder, sample);
    }
}

static void read_sample(struct reader *reader, struct perf_record *record) {
    struct builder *builder = reader->builder;
    struct perf_event_kind *kind = perf_record_kind(&reader->file, record);
    struct perf_sample parsed;
    if (!kind || !perf_sample_parse(&reader->file, kind, record->body, &parsed))
        return cursor_fail(&record->body);
    unsigned mode = mode_of(record);
    perf_stack_fill(&reader->stack, &reader->file, kind, &parsed, mode);
    struct builder_sample sample = {
        parsed.time_ns,
        parsed.period,
        thread_of(reader, parsed.pid, parsed.tid),
        metric_of(reader, kind),
        replay_stack(replay_of(reader), parsed.pid, &reader->stack.replayed),
        mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_GUEST_USER ? STORE_STATE_USER
                                                                             : STORE_STATE_SYSTEM};
    if (mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN) sample.state = STORE_STATE_UNKNOWN;
    if (!parsed.tid && !*builder->threads.items[sample.thread].name &&
        kind->sample_type & PERF_SAMPLE_TID)
        builder_name_thread(builder, sample.thread, words_of("swapper"));
    if (!(kind->sample_type & PERF_SAMPLE_TIME)) builder->run.lacks |= STORE_LACKS_TIMELINE;
    if (!(kind->sample_type & PERF_SAMPLE_TID))
        builder->run.lacks |= STORE_LACKS_THREADS | STORE_LACKS_PROCESSES;
    builder->run.kernel_stacks |= reader->stack.kernel_frames.count > 0;
    reader->has_foreign_stacks |= reader->stack.replayed.lacks_callers;
    replay_weigh(reader->replay, sample.stack, 1000);
    if (parsed.count_words) add_counts(reader, sample, &parsed);
    else builder_add(builder, sample);
}

static void read_loss(struct reader *reader, struct perf_record *record) {
    if (record->type == PERF_RECORD_LOST) cursor_u64(&record->body);
    uint64_t count = perf_u64(&reader->file, &record->body);
    /* At its end, perf 6.1 and later counts the rings' losses once more, in records with no time.
     */
    uint64_t *sum = record->type == PERF_RECORD_LOST                  ? &reader->lost_in_rings
                    : perf_record_time_ns(&reader->file, record) != 0 ? &reader->lost_by_events
                                                                      : &reader->lost_in_summary;
    *sum += MIN(count, UINT32_MAX);
}

static void handle(void *context, struct perf_record record) {
    struct reader *reader = context;
    switch (record.type) {
    case PERF_RECORD_SAMPLE: read_sample(reader, &record); break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: read_map(reader, &record); break;
    case PERF_RECORD_COMM: read_name(reader, &record); break;
    case PERF_RECORD_FORK: read_fork(reader, &record); break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES: read_loss(reader, &record); break;
    default: break;
    }
    reader->bad_records += record.body.failed;
}

static void write_notes(struct reader *reader, const struct perf_order_ending *ending) {
    struct builder *builder = reader->builder;
    if (ending->is_cut || reader->file.is_unfinished)
        builder_note(builder, "The file is cut short or damaged, or perf was killed or is still "
                              "running; later samples are missing.");
    if (reader->bad_records)
        builder_note(builder, "Records that make no sense were skipped: %" PRIu64 " in all.",
                     reader->bad_records);
    if (ending->has_aux_trace)
        builder_note(builder, "Its hardware trace was left out; turn that into samples with `perf "
                              "inject --itrace`.");
    if (reader->has_foreign_stacks)
        builder_note(builder, "Its DWARF stacks are of a CPU that dwell cannot unwind; import the "
                              "text of `perf script` instead.");
}

static struct error *read_data(const struct import_source *source, struct builder *builder) {
    CLEANUP(reader_free) struct reader reader = {source, builder};
    struct perf_order_ending ending = {0};
    TRY(perf_file_open(&reader.file, cursor_over(source->bytes, source->size), builder));
    TRY(perf_order_read(&reader.file, handle, &reader, &ending));
    if (!builder->samples.count && (ending.is_cut || reader.bad_records))
        return error_new("it is a perf.data that is cut short or damaged before its first sample; "
                         "copy it again");
    VECTOR_FOR_EACH (kind, &reader.file.kinds) {
        if (kind->metric == ID_NONE) continue;
        builder->default_metric = kind->metric;
        if (kind->is_frequency) builder->run.frequency_hz = (uint32_t)MIN(kind->period, INT32_MAX);
        break;
    }
    builder->lost_samples =
        reader.lost_by_events + MAX(reader.lost_in_rings, reader.lost_in_summary);
    write_notes(&reader, &ending);
    if (builder->samples.count) replay_finish(reader.replay);
    return NULL;
}

static bool recognises(const struct import_source *source) {
    struct words text = import_source_text(source);
    return words_start_with(text, "PERFILE2") || words_start_with(text, "2ELIFREP");
}

const struct importer perf_data_importer = {"perf.data", false, recognises, read_data};

#include "support/invented.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "support/unit.h"

const char *const invented_functions[] = {"main", "parse", "read",  "walk",   "hash",   "malloc",
                                          "wait", "sort",  "print", "A::get", "f<int>", "strlen"};
const char *const invented_files[] = {"/src/main.c", "/src/util.c", "/src/shared.h"};
const char *const invented_metrics[] = {"page-faults", METRIC_IO_BYTES};
const char *const invented_region_names[] = {"request", "load", "draw"};

enum { SAMPLES_PER_FLUSH = 40 };

struct inventor {
    struct invented made;
    struct store_writer *writer;
    struct random random;
    struct id_map stacks;
    size_t most_stacks;
    struct span_of_pause {
        uint64_t start_ns, end_ns;
    } pause; /* Of the present run. It may be empty. */
};

static uint32_t below(struct inventor *inventor, uint64_t limit) {
    return (uint32_t)random_between(&inventor->random, 0, limit);
}

static bool one_in(struct inventor *inventor, uint64_t count) {
    return !below(inventor, count);
}

/* Half of the functions are in each of two images, and any may be inlined into another. */
static void add_location(struct inventor *inventor) {
    struct invented_location location = {.frame_count = 1};
    if (one_in(inventor, 3)) location.frame_count += below(inventor, INVENTED_INLINES);
    struct store_frame frames[INVENTED_INLINES];
    for (size_t i = 0; i < location.frame_count; i++) {
        uint32_t function = below(inventor, INVENTED_FUNCTIONS), home = function % INVENTED_FILES;
        uint32_t file = one_in(inventor, 8) ? below(inventor, INVENTED_FILES) : home;
        uint32_t line = 1 + below(inventor, INVENTED_LINES);
        const char *name = invented_functions[function];
        location.frames[i] = (struct invented_frame){function, file, line};
        frames[i] =
            (struct store_frame){name, name, invented_files[home], 1, invented_files[file], line};
    }
    /* As in a real binary, an address has the same frames wherever it is seen. */
    uint64_t address = 0;
    for (size_t i = 0; i < location.frame_count; i++)
        address = address << 12 | location.frames[i].function << 8 | location.frames[i].file << 4 |
                  location.frames[i].line;
    uint32_t id = store_write_location(inventor->writer,
                                       &(struct store_location){STORE_LOCATION_CODE,
                                                                location.frames[0].function % 2,
                                                                address, address});
    store_write_frames(inventor->writer, id, frames, location.frame_count);
    VECTOR_PUSH(&inventor->made.locations, location);
}

static uint32_t any_region(struct inventor *inventor) {
    return below(inventor, inventor->made.regions.count + 1) - 1;
}

static uint32_t intern_stack(struct inventor *inventor, struct invented_stack stack) {
    struct store_stack stored = {stack.parent, stack.location};
    uint32_t next = (uint32_t)inventor->made.stacks.count;
    uint32_t root_region = stack.parent == ID_NONE ? stack.region : ID_NONE;
    uint32_t id = id_map_intern(&inventor->stacks, store_stack_key(stored, root_region), next);
    if (id != next) return id;
    if (root_region != ID_NONE)
        store_write_region(inventor->writer, &(struct store_region_record){
                                                 STORE_REGION_ROOT, .root = {id, root_region}});
    store_write_stack(inventor->writer, &stored);
    VECTOR_PUSH(&inventor->made.stacks, stack);
    return id;
}

/* Mostly a known one. A new one is a few calls below a known one, often by recursion. */
static uint32_t any_stack(struct inventor *inventor) {
    size_t known = inventor->made.stacks.count;
    if (known && (known >= inventor->most_stacks || !one_in(inventor, 4)))
        return below(inventor, known);
    uint32_t id = one_in(inventor, 6) ? ID_NONE : below(inventor, known + 1) - 1;
    struct invented_stack stack = {.region = any_region(inventor)};
    if (id != ID_NONE) stack = inventor->made.stacks.items[id];
    for (uint32_t calls = 1 + below(inventor, 3); calls; calls--) {
        if (one_in(inventor, 20)) add_location(inventor);
        if (!one_in(inventor, 4)) stack.location = below(inventor, inventor->made.locations.count);
        stack.parent = id;
        id = intern_stack(inventor, stack);
    }
    return id;
}

static struct store_sample any_sample(struct inventor *inventor, uint64_t start_ns,
                                      bool is_parked) {
    struct store_sample sample = {start_ns, below(inventor, 2 * MILLISECOND_NS),
                                  any_stack(inventor), below(inventor, STORE_STATE_UNKNOWN)};
    if (one_in(inventor, 30)) sample.weight_ns = below(inventor, 2);
    if (is_parked && !one_in(inventor, 5)) sample.state = STORE_STATE_BLOCKED;
    if (sample.state == STORE_STATE_BLOCKED) {
        sample.wait = STORE_WAIT_SLEEP + below(inventor, STORE_WAIT_COUNT - STORE_WAIT_SLEEP);
        if (is_parked) sample.weight_ns *= 4;
    } else if (is_parked) {
        sample.weight_ns /= 1000;
    }
    if (one_in(inventor, 3)) sample.flags = below(inventor, 2 * (uint64_t)STORE_SAMPLE_OPEN);
    if (sample.state != STORE_STATE_BLOCKED) sample.flags &= ~STORE_SAMPLE_OPEN;
    return sample;
}

static void add_event(struct inventor *inventor, uint32_t thread,
                      const struct store_sample *sample) {
    uint32_t metric = below(inventor, INVENTED_METRICS);
    struct store_event event = {sample->start_ns, 1 + below(inventor, 5000), sample->stack,
                                sample->state, one_in(inventor, 2)};
    store_write_events(inventor->writer, thread, metric, &event, 1);
    VECTOR_PUSH(&inventor->made.threads.items[thread].events[metric], event);
}

static void add_calls(struct inventor *inventor, uint32_t thread,
                      const struct store_sample *sample) {
    const struct invented *made = &inventor->made;
    struct store_calls calls = {thread,
                                made->stacks.items[sample->stack].location,
                                below(inventor, made->locations.count + 1) - 1,
                                .calls = 1 + below(inventor, 1000),
                                .first_ns = sample->start_ns,
                                .last_ns = sample->start_ns + sample->weight_ns / 2,
                                .start_ns = sample->start_ns,
                                .end_ns = sample->start_ns + sample->weight_ns,
                                .total_ns = sample->weight_ns,
                                .self_ns = sample->weight_ns / 3,
                                .longest_ns = sample->weight_ns / 4};
    store_write_calls(inventor->writer,
                      &(struct store_call_record){STORE_CALL_COUNTS, .calls = calls});
    VECTOR_PUSH(&inventor->made.calls, calls);
}

static void add_visit(struct inventor *inventor, uint32_t thread,
                      const struct store_sample *sample) {
    uint32_t region = inventor->made.stacks.items[sample->stack].region;
    if (region == ID_NONE) return;
    struct store_visit visit = {sample->start_ns, sample->weight_ns};
    struct store_region_record record = {
        STORE_REGION_VISITS,
        .visits = {thread, region, visit.start_ns, visit.start_ns + visit.length_ns + 1,
                   .listed = &visit, .listed_count = below(inventor, 2)}};
    histogram_add(&record.visits.durations, visit.length_ns, 1);
    store_write_region(inventor->writer, &record);
    histogram_free(&record.visits.durations);
    inventor->made.visits++;
}

static void add_reading(struct inventor *inventor, uint32_t process, uint64_t time_ns) {
    uint64_t start_ns = time_ns / MICROSECOND_NS * MICROSECOND_NS;
    struct store_reading reading = {
        process, start_ns, start_ns + MICROSECOND_NS, 1, {{0, below(inventor, UINT32_MAX)}}};
    store_write_reading(inventor->writer, &reading);
    VECTOR_PUSH(&inventor->made.readings, reading);
}

/* Something other than time that happens during a sample. */
static void add_extra(struct inventor *inventor, uint32_t thread,
                      const struct store_sample *sample) {
    switch (below(inventor, 6)) {
    case 0: add_calls(inventor, thread, sample); break;
    case 1: add_visit(inventor, thread, sample); break;
    case 2:
        add_reading(inventor, inventor->made.threads.items[thread].process, sample->start_ns);
        break;
    default: add_event(inventor, thread, sample);
    }
}

static void add_thread(struct inventor *inventor, uint32_t run, uint32_t process,
                       uint64_t duration_ns) {
    uint32_t tid = 100 + (uint32_t)inventor->made.threads.count;
    uint32_t thread = store_write_thread(inventor->writer, &(struct store_thread){process, tid});
    if (one_in(inventor, 2)) store_write_thread_name(inventor->writer, thread, "worker");
    VECTOR_PUSH(&inventor->made.threads, {run, process, tid});
    bool is_parked = one_in(inventor, 3), is_large = duration_ns > 10 * SECOND_NS;
    uint64_t now_ns = one_in(inventor, 2) ? 0 : below(inventor, 1000) * (duration_ns / 4000);
    uint64_t end_ns = duration_ns - (one_in(inventor, 2) ? 0 : duration_ns / 5);
    while (now_ns < end_ns) {
        if (now_ns >= inventor->pause.start_ns && now_ns < inventor->pause.end_ns) {
            now_ns = inventor->pause.end_ns;
            continue;
        }
        struct store_sample sample = any_sample(inventor, now_ns, is_parked);
        uint64_t until_ns = now_ns < inventor->pause.start_ns ? inventor->pause.start_ns : end_ns;
        sample.weight_ns = MIN(sample.weight_ns, MIN(until_ns, end_ns) - now_ns);
        store_write_samples(inventor->writer, thread, &sample, 1);
        VECTOR_PUSH(&inventor->made.threads.items[thread].samples, sample);
        if (one_in(inventor, is_large ? 100 : 3)) add_extra(inventor, thread, &sample);
        if (one_in(inventor, is_large ? 20000 : SAMPLES_PER_FLUSH))
            assert_succeeds(store_writer_flush(inventor->writer));
        now_ns += sample.weight_ns;
    }
}

static void add_moments(struct inventor *inventor, uint32_t run, uint64_t duration_ns) {
    inventor->pause = (struct span_of_pause){0};
    if (one_in(inventor, 3)) {
        inventor->pause = (struct span_of_pause){duration_ns / 3, duration_ns / 2};
        store_write_sampling(inventor->writer, &(struct store_sampling){run, duration_ns / 3});
        store_write_sampling(inventor->writer,
                             &(struct store_sampling){run, duration_ns / 2, true});
    }
    for (; !one_in(inventor, 3); inventor->made.marks++)
        store_write_mark(inventor->writer,
                         &(struct store_mark){run,
                                              random_between(&inventor->random, 0, duration_ns),
                                              one_in(inventor, 2) ? "warm" : "done"});
    while (one_in(inventor, 2)) {
        struct store_loss loss = {run, random_between(&inventor->random, 0, duration_ns),
                                  below(inventor, 50)};
        store_write_loss(inventor->writer, &loss);
        inventor->made.lost += loss.samples;
    }
}

static void add_run(struct inventor *inventor, size_t sample_count) {
    static const char *const command[] = {"./app"};
    uint32_t run = store_write_run(
        inventor->writer, &(struct store_run){command, 1, "/build", "host", "x86_64", "perf", 1000,
                                              random_next(&inventor->random) >> 4});
    uint32_t thread_count = 1 + below(inventor, 5), process = ID_NONE;
    uint64_t duration_ns = (1 + sample_count / thread_count) * MILLISECOND_NS * 3 / 2;
    duration_ns += below(inventor, MILLISECOND_NS);
    add_moments(inventor, run, duration_ns);
    for (uint32_t i = 0; i < thread_count; i++) {
        if (process == ID_NONE || one_in(inventor, 3)) {
            process = store_write_process(inventor->writer,
                                          &(struct store_process){run, process, 1000 + i});
            store_write_process_name(inventor->writer, process, i % 2 ? "child" : "app");
        }
        add_thread(inventor, run, process, duration_ns);
    }
    store_write_run_end(inventor->writer, &(struct store_run_end){run, duration_ns});
    inventor->made.duration_ns = MAX(inventor->made.duration_ns, duration_ns);
}

static void add_definitions(struct inventor *inventor) {
    static const char text[] = "a();\nb();\nc();\nd();\ne();\nf();\ng();\nh();\ni();\n";
    static const struct store_image images[] = {{STORE_IMAGE_ELF, "/build/app", "a1"},
                                                {STORE_IMAGE_ELF, "/build/libwork.so", "b2"}};
    struct store_writer *writer = inventor->writer;
    for (size_t i = 0; i < ARRAY_LENGTH(images); i++)
        store_write_naming(writer, store_write_image(writer, &images[i]), STORE_NAMING_LINES);
    for (size_t i = 0; i < INVENTED_FILES; i++)
        store_write_source(writer, invented_files[i], text, sizeof text - 1);
    for (size_t i = 0; i < INVENTED_METRICS; i++)
        store_write_metric(writer,
                           &(struct store_metric){invented_metrics[i], i ? "bytes" : "events"});
    store_write_counter(writer, &(struct store_counter){"resident", "bytes", STORE_COUNTER_LEVEL});
    for (uint32_t name = 0; name < INVENTED_REGION_NAMES && !one_in(inventor, 3); name++) {
        struct invented_region region = {any_region(inventor), name};
        store_write_region(writer, &(struct store_region_record){
                                       STORE_REGION_DEFINITION,
                                       .definition = {region.parent, invented_region_names[name]}});
        VECTOR_PUSH(&inventor->made.regions, region);
    }
    for (int i = 0; i < 8; i++) add_location(inventor);
}

struct invented invented_write(uint64_t seed, size_t sample_count, int descriptor) {
    struct inventor inventor = {.random = {seed}};
    inventor.most_stacks = MIN(4 + sample_count / (1 + below(&inventor, 20)), 3000);
    assert_succeeds(store_writer_open(descriptor, &inventor.writer));
    add_definitions(&inventor);
    inventor.made.run_count = 1 + below(&inventor, 3);
    for (uint32_t run = 0; run < inventor.made.run_count; run++)
        add_run(&inventor, sample_count / inventor.made.run_count);
    assert_succeeds(store_writer_close(inventor.writer));
    id_map_free(&inventor.stacks);
    lseek(descriptor, 0, SEEK_SET);
    return inventor.made;
}

void invented_free(struct invented *invented) {
    VECTOR_FOR_EACH (thread, &invented->threads) {
        VECTOR_FREE(&thread->samples);
        for (size_t i = 0; i < INVENTED_METRICS; i++) VECTOR_FREE(&thread->events[i]);
    }
    VECTOR_FREE(&invented->threads);
    VECTOR_FREE(&invented->locations);
    VECTOR_FREE(&invented->stacks);
    VECTOR_FREE(&invented->regions);
    VECTOR_FREE(&invented->calls);
    VECTOR_FREE(&invented->readings);
}

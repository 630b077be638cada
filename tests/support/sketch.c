#include "support/sketch.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "store/writer.h"

#include <string.h>
#include <sys/mman.h>

enum { MOST_INLINES = 8 };

struct sketcher {
    struct store_writer *writer;
    struct string_table images, locations, metrics, regions;
    struct id_map stacks;
    struct arena arena;
    uint32_t run, process, thread, region;
    uint64_t now_ns, duration_ns;
    bool unfinished;
};

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "bad sketch: %s\n", what);
    abort();
}

static void require_success(struct error *error) {
    require(!error, error ? error->message : "");
}

static char *unescape(char *word) {
    char *to = word;
    for (const char *from = word; *from; from++) {
        if (*from == '%' && from[1] && from[2]) {
            *to++ = (char)strtol((char[]){from[1], from[2], 0}, NULL, 16);
            from += 2;
        } else {
            *to++ = *from;
        }
    }
    *to = 0;
    return word;
}

static char *next_word(char **line) {
    require(*line, "a word is missing");
    return unescape(strsep(line, " "));
}

static uint32_t number_of(const char *word) {
    return (uint32_t)strtoul(word, NULL, 0);
}

static uint64_t time_of(const char *milliseconds) {
    return (uint64_t)(strtod(milliseconds, NULL) * 1000 + 0.5) * MICROSECOND_NS;
}

/* The place of `word` among words that each end in a space, or -1. */
static int place_in(const char *words, const char *word) {
    size_t length = strlen(word);
    for (int place = 0; *words; place++, words = strchr(words, ' ') + 1)
        if (!strncmp(words, word, length) && words[length] == ' ') return place;
    return -1;
}

static void add_image(struct sketcher *sketcher, const char *path, const char *naming) {
    uint32_t image =
        store_write_image(sketcher->writer, &(struct store_image){STORE_IMAGE_ELF, path, "b01d"});
    string_table_intern(&sketcher->images, file_base_name(path));
    store_write_naming(sketcher->writer, image, place_in("nothing exports symbols lines ", naming));
}

static void add_thread(struct sketcher *sketcher, uint32_t tid, const char *name) {
    sketcher->thread =
        store_write_thread(sketcher->writer, &(struct store_thread){sketcher->process, tid});
    store_write_thread_name(sketcher->writer, sketcher->thread, name);
    sketcher->now_ns = 0;
    sketcher->region = ID_NONE;
}

static void add_process(struct sketcher *sketcher, uint32_t pid, const char *name) {
    sketcher->process = store_write_process(
        sketcher->writer, &(struct store_process){sketcher->run, sketcher->process, pid});
    store_write_process_name(sketcher->writer, sketcher->process, name);
    add_thread(sketcher, pid, name);
}

static const char *path_of(struct sketcher *sketcher, const char *file) {
    AUTO_FREE char *path = memory_format("%s%s", *file == '/' ? "" : "/src/", file);
    return arena_copy_string(&sketcher->arena, path);
}

static struct store_frame parse_frame(struct sketcher *sketcher, char *text) {
    const char *symbol = unescape(strsep(&text, "@"));
    const char *file = text ? path_of(sketcher, unescape(strsep(&text, ":"))) : "";
    uint32_t line = text ? number_of(strsep(&text, ":")) : 0;
    AUTO_FREE char *bare = memory_format("%.*s", (int)strcspn(symbol, "@"), symbol);
    const char *name =
        strncmp(symbol, "M.", 2) ? symbol : arena_copy_string(&sketcher->arena, bare);
    return (struct store_frame){symbol, name, file, text ? number_of(text) : 0, file, line};
}

static uint32_t location_of(struct sketcher *sketcher, char *word) {
    size_t known = sketcher->locations.entries.count;
    uint32_t id = string_table_intern(&sketcher->locations, word);
    if (id < known) return id;
    int marker = place_in("[incomplete] - - - - [system] [unsampled] [lost] [hidden] ", word);
    if (marker >= 0)
        return store_write_location(sketcher->writer,
                                    &(struct store_location){STORE_LOCATION_MARKER, ID_NONE,
                                                             (uint64_t)marker, (uint64_t)marker});
    uint32_t image =
        strchr(word, '!') ? string_table_find(&sketcher->images, strsep(&word, "!")) : 0;
    require(image != ID_NONE && word, "no such image");
    uint64_t address = strncmp(word, "0x", 2) ? 0 : number_of(word);
    store_write_location(
        sketcher->writer,
        &(struct store_location){STORE_LOCATION_CODE, image, address, address & ~UINT64_C(15)});
    if (address) return id;
    struct store_frame frames[MOST_INLINES];
    size_t count = 0;
    while (word && count < MOST_INLINES)
        frames[count++] = parse_frame(sketcher, strsep(&word, "+"));
    store_write_frames(sketcher->writer, id, frames, count);
    return id;
}

static uint32_t stack_of(struct sketcher *sketcher, char *frames) {
    uint32_t stack = ID_NONE;
    while (frames) {
        struct store_stack top = {stack, location_of(sketcher, strsep(&frames, " "))};
        uint32_t next = (uint32_t)sketcher->stacks.count;
        uint32_t region = stack == ID_NONE ? sketcher->region : ID_NONE;
        stack = id_map_intern(&sketcher->stacks, store_stack_key(top, region), next);
        if (stack == next && region != ID_NONE)
            store_write_region(sketcher->writer, &(struct store_region_record){
                                                     STORE_REGION_ROOT, .root = {stack, region}});
        if (stack == next) store_write_stack(sketcher->writer, &top);
    }
    return stack;
}

static void add_samples(struct sketcher *sketcher, char *amount, char *line) {
    uint32_t count = strchr(amount, 'x') ? number_of(strsep(&amount, "x")) : 1;
    char *flags = next_word(&line);
    const char *state = strsep(&flags, ",");
    int wait = place_in("- sleep lock file pipe socket terminal poll child fault other ", state);
    int place = wait > 0 ? STORE_STATE_BLOCKED : place_in("user system runnable - unknown ", state);
    require(amount && place >= 0, "no such state");
    struct store_sample sample = {0, time_of(amount), stack_of(sketcher, line), (uint8_t)place,
                                  (uint8_t)MAX(wait, 0)};
    while (flags) {
        int bit = place_in("derived exact inferred placed open ", strsep(&flags, ","));
        require(bit >= 0, "no such flag");
        sample.flags |= (uint8_t)(1 << bit);
    }
    for (uint32_t i = 0; i < count; i++, sketcher->now_ns += sample.weight_ns) {
        sample.start_ns = sketcher->now_ns;
        store_write_samples(sketcher->writer, sketcher->thread, &sample, 1);
    }
    sketcher->duration_ns = MAX(sketcher->duration_ns, sketcher->now_ns);
}

/* The lines that take a word and then the rest. False for any other. */
static bool add_pair(struct sketcher *sketcher, const char *verb, char *line) {
    int kind = place_in("image process thread source loss mark ", verb);
    if (kind < 0) return false;
    const char *first = next_word(&line), *rest = line ? unescape(line) : "";
    if (kind == 0) add_image(sketcher, first, rest);
    if (kind == 1) add_process(sketcher, number_of(first), rest);
    if (kind == 2) add_thread(sketcher, number_of(first), rest);
    if (kind == 3)
        store_write_source(sketcher->writer, path_of(sketcher, first), rest, strlen(rest));
    if (kind == 4)
        store_write_loss(sketcher->writer,
                         &(struct store_loss){sketcher->run, time_of(first), number_of(rest)});
    if (kind == 5)
        store_write_mark(sketcher->writer,
                         &(struct store_mark){sketcher->run, time_of(first), rest});
    return true;
}

static void add_event(struct sketcher *sketcher, char *line) {
    const char *name = next_word(&line);
    size_t known = sketcher->metrics.entries.count;
    uint32_t metric = string_table_intern(&sketcher->metrics, name);
    if (metric == known)
        store_write_metric(
            sketcher->writer,
            &(struct store_metric){name, strstr(name, "-bytes") ? "bytes" : "events"});
    struct store_event event = {time_of(next_word(&line))};
    event.weight = number_of(next_word(&line));
    event.stack = stack_of(sketcher, line);
    store_write_events(sketcher->writer, sketcher->thread, metric, &event, 1);
}

static uint32_t region_of(struct sketcher *sketcher, const char *name) {
    size_t known = sketcher->regions.entries.count;
    uint32_t region = string_table_intern(&sketcher->regions, name);
    struct store_region_record record = {STORE_REGION_DEFINITION, .definition = {ID_NONE, name}};
    if (region == known) store_write_region(sketcher->writer, &record);
    return region;
}

static void add_visit(struct sketcher *sketcher, char *line) {
    uint32_t region = region_of(sketcher, next_word(&line));
    struct store_visit visit = {time_of(next_word(&line))};
    visit.length_ns = time_of(next_word(&line));
    struct store_region_record record = {STORE_REGION_VISITS,
                                         .visits = {sketcher->thread, region, visit.start_ns,
                                                    visit.start_ns + visit.length_ns + 1,
                                                    .listed = &visit, .listed_count = 1}};
    histogram_add(&record.visits.durations, visit.length_ns, 1);
    store_write_region(sketcher->writer, &record);
    histogram_free(&record.visits.durations);
}

static void start_run(struct sketcher *sketcher, const char *const *command, uint32_t count,
                      const char *sampler) {
    sketcher->run =
        store_write_run(sketcher->writer, &(struct store_run){command, count, "/build", "host",
                                                              "x86_64", sampler, 1000});
    sketcher->process = ID_NONE;
    sketcher->duration_ns = 0;
    add_process(sketcher, 100, "app");
}

static void end_run(struct sketcher *sketcher) {
    store_write_run_end(sketcher->writer,
                        &(struct store_run_end){sketcher->run, sketcher->duration_ns});
}

static void add_line(struct sketcher *sketcher, char *line) {
    char *verb = next_word(&line);
    if (!*verb || add_pair(sketcher, verb, line)) return;
    if (!strcmp(verb, "unfinished")) sketcher->unfinished = true;
    else if (!strcmp(verb, "at")) sketcher->now_ns = time_of(next_word(&line));
    else if (!strcmp(verb, "note") && line) store_write_note(sketcher->writer, unescape(line));
    else if (!strcmp(verb, "event")) add_event(sketcher, line);
    else if (!strcmp(verb, "visit")) add_visit(sketcher, line);
    else if (!strcmp(verb, "region"))
        sketcher->region = line ? region_of(sketcher, next_word(&line)) : ID_NONE;
    else if (place_in("pause resume ", verb) >= 0)
        store_write_sampling(
            sketcher->writer,
            &(struct store_sampling){sketcher->run, time_of(next_word(&line)), *verb == 'r'});
    else if (!strcmp(verb, "run")) {
        end_run(sketcher);
        const char *command = next_word(&line);
        start_run(sketcher, &command, 1, line ? line : "perf");
    } else add_samples(sketcher, verb, line);
}

void sketch_write(const char *sketch, int descriptor) {
    struct sketcher sketcher = {.process = ID_NONE};
    require_success(store_writer_open(descriptor, &sketcher.writer));
    static const char *const command[] = {"./app", "two words"};
    const char *all = "system-wide\n";
    if (!strncmp(sketch, all, strlen(all))) {
        start_run(&sketcher, (const char *[]){"-a"}, 1, "perf");
        sketch += strlen(all);
    } else start_run(&sketcher, command, 2, "perf");
    add_image(&sketcher, "/build/app", "lines");
    for (char *rest = arena_copy_string(&sketcher.arena, sketch), *line;
         (line = strsep(&rest, "\n"));)
        add_line(&sketcher, line + strspn(line, " "));
    if (!sketcher.unfinished) end_run(&sketcher);
    require_success(store_writer_close(sketcher.writer));
    string_table_free(&sketcher.images);
    string_table_free(&sketcher.locations);
    string_table_free(&sketcher.metrics);
    string_table_free(&sketcher.regions);
    id_map_free(&sketcher.stacks);
    arena_free(&sketcher.arena);
}

struct profile *sketch_load(const char *sketch) {
    AUTO_CLOSE int descriptor = memfd_create("sketch", MFD_CLOEXEC);
    sketch_write(sketch, descriptor);
    lseek(descriptor, 0, SEEK_SET);
    struct profile *profile = NULL;
    require_success(profile_read(descriptor, &profile));
    return profile;
}

/* Drives the namer as a recorder would, but with chosen addresses, and prints what it wrote to the
 * profile as lines of JSON.
 *
 *     names [-m OLD=NEW]... [-p PATIENCE_MS] [-n] [-s SYMBOLS] [-o FILE] [-r FILE | -t FILE]
 *
 * -n embeds no sources, and -o keeps the profile. -r prints a profile that exists. -t passes one
 * through a symbolizer a few bytes at a time, as a slow connection would bring it.
 *
 * Each line of its input is one of these. The last five are about the latest image.
 *     elf PID PATH | vdso | kernel | jit PID
 *     exchange                    exchanges once, then prints an empty line
 *     jitdump PATH | code ADDRESS [FUNCTION_ADDRESS] | function ADDRESS | hot ADDRESS
 *     place FILE                  a location that a runtime puts at line 1 of FILE
 * It finishes at the end of the input. SIGINT cancels that. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "image/build_id.h"
#include "image/mapped_elf.h"
#include "record/symbolize/symbolizer.h"
#include "store/code.h"

#include <err.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

struct driver {
    struct store_writer *writer;
    struct namer *namer;
    uint32_t image;
};

static void check(struct error *error) {
    if (error) errx(1, "%s", error->message);
}

static json_t *text(const char *bytes) {
    AUTO_FREE char *valid = text_utf8(bytes);
    return json_string(valid);
}

static void print(json_t *record) {
    json_dumpf(record, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(record);
}

static void print_note(__attribute__((unused)) void *context, const char *note) {
    print(json_pack("{so}", "note", text(note)));
}

static void print_naming(__attribute__((unused)) void *context, uint32_t image,
                         enum store_naming naming) {
    static const char *const words[] = {"nothing", "exports", "symbols", "lines"};
    print(json_pack("{siss}", "image", image, "naming", words[naming]));
}

static void print_frames(__attribute__((unused)) void *context, uint32_t location,
                         const struct store_frame *frames, size_t count) {
    json_t *list = json_array();
    for (const struct store_frame *frame = frames; frame < frames + count; frame++)
        json_array_append_new(list, json_pack("[oooioi]", text(frame->symbol), text(frame->name),
                                              text(frame->function_file), frame->function_line,
                                              text(frame->file), frame->line));
    print(json_pack("{siso}", "location", location, "frames", list));
}

static void print_source(__attribute__((unused)) void *context, const char *path,
                         __attribute__((unused)) const void *bytes, size_t size) {
    print(json_pack("{sosi}", "source", text(path), "size", (int)size));
}

static void print_code(__attribute__((unused)) void *context, uint32_t image,
                       const struct store_code *code) {
    json_t *rows = json_array(), *targets = json_array();
    VECTOR_FOR_EACH (row, &code->rows) {
        const struct store_code_place *place =
            row->place == ID_NONE ? NULL : &code->places.items[row->place];
        json_array_append_new(rows, json_pack("[ioi]", row->offset, text(place ? place->name : ""),
                                              place ? place->line : 0));
    }
    VECTOR_FOR_EACH (target, &code->targets) json_array_append_new(targets, text(target->name));
    print(json_pack("{s[iIiooo]}", "code", image, (json_int_t)code->address, (int)code->size,
                    text(code->producer), rows, targets));
}

static void tell(const char *line) {
    warnx("%s", line);
}

/* Closes `descriptor`. */
static void add_image(struct driver *driver, enum store_image_kind kind, const char *path,
                      int descriptor, pid_t pid) {
    CLEANUP(mapped_elf_free) struct mapped_elf file = {0};
    struct build_id id = {{0}};
    if (!mapped_elf_map(&file, descriptor) && mapped_elf_parse(&file)) id = build_id_of(file.elf);
    struct store_image image = {kind, path, id.hex};
    driver->image = store_write_image(driver->writer, &image);
    namer_add_image(driver->namer, driver->image, &image, descriptor, pid ? pid : getpid());
    cleanup_close(&descriptor);
}

static void add_elf(struct driver *driver, char *arguments) {
    pid_t pid = (pid_t)strtol(strsep(&arguments, " "), NULL, 10);
    AUTO_FREE char *path = memory_format("/proc/%d/root%s", pid ? pid : getpid(), arguments);
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0) err(1, "%s", path);
    add_image(driver, STORE_IMAGE_ELF, arguments, descriptor, pid);
}

static void add_vdso(struct driver *driver) {
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT */
    int copy = memfd_create("vdso", 0);
    file_write_all(copy, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    add_image(driver, STORE_IMAGE_ELF, "[vdso]", copy, 0);
}

static void add_location(struct driver *driver, enum store_location_kind kind, char *arguments) {
    struct store_location location = {kind, driver->image, strtoull(arguments, &arguments, 0)};
    location.function_address = *arguments ? strtoull(arguments, NULL, 0) : location.address;
    namer_add_location(driver->namer, store_write_location(driver->writer, &location), &location);
}

static void add_place(struct driver *driver, const char *file) {
    struct store_location location = {STORE_LOCATION_CODE, driver->image, 1, 1};
    struct place place = {"placed", "label", "", false, file, 1, 1};
    namer_add_place(driver->namer, store_write_location(driver->writer, &location), &location,
                    &place);
}

static void obey(struct driver *driver, char *rest) {
    const char *word = strsep(&rest, " ");
    if (!strcmp(word, "exchange")) {
        namer_exchange(driver->namer);
        putchar('\n');
        fflush(stdout);
    } else if (!strcmp(word, "vdso")) add_vdso(driver);
    else if (!strcmp(word, "kernel")) add_image(driver, STORE_IMAGE_KERNEL, "[kernel]", -1, 0);
    else if (!rest) errx(2, "%s: an argument is missing", word);
    else if (!strcmp(word, "elf")) add_elf(driver, rest);
    else if (!strcmp(word, "code")) add_location(driver, STORE_LOCATION_CODE, rest);
    else if (!strcmp(word, "function")) add_location(driver, STORE_LOCATION_FUNCTION, rest);
    else if (!strcmp(word, "place")) add_place(driver, rest);
    else if (!strcmp(word, "hot"))
        namer_add_code(driver->namer, &(struct store_location){STORE_LOCATION_CODE, driver->image,
                                                               strtoull(rest, NULL, 0)});
    else if (!strcmp(word, "jit"))
        add_image(driver, STORE_IMAGE_JIT, "[jit]", -1, (pid_t)strtol(rest, NULL, 10));
    else if (!strcmp(word, "jitdump")) {
        AUTO_CLOSE int descriptor = open(rest, O_RDONLY);
        namer_add_jitdump(driver->namer, driver->image, descriptor);
    } else errx(2, "%s: no such command", word);
}

static void print_profile(int profile) {
    static const struct store_visitor visitor = {.note = print_note,
                                                 .naming = print_naming,
                                                 .frames = print_frames,
                                                 .source = print_source,
                                                 .code = print_code};
    lseek(profile, 0, SEEK_SET);
    struct store_reader *reader = store_reader_new(profile, &visitor, NULL);
    struct store_summary summary;
    check(store_reader_read(reader, &summary));
    if (summary.ending == STORE_ENDING_DAMAGED) errx(1, "%s", summary.damage);
    store_reader_free(reader);
}

static int watch_interrupts(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, 0);
}

static void trickle(const char *path, const struct namer_options *options, int profile) {
    AUTO_CLOSE int input = open(path, O_RDONLY);
    struct symbolizer *symbolizer;
    check(symbolizer_open(profile, options, &symbolizer));
    char bytes[7];
    for (ssize_t got; (got = read(input, bytes, sizeof bytes)) > 0;) {
        check(symbolizer_feed(symbolizer, bytes, (size_t)got));
        for (check(symbolizer_tend(symbolizer)); !symbolizer_is_written(symbolizer); usleep(1000))
            check(symbolizer_tend(symbolizer));
    }
    check(symbolizer_finish(symbolizer, -1, NULL));
}

static void converse(const struct namer_options *options, int profile) {
    int cancel = watch_interrupts();
    struct driver driver = {0};
    check(store_writer_open(profile, &driver.writer));
    driver.namer = namer_new(options, driver.writer);
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        line[strcspn(line, "\n")] = 0;
        obey(&driver, line);
    }
    namer_finish(driver.namer, cancel);
    check(store_writer_close(driver.writer));
}

int main(int count, char **words) {
    AUTO_FREE const char **maps = memory_allocate((size_t)count, sizeof *maps);
    const char *symbols = NULL, *output = NULL, *existing = NULL, *stream = NULL;
    struct namer_options options = {true, maps, 0, tell};
    for (int letter; (letter = getopt(count, words, "m:p:ns:o:r:t:")) != -1;) {
        if (letter == 'm') maps[options.source_map_count++] = optarg;
        else if (letter == 'p') options.patience_ns = strtoull(optarg, NULL, 10) * MILLISECOND_NS;
        else if (letter == 'n') options.embed_sources = false;
        else if (letter == 's') symbols = optarg;
        else if (letter == 'o') output = optarg;
        else if (letter == 'r') existing = optarg;
        else if (letter == 't') stream = optarg;
        else return 2;
    }
    options.symbol_paths = (struct symbol_paths){&symbols, symbols != NULL};
    int profile = existing ? open(existing, O_RDONLY)
                  : output ? open(output, O_RDWR | O_CREAT | O_TRUNC, 0600)
                           : memfd_create("profile", 0);
    if (stream) trickle(stream, &options, profile);
    else if (!existing) converse(&options, profile);
    print_profile(profile);
    return 0;
}

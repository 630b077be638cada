#include "record/namer/namer_helper.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/source_file.h"
#include "record/namer/namer_absent.h"
#include "record/namer/namer_helper_state.h"
#include "record/waits/lock_name.h"

#include <errno.h>
#include <poll.h>

/* How long a server may stay silent once the user is waiting. */
#define DOWNLOAD_SILENCE_NS (5 * SECOND_NS)
#define JIT_REFRESH_NS (250 * MILLISECOND_NS)

enum { FLUSH_BYTES = 64 << 10, IDLE_POLL_MS = 250 };

void namer_helper_announce(struct helper *helper, enum namer_activity activity, uint32_t image) {
    helper->progress->image = image;
    helper->progress->activity = activity;
    helper->progress->steps++;
}

void namer_helper_flush(struct helper *helper) {
    namer_helper_announce(helper, NAMER_SENDING, ID_NONE);
    if (file_write_all(helper->answers, helper->out.data, helper->out.size))
        helper->recorder_is_gone = true;
    helper->out.size = 0;
}

static void embed_source(struct helper *helper, uint32_t id, const char *path) {
    struct namer_catalog *catalog = helper->catalog;
    size_t count = catalog->sources.entries.count;
    if (!helper->options->embed_sources || !path[0] ||
        string_table_intern(&catalog->sources, path) != count ||
        !source_file_is_named_as(path, SOURCE_FILE_COMPILED))
        return;
    const struct namer_facts *facts = &catalog->images.items[id].facts;
    struct namer_source *source = &helper->source;
    /* Every upgrade of a package renews its headers' dates, whether or not they have changed. */
    bool is_packaged = !strncmp(path, "/usr/include/", strlen("/usr/include/"));
    if (namer_sources_read(catalog, helper->options, facts, path, source))
        namer_answer_put_source(&helper->out, path, &source->text,
                                source->is_newer && !is_packaged);
    else if (helper->downloads && facts->identity.build_id.hex[0] && path[0] == '/')
        namer_downloads_add(helper->downloads, id, facts->identity.build_id.hex, path);
}

/* Sends `helper->frames`. */
static void answer(struct helper *helper, const struct namer_question *question) {
    symbols_frames *frames = &helper->frames;
    if (question->location.kind == STORE_LOCATION_FUNCTION && frames->count) {
        frames->count = 1;
        frames->items[0].file = frames->items[0].function_file;
        frames->items[0].line = 0;
    }
    /* An absent image's place is only the profile's word, and gets no file read. */
    uint32_t id = question->location.image;
    bool is_hearsay = question->place_size && helper->catalog->images.items[id].facts.is_absent;
    const char *claimed = is_hearsay ? helper->places.items[question->place].file : "";
    VECTOR_FOR_EACH (frame, frames) {
        if (strcmp(frame->file, claimed) != 0) embed_source(helper, id, frame->file);
        if (frame->function_line && strcmp(frame->function_file, claimed) != 0)
            embed_source(helper, id, frame->function_file);
    }
    namer_answer_put_frames(&helper->out, question->number, frames);
    if (helper->out.size > FLUSH_BYTES) namer_helper_flush(helper);
}

/* Gives a location its link-time addresses. False if its image cannot be read there. */
static bool locate(struct helper *helper, struct store_location *location) {
    uint64_t shift;
    if (!helper->images.items[location->image].symbols ||
        !namer_helper_check_unchanged(helper, location->image) ||
        !namer_absent_shift(&helper->catalog->images.items[location->image], location->address,
                            &shift))
        return false;
    location->address += shift;
    location->function_address += shift;
    return true;
}

static void find_in_elf(struct helper *helper, const struct store_location *location) {
    struct image_work *work = &helper->images.items[location->image];
    enum store_naming before = namer_helper_naming_of(work->symbols);
    symbols_find(work->symbols, location->address, location->function_address, &helper->frames);
    if (work->marks && location->kind == STORE_LOCATION_CODE)
        marks_add_frames(work->marks, location->address, &helper->frames);
    if (namer_helper_naming_of(work->symbols) != before)
        namer_answer_put_naming(&helper->out, location->image,
                                namer_helper_naming_of(work->symbols));
    const char *problem = symbols_problem(work->symbols);
    if (!problem || work->has_told_problem) return;
    namer_answer_put_note(&helper->out, location->image, "%s", problem);
    work->has_told_problem = true;
}

static void copy_code(struct helper *helper, const struct namer_question *question,
                      struct buffer *code) {
    struct store_location location = question->location;
    struct image_work *work = &helper->images.items[location.image];
    Elf *elf = helper->catalog->images.items[location.image].file.elf;
    CLEANUP(buffer_free) struct buffer stored = {0};
    if (!locate(helper, &location)) return;
    if (!work->lacks_code) {
        namer_code_copy(&work->code, elf, work->symbols, &location, code);
    } else if (question->code_size &&
               pread(helper->catalog->stored_code, buffer_reserve(&stored, question->code_size),
                     question->code_size, question->code_offset) == (ssize_t)question->code_size) {
        stored.size = question->code_size;
        namer_code_describe(elf, work->symbols, location.address, &stored, code);
    }
    namer_absent_shift_code(code, location.address - question->location.address);
}

static void answer_with_code(struct helper *helper, const struct namer_question *question) {
    CLEANUP(buffer_free) struct buffer code = {0};
    copy_code(helper, question, &code);
    namer_answer_put_code(&helper->out, question->number, &code);
    if (helper->out.size > FLUSH_BYTES) namer_helper_flush(helper);
}

static void answer_for_place(struct helper *helper, const struct namer_question *question) {
    uint32_t id = question->location.image;
    const struct namer_image *image = &helper->catalog->images.items[id];
    struct symbols *symbols = helper->images.items[id].symbols;
    /* Such an image holds no machine code, and the runtime has told all that there is. */
    if (image->facts.kind == STORE_IMAGE_JIT)
        namer_answer_put_naming(&helper->out, id, STORE_NAMING_LINES);
    else if (symbols && namer_helper_naming_of(symbols) == STORE_NAMING_EXPORTS)
        namer_answer_put_naming(&helper->out, id, STORE_NAMING_SYMBOLS);
    if (namer_place_find(symbols && namer_helper_check_unchanged(helper, id) ? symbols : NULL,
                         &question->location, &helper->places.items[question->place],
                         &helper->place_texts, &helper->frames))
        namer_answer_put_note(&helper->out, id,
                              "%s has no Scheme lines; compile it with gsc -track-scheme.",
                              file_base_name(image->path));
    answer(helper, question);
}

static void answer_for_variable(struct helper *helper, const struct namer_question *question) {
    struct store_location location = question->location;
    const struct symbols *symbols = helper->images.items[location.image].symbols;
    CLEANUP(buffer_free) struct buffer name = {0};
    helper->frames.count = 0;
    if (locate(helper, &location) &&
        (lock_name_in_file(symbols_debug_file(symbols)->contents.elf, location.address, &name) ||
         lock_name_in_file(helper->catalog->images.items[location.image].file.elf, location.address,
                           &name)))
        VECTOR_PUSH(&helper->frames, symbols_frame_named("", buffer_string(&name)));
    answer(helper, question);
}

static void ask(struct helper *helper, const struct namer_question *question) {
    const struct store_location *location = &question->location;
    uint32_t id = location->image;
    const struct namer_image *image = &helper->catalog->images.items[id];
    struct image_work *work = &helper->images.items[id];
    if (question->place_size && image->facts.kind == STORE_IMAGE_JIT)
        return answer_for_place(helper, question);
    if (!work->is_open && !work->is_searching) {
        namer_helper_announce(helper, NAMER_READING, id);
        work->is_searching = namer_absent_start_search(helper->catalog, id, helper->folders);
        if (!work->is_searching) namer_helper_open_image(helper, id, true);
    }
    if (work->is_searching || work->is_downloading || work->jit) {
        VECTOR_PUSH(&work->waiting, *question);
        return;
    }
    namer_helper_announce(helper, NAMER_READING, id);
    if (work->is_set_aside) namer_helper_open_elf(helper, id);
    work->used_at = helper->progress->steps;
    if (question->is_variable) return answer_for_variable(helper, question);
    if (question->wants_code) return answer_with_code(helper, question);
    if (question->place_size) return answer_for_place(helper, question);
    helper->frames.count = 0;
    struct store_location linked = *location;
    if (locate(helper, &linked)) {
        find_in_elf(helper, &linked);
    } else if (image->facts.kind == STORE_IMAGE_KERNEL && image->limit != SYMBOLS_NOTHING) {
        kernel_symbols_find(helper->kernel, location->address, &helper->frames);
    }
    answer(helper, question);
}

/* A runtime may write an entry long after the code has run, so a miss is asked again. */
static void refresh_jit(struct helper *helper, uint32_t id, bool is_final) {
    struct image_work *work = &helper->images.items[id];
    if (!work->jit || (!work->waiting.count && !is_final)) return;
    namer_helper_announce(helper, NAMER_READING, id);
    if (work->waiting.count) namer_jit_refresh(work->jit, helper->catalog, id, is_final);
    size_t kept = 0;
    VECTOR_FOR_EACH (question, &work->waiting) {
        namer_helper_announce(helper, NAMER_READING, id);
        jit_symbols_find(&work->jit->symbols, question->location.address, &helper->frames);
        if (helper->frames.count || is_final) answer(helper, question);
        else work->waiting.items[kept++] = *question;
    }
    work->waiting.count = kept;
    if (is_final) namer_jit_put_outcome(work->jit, helper->catalog, id, &helper->out);
}

static void refresh_all_jit(struct helper *helper, bool is_final) {
    uint64_t start_ns = clock_now_ns();
    if (!is_final && start_ns < helper->next_jit_refresh_ns) return;
    for (uint32_t id = 0; id < helper->images.count; id++) refresh_jit(helper, id, is_final);
    /* However large the maps grow, they take a small share of a CPU. */
    helper->next_jit_refresh_ns = start_ns + MAX(JIT_REFRESH_NS, 50 * (clock_now_ns() - start_ns));
}

static const char *describe_download_failure(int code) {
    if (code == ELIBACC) return "libdebuginfod is not installed";
    if (code == ETIMEDOUT) return "the server did not answer in time";
    return code == ECANCELED ? "it was interrupted" : strerror(code);
}

/* Opens an image whose search or download has ended, and answers what has waited for that. */
static void resume(struct helper *helper, uint32_t id, bool may_download) {
    struct image_work *work = &helper->images.items[id];
    work->is_searching = work->is_downloading = false;
    namer_helper_open_image(helper, id, may_download);
    if (work->is_downloading) return;
    VECTOR_FOR_EACH (question, &work->waiting) ask(helper, question);
    VECTOR_FREE(&work->waiting);
}

static void accept_download(struct helper *helper, const struct namer_download *download) {
    if (!download->file && download->code != ENOENT)
        namer_answer_put_note(&helper->out, ID_NONE,
                              "A download from debuginfod failed (%s), so lines or sources may be "
                              "missing; check or unset DEBUGINFOD_URLS.",
                              describe_download_failure(download->code));
    if (download->source) {
        if (download->file && namer_sources_read_download(download->file, &helper->source))
            namer_answer_put_source(&helper->out, download->source, &helper->source.text, false);
        return;
    }
    struct image_work *work = &helper->images.items[download->image];
    if (download->file) work->downloaded[work->download_count++] = download->file;
    resume(helper, download->image, download->file);
}

static void track_catalog(struct helper *helper) {
    VECTOR_RESERVE(&helper->images, helper->catalog->images.count);
    helper->images.count = helper->catalog->images.count;
}

static void ask_all(struct helper *helper, struct namer_request *request) {
    const uint8_t *description = request->places;
    for (uint32_t i = 0; i < request->question_count; i++) {
        struct namer_question *question = &request->questions[i];
        size_t size = question->place_size;
        if (size) {
            struct cursor kept =
                cursor_over(arena_copy(&helper->place_texts, description, size), size);
            question->place = (uint32_t)helper->places.count;
            VECTOR_PUSH(&helper->places, namer_place_take(&kept));
            description += size;
        }
        ask(helper, question);
    }
}

static void take_request(struct helper *helper) {
    struct namer_catalog *catalog = helper->catalog;
    struct namer_request request;
    AUTO_CLOSE int descriptor = -1;
    if (!namer_request_receive(helper->requests, &request, &descriptor)) {
        helper->recorder_is_gone = true;
        return;
    }
    switch (request.type) {
    case NAMER_REQUEST_IMAGE:
        namer_catalog_add_image(catalog, request.image, request.path, &request.facts, descriptor);
        track_catalog(helper);
        break;
    case NAMER_REQUEST_VIEW:
        VECTOR_PUSH(&catalog->views, {take_descriptor(&descriptor), -1});
        break;
    case NAMER_REQUEST_JITDUMP:
        VECTOR_PUSH(&catalog->jitdumps, {request.image, take_descriptor(&descriptor)});
        break;
    case NAMER_REQUEST_QUESTIONS: ask_all(helper, &request); break;
    case NAMER_REQUEST_FINISH:
        helper->finishing = true;
        refresh_all_jit(helper, true);
        break;
    case NAMER_REQUEST_HURRY:
        if (helper->downloads) namer_downloads_abandon(helper->downloads, ECANCELED);
        break;
    }
}

static bool is_downloading(const struct helper *helper) {
    return helper->downloads && namer_downloads_are_pending(helper->downloads);
}

static void tend_downloads(struct helper *helper) {
    if (!helper->downloads) return;
    uint64_t progress_ns = namer_downloads_last_progress_ns(helper->downloads);
    if (helper->finishing && is_downloading(helper) &&
        clock_now_ns() > progress_ns + DOWNLOAD_SILENCE_NS)
        namer_downloads_abandon(helper->downloads, ETIMEDOUT);
    for (const struct namer_download *ended; (ended = namer_downloads_take(helper->downloads));)
        accept_download(helper, ended);
}

/* Returns whether a request has come. */
static bool wait_for_work(struct helper *helper) {
    struct pollfd watched[] = {
        {helper->requests, POLLIN},
        {helper->downloads ? namer_downloads_descriptor(helper->downloads) : -1, POLLIN}};
    if (poll(watched, ARRAY_LENGTH(watched), 0) <= 0 &&
        !symbol_folders_are_searched(helper->folders)) {
        namer_helper_announce(helper, is_downloading(helper) ? NAMER_DOWNLOADING : NAMER_IDLE,
                              ID_NONE);
        poll(watched, ARRAY_LENGTH(watched), IDLE_POLL_MS);
    }
    return watched[0].revents;
}

static void tend_searches(struct helper *helper) {
    uint32_t id;
    if (symbol_folders_are_searched(helper->folders))
        namer_helper_announce(helper, NAMER_READING, ID_NONE);
    if (symbol_folders_end_search(helper->folders, &id)) resume(helper, id, true);
}

static void count_step(void *progress) {
    ((struct namer_progress *)progress)->steps++;
}

void namer_helper_run(struct namer_catalog *catalog, const struct namer_options *options,
                      int requests, int answers, struct namer_progress *progress) {
    struct helper helper = {catalog, options, progress, requests, answers};
    helper.downloads = namer_downloads_new();
    helper.folders = symbol_folders_new(options->symbol_paths, count_step, progress);
    track_catalog(&helper);
    while (!helper.recorder_is_gone && (!helper.finishing || is_downloading(&helper) ||
                                        symbol_folders_are_searched(helper.folders))) {
        if (wait_for_work(&helper)) take_request(&helper);
        else tend_searches(&helper);
        refresh_all_jit(&helper, false);
        tend_downloads(&helper);
        if (helper.out.size) namer_helper_flush(&helper);
    }
    namer_answer_put_done(&helper.out);
    namer_helper_flush(&helper);
}

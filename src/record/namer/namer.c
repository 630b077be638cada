/* The recorder's side: hands questions to the helper, writes its answers, and replaces it. */
#include "record/namer/namer.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "record/namer/namer_state.h"
#include "store/code.h"
#include "store/hints.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define DEFAULT_PATIENCE_NS (30 * SECOND_NS)
#define SILENT_WAIT_NS (2 * SECOND_NS)
#define HURRIED_WAIT_NS (2 * SECOND_NS)

enum {
    MAX_BLAMELESS_DEATHS = 3,
    MAX_JITDUMPS = 128,             /* Each takes one of the recorder's descriptors. */
    QUESTION_BACKLOG_BYTES = 65536, /* The rest of the socket is kept free for images. */
    RECEIVE_BYTES = 256 << 10,
    FINISH_POLL_MS = 20,
    MAX_CODE_BYTES = 16 << 20, /* Before compression. */
};

struct namer *namer_new(const struct namer_options *options, struct store_writer *writer) {
    struct namer *namer = memory_allocate(1, sizeof *namer);
    namer->options = *options;
    if (!options->patience_ns) namer->options.patience_ns = DEFAULT_PATIENCE_NS;
    namer->writer = writer;
    return namer;
}

void namer_listen(struct namer *namer, const struct namer_listener *listener, void *context) {
    namer->listener = listener;
    namer->listener_context = context;
    namer->catalog.stored_code = memfd_create("dwell-code", MFD_CLOEXEC);
    namer->catalog.has_stored_code = namer->catalog.stored_code >= 0;
}

static void send_addition(struct namer *namer, const struct namer_request *request,
                          int descriptor) {
    struct namer_session *session = &namer->session;
    if (session->process.running && !session->is_behind)
        session->is_behind = !namer_request_send(session->process.requests, request, descriptor);
}

static void add_image(struct namer *namer, uint32_t image, const char *path,
                      const struct namer_facts *facts, int descriptor) {
    struct namer_catalog *catalog = &namer->catalog;
    struct namer_request request = {NAMER_REQUEST_IMAGE, image, .facts = *facts};
    snprintf(request.path, sizeof request.path, "%s", path);
    namer_catalog_add_image(catalog, image, request.path, facts, descriptor);
    send_addition(namer, &request, descriptor);
    VECTOR_RESERVE(&namer->images, catalog->images.count);
    namer->images.count = catalog->images.count;
}

void namer_add_image(struct namer *namer, uint32_t image, const struct store_image *description,
                     int descriptor, pid_t pid) {
    struct namer_catalog *catalog = &namer->catalog;
    size_t view_count = catalog->views.count;
    struct namer_facts facts = namer_catalog_examine(catalog, description, descriptor, pid);
    if (catalog->views.count > view_count)
        send_addition(namer, &(struct namer_request){NAMER_REQUEST_VIEW, image},
                      VECTOR_LAST(&catalog->views).root);
    add_image(namer, image, description->path, &facts, descriptor);
}

void namer_add_absent_image(struct namer *namer, uint32_t image,
                            const struct store_image *description, const struct identity *identity,
                            bool has_lines) {
    struct namer_facts facts = {
        STORE_IMAGE_ELF,        *identity,
        .is_absent = true,      .has_file_offsets = description->kind == STORE_IMAGE_UNREAD,
        .has_lines = has_lines, .owner = {geteuid(), getegid(), .view = ID_NONE}};
    add_image(namer, image, description->path, &facts, -1);
}

void namer_add_jitdump(struct namer *namer, uint32_t jit_image, int descriptor) {
    bool has_room = namer->catalog.jitdumps.count < MAX_JITDUMPS;
    int copy = has_room ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        namer_write_note(namer, ID_NONE,
                         "Some jitdump files were not read: too many were open at once.");
        return;
    }
    VECTOR_PUSH(&namer->catalog.jitdumps, {jit_image, copy});
    send_addition(namer, &(struct namer_request){NAMER_REQUEST_JITDUMP, jit_image}, copy);
}

void namer_add_location(struct namer *namer, uint32_t id, const struct store_location *location) {
    if (location->kind != STORE_LOCATION_MARKER && location->image < namer->images.count)
        VECTOR_PUSH(&namer->entries, {id, false, *location});
}

void namer_add_place(struct namer *namer, uint32_t id, const struct store_location *location,
                     const struct place *place) {
    uint32_t offset = (uint32_t)namer->places.size;
    namer_place_put(&namer->places, place);
    VECTOR_PUSH(&namer->entries,
                {id, false, *location, offset, (uint32_t)namer->places.size - offset});
    if (!namer->listener &&
        namer->catalog.images.items[location->image].facts.kind == STORE_IMAGE_ELF)
        store_write_hint(namer->writer,
                         &(struct store_hint){STORE_HINT_PLACE, id, .place = *place});
}

void namer_add_variable(struct namer *namer, uint32_t id, uint32_t image, uint64_t address) {
    VECTOR_PUSH(&namer->entries,
                {id, false, {STORE_LOCATION_CODE, image, address, address}, .is_variable = true});
}

void namer_add_code(struct namer *namer, const struct store_location *location) {
    if (!namer->options.embed_sources || location->image >= namer->images.count ||
        namer->catalog.images.items[location->image].facts.kind != STORE_IMAGE_ELF)
        return;
    if (namer->code_bytes < MAX_CODE_BYTES) namer_add_location(namer, ID_NONE, location);
    else
        namer_write_note(namer, ID_NONE,
                         "The code of some hot functions is left out: %d MiB was stored.",
                         MAX_CODE_BYTES >> 20);
}

void namer_add_stored_code(struct namer *namer, uint32_t image, const struct store_code *code) {
    struct namer_entry entry = {
        ID_NONE, .location = {STORE_LOCATION_CODE, image, code->address, code->address}};
    if (namer->catalog.has_stored_code && namer->stored_code_bytes + code->size < UINT32_MAX &&
        pwrite(namer->catalog.stored_code, code->bytes, code->size,
               (off_t)namer->stored_code_bytes) == (ssize_t)code->size) {
        entry.code_offset = (uint32_t)namer->stored_code_bytes;
        entry.code_size = (uint32_t)code->size;
        namer->stored_code_bytes += code->size;
    }
    VECTOR_PUSH(&namer->entries, entry);
}

void namer_skip_source(struct namer *namer, const char *path) {
    string_table_intern(&namer->catalog.sources, path);
}

/* Reads once, so that a talkative helper cannot hold up sampling. Returns as recv does. */
static ssize_t receive(struct namer *namer) {
    struct buffer *received = &namer->received;
    ssize_t got = recv(namer->session.process.answers, buffer_reserve(received, RECEIVE_BYTES),
                       RECEIVE_BYTES, MSG_DONTWAIT);
    if (got <= 0) return got;
    struct cursor stream = cursor_over(received->data, received->size + (size_t)got);
    for (struct namer_answer answer; namer_answer_take(&stream, &answer);)
        namer_write_answer(namer, &answer);
    received->size = cursor_left(&stream);
    memmove(received->data, stream.next, received->size);
    return got;
}

static void end_session(struct namer *namer) {
    namer_process_stop(&namer->session.process);
    namer->session = (struct namer_session){0};
    namer->received.size = 0;
}

static void give_up(struct namer *namer, const char *cause) {
    namer_write_note(namer, ID_NONE, "Some code has no name, because %s.", cause);
    if (!namer->failure) namer->failure = memory_copy_string(cause);
    namer->done = true;
}

/* The next helper reads less of the image that this one was reading. */
static void handle_failure(struct namer *namer, const char *fate) {
    const struct namer_progress *progress = namer->session.process.progress;
    uint32_t id = progress->activity == NAMER_READING ? progress->image : ID_NONE;
    struct namer_image *image = id < namer->images.count ? &namer->catalog.images.items[id] : NULL;
    if (image && image->limit != SYMBOLS_NOTHING) {
        bool can_read_less = image->limit == SYMBOLS_LINES && image->facts.kind == STORE_IMAGE_ELF;
        image->limit = can_read_less ? SYMBOLS_FUNCTIONS : SYMBOLS_NOTHING;
        namer_write_note(namer, id,
                         "Reading %s %s, so its lines or names are missing; it is damaged, or was "
                         "overwritten during the run.",
                         image->path, fate);
    } else if (++namer->blameless_deaths == MAX_BLAMELESS_DEATHS) {
        give_up(namer, "dwell-namer was killed several times, perhaps for lack of memory");
    }
    end_session(namer);
}

static bool is_hung(struct namer *namer) {
    struct namer_session *session = &namer->session;
    const struct namer_progress *progress = session->process.progress;
    uint64_t now_ns = clock_now_ns(), steps = progress->steps;
    if (steps != session->steps || !session->last_step_ns) session->last_step_ns = now_ns;
    session->steps = steps;
    /* An idle helper takes a step whenever it wakes, which it does at least once a second. */
    uint64_t idle_ns = progress->activity == NAMER_READING ? 0 : DEFAULT_PATIENCE_NS;
    return now_ns - session->last_step_ns > namer->options.patience_ns + idle_ns;
}

static void listen_to_helper(struct namer *namer) {
    bool is_idle = namer->session.process.progress->activity >= NAMER_IDLE;
    ssize_t got = receive(namer);
    if (got > 0) namer->session.last_step_ns = 0;
    else if (!got || (errno != EAGAIN && errno != EINTR)) handle_failure(namer, "crashed");
    else if (is_hung(namer)) handle_failure(namer, "did not end");
    else if (is_idle && namer->session.is_behind) end_session(namer);
}

static bool has_backlog(const struct namer *namer) {
    int bytes;
    return !namer->finishing && !ioctl(namer->session.process.requests, SIOCOUTQ, &bytes) &&
           bytes > QUESTION_BACKLOG_BYTES;
}

/* False if the request is full. */
static bool add_question(const struct namer *namer, struct namer_request *request, size_t number) {
    const struct namer_entry *entry = &namer->entries.items[number];
    if (entry->answered) return true;
    if (request->question_count == NAMER_QUESTIONS_PER_REQUEST ||
        request->places_size + entry->place_size > sizeof request->places)
        return false;
    request->questions[request->question_count++] =
        (struct namer_question){(uint32_t)number,
                                entry->location,
                                entry->id == ID_NONE,
                                (uint16_t)entry->place_size,
                                .code_offset = entry->code_offset,
                                .code_size = entry->code_size,
                                .is_variable = entry->is_variable};
    if (entry->place_size)
        memcpy(request->places + request->places_size, namer->places.data + entry->place_offset,
               entry->place_size);
    request->places_size += entry->place_size;
    return true;
}

static void send_questions(struct namer *namer) {
    struct namer_session *session = &namer->session;
    while (session->next_entry < namer->entries.count) {
        struct namer_request request = {NAMER_REQUEST_QUESTIONS};
        size_t at = session->next_entry;
        while (at < namer->entries.count && add_question(namer, &request, at)) at++;
        if (has_backlog(namer) || !namer_request_send(session->process.requests, &request, -1))
            return;
        session->next_entry = at;
    }
    if (namer->finishing && !session->told_to_finish)
        session->told_to_finish = namer_request_send(
            session->process.requests, &(struct namer_request){NAMER_REQUEST_FINISH}, -1);
}

void namer_exchange(struct namer *namer) {
    struct namer_session *session = &namer->session;
    if (session->process.running && !namer->done) listen_to_helper(namer);
    if (namer->done || !namer->entries.count) return;
    int code = session->process.running
                   ? 0
                   : namer_process_start(&session->process, &namer->catalog, &namer->options);
    if (!code) {
        if (!session->is_behind) send_questions(namer);
    } else if (namer->finishing) { /* Until then, the shortage may pass. */
        AUTO_FREE char *cause = memory_format("dwell-namer could not start: %s", strerror(code));
        give_up(namer, cause);
    }
}

pid_t namer_helper_pid(const struct namer *namer) {
    return namer->session.process.pid;
}

size_t namer_location_count(const struct namer *namer) {
    return namer->entries.count;
}

bool namer_has_named(const struct namer *namer, size_t count) {
    for (size_t i = count; i-- > 0 && !namer->done;) {
        const struct namer_entry *entry = &namer->entries.items[i];
        if (!entry->answered &&
            namer->catalog.images.items[entry->location.image].facts.kind != STORE_IMAGE_JIT)
            return false;
    }
    return true;
}

/* Returns whether `cancel` is readable. */
static bool wait_for_helper(struct namer *namer, int cancel) {
    const struct namer_session *session = &namer->session;
    bool has_more = !session->told_to_finish && !session->is_behind;
    struct pollfd watched[] = {{cancel, POLLIN},
                               {session->process.answers, POLLIN},
                               {has_more ? session->process.requests : -1, POLLOUT}};
    return poll(watched, ARRAY_LENGTH(watched), FINISH_POLL_MS) > 0 && watched[0].revents;
}

static void await_answers(struct namer *namer, int cancel) {
    uint64_t tell_ns = clock_now_ns() + SILENT_WAIT_NS, deadline_ns = UINT64_MAX;
    for (namer_exchange(namer); !namer->done; namer_exchange(namer)) {
        bool is_cancelled = wait_for_helper(namer, cancel);
        const struct namer_process *process = &namer->session.process;
        bool is_downloading = process->progress->activity == NAMER_DOWNLOADING;
        uint64_t now_ns = clock_now_ns();
        if (is_cancelled) {
            /* The names that wait for a download can still be had from the files at hand. */
            namer_request_send(process->requests, &(struct namer_request){NAMER_REQUEST_HURRY}, -1);
            deadline_ns = now_ns + (is_downloading ? HURRIED_WAIT_NS : 0);
            cancel = -1;
        } else if (now_ns > tell_ns && namer->options.tell) {
            namer->options.tell(is_downloading
                                    ? "waiting for the debuginfod server; Ctrl-C skips it"
                                    : "still reading debug information; Ctrl-C skips the rest");
            tell_ns = UINT64_MAX;
        }
        if (now_ns >= deadline_ns) give_up(namer, "naming was interrupted");
    }
}

const char *namer_failure(const struct namer *namer) {
    return namer->failure;
}

void namer_await(struct namer *namer, int cancel) {
    namer->finishing = true;
    if (namer->entries.count) await_answers(namer, cancel);
}

void namer_finish(struct namer *namer, int cancel) {
    if (!namer) return;
    namer_await(namer, cancel);
    end_session(namer);
    namer_write_last_words(namer);
    namer_catalog_free(&namer->catalog);
    VECTOR_FREE(&namer->entries);
    VECTOR_FREE(&namer->images);
    VECTOR_FREE(&namer->frames);
    buffer_free(&namer->received);
    buffer_free(&namer->places);
    string_table_free(&namer->notes);
    free(namer->failure);
    free(namer);
}

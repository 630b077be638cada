/* Puts the parts together: finds Gambit's frames in the native stack, has the continuation read,
 * and puts it in their place. */
#include "runtime/gambit.h"

#include "base/memory.h"
#include "runtime/gambit_state.h"

#include <string.h>

#define INTERPRETED_NOTE                                                                           \
    "Some Scheme code was interpreted, which is many times slower; compile it with "               \
    "`gsc -exe -track-scheme FILE.scm`, or without -exe to load it."

static struct gambit *gambit_of(struct runtime_reader *reader, struct runtime_sample *sample) {
    struct gambit *gambit = CONTAINER_OF(reader, struct gambit, reader);
    gambit->sample = sample;
    return gambit;
}

static bool lies_in(const struct runtime_native_frame *frame, struct gambit_symbol symbol) {
    return frame->address - symbol.address < symbol.size;
}

/* C calls Scheme through ___call, the trampoline and a host. `calls` gets the trampolines. */
static void find_calls(struct gambit *gambit) {
    const struct runtime_sample *sample = gambit->sample;
    gambit->calls.count = 0;
    gambit->is_collecting = false;
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct runtime_native_frame *frame = &sample->frames[i];
        if (runtime_of_image(frame->image) != &gambit_runtime) continue;
        const struct gambit_image *image = gambit_image_of(frame->image);
        if (lies_in(frame, image->trampoline)) VECTOR_PUSH(&gambit->calls, i);
        gambit->is_collecting |= !gambit->calls.count && lies_in(frame, image->collector);
    }
    gambit->has_host_frame = gambit->calls.count && gambit->calls.items[0];
    gambit->inner_count = gambit->has_host_frame ? gambit->calls.items[0] - 1 : 0;
}

/* The label by which the host was entered stays in the state until the host leaves. */
static struct gambit_host *find_host(struct gambit *gambit) {
    const struct runtime_native_frame *frame = &gambit->sample->frames[gambit->inner_count];
    const struct gambit_label *label =
        gambit_label(gambit, gambit_word(gambit, gambit->state + GAMBIT_STATE_LABEL));
    struct gambit_host *entered = label ? label->procedure->host : NULL;
    if (entered && entered->image != frame->image) entered = NULL;
    if (entered && entered->address == frame->function_address) return entered;
    VECTOR_FOR_EACH (host, &gambit->hosts)
        if ((*host)->image == frame->image && (*host)->address == frame->function_address)
            return *host;
    /* The compiler may have split off the host's rare code. */
    return entered;
}

static void read_continuation(struct gambit *gambit) {
    gambit->end = RUNTIME_BROKEN;
    for (int way = 0; way < WAY_COUNT && gambit->end == RUNTIME_BROKEN && !gambit->frames.count;
         way++)
        if (gambit_find_exit(gambit, way)) gambit_walk(gambit);
    /* An exit that no chain bears out says nothing either. */
    if (gambit->end == RUNTIME_BROKEN && !gambit->frames.count)
        gambit->exit = (struct gambit_exit){0};
}

static bool read_sample(struct runtime_reader *reader, struct runtime_sample *sample,
                        struct runtime_stack *stack) {
    struct gambit *gambit = gambit_of(reader, sample);
    if (gambit->status == GAMBIT_REFUSED) return false;
    find_calls(gambit);
    if (!gambit->calls.count) return false;
    if (gambit->status == GAMBIT_UNSEEN) stack->note = gambit_examine(gambit);
    if (gambit->status != GAMBIT_READABLE) return false;
    gambit->host = gambit->has_host_frame ? find_host(gambit) : NULL;
    if (gambit->host) gambit_study_entry(gambit, gambit->host);
    gambit->frames.count = 0;
    gambit->exit = (struct gambit_exit){0};
    gambit->end = RUNTIME_MOVED;
    gambit->has_interpreted = false;
    if (!sample->is_still) return true;
    read_continuation(gambit);
    if (gambit->exit.at.label) gambit_name(gambit, gambit->exit.at.label->procedure);
    VECTOR_FOR_EACH (frame, &gambit->frames) gambit_name(gambit, frame->label->procedure);
    gambit_read_interpreted(gambit);
    return true;
}

static void add_place(struct runtime_stack *stack, struct runtime_place *place) {
    if (place) VECTOR_PUSH(&stack->frames, {place});
}

static void add_native(struct runtime_stack *stack, size_t from, size_t to) {
    for (size_t i = from; i < to; i++) VECTOR_PUSH(&stack->frames, {NULL, i});
}

static bool returns_to_c(const struct gambit *gambit, const struct gambit_frame *frame) {
    return frame->label->value == gambit->handlers[GAMBIT_RETURN_TO_C];
}

/* The handlers finish the calls, returns and interruptions of other procedures. */
static bool is_handler(struct gambit *gambit, const struct gambit_procedure *procedure) {
    return procedure == gambit_label(gambit, gambit->handlers[GAMBIT_BREAK])->procedure;
}

/* The first frame that was there at the time of the sample. */
static size_t first_present(const struct gambit *gambit) {
    size_t first = 0;
    for (size_t i = 0; i < gambit->frames.count && i < gambit->machine.stores.count + 1; i++)
        if (gambit->frames.items[i].is_future) first = i + 1;
    return first;
}

/* For an instruction that is one procedure's own. Returns the first frame that is a caller. */
static size_t add_owned_leaf(struct gambit *gambit, struct runtime_stack *stack, uint64_t address,
                             struct gambit_owner owner) {
    struct gambit_label *labels = gambit->host->labels;
    struct gambit_procedure *procedure = labels[owner.entry].procedure;
    size_t first = first_present(gambit);
    add_place(stack, gambit_code_place(gambit, procedure, address, NULL));
    if (first || !gambit->frames.count) return first;
    /* The frame for a call that it has begun is its own. */
    const struct gambit_label *innermost = gambit->frames.items[0].label;
    if (owner.calling != ID_NONE) return innermost == &labels[owner.calling];
    bool is_near = gambit->exit.kind == EXIT_CALL ||
                   (gambit->exit.kind == EXIT_RETURN && gambit->exit.is_certain);
    return owner.is_entered && is_near && innermost->procedure == procedure;
}

/* Code that procedures share is that of calls, returns and interruptions. It goes to the procedure
 * that is about to run. */
static size_t add_shared_leaf(struct gambit *gambit, struct runtime_stack *stack,
                              const struct runtime_native_frame *native) {
    const struct gambit_exit *exit = &gambit->exit;
    size_t first = first_present(gambit);
    const struct gambit_frame *frame = first ? &gambit->frames.items[first - 1] : &exit->at;
    if (!first && (!frame->label || (exit->kind == EXIT_CALL && !exit->is_certain))) {
        if (!gambit->frames.count || returns_to_c(gambit, gambit->frames.items)) return 0;
        frame = &gambit->frames.items[first++];
    }
    struct gambit_label *label = frame->label;
    if (label->procedure->is_interpreter) add_place(stack, frame->place);
    else if (label->procedure->host != gambit->host || !gambit->has_host_frame)
        add_place(stack, gambit_label_place(gambit, label));
    else /* Only its own code makes one of a procedure's labels. */
        add_place(stack, gambit_code_place(gambit, label->procedure, native->address,
                                           frame->is_future ? NULL : label));
    return first;
}

/* The interpreter's state at the exit is as good as the present one. */
static size_t add_interpreted_leaf(struct gambit *gambit, struct runtime_stack *stack) {
    const struct gambit_frame *at = &gambit->exit.at;
    add_place(stack, at->place);
    if (at->label && !at->label->procedure->is_interpreter && gambit->exit.is_certain)
        add_place(stack, gambit_label_place(gambit, at->label));
    return 0;
}

static bool is_interpreting(const struct gambit *gambit) {
    const struct gambit_label *next = gambit->exit.at.label;
    if (!next && gambit->frames.count) next = gambit->frames.items[0].label;
    return next && next->procedure->is_interpreter && next->procedure->host == gambit->host;
}

/* Adds the procedure that is running, and returns the first frame that is a caller. */
static size_t add_leaf(struct gambit *gambit, struct runtime_stack *stack) {
    const struct runtime_native_frame *native = &gambit->sample->frames[gambit->inner_count];
    if (is_interpreting(gambit)) return add_interpreted_leaf(gambit, stack);
    struct gambit_owner owner = {ID_NONE};
    /* A call of C may be a long wait, which has only the one sample. */
    bool is_urgent = native->is_call && !gambit->is_collecting;
    if (gambit->host)
        owner = gambit_owner_of(gambit->host, native->address + native->is_call, is_urgent);
    /* Until the host has been worked through, own code cannot be told from shared code. */
    if (gambit->host && gambit->host->flood && !gambit->is_collecting) {
        add_place(stack, gambit_ownerless_place(gambit, native->address));
        return first_present(gambit);
    }
    if (owner.entry == ID_NONE) return add_shared_leaf(gambit, stack, native);
    struct gambit_procedure *procedure = gambit->host->labels[owner.entry].procedure;
    gambit_name(gambit, procedure);
    if (procedure->is_interpreter) return add_interpreted_leaf(gambit, stack);
    bool may_be_passing = owner.is_entered && gambit->exit.kind == EXIT_CALL &&
                          gambit->exit.is_certain && !first_present(gambit);
    if (may_be_passing || is_handler(gambit, procedure))
        return add_shared_leaf(gambit, stack, native);
    return add_owned_leaf(gambit, stack, native->address, owner);
}

/* The runtime's own procedures between an allocation and the collector tell a user nothing. */
static void drop_collector_entry(struct runtime_stack *stack) {
    struct runtime_frame *frames = stack->frames.items;
    size_t kept = 1;
    while (kept + 1 < stack->frames.count && frames[kept].place && frames[kept + 1].place &&
           !strncmp(frames[kept].place->text.name, "##", 2))
        kept++;
    memmove(frames + 1, frames + kept, (stack->frames.count - kept) * sizeof *frames);
    stack->frames.count -= kept - 1;
}

/* Adds the C frames outside trampoline `call`, up to the next host or the root. */
static void add_c_callers(const struct gambit *gambit, struct runtime_stack *stack, size_t call) {
    const struct runtime_sample *sample = gambit->sample;
    size_t from = gambit->calls.items[call] + 1;
    size_t to =
        call + 1 < gambit->calls.count ? gambit->calls.items[call + 1] - 1 : sample->frame_count;
    if (from < to && runtime_of_image(sample->frames[from].image))
        from += lies_in(&sample->frames[from], gambit_image_of(sample->frames[from].image)->call);
    add_native(stack, from, to);
}

/* How many calls from C lie between the Scheme frames from `first` on. */
static size_t count_callbacks(const struct gambit *gambit, size_t first) {
    size_t count = 0;
    for (size_t i = first; i + 1 < gambit->frames.count; i++)
        count += returns_to_c(gambit, &gambit->frames.items[i]);
    return count;
}

static void add_callers(struct gambit *gambit, struct runtime_stack *stack, size_t first) {
    /* Calls from C that a continuation has left, or that are another green thread's, stay on the C
     * stack. Then it is not known which C frames are between the Scheme ones. */
    bool is_matched = count_callbacks(gambit, first) + 1 == gambit->calls.count;
    size_t call = 0;
    for (size_t i = first; i < gambit->frames.count; i++) {
        struct gambit_frame *frame = &gambit->frames.items[i];
        if (frame->label->procedure->is_interpreter) add_place(stack, frame->place);
        else if (!returns_to_c(gambit, frame))
            add_place(stack, gambit_label_place(gambit, frame->label));
        else if (i + 1 == gambit->frames.count) break;
        else if (is_matched) add_c_callers(gambit, stack, call++);
        else {
            stack->end = RUNTIME_BROKEN;
            break;
        }
    }
    if (stack->end == RUNTIME_WHOLE) add_c_callers(gambit, stack, gambit->calls.count - 1);
}

static void resolve_sample(struct runtime_reader *reader, struct runtime_sample *sample,
                           struct runtime_stack *stack) {
    struct gambit *gambit = gambit_of(reader, sample);
    stack->end = gambit->end;
    if (gambit->has_interpreted) stack->note = INTERPRETED_NOTE;
    if (gambit->is_collecting) add_place(stack, &gambit->collector);
    else add_native(stack, 0, gambit->inner_count);
    size_t inner_count = stack->frames.count;
    add_callers(gambit, stack, add_leaf(gambit, stack));
    if (stack->frames.count == inner_count && !gambit->is_collecting)
        add_native(stack, inner_count, inner_count + 1);
    if (gambit->is_collecting) drop_collector_entry(stack);
}

static void close_reader(struct runtime_reader *reader) {
    struct gambit *gambit = gambit_of(reader, NULL);
    VECTOR_FOR_EACH (host, &gambit->hosts) {
        machine_free(&(*host)->at_labels);
        gambit_flood_free((*host)->flood);
    }
    VECTOR_FREE(&gambit->hosts);
    VECTOR_FREE(&gambit->labels);
    VECTOR_FREE(&gambit->globals);
    VECTOR_FREE(&gambit->places);
    VECTOR_FREE(&gambit->calls);
    VECTOR_FREE(&gambit->frames);
    id_map_free(&gambit->label_by_value);
    id_map_free(&gambit->global_by_value);
    string_table_free(&gambit->place_keys);
    machine_free(&gambit->machine);
    arena_free(&gambit->arena);
    free(gambit);
}

static struct runtime_reader *open_reader(void) {
    struct gambit *gambit = memory_allocate(1, sizeof *gambit);
    gambit->reader = (struct runtime_reader){read_sample, resolve_sample, close_reader};
    gambit->collector = (struct runtime_place){place_named(PLACE_COLLECTOR),
                                               .module = PLACE_COLLECTOR, .tag = ID_NONE};
    return &gambit->reader;
}

static const char *const marks[] = {GAMBIT_MARKS, NULL};

const struct runtime gambit_runtime = {"Gambit Scheme", marks, open_reader};

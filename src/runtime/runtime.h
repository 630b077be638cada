/* Languages that keep call stacks of their own. A runtime is given a thread's native frames and a
 * way to read its memory, and gives back the stack in the language's terms. It makes no system
 * call on the process, and reads no debug information.
 *
 * Another language is one more `struct runtime`, listed in runtime.c. */
#pragma once

#include "base/id_map.h"
#include "base/place.h"
#include "image/image.h"
#include "runtime/remote.h"

/* An image, with what runtimes have learnt about it. The owner sets the first two members. */
struct runtime_image {
    const struct image *file; /* NULL for code that has none. */
    void *owner;
    bool examined;
    const struct runtime *runtime; /* The one that the image holds or links to, or NULL. */
    void *cache;                   /* Holds for every process. */
    void (*free_cache)(void *cache);
};

struct runtime_native_frame {
    struct runtime_image *image;
    uint64_t address, function_address; /* At link time, as in struct store_location. */
    uint64_t bias;
    bool is_call; /* `address` is the last byte of a call. */
};

struct runtime_sample {
    struct remote *memory;
    /* The thread has not run since the sample. Otherwise only what never changes may be read. */
    bool is_still;
    const struct runtime_native_frame *frames; /* Innermost first. */
    size_t frame_count, max_frames;
    /* What is known of the registers in a native frame, as they will be when it goes on. */
    bool (*registers_at)(struct runtime_sample *sample, size_t frame, struct registers *registers);
    /* The image whose code is at a run-time address, or NULL. */
    struct runtime_image *(*image_at)(struct runtime_sample *sample, uint64_t address,
                                      uint64_t *bias);
};

/* A place in one of the language's procedures. */
struct runtime_place {
    struct place text;
    struct runtime_image *image; /* Of compiled code, or NULL. */
    uint64_t address, function_address;
    const char *module; /* What stands for the image if there is none, such as "[interpreted]". */
    uint32_t tag;       /* For the caller. Starts as ID_NONE. */
};

struct runtime_frame {
    struct runtime_place *place; /* NULL for a native frame. Lasts as long as the reader. */
    size_t native;
};

enum runtime_end {
    RUNTIME_NATIVE, /* The language has no part in this stack, or cannot be read. */
    RUNTIME_WHOLE,  /* As far as the native frames go. */
    RUNTIME_BROKEN, /* The callers of the last frame did not check out. */
    RUNTIME_MOVED,  /* They could not be read, because the thread had run on. */
    RUNTIME_DEPTH_LIMIT,
};

struct runtime_stack {
    VECTOR(struct runtime_frame) frames; /* Innermost first. */
    enum runtime_end end;
    const char *note; /* Unless NULL, a sentence that the user should see once. */
};

/* Reads one process, for as long as its mappings stay as they are. */
struct runtime_reader {
    /* Reads what it needs while the thread is held. False if the stack is to stay native. */
    bool (*read)(struct runtime_reader *reader, struct runtime_sample *sample,
                 struct runtime_stack *stack);
    /* After a read that gave true, when the thread may be running again: fills in the stack. */
    void (*resolve)(struct runtime_reader *reader, struct runtime_sample *sample,
                    struct runtime_stack *stack);
    void (*close)(struct runtime_reader *reader);
};

struct runtime {
    const char *name; /* For messages, as in "a Gambit Scheme program". */
    /* An image belongs to it if it has a symbol, or needs a library, whose name holds one of these.
     * The list ends in NULL. */
    const char *const *marks;
    struct runtime_reader *(*open)(void);
    bool is_unreadable; /* By this build, whose reader only leaves a note. */
};

/* Looks once, and remembers. */
const struct runtime *runtime_of_image(struct runtime_image *image);
/* The same for a program that is not yet mapped, but NULL if the runtime is unreadable. */
const struct runtime *runtime_of_program(const char *path);

void runtime_image_free(struct runtime_image *image);

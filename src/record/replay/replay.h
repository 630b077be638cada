/* Makes stacks from a recording that another tool took earlier, perhaps on another host. It follows
 * the mappings, and unwinds and names as the recorder does. But the processes are gone, so it reads
 * nothing of whatever has their ids now, and uses a file only if it is the one that was mapped. */
#pragma once

#include "image/image.h"
#include "record/stack_table.h"
#include "sampler/event.h"

#include <time.h>

/* What the recording says of where it was made. Zeroed, it is another host. */
struct replay_host {
    bool is_this_host;
    bool has_this_kernel;        /* By its release, for want of a build id. */
    struct timespec ended;       /* The recording was over by then. Zero if not known. */
    const char *const *binaries; /* More files to try. */
    size_t binary_count;
    const struct namer_options *naming; /* Its symbol paths are searched too. May be NULL. */
};

struct replay_map {
    uint64_t start, end, file_offset;
    const char *path;
    struct build_id build_id;
    uint64_t device, inode, generation; /* 0 if not known. */
    struct timespec made_by;            /* It was mapped by then. Zero if not known. */
};

/* Frames are innermost first. */
struct replay_stack {
    const uint64_t *kernel_frames, *user_frames;
    size_t kernel_frame_count, user_frame_count;
    struct event_stack *copy; /* To unwind in place of `user_frames`. Or NULL. */
    bool lacks_callers;       /* It has a copy that cannot be unwound. */
    uint64_t link;            /* ARM64's link register at the first user frame, or 0. */
};

struct replay;

/* `stacks` has a writer and no namer. */
struct replay *replay_new(struct stack_table *stacks, const struct replay_host *host);

void replay_fork(struct replay *replay, uint32_t pid, uint32_t parent_pid);
void replay_exec(struct replay *replay, uint32_t pid);
void replay_map(struct replay *replay, uint32_t pid, const struct replay_map *map);
/* The kernel itself has a path such as "[kernel.kallsyms]_text", and that symbol's address for its
 * offset. */
void replay_map_kernel(struct replay *replay, const struct replay_map *map);
/* Maps a file at its link-time addresses, and takes it. */
void replay_map_program(struct replay *replay, uint32_t pid, const char *path, struct image *file);

uint32_t replay_location(struct replay *replay, uint32_t pid, uint64_t address, bool is_return);
/* The location of a call of which it is only known that it returns within `size` bytes from
 * `start`, and goes to the function that holds `callee`. With no single such call, it has no line.
 */
uint32_t replay_call_near(struct replay *replay, uint32_t pid, uint64_t start, size_t size,
                          uint64_t callee);
uint32_t replay_stack(struct replay *replay, uint32_t pid, const struct replay_stack *stack);
/* Counts towards which functions are hot enough for their code to be stored. */
void replay_weigh(struct replay *replay, uint32_t stack, uint64_t weight);

/* Writes the names, sources and code, and notes on the files that were not to be had. */
void replay_finish(struct replay *replay);
/* Accepts NULL. */
void replay_free(struct replay *replay);

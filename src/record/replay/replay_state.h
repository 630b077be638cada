/* What the parts of a replay share. Only record/replay*.c include this. */
#pragma once

#include "record/replay/replay.h"
#include "record/stack_walker.h"

/* Why a file was used, or was not. */
enum replay_proof {
    REPLAY_BY_BUILD_ID,
    REPLAY_BY_INODE,
    REPLAY_MISSING,
    REPLAY_OTHER_BUILD,
    REPLAY_UNPROVEN,
    REPLAY_PROOF_COUNT
};

struct replay_file {
    struct recorded_image *image;
    enum replay_proof proof;
};

struct replay_process {
    struct address_space space;
    struct recorded_image *jit; /* NULL until it has anonymous code. */
    bool is_between_programs;
};

struct replay {
    struct replay_host host;
    struct symbol_folders *folders;
    struct stack_table *stacks;
    struct images images;
    struct stack_walker walker;
    struct string_table file_keys;
    VECTOR(struct replay_file) files;
    struct id_map process_by_pid;
    VECTOR(struct replay_process) processes;
    struct address_space kernel_space;
    struct recorded_image *kernel; /* If it is the running one, and so can be named. */
    uint64_t kernel_shift;         /* From the recording's addresses to today's. */
};

/* Nothing is later than a bound of zero. */
bool replay_is_later(struct timespec time, struct timespec bound);
/* `file` is NULL unless the proof is one of the first two. */
enum replay_proof replay_find_file(const struct replay *replay, const struct replay_map *map,
                                   struct image **file);
/* Whether the running kernel is the one that was mapped, and its addresses can be seen. */
bool replay_find_kernel(const struct replay_host *host, const struct replay_map *map,
                        uint64_t *shift);
/* Whether the running kernel has this module at this address. */
bool replay_has_module(const struct replay_map *map);

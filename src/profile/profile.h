/* A profile in memory: flat tables that refer to each other by id, and never change once loaded
 * (but see profile/follower.h).
 * Ids of runs, processes, threads, images, locations and stacks are those of the file. Every
 * location has at least one site, whether or not its names reached the file. Strings are raw. */
#pragma once

#include "base/string_table.h"
#include "profile/calls.h"
#include "profile/regions.h"
#include "profile/sample_room.h"
#include "profile/wait_targets.h"
#include "store/code.h"
#include "store/counters.h"
#include "store/reader.h"

/* From `start_ns` up to, but not including, `end_ns`. */
struct span {
    uint64_t start_ns, end_ns;
};

struct profile_run {
    struct store_run start;
    struct store_run_end end; /* Only if `ended`. */
    bool ended;
    bool is_system_wide;  /* Of a whole host or cgroup, not of one program. */
    uint64_t duration_ns; /* Up to its end, or else its last record. */
    VECTOR(struct store_sampling) switches;
    VECTOR(struct span) windows; /* When sampling was on: in order, apart, and none empty. */
};

/* All of the file's metrics that have one name and unit. */
struct profile_metric {
    const char *name, *unit;
};

/* A thread's events of one metric, in order. Each is a point at `start_ns`, and its `weight_ns` is
 * in the metric's unit. */
struct profile_series {
    uint32_t metric;
    VECTOR(struct store_sample) events;
    bool is_unsorted; /* Only while loading. */
};

struct profile_reading {
    struct span span; /* Never empty. */
    uint64_t value;
    uint32_t process;
};

/* All of the file's counters that are alike. */
struct profile_counter {
    const char *name, *unit;
    enum store_counter_kind kind;
    VECTOR(struct profile_reading) readings;
};

struct profile_process {
    uint32_t run, parent, pid;
    const char *name;
};

struct profile_thread {
    uint32_t process, tid;
    const char *name; /* Its process's, if it has none. */
    bool has_own_name;
    VECTOR(struct store_sample) samples;
    VECTOR(struct span) idle; /* In order, and all within blocked samples or pauses. */
    VECTOR(struct profile_series) series;
};

struct profile_image {
    struct store_image file;
    uint32_t module;
    bool has_naming; /* False in a file that ends too early to say. */
    enum store_naming naming;
};

/* All images of one path. Each marker has a module of its own, with no path. */
struct profile_module {
    const char *path, *name;
    uint32_t image; /* The latest, or ID_NONE. */
};

struct profile_file {
    const char *path;
    const char *text; /* NULL if the profile does not hold it. */
    size_t size;
};

struct profile_function {
    const char *name;   /* Never empty: `libz.so.1+0x3a40` for code without one. */
    const char *symbol; /* The name, if there is no symbol. */
    uint32_t name_id;   /* Equal for equal names. */
    uint32_t module;
    uint32_t file, line; /* Of the definition, or ID_NONE and 0. */
};

/* One line of one function: what a frame of a stack comes to. */
struct profile_site {
    uint32_t function;
    uint32_t file, line; /* ID_NONE and 0 if not known. A line always has a file. */
    /* Shared by all functions made from this line. Sites with no line get one for each function. */
    uint32_t line_id;
    bool is_own; /* See profile/origin.h. */
};

struct profile_location {
    struct store_location code;
    uint32_t first_frame, frame_count; /* In `frames`, outermost first. */
};

/* The machine code of a hot function. */
struct profile_code {
    uint32_t image;
    struct store_code stored;
};

struct profile {
    struct store_summary summary;
    uint64_t duration_ns; /* Of the longest run. */
    VECTOR(struct profile_run) runs;
    VECTOR(struct profile_process) processes;
    VECTOR(struct profile_thread) threads;
    VECTOR(struct profile_image) images;
    VECTOR(struct profile_module) modules;
    VECTOR(struct profile_file) files;
    VECTOR(struct profile_function) functions;
    VECTOR(struct profile_site) sites;
    uint32_t line_count;
    VECTOR(uint32_t) frames; /* Sites. */
    VECTOR(struct profile_location) locations;
    VECTOR(struct store_stack) stacks; /* A parent comes before its children. */
    struct wait_targets wait_targets;
    VECTOR(struct store_loss) losses;
    VECTOR(struct profile_metric) metrics;
    VECTOR(struct profile_counter) counters;
    VECTOR(struct store_mark) marks; /* By run, and then by time. */
    VECTOR(struct profile_code) code;
    struct profile_regions regions;
    struct profile_calls calls;
    VECTOR(const char *) notes;
    struct sample_room sample_room;
    struct string_table strings;
    struct arena arena;
};

/* Reads what can be read of a file that is cut or damaged: see `summary.ending`. */
MUST_CHECK struct error *profile_read(int descriptor, struct profile **profile);
/* The same for a path, or for standard input if that is "-". The error names the file. */
MUST_CHECK struct error *profile_load(const char *path, struct profile **profile);
/* Accepts NULL. */
void profile_free(struct profile *profile);

static inline void profile_cleanup(struct profile **profile) {
    profile_free(*profile);
}

static inline uint32_t profile_thread_run(const struct profile *profile, uint32_t thread) {
    return profile->processes.items[profile->threads.items[thread].process].run;
}

static inline uint64_t profile_sample_end_ns(const struct store_sample *sample) {
    return sample->start_ns + sample->weight_ns;
}

static inline const struct profile_location *profile_stack_leaf(const struct profile *profile,
                                                                uint32_t stack) {
    return &profile->locations.items[profile->stacks.items[stack].location];
}

/* The site of a location's frame, counted from the outermost. */
static inline uint32_t profile_location_site(const struct profile *profile,
                                             const struct profile_location *location,
                                             uint32_t frame) {
    return profile->frames.items[location->first_frame + frame];
}

static inline const struct profile_function *profile_site_function(const struct profile *profile,
                                                                   uint32_t site) {
    return &profile->functions.items[profile->sites.items[site].function];
}

static inline const struct profile_module *profile_site_module(const struct profile *profile,
                                                               uint32_t site) {
    return &profile->modules.items[profile_site_function(profile, site)->module];
}

/* NULL for ID_NONE. */
static inline const char *profile_file_path(const struct profile *profile, uint32_t file) {
    return file == ID_NONE ? NULL : profile->files.items[file].path;
}

/* A fuzz target: one parser, with whatever uses its result. `make fuzz` drives these with
 * libFuzzer, and unit/fuzz_replay_test.c with changes drawn from a fixed seed. docs/testing.md
 * lists them. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* Where a target puts the valid inputs that fuzzing starts from. */
struct fuzz_seeds {
    void (*add)(struct fuzz_seeds *seeds, const void *bytes, size_t size);
};

struct fuzz_target {
    const char *name;
    /* Aborts if a promise is broken. True if the parser took the input, as it must take each seed.
     */
    bool (*run)(const uint8_t *bytes, size_t size);
    void (*seed)(struct fuzz_seeds *seeds);
    bool has_varints;
};

extern const struct fuzz_target profile_target, symbolize_target, routes_target, unwind_target,
    elf_target;
extern const struct fuzz_target perf_data_target, gmon_target, pprof_target, xctrace_target,
    deep_copy_target, perf_script_target, folded_target, any_import_target;
extern const struct fuzz_target jit_target, names_target, settings_target, control_target;

/* NULL ends the list. */
extern const struct fuzz_target *const fuzz_targets[];

#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *what, const char *file, int line);

/* Runs a target with what it prints thrown away, and without the user's settings or the network. */
bool fuzz_run(const struct fuzz_target *target, const uint8_t *bytes, size_t size);

void fuzz_add_text(struct fuzz_seeds *seeds, const char *text);
void fuzz_add_file(struct fuzz_seeds *seeds, const char *path);

/* An input with several parts has separators between them. With sizes instead, nearly every
 * insertion would spoil all that follows. */
#define FUZZ_SEPARATOR "\xfe\xfd\xfc"
/* Takes bytes up to the next separator, which it steps over, or up to the end. */
struct cursor fuzz_take_part(struct cursor *input, const char *separator);
/* The rest of a part as a string, which the caller frees. */
char *fuzz_text(struct cursor part);

/* A file in memory, which also has a path. */
struct fuzz_file {
    int descriptor;
    char path[32];
};

struct fuzz_file fuzz_file_new(const void *bytes, size_t size);
void fuzz_file_close(struct fuzz_file *file);

/* profiles.c: small profiles that between them have every kind of record. */
enum { FUZZ_PROFILE_COUNT = 4 };
struct fuzz_file fuzz_profile_new(size_t which);

/* plain_blocks.c: a profile from blocks in plain form, or as it is if it has the magic. */
struct fuzz_file fuzz_profile_pack(struct cursor input);
/* Appends the plain form of a sound profile. */
void fuzz_profile_unpack(const char *path, struct buffer *plain);

/* routes_target.c: answers ROUTE?QUERY, and checks the answer's form. False if it is refused. */
struct viewer;
bool fuzz_ask(struct viewer *viewer, struct cursor line);

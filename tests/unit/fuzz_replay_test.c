/* Runs each fuzz target on its seeds, on changes to them that are drawn from a fixed seed, and on
 * the inputs in fixtures/fuzz/ that once broke it. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "base/random.h"
#include "fuzz/target.h"
#include "support/unit.h"

#include <glob.h>

/* A target's first seed gets this many, its second half as many, and so on. */
enum { CHANGED_COPIES = 48 };

struct replay {
    struct fuzz_seeds seeds;
    const struct fuzz_target *target;
    struct random random;
    size_t count;
};

/* In a block of its own size, so that reading past the end is caught. */
static bool try_changed(struct replay *replay, const void *original, size_t size, size_t changes) {
    static const uint8_t telling[] = {0, 1, 0x7f, 0x80, 0xff, '\n', '\t', ' ', ';', ',', '9', '('};
    AUTO_FREE uint8_t *bytes = memcpy(memory_allocate(size, 1), original, size);
    while (changes--) {
        size_t place = random_next(&replay->random) % size, choice = random_next(&replay->random);
        bytes[place] = choice % 2 ? telling[choice / 2 % sizeof telling] : (uint8_t)(choice / 2);
    }
    return fuzz_run(replay->target, bytes, size);
}

static void try_seed(struct fuzz_seeds *seeds, const void *bytes, size_t size) {
    struct replay *replay = CONTAINER_OF(seeds, struct replay, seeds);
    if (!try_changed(replay, bytes, size, 0)) fail_msg("seed %zu is refused", replay->count);
    for (size_t copy = CHANGED_COPIES / ++replay->count; copy; copy--) {
        size_t changes = copy % 4;
        try_changed(replay, bytes, changes ? size : random_between(&replay->random, 0, size),
                    changes);
    }
}

static void try_finding(struct fuzz_seeds *seeds, const void *bytes, size_t size) {
    try_changed(CONTAINER_OF(seeds, struct replay, seeds), bytes, size, 0);
}

static void replay_target(void **state) {
    struct replay replay = {{try_seed}, *state, {1}};
    replay.target->seed(&replay.seeds);
    assert_true(replay.count);
    replay.seeds.add = try_finding;
    AUTO_FREE char *pattern = memory_format(FIXTURES "/fuzz/%s/*", replay.target->name);
    CLEANUP(globfree) glob_t paths = {0};
    glob(pattern, 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) fuzz_add_file(&replay.seeds, paths.gl_pathv[i]);
}

int main(void) {
    size_t count = 0;
    while (fuzz_targets[count]) count++;
    AUTO_FREE struct CMUnitTest *tests = memory_allocate(count, sizeof *tests);
    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){fuzz_targets[i]->name, replay_target,
                                       .initial_state = (void *)fuzz_targets[i]};
    return _cmocka_run_group_tests("fuzz targets", tests, count, NULL, NULL);
}

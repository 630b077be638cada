/* libFuzzer's entry points, for the target that DWELL_FUZZER names. Without that, the program lists
 * the targets. With DWELL_FUZZER_SEEDS=DIR, it first writes the target's seeds there. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "fuzz/target.h"

#include <fcntl.h>

int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct fuzz_target *chosen;

struct seed_folder {
    struct fuzz_seeds seeds;
    const char *path;
    unsigned count;
};

static void write_seed(struct fuzz_seeds *seeds, const void *bytes, size_t size) {
    struct seed_folder *folder = CONTAINER_OF(seeds, struct seed_folder, seeds);
    AUTO_FREE char *path = memory_format("%s/seed-%u", folder->path, folder->count++);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    FUZZ_REQUIRE(!file_write_all(file, bytes, size));
}

int LLVMFuzzerInitialize(__attribute__((unused)) int *count,
                         __attribute__((unused)) char ***words) {
    const char *name = getenv("DWELL_FUZZER");
    for (const struct fuzz_target *const *target = fuzz_targets; *target; target++) {
        if (!name) puts((*target)->name);
        else if (!strcmp(name, (*target)->name)) chosen = *target;
    }
    if (name && !chosen) fprintf(stderr, "There is no target '%s'.\n", name);
    if (!chosen) exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
    struct seed_folder folder = {{write_seed}, getenv("DWELL_FUZZER_SEEDS")};
    if (folder.path) chosen->seed(&folder.seeds);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_run(chosen, bytes, size);
    return 0;
}

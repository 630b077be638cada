/* libFuzzer's entry points, for the target that DWELL_FUZZER names. Without that, the program lists
 * the targets. With DWELL_FUZZER_SEEDS=DIR, it first writes the target's seeds there. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "fuzz/target.h"

#include <fcntl.h>

int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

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

/* Puts a varint near a power of two in place of one byte, which keeps a list of them well formed.
 */
static size_t widen_number(uint8_t *bytes, size_t size, struct random *random) {
    static const uint8_t powers[] = {7, 16, 31, 32, 33, 53, 61, 62, 63, 63, 64, 64};
    unsigned power = powers[random_next(random) % sizeof powers];
    uint64_t number = (power < 64 ? UINT64_C(1) << power : 0) - random_next(random) % 3;
    CLEANUP(buffer_free) struct buffer varint = {0};
    buffer_put_varint(&varint, number);
    size_t place = random_next(random) % size;
    memmove(bytes + place + varint.size, bytes + place + 1, size - place - 1);
    memcpy(bytes + place, varint.data, varint.size);
    return size + varint.size - 1;
}

/* Most of libFuzzer's own changes move bytes about, which a strict binary format only refuses. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    enum { VARINT_BYTES = 10 };
    struct random random = {seed};
    if (!chosen->has_varints || !size || size + VARINT_BYTES > room ||
        random_next(&random) % 3 == 0)
        return LLVMFuzzerMutate(bytes, size, room);
    if (random_next(&random) % 4 == 0) bytes[0] = (uint8_t)random_next(&random);
    if (random_next(&random) % 2) return widen_number(bytes, size, &random);
    bytes[random_next(&random) % size] = random_next(&random) % 8;
    return size;
}

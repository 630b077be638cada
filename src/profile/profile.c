#include "profile/profile.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "profile/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct error *profile_read(int descriptor, struct profile **profile) {
    CLEANUP(profile_cleanup) struct profile *loaded = memory_allocate(1, sizeof *loaded);
    CLEANUP(loader_close) struct loader loader;
    loader_open(&loader, loaded, descriptor);
    TRY(loader_read(&loader));
    *profile = TAKE(loaded);
    return NULL;
}

struct error *profile_load(const char *path, struct profile **profile) {
    if (!strcmp(path, "-"))
        return error_wrap(profile_read(STDIN_FILENO, profile), "cannot read standard input");
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return error_from_errno(errno, "cannot open %s", path);
    return error_wrap(profile_read(descriptor, profile), "cannot read %s", path);
}

void profile_free(struct profile *profile) {
    if (!profile) return;
    VECTOR_FOR_EACH (thread, &profile->threads) {
        sample_room_release(&profile->sample_room, thread);
        VECTOR_FREE(&thread->idle);
        VECTOR_FOR_EACH (series, &thread->series) VECTOR_FREE(&series->events);
        VECTOR_FREE(&thread->series);
    }
    VECTOR_FOR_EACH (run, &profile->runs) {
        VECTOR_FREE(&run->switches);
        VECTOR_FREE(&run->windows);
    }
    VECTOR_FOR_EACH (code, &profile->code) store_code_free(&code->stored);
    profile_calls_free(&profile->calls);
    VECTOR_FREE(&profile->code);
    VECTOR_FOR_EACH (counter, &profile->counters) VECTOR_FREE(&counter->readings);
    VECTOR_FREE(&profile->counters);
    VECTOR_FREE(&profile->metrics);
    VECTOR_FREE(&profile->marks);
    VECTOR_FREE(&profile->runs);
    VECTOR_FREE(&profile->processes);
    VECTOR_FREE(&profile->threads);
    VECTOR_FREE(&profile->images);
    VECTOR_FREE(&profile->modules);
    VECTOR_FREE(&profile->files);
    VECTOR_FREE(&profile->functions);
    VECTOR_FREE(&profile->sites);
    VECTOR_FREE(&profile->frames);
    VECTOR_FREE(&profile->locations);
    VECTOR_FREE(&profile->stacks);
    wait_targets_free(&profile->wait_targets);
    VECTOR_FREE(&profile->losses);
    VECTOR_FREE(&profile->notes);
    profile_regions_free(&profile->regions);
    sample_room_free(&profile->sample_room);
    string_table_free(&profile->strings);
    arena_free(&profile->arena);
    free(profile);
}

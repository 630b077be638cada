#include "support/specimen.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "support/unit.h"

#include <sys/mman.h>

struct specimen specimen_of_size(uint64_t seed, size_t sample_count) {
    struct specimen specimen = {seed, {~seed}, memfd_create("specimen", MFD_CLOEXEC)};
    specimen.invented = invented_write(seed, sample_count, specimen.descriptor);
    assert_succeeds(profile_read(specimen.descriptor, &specimen.profile));
    return specimen;
}

struct specimen specimen_new(uint64_t seed) {
    static const size_t sizes[] = {5, 60, 400, 5000};
    return specimen_of_size(seed, sizes[seed % ARRAY_LENGTH(sizes)]);
}

void specimen_free(struct specimen *specimen) {
    profile_free(specimen->profile);
    invented_free(&specimen->invented);
    close(specimen->descriptor);
}

uint64_t specimen_seed_count(uint64_t usual) {
    const char *wanted = getenv("DWELL_SEEDS");
    return wanted ? strtoull(wanted, NULL, 10) : usual;
}

static uint32_t below(struct specimen *specimen, uint64_t limit) {
    return (uint32_t)random_between(&specimen->random, 0, limit);
}

uint64_t specimen_any_time(struct specimen *specimen) {
    const struct invented *invented = &specimen->invented;
    const struct invented_thread *thread =
        &invented->threads.items[below(specimen, invented->threads.count)];
    if (!thread->samples.count || below(specimen, 2))
        return random_between(&specimen->random, 0, invented->duration_ns);
    uint64_t edge_ns = thread->samples.items[below(specimen, thread->samples.count)].start_ns;
    return MAX(edge_ns, 1) - 1 + below(specimen, 3);
}

static uint32_t sometimes(struct specimen *specimen, size_t count) {
    return count && !below(specimen, 5) ? below(specimen, count) : ID_NONE;
}

static struct patterns one_of(const char *const *names, uint32_t which) {
    return which == ID_NONE ? (struct patterns){0} : (struct patterns){&names[which], 1};
}

void specimen_ask(struct specimen *specimen, struct question *question) {
    const struct invented *invented = &specimen->invented;
    question->thread = sometimes(specimen, invented->threads.count);
    question->focus = sometimes(specimen, INVENTED_FUNCTIONS);
    question->ignore = sometimes(specimen, INVENTED_FUNCTIONS);
    question->region_name = sometimes(specimen, invented->regions.count);
    question->metric = sometimes(specimen, INVENTED_METRICS);
    question->selector = (struct selector){
        .focus = one_of(invented_functions, question->focus),
        .ignore = one_of(invented_functions, question->ignore),
        .regions = one_of(invented_region_names, question->region_name),
        .state = below(specimen, 2) ? below(specimen, SELECTION_BLOCKED + 1) : SELECTION_ACTIVE,
        .metric = question->metric == ID_NONE ? NULL : invented_metrics[question->metric],
    };
    if (question->thread == ID_NONE) return;
    snprintf(question->tid, sizeof question->tid, "%u",
             invented->threads.items[question->thread].tid);
    question->thread_pattern = question->tid;
    question->selector.threads = one_of(&question->thread_pattern, 0);
}

void answer_open(struct answer *answer, const struct profile *profile, struct selector selector,
                 struct span range) {
    selector.from = (struct moment){MOMENT_TIME, (double)range.start_ns};
    selector.to = (struct moment){MOMENT_TIME, (double)range.end_ns};
    answer->selection = selection_new(profile, &selector);
    answer->weights = weights_new(&answer->selection);
}

void answer_close(struct answer *answer) {
    weights_free(&answer->weights);
    selection_free(&answer->selection);
}

void specimen_compare(const struct specimen *specimen, uint64_t got, uint64_t expected,
                      const char *what, const char *file, int line) {
    if (got != expected)
        fail_msg("%s:%d: with seed %ju, %s is %ju and not %ju", file, line,
                 (uintmax_t)specimen->seed, what, (uintmax_t)got, (uintmax_t)expected);
}

/* What the property tests share: an invented profile that is loaded, and random questions to it.
 * DWELL_SEEDS=N has each test try N seeds, in place of its own few. */
#pragma once

#include "query/table.h"
#include "support/invented.h"

struct specimen {
    uint64_t seed;
    struct random random; /* For the questions. */
    int descriptor;
    struct invented invented;
    struct profile *profile;
};

/* Sizes go round with the seed, so that the first few have both short and long threads. */
struct specimen specimen_new(uint64_t seed);
struct specimen specimen_of_size(uint64_t seed, size_t sample_count);
void specimen_free(struct specimen *specimen);
uint64_t specimen_seed_count(uint64_t usual);

/* Half of the time it is on the edge of a sample, or a nanosecond off. */
uint64_t specimen_any_time(struct specimen *specimen);

struct question {
    struct selector selector;
    /* The same by number. Each is ID_NONE if it is not asked for. */
    uint32_t thread, focus, ignore, region_name, metric;
    char tid[16];
    const char *thread_pattern;
};

/* It has no range. The question points into itself. */
void specimen_ask(struct specimen *specimen, struct question *question);

/* It must not move. */
struct answer {
    struct selection selection;
    struct weights weights;
};

void answer_open(struct answer *answer, const struct profile *profile, struct selector selector,
                 struct span range);
void answer_close(struct answer *answer);

/* Fails the test, naming the seed. */
#define assert_same(specimen, got, expected)                                                       \
    specimen_compare(specimen, got, expected, #got, __FILE__, __LINE__)
void specimen_compare(const struct specimen *specimen, uint64_t got, uint64_t expected,
                      const char *what, const char *file, int line);

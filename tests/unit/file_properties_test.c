/* Random profiles come back as they were written, however they are read or merged. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/merge.h"
#include "profile/follower.h"
#include "query/regions.h"
#include "support/specimen.h"
#include "support/unit.h"

#include <string.h>
#include <sys/mman.h>

enum { SEEDS = 12, INPUTS = 3 };

static void check_samples(const struct specimen *specimen, const struct profile *profile,
                          uint32_t id) {
    const struct invented_thread *written = &specimen->invented.threads.items[id];
    const struct profile_thread *read = &profile->threads.items[id];
    assert_same(specimen, read->tid, written->tid);
    assert_same(specimen, read->process, written->process);
    assert_same(specimen, profile_thread_run(profile, id), written->run);
    assert_same(specimen, read->samples.count, written->samples.count);
    for (size_t i = 0; i < read->samples.count; i++) {
        struct store_sample got = read->samples.items[i], expected = written->samples.items[i];
        assert_same(specimen, got.start_ns, expected.start_ns);
        assert_same(specimen, got.weight_ns, expected.weight_ns);
        assert_same(specimen, got.stack, expected.stack);
        assert_same(specimen, got.state, expected.state);
        assert_same(specimen, got.wait, expected.wait);
        assert_same(specimen, got.flags, expected.flags);
    }
    size_t events = 0;
    VECTOR_FOR_EACH (series, &read->series) {
        assert_same(specimen, series->events.count, written->events[series->metric].count);
        for (size_t i = 0; i < series->events.count; i++, events++) {
            struct store_event expected = written->events[series->metric].items[i];
            assert_same(specimen, series->events.items[i].start_ns, expected.time_ns);
            assert_same(specimen, series->events.items[i].weight_ns, expected.weight);
            assert_same(specimen, series->events.items[i].stack, expected.stack);
        }
    }
    assert_same(specimen, events, written->events[0].count + written->events[1].count);
}

static void check_stacks(const struct specimen *specimen, const struct profile *profile) {
    const struct invented *invented = &specimen->invented;
    assert_same(specimen, profile->stacks.count, invented->stacks.count);
    AUTO_FREE uint32_t *regions = regions_of_stacks(profile);
    for (uint32_t id = 0; id < invented->stacks.count; id++) {
        const struct invented_stack *stack = &invented->stacks.items[id];
        const struct invented_location *written = &invented->locations.items[stack->location];
        const struct profile_location *read = profile_stack_leaf(profile, id);
        assert_same(specimen, profile->stacks.items[id].parent, stack->parent);
        assert_same(specimen, regions[id], stack->region);
        assert_same(specimen, read->frame_count, written->frame_count);
        for (uint32_t i = 0; i < read->frame_count; i++) {
            struct label label =
                grouping_label(profile, GROUP_LINE, profile_location_site(profile, read, i));
            assert_string_equal(label.name, invented_functions[written->frames[i].function]);
            assert_string_equal(label.file, invented_files[written->frames[i].file]);
            assert_same(specimen, label.line, written->frames[i].line);
        }
    }
}

static void check_equals_what_was_written(const struct specimen *specimen,
                                          const struct profile *profile) {
    const struct invented *invented = &specimen->invented;
    assert_same(specimen, profile->summary.ending, STORE_ENDING_FINISHED);
    assert_same(specimen, profile->runs.count, invented->run_count);
    assert_same(specimen, profile->duration_ns, invented->duration_ns);
    assert_same(specimen, profile->marks.count, invented->marks);
    assert_same(specimen, profile->regions.visits.count, invented->visits);
    assert_same(specimen, profile->threads.count, invented->threads.count);
    for (uint32_t id = 0; id < invented->threads.count; id++) check_samples(specimen, profile, id);
    check_stacks(specimen, profile);
    assert_same(specimen, profile->calls.counts.count, invented->calls.count);
    if (invented->calls.count)
        assert_memory_equal(profile->calls.counts.items, invented->calls.items,
                            invented->calls.count * sizeof *invented->calls.items);
    const struct profile_counter *counter = profile->counters.items;
    assert_same(specimen, counter->readings.count, invented->readings.count);
    for (size_t i = 0; i < counter->readings.count; i++) {
        const struct store_reading *expected = &invented->readings.items[i];
        assert_same(specimen, counter->readings.items[i].span.end_ns, expected->end_ns);
        assert_same(specimen, counter->readings.items[i].value, expected->values[0].value);
    }
}

TEST(what_is_written_is_what_loads) {
    for (uint64_t seed = 0; seed < specimen_seed_count(SEEDS); seed++) {
        CLEANUP(specimen_free) struct specimen specimen = specimen_new(seed);
        check_equals_what_was_written(&specimen, specimen.profile);
    }
}

static struct buffer contents_of(int descriptor) {
    struct buffer contents = {0};
    lseek(descriptor, 0, SEEK_SET);
    assert_int_equal(file_read_descriptor(descriptor, SIZE_MAX, &contents), 0);
    return contents;
}

static void check_following(struct specimen *specimen) {
    CLEANUP(buffer_free) struct buffer whole = contents_of(specimen->descriptor);
    AUTO_CLOSE int growing = memfd_create("growing", 0);
    struct profile_follower *follower = profile_follower_new(growing);
    for (size_t size = 0; size < whole.size;) {
        size_t more = random_between(&specimen->random, size ? 1 : 16, 17 + whole.size / 4);
        more = MIN(more, whole.size - size);
        assert_int_equal(pwrite(growing, whole.data + size, more, (off_t)size), more);
        size += more;
        assert_succeeds(profile_follower_update(follower));
    }
    const struct profile *followed = profile_follower_profile(follower);
    check_equals_what_was_written(specimen, followed);
    for (size_t i = 0; i < followed->threads.count; i++) {
        const struct profile_thread *expected = &specimen->profile->threads.items[i];
        assert_same(specimen, followed->threads.items[i].idle.count, expected->idle.count);
        if (expected->idle.count)
            assert_memory_equal(followed->threads.items[i].idle.items, expected->idle.items,
                                expected->idle.count * sizeof(struct span));
    }
    profile_follower_free(follower);
}

TEST(following_a_file_as_it_grows_ends_in_the_same_profile) {
    for (uint64_t seed = 0; seed < specimen_seed_count(SEEDS); seed++) {
        CLEANUP(specimen_free) struct specimen specimen = specimen_new(seed);
        check_following(&specimen);
    }
}

static void refuse_warning(const char *text) {
    fail_msg("%s", text);
}

static int merged(const int *descriptors, size_t count) {
    char paths[INPUTS][32];
    struct merge *merge = merge_new(refuse_warning);
    for (size_t i = 0; i < count; i++) {
        snprintf(paths[i], sizeof paths[i], "/proc/self/fd/%d", descriptors[i]);
        assert_succeeds(merge_add(merge, paths[i], &(struct import_options){0}));
    }
    int result = memfd_create("merged", 0);
    assert_succeeds(merge_write(merge, result));
    merge_free(merge);
    return result;
}

/* Totals by what a row is called, since ids differ between files. */
struct ledger {
    struct string_table names;
    VECTOR(uint64_t) totals;
};

static void enter(struct ledger *ledger, const char *name, int sign, uint64_t amount) {
    uint32_t id = string_table_intern(&ledger->names, name);
    if (id == ledger->totals.count) VECTOR_PUSH(&ledger->totals, 0);
    ledger->totals.items[id] += sign > 0 ? amount : -amount;
}

static void enter_rows(struct ledger *ledger, const struct weights *weights, enum grouping by,
                       const char *heading, int sign) {
    CLEANUP(table_free) struct table table = table_new(weights, by, TABLE_BY_TOTAL);
    VECTOR_FOR_EACH (row, &table.rows) {
        struct label label = table_label(&table, row);
        /* A line is named after its heaviest function, which a merge may change. */
        AUTO_FREE char *name =
            by == GROUP_LINE ? memory_format("%s %s:%u", heading, label.file, label.line)
                             : memory_format("%s %s %s", heading, grouping_name(by), label.name);
        enter(ledger, name, sign, row->tally.total_ns);
    }
}

static void enter_profile(struct ledger *ledger, int descriptor, int sign) {
    static const enum grouping groupings[] = {GROUP_LINE, GROUP_FUNCTION, GROUP_MODULE,
                                              GROUP_WAIT, GROUP_REGION,   GROUP_THREAD};
    CLEANUP(profile_cleanup) struct profile *profile = NULL;
    lseek(descriptor, 0, SEEK_SET);
    assert_succeeds(profile_read(descriptor, &profile));
    const struct selector selectors[] = {
        {.state = SELECTION_ACTIVE}, {.state = SELECTION_ALL}, {.metric = invented_metrics[0]}};
    const char *const headings[] = {"active", "all", "events"};
    for (size_t i = 0; i < ARRAY_LENGTH(selectors); i++) {
        CLEANUP(answer_close) struct answer answer;
        /* From 0, some inputs' regions would have measured times and others' sampled ones. */
        answer_open(&answer, profile, selectors[i], (struct span){1, profile->duration_ns});
        for (size_t j = 0; j < ARRAY_LENGTH(groupings); j++)
            enter_rows(ledger, &answer.weights, groupings[j], headings[i], sign);
        enter(ledger, "samples", sign, answer.weights.whole.samples);
    }
    enter(ledger, "marks", sign, profile->marks.count);
    enter(ledger, "visits", sign, profile->regions.visits.count);
    enter(ledger, "readings", sign, profile->counters.items->readings.count);
    VECTOR_FOR_EACH (loss, &profile->losses) enter(ledger, "lost", sign, loss->samples);
    VECTOR_FOR_EACH (calls, &profile->calls.counts) enter(ledger, "calls", sign, calls->calls);
}

static void check_is_the_sum(uint64_t seed, int result, const int *inputs) {
    struct ledger ledger = {0};
    enter_profile(&ledger, result, -1);
    for (size_t i = 0; i < INPUTS; i++) enter_profile(&ledger, inputs[i], 1);
    for (uint32_t i = 0; i < ledger.totals.count; i++)
        if (ledger.totals.items[i])
            fail_msg("with seed %ju, the merge lacks %jd of %s", (uintmax_t)seed,
                     (intmax_t)ledger.totals.items[i], string_table_get(&ledger.names, i));
    string_table_free(&ledger.names);
    VECTOR_FREE(&ledger.totals);
}

static void check_merging(uint64_t seed) {
    int inputs[INPUTS];
    for (size_t i = 0; i < INPUTS; i++) {
        inputs[i] = memfd_create("input", 0);
        struct invented invented = invented_write(INPUTS * seed + i, 20 + 100 * i, inputs[i]);
        invented_free(&invented);
    }
    AUTO_CLOSE int first = merged(inputs, INPUTS);
    CLEANUP(buffer_free) struct buffer expected = contents_of(first);
    check_is_the_sum(seed, first, inputs);
    static const int orders[][INPUTS] = {{0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    const int *order = orders[seed % ARRAY_LENGTH(orders)];
    int shuffled[] = {inputs[order[0]], inputs[order[1]], inputs[order[2]]};
    AUTO_CLOSE int second = merged(shuffled, INPUTS);
    CLEANUP(buffer_free) struct buffer got = contents_of(second);
    assert_int_equal(got.size, expected.size);
    assert_memory_equal(got.data, expected.data, got.size);
    AUTO_CLOSE int pair = merged(shuffled, 2);
    AUTO_CLOSE int in_two_steps = merged((int[]){shuffled[2], pair}, 2);
    check_is_the_sum(seed, in_two_steps, inputs);
    for (size_t i = 0; i < INPUTS; i++) close(inputs[i]);
}

TEST(a_merge_is_the_sum_of_its_inputs_in_any_order_or_grouping) {
    for (uint64_t seed = 0; seed < specimen_seed_count(5); seed++) check_merging(seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_what_loads),
        cmocka_unit_test(following_a_file_as_it_grows_ends_in_the_same_profile),
        cmocka_unit_test(a_merge_is_the_sum_of_its_inputs_in_any_order_or_grouping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

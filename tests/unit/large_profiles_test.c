/* The shortcuts for large profiles give what the plain ways give. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/ranking.h"
#include "profile/follower.h"
#include "query/lanes.h"
#include "query/weights_index.h"
#include "support/specimen.h"
#include "support/unit.h"

#include <math.h>
#include <sys/mman.h>

enum { SEEDS = 16, RANGES = 12, LARGE_SAMPLES = 700000 };

static void check_tally(const struct specimen *specimen, const struct tally *got,
                        const struct tally *expected, double all_squares) {
    assert_same(specimen, !got, !expected);
    if (!got || !expected) return;
    assert_same(specimen, got->total_ns, expected->total_ns);
    assert_same(specimen, got->samples, expected->samples);
    assert_same(specimen, got->estimated_ns, expected->estimated_ns);
    assert_memory_equal(got->activity_ns, expected->activity_ns, sizeof got->activity_ns);
    assert_true(fabs(got->squares - expected->squares) <= 1e-12 * all_squares);
}

static void check_weights(const struct specimen *specimen, const struct weights *got,
                          const struct weights *expected, double squares) {
    assert_same(specimen, got->idle_ns, expected->idle_ns);
    assert_same(specimen, got->inferred, expected->inferred);
    assert_same(specimen, got->placed_ns, expected->placed_ns);
    assert_same(specimen, got->lost, expected->lost);
    assert_same(specimen, got->thread_count, expected->thread_count);
    check_tally(specimen, &got->whole, &expected->whole, squares);
    for (uint32_t i = 0; i < got->stack_count; i++)
        check_tally(specimen, weights_of_stack(got, i), weights_of_stack(expected, i), squares);
    for (size_t i = 0; i < got->known_threads; i++)
        check_tally(specimen, &got->thread_tallies[i], &expected->thread_tallies[i], squares);
    for (size_t i = 0; i < got->activity_count; i++)
        check_tally(specimen, &got->activities[i], &expected->activities[i], squares);
    CLEANUP(table_free) struct table lines = table_new(got, GROUP_LINE, TABLE_BY_TOTAL);
    CLEANUP(table_free) struct table plain = table_new(expected, GROUP_LINE, TABLE_BY_TOTAL);
    assert_same(specimen, lines.rows.count, plain.rows.count);
    for (size_t i = 0; i < lines.rows.count; i++) {
        assert_same(specimen, lines.rows.items[i].subject, plain.rows.items[i].subject);
        assert_same(specimen, lines.rows.items[i].self_ns, plain.rows.items[i].self_ns);
    }
}

TEST(an_index_gives_the_weights_of_any_range) {
    for (uint64_t seed = 0; seed < specimen_seed_count(SEEDS); seed++) {
        CLEANUP(specimen_free) struct specimen specimen = specimen_new(seed);
        struct weights_index *index = weights_index_new(specimen.profile);
        struct span range = {0, specimen.profile->duration_ns};
        double squares = 0;
        for (int i = 0; i < RANGES; i++) {
            CLEANUP(answer_close) struct answer plain;
            answer_open(&plain, specimen.profile, (struct selector){.hides_system = i % 2}, range);
            if (!i) squares = plain.weights.whole.squares;
            assert_same(&specimen, weights_index_serves(&plain.selection),
                        range.start_ns < range.end_ns);
            if (range.start_ns < range.end_ns) {
                CLEANUP(weights_free)
                struct weights indexed = weights_index_weigh(index, &plain.selection);
                check_weights(&specimen, &indexed, &plain.weights, squares);
            }
            uint64_t one_ns = specimen_any_time(&specimen), other_ns = specimen_any_time(&specimen);
            range = (struct span){MIN(one_ns, other_ns), MAX(one_ns, other_ns)};
        }
        weights_index_free(index);
    }
}

TEST(an_index_serves_no_selection_of_threads_stacks_states_or_metrics) {
    CLEANUP(specimen_free) struct specimen specimen = specimen_new(1);
    const struct patterns nothing = {(const char *[]){"nothing"}, 1};
    const struct selector selectors[] = {{.threads = nothing},
                                         {.ignore = nothing},
                                         {.state = SELECTION_ALL},
                                         {.metric = invented_metrics[0]}};
    for (size_t i = 0; i < ARRAY_LENGTH(selectors); i++) {
        CLEANUP(selection_free)
        struct selection selection = selection_new(specimen.profile, &selectors[i]);
        assert_false(weights_index_serves(&selection));
    }
}

static void check_lane_of_all(const struct specimen *specimen) {
    enum { STEPS = 7 };
    CLEANUP(selection_free)
    struct selection all =
        selection_new(specimen->profile, &(struct selector){.state = SELECTION_ALL});
    const struct lanes lanes = {specimen->profile};
    AUTO_FREE struct lane_step *together =
        lanes_fill(&lanes, &all, &(struct lane){LANE_ALL}, 1, STEPS);
    for (uint32_t thread = 0; thread < specimen->profile->threads.count; thread++) {
        AUTO_FREE struct lane_step *alone =
            lanes_fill(&lanes, &all, &(struct lane){LANE_THREAD, thread}, 1, STEPS);
        for (size_t step = 0; step < STEPS; step++)
            for (size_t i = 0; i < LANE_STATE_COUNT; i++)
                together[step].state_ns[i] -= alone[step].state_ns[i];
    }
    assert_memory_equal(together, (struct lane_step[STEPS]){0}, STEPS * sizeof *together);
}

static void check_growth_after_census(const struct specimen *specimen) {
    CLEANUP(buffer_free) struct buffer whole = {0};
    lseek(specimen->descriptor, 0, SEEK_SET);
    assert_int_equal(file_read_descriptor(specimen->descriptor, SIZE_MAX, &whole), 0);
    AUTO_CLOSE int growing = memfd_create("growing", 0);
    size_t first = whole.size / 8 * 7;
    assert_int_equal(pwrite(growing, whole.data, first, 0), first);
    struct profile_follower *follower = profile_follower_new(growing);
    assert_succeeds(profile_follower_update(follower));
    const struct profile *followed = profile_follower_profile(follower);
    size_t read = 0;
    VECTOR_FOR_EACH (thread, &followed->threads) read += thread->samples.count;
    assert_same(specimen, followed->sample_room.capacity, read);
    assert_int_equal(pwrite(growing, whole.data, whole.size, 0), whole.size);
    assert_succeeds(profile_follower_update(follower));
    for (size_t id = 0; id < specimen->invented.threads.count; id++) {
        const struct invented_thread *written = &specimen->invented.threads.items[id];
        const struct profile_thread *thread = &followed->threads.items[id];
        assert_same(specimen, thread->samples.count, written->samples.count);
        size_t same = 0;
        for (size_t i = 0; i < thread->samples.count; i++)
            same += thread->samples.items[i].start_ns == written->samples.items[i].start_ns &&
                    thread->samples.items[i].stack == written->samples.items[i].stack;
        assert_same(specimen, same, written->samples.count);
    }
    profile_follower_free(follower);
}

TEST(a_large_file_is_painted_in_halves_and_may_grow_after_its_census) {
    CLEANUP(specimen_free) struct specimen specimen = specimen_of_size(2, LARGE_SAMPLES);
    check_lane_of_all(&specimen);
    check_growth_after_census(&specimen);
}

TEST(a_ranking_is_heaviest_first_and_stable) {
    struct ranked ranking[1000];
    struct random random = {1};
    for (size_t i = 0; i < ARRAY_LENGTH(ranking); i++)
        ranking[i] = (struct ranked){random_next(&random) >> random_next(&random) % 64, i};
    ranking_sort(ranking, ARRAY_LENGTH(ranking));
    for (size_t i = 1; i < ARRAY_LENGTH(ranking); i++)
        assert_true(ranking[i - 1].weight == ranking[i].weight
                        ? ranking[i - 1].item < ranking[i].item
                        : ranking[i - 1].weight > ranking[i].weight);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_index_gives_the_weights_of_any_range),
        cmocka_unit_test(an_index_serves_no_selection_of_threads_stacks_states_or_metrics),
        cmocka_unit_test(a_large_file_is_painted_in_halves_and_may_grow_after_its_census),
        cmocka_unit_test(a_ranking_is_heaviest_first_and_stable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

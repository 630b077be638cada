/* What must hold for every profile and every selection, tried on random ones. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "query/calls.h"
#include "query/region_durations.h"
#include "query/timeline.h"
#include "query/tree.h"
#include "support/specimen.h"
#include "support/unit.h"

#include <math.h>
#include <string.h>

enum { SEEDS = 16, QUESTIONS = 4, PIECES = 3 };

/* Rows by line, then by the function's name. */
enum { LINE_ROWS = INVENTED_FILES * INVENTED_LINES, ROWS = LINE_ROWS + INVENTED_FUNCTIONS };

struct slow_answer {
    uint64_t whole, totals[ROWS], selves[ROWS];
};

static uint64_t overlap(struct span a, struct span b) {
    uint64_t start_ns = MAX(a.start_ns, b.start_ns), end_ns = MIN(a.end_ns, b.end_ns);
    return end_ns > start_ns ? end_ns - start_ns : 0;
}

static size_t line_row(uint32_t file, uint32_t line) {
    return file * INVENTED_LINES + line - 1;
}

static bool is_in_region(const struct invented *invented, uint32_t region, uint32_t name) {
    for (; region != ID_NONE; region = invented->regions.items[region].parent)
        if (invented->regions.items[region].name == name) return true;
    return false;
}

static void add_stack(struct slow_answer *answer, const struct invented *invented,
                      const struct question *question, uint32_t stack, uint64_t weight) {
    bool holds[ROWS] = {0};
    for (uint32_t at = stack; at != ID_NONE; at = invented->stacks.items[at].parent) {
        const struct invented_location *location =
            &invented->locations.items[invented->stacks.items[at].location];
        for (size_t i = 0; i < location->frame_count; i++) {
            holds[line_row(location->frames[i].file, location->frames[i].line)] = true;
            holds[LINE_ROWS + location->frames[i].function] = true;
        }
    }
    if (question->focus != ID_NONE && !holds[LINE_ROWS + question->focus]) return;
    if (question->ignore != ID_NONE && holds[LINE_ROWS + question->ignore]) return;
    if (question->region_name != ID_NONE &&
        !is_in_region(invented, invented->stacks.items[stack].region, question->region_name))
        return;
    answer->whole += weight;
    for (size_t row = 0; row < ROWS; row++) answer->totals[row] += holds[row] * weight;
    const struct invented_location *leaf =
        &invented->locations.items[invented->stacks.items[stack].location];
    const struct invented_frame *frame = &leaf->frames[leaf->frame_count - 1];
    answer->selves[line_row(frame->file, frame->line)] += weight;
    answer->selves[LINE_ROWS + frame->function] += weight;
}

static bool admits(enum selection_state selected, enum store_state state) {
    if (selected == SELECTION_RUNNING) return state <= STORE_STATE_SYSTEM;
    if (selected == SELECTION_RUNNABLE) return state == STORE_STATE_RUNNABLE;
    return selected != SELECTION_BLOCKED || state == STORE_STATE_BLOCKED;
}

/* Only which time is idle comes from the loaded profile. */
static void weigh_thread(const struct specimen *specimen, const struct question *question,
                         uint32_t id, struct span range, uint64_t *by_stack) {
    const struct invented_thread *thread = &specimen->invented.threads.items[id];
    enum selection_state state = question->selector.state;
    if (question->metric != ID_NONE) {
        VECTOR_FOR_EACH (event, &thread->events[question->metric])
            if (admits(state, event->state) && event->time_ns >= range.start_ns &&
                event->time_ns < range.end_ns)
                by_stack[event->stack] += event->weight;
        return;
    }
    const struct profile_thread *loaded = &specimen->profile->threads.items[id];
    size_t idle_count = state == SELECTION_ACTIVE ? loaded->idle.count : 0, first = 0;
    VECTOR_FOR_EACH (sample, &thread->samples) {
        if (!admits(state, sample->state)) continue;
        struct span taken = {MAX(sample->start_ns, range.start_ns),
                             MIN(profile_sample_end_ns(sample), range.end_ns)};
        by_stack[sample->stack] += overlap(taken, taken);
        while (first < idle_count && loaded->idle.items[first].end_ns <= taken.start_ns) first++;
        for (size_t i = first; i < idle_count && loaded->idle.items[i].start_ns < taken.end_ns; i++)
            by_stack[sample->stack] -= overlap(taken, loaded->idle.items[i]);
    }
}

static struct slow_answer answer_slowly(const struct specimen *specimen,
                                        const struct question *question, struct span range) {
    const struct invented *invented = &specimen->invented;
    AUTO_FREE uint64_t *by_stack = memory_allocate(invented->stacks.count, sizeof *by_stack);
    for (uint32_t thread = 0; thread < invented->threads.count; thread++)
        if (question->thread == ID_NONE || question->thread == thread)
            weigh_thread(specimen, question, thread, range, by_stack);
    struct slow_answer answer = {0};
    for (uint32_t stack = 0; stack < invented->stacks.count; stack++)
        if (by_stack[stack]) add_stack(&answer, invented, question, stack, by_stack[stack]);
    return answer;
}

static uint32_t place_of(const char *const *names, const char *name) {
    uint32_t place = 0;
    while (strcmp(names[place], name) != 0) place++;
    return place;
}

static void check_against_slow_answer(struct specimen *specimen, const struct question *question,
                                      struct span range) {
    CLEANUP(answer_close) struct answer answer;
    answer_open(&answer, specimen->profile, question->selector, range);
    struct slow_answer expected = answer_slowly(specimen, question, range), got = {0};
    assert_same(specimen, answer.weights.whole.total_ns, expected.whole);
    for (int by_line = 0; by_line < 2; by_line++) {
        CLEANUP(table_free)
        struct table table =
            table_new(&answer.weights, by_line ? GROUP_LINE : GROUP_NAME, TABLE_BY_TOTAL);
        VECTOR_FOR_EACH (row, &table.rows) {
            struct label label = table_label(&table, row);
            size_t at = by_line ? line_row(place_of(invented_files, label.file), label.line)
                                : LINE_ROWS + place_of(invented_functions, label.name);
            assert_same(specimen, got.totals[at], 0);
            got.totals[at] = row->tally.total_ns;
            got.selves[at] = row->self_ns;
        }
    }
    for (size_t row = 0; row < ROWS; row++) {
        assert_same(specimen, got.totals[row], expected.totals[row]);
        assert_same(specimen, got.selves[row], expected.selves[row]);
    }
}

/* Adjacent ranges, of which some may be empty. */
static void cut_anywhere(struct specimen *specimen, uint64_t cuts[PIECES + 1]) {
    for (size_t i = 0; i <= PIECES; i++) {
        size_t at = i;
        uint64_t time_ns = specimen_any_time(specimen);
        for (; at && cuts[at - 1] > time_ns; at--) cuts[at] = cuts[at - 1];
        cuts[at] = time_ns;
    }
    if (random_next(&specimen->random) % 2) return;
    cuts[0] = 0;
    cuts[PIECES] = MAX(cuts[PIECES], specimen->invented.duration_ns);
}

static void assert_same_tally(const struct specimen *specimen, const struct answer *answer,
                              const struct tally *got, const struct tally *expected) {
    assert_same(specimen, got->total_ns, expected->total_ns);
    assert_same(specimen, got->samples, expected->samples);
    /* One loss makes an estimate of every event in its range. */
    if (!answer->selection.metric || !answer->weights.lost)
        assert_same(specimen, got->estimated_ns, expected->estimated_ns);
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        assert_same(specimen, got->activity_ns[i], expected->activity_ns[i]);
}

/* A row with no time is left out, and its samples of no length with it, so only time is compared.
 */
static void check_rows_add_up(const struct specimen *specimen, const struct answer *answers,
                              enum grouping by) {
    uint32_t key_count = grouping_key_count(specimen->profile, by);
    AUTO_FREE struct row *rest = memory_allocate(key_count, sizeof *rest);
    for (size_t i = 0; i <= PIECES; i++) {
        CLEANUP(table_free) struct table table = table_new(&answers[i].weights, by, TABLE_BY_SELF);
        /* Over whole runs, regions have the times that the program measured, not the samples'. */
        if (table.durations && table.durations->gives_shares) return;
        VECTOR_FOR_EACH (row, &table.rows) {
            struct row *sum = &rest[table_key(&table, row)];
            (i == PIECES ? tally_subtract : tally_add)(&sum->tally, &row->tally);
            sum->self_ns += i == PIECES ? -row->self_ns : row->self_ns;
        }
    }
    for (uint32_t key = 0; key < key_count; key++) {
        rest[key].tally.samples = 0;
        assert_same_tally(specimen, &answers[PIECES], &rest[key].tally, &(struct tally){0});
        assert_same(specimen, rest[key].self_ns, 0);
    }
}

static uint64_t count_calls(const struct answer *answer, const struct selector *selector) {
    CLEANUP(call_table_free)
    struct call_table table = call_table_new(&answer->selection, selector, CALLS_BY_COUNT);
    return table.whole.calls;
}

static void check_ranges_add_up(struct specimen *specimen, const struct question *question) {
    uint64_t cuts[PIECES + 1], idle_ns = 0, lost = 0, calls = 0;
    cut_anywhere(specimen, cuts);
    struct answer answers[PIECES + 1], *whole = &answers[PIECES];
    answer_open(whole, specimen->profile, question->selector, (struct span){cuts[0], cuts[PIECES]});
    struct tally sum = {0}, steps[7], sum_of_steps = {0};
    for (size_t i = 0; i < PIECES; i++) {
        answer_open(&answers[i], specimen->profile, question->selector,
                    (struct span){cuts[i], cuts[i + 1]});
        tally_add(&sum, &answers[i].weights.whole);
        idle_ns += answers[i].weights.idle_ns;
        lost += answers[i].weights.lost;
        calls += count_calls(&answers[i], &question->selector);
    }
    assert_same_tally(specimen, whole, &sum, &whole->weights.whole);
    assert_same(specimen, idle_ns, whole->weights.idle_ns);
    assert_same(specimen, lost, whole->weights.lost);
    /* Where stacks are selected, counts are estimated from the samples of the range. */
    if (!whole->selection.stacks)
        assert_same(specimen, calls, count_calls(whole, &question->selector));
    for (enum grouping by = 0; by <= GROUP_PROGRAM; by++) check_rows_add_up(specimen, answers, by);
    timeline_fill(&whole->selection, steps, ARRAY_LENGTH(steps));
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) tally_add(&sum_of_steps, &steps[i]);
    assert_same_tally(specimen, whole, &sum_of_steps, &whole->weights.whole);
    for (size_t i = 0; i <= PIECES; i++) answer_close(&answers[i]);
}

static void check_table_bounds(const struct specimen *specimen, const struct weights *weights,
                               enum grouping by) {
    CLEANUP(table_free) struct table table = table_new(weights, by, TABLE_BY_TOTAL);
    uint64_t selves_ns = 0, most_ns = weights->whole.total_ns;
    VECTOR_FOR_EACH (row, &table.rows) {
        assert_same(specimen, row->tally.total_ns <= most_ns, true);
        assert_same(specimen, row->self_ns <= row->tally.total_ns, true);
        assert_same(specimen, row->tally.samples <= weights->whole.samples, true);
        double margin = tally_margin_percent(&row->tally, &weights->whole);
        assert_same(specimen, isfinite(margin) && margin >= 0, true);
        most_ns = row->tally.total_ns;
        selves_ns += row->self_ns;
    }
    if (by != GROUP_REGION) assert_same(specimen, selves_ns, weights->whole.total_ns);
}

static void check_tree_bounds(const struct specimen *specimen, const struct weights *weights,
                              struct tree_options options) {
    CLEANUP(table_free) struct table tree = tree_new(weights, &options);
    /* At each depth, what the parent has left for its children. */
    AUTO_FREE uint64_t *left_ns = memory_allocate(tree.rows.count + 1, sizeof *left_ns);
    uint64_t selves_ns = 0;
    left_ns[0] = weights->whole.total_ns;
    VECTOR_FOR_EACH (row, &tree.rows) {
        assert_same(specimen, row->tally.total_ns <= left_ns[row->depth], true);
        left_ns[row->depth] -= row->tally.total_ns;
        left_ns[row->depth + 1] = row->tally.total_ns - (options.inverted ? 0 : row->self_ns);
        selves_ns += row->self_ns;
    }
    assert_same(specimen, left_ns[0], 0);
    assert_same(specimen, selves_ns, weights->whole.total_ns);
}

static void check_bounds(struct specimen *specimen, const struct question *question) {
    uint64_t cuts[PIECES + 1];
    cut_anywhere(specimen, cuts);
    CLEANUP(answer_close) struct answer answer;
    answer_open(&answer, specimen->profile, question->selector,
                (struct span){cuts[0], cuts[PIECES]});
    for (enum grouping by = 0; by <= GROUP_PROGRAM; by++)
        check_table_bounds(specimen, &answer.weights, by);
    for (enum tree_recursion recursion = 0; recursion <= TREE_FOLD_NONE; recursion++)
        check_tree_bounds(
            specimen, &answer.weights,
            (struct tree_options){.by = random_next(&specimen->random) % (GROUP_MODULE + 1),
                                  .inverted = random_next(&specimen->random) % 2,
                                  .recursion = recursion});
}

static void check_any_range(struct specimen *specimen, const struct question *question) {
    uint64_t cuts[PIECES + 1];
    cut_anywhere(specimen, cuts);
    check_against_slow_answer(specimen, question, (struct span){cuts[0], cuts[PIECES]});
}

static void for_random_questions(void (*check)(struct specimen *, const struct question *)) {
    for (uint64_t seed = 0; seed < specimen_seed_count(SEEDS); seed++) {
        CLEANUP(specimen_free) struct specimen specimen = specimen_new(seed);
        for (int i = 0; i < QUESTIONS; i++) {
            struct question question;
            specimen_ask(&specimen, &question);
            check(&specimen, &question);
        }
    }
}

TEST(tables_equal_those_that_are_counted_sample_by_sample) {
    for_random_questions(check_any_range);
}

TEST(adjacent_ranges_add_up_to_the_whole) {
    for_random_questions(check_ranges_add_up);
}

TEST(no_row_exceeds_the_whole_or_its_parent) {
    for_random_questions(check_bounds);
}

/* Loading and weighing take other paths when there are enough samples to share among threads. */
TEST(a_large_profile_gives_the_same_answers) {
    for (uint64_t seed = 0; seed <= specimen_seed_count(0) / 100; seed++) {
        CLEANUP(specimen_free) struct specimen specimen = specimen_of_size(seed + 1, 800000);
        struct question question = {.thread = ID_NONE, ID_NONE, ID_NONE, ID_NONE, ID_NONE};
        check_against_slow_answer(&specimen, &question,
                                  (struct span){1, specimen.invented.duration_ns});
        if (seed) check_ranges_add_up(&specimen, &question);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_equal_those_that_are_counted_sample_by_sample),
        cmocka_unit_test(adjacent_ranges_add_up_to_the_whole),
        cmocka_unit_test(no_row_exceeds_the_whole_or_its_parent),
        cmocka_unit_test(a_large_profile_gives_the_same_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

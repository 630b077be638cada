/* When the perf sampler wakes to look at its threads. */
#include "base/clock.h"
#include "sampler/perf_pace.h"
#include "support/unit.h"

#define NOT_NEEDED UINT64_MAX

struct run {
    struct perf_pace pace;
    struct random random;
    uint64_t now_ns;
};

/* Returns how often it woke. */
static unsigned pass_time(struct run *run, uint64_t length_ns, uint64_t needed_ns) {
    unsigned count = 0;
    for (uint64_t end_ns = run->now_ns + length_ns; run->now_ns < end_ns; count++) {
        perf_pace_plan(&run->pace, run->now_ns, needed_ns, &run->random);
        run->now_ns = run->pace.next_look_ns;
    }
    return count;
}

static struct run calm_run(void) {
    struct run run = {{.period_ns = MILLISECOND_NS}, {1}, SECOND_NS};
    perf_pace_begin(&run.pace, run.now_ns);
    pass_time(&run, SECOND_NS, NOT_NEEDED);
    assert_true(run.pace.is_calm);
    return run;
}

static void a_program_that_only_computes_is_left_alone(void **state) {
    (void)state;
    struct run run = calm_run();
    assert_in_range(pass_time(&run, 10 * SECOND_NS, NOT_NEEDED), 180, 220);
}

static void a_thread_gets_the_pace_that_it_needs(void **state) {
    (void)state;
    struct run run = calm_run();
    assert_in_range(pass_time(&run, SECOND_NS, 2 * MILLISECOND_NS), 450, 550);
    assert_false(run.pace.is_calm);
}

static void short_waits_hurry_it_until_they_fade(void **state) {
    (void)state;
    struct run run = calm_run();
    perf_pace_note_wait(&run.pace, 5 * MILLISECOND_NS);
    assert_in_range(pass_time(&run, 200 * MILLISECOND_NS, NOT_NEEDED), 180, 220);
    pass_time(&run, SECOND_NS, NOT_NEEDED);
    assert_true(run.pace.is_calm);
}

static void a_storm_on_its_cpu_thins_the_looks(void **state) {
    (void)state;
    struct run run = calm_run();
    run.pace.is_in_storm = true;
    assert_in_range(pass_time(&run, SECOND_NS, MILLISECOND_NS), 225, 275);
}

static void a_wait_ends_the_calm_with_a_look_soon(void **state) {
    (void)state;
    struct run run = calm_run();
    perf_pace_stir(&run.pace, run.now_ns, PERF_STIR_WAIT);
    perf_pace_review_calm(&run.pace, run.now_ns, true, false, &run.random);
    assert_false(run.pace.is_calm);
    assert_in_range(run.pace.next_look_ns, run.now_ns, run.now_ns + 8 * MILLISECOND_NS);
}

/* On one core, each time that the recorder sleeps is a context switch that would wake it. */
static void only_a_bell_that_keeps_ringing_is_turned_off(void **state) {
    (void)state;
    struct run run = calm_run();
    for (int i = 0; i < 100 && run.pace.is_calm; i++)
        perf_pace_review_calm(&run.pace, run.now_ns += 20 * MILLISECOND_NS, true, false,
                              &run.random);
    assert_true(run.pace.is_calm);
    for (int i = 0; i < 5 && run.pace.is_calm; i++)
        perf_pace_review_calm(&run.pace, run.now_ns, true, false, &run.random);
    assert_false(run.pace.is_calm);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_that_only_computes_is_left_alone),
        cmocka_unit_test(a_thread_gets_the_pace_that_it_needs),
        cmocka_unit_test(short_waits_hurry_it_until_they_fade),
        cmocka_unit_test(a_storm_on_its_cpu_thins_the_looks),
        cmocka_unit_test(a_wait_ends_the_calm_with_a_look_soon),
        cmocka_unit_test(only_a_bell_that_keeps_ringing_is_turned_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "support/sketch.h"
#include "support/unit.h"

/* `expected` has each thread's idle spans in milliseconds, with a bar after each thread. */
static void assert_idle(const char *sketch, const char *expected) {
    CLEANUP(profile_cleanup) struct profile *profile = sketch_load(sketch);
    CLEANUP(buffer_free) struct buffer found = {0};
    VECTOR_FOR_EACH (thread, &profile->threads) {
        VECTOR_FOR_EACH (span, &thread->idle)
            buffer_printf(&found, "%g-%g ", (double)span->start_ns / MILLISECOND_NS,
                          (double)span->end_ns / MILLISECOND_NS);
        buffer_printf(&found, "|");
    }
    assert_string_equal(buffer_string(&found), expected);
}

TEST(parked_threads_and_a_joining_main_are_idle_but_the_workers_sleep_is_not) {
    assert_idle(
        "1 user main\n 100 lock join\n"
        "thread 2 parked\n at 1\n 100 lock wait\n"
        "thread 3 worker\n at 1\n 30 user work\n 20 sleep nap\n 30 user work\n 20 sleep nap",
        "1-101 |1-101 ||");
}

TEST(a_lone_thread_is_never_idle_however_little_it_runs) {
    assert_idle("1 user main\n 500 socket recv\n 500 lock wait\n 500 sleep nap", "|");
}

TEST(terminal_input_is_idle_and_so_is_whoever_waits_behind_it) {
    assert_idle("50 user main\n 100 terminal read\n 50 user main", "50-150 |");
    assert_idle("1 user sh\n 102 pipe read\n process 2 cat\n at 1\n 100 terminal read\n 2 user cat",
                "1-103 |1-101 |");
}

TEST(a_shell_is_idle_while_its_child_sleeps_even_if_it_seems_to_wake_first) {
    assert_idle("1 user sh\n 998 child wait\n 2 user sh\n"
                "process 2 sleep\n at 1\n 1000 sleep nap",
                "1-999 |999-1001 |");
    assert_idle("980 child wait\n 1 user sh\n 22 runnable sh\n"
                "process 2 sleep\n at 20\n 980 sleep nap",
                "20-980 |980-1000 |");
}

TEST(make_is_idle_while_compilers_run) {
    assert_idle("2 user make\n 100 child wait\n 1 user make\n 100 pipe read\n"
                "process 2 cc\n at 2\n 100 user cc\n process 3 cc\n at 103\n 100 user cc",
                "2-102 103-203 |||");
}

TEST(a_busy_thread_keeps_its_waits_while_others_run) {
    assert_idle("20 user main\n 30 pipe read\n 20 user main\n 30 lock wait\n"
                "thread 2 other\n 100 user work",
                "||");
}

TEST(a_main_that_sets_up_and_then_only_joins_is_idle) {
    assert_idle("20 user main\n 80 lock join\n thread 2 worker\n at 20\n 80 user work",
                "20-100 ||");
}

TEST(a_wait_is_active_only_while_nothing_runs_and_it_ends_next) {
    assert_idle("40 user main\n 30 lock wait\n 30 user main\n"
                "thread 2 helper\n 60 sleep nap\n 40 lock wait",
                "|0-40 60-100 |");
}

TEST(the_pieces_of_a_long_wait_are_one_wait) {
    assert_idle(
        "4x100 lock,open join\n 100 lock join\n thread 2 worker\n 450 sleep nap\n 50 user work",
        "0-500 ||");
}

TEST(a_heartbeat_does_not_hide_the_commands_wait_for_a_server) {
    assert_idle("1000 socket recv\n thread 2 heartbeat\n 10x100 sleep nap", "||");
}

TEST(threads_that_contend_for_a_mutex_are_not_idle_but_those_on_a_condition_are) {
    assert_idle("300 user work\n"
                "thread 2 contender\n 3x100 lock run pthread_mutex_lock futex_wait\n"
                "thread 3 pool\n 3x100 lock run pthread_cond_wait futex_wait\n"
                "thread 4 parked\n 300 lock run pthread_mutex_lock futex_wait",
                "||0-300 |0-300 |");
}

TEST(a_join_is_one_wait_across_pauses) {
    assert_idle("20 user main\n 80 lock join\n at 200\n 100 lock join\n at 400\n 100 lock join\n"
                "thread 2 worker\n 100 user work\n at 200\n 100 user work\n at 400\n 100 user work",
                "20-100 200-300 400-500 ||");
}

TEST(pauses_do_not_make_one_wait_for_a_mutex_contention) {
    assert_idle("500 user work\n thread 2 parked\n 100 lock pthread_mutex_lock\n"
                "at 200\n 100 lock pthread_mutex_lock\n at 400\n 100 lock pthread_mutex_lock",
                "|0-500 |");
}

TEST(a_pause_does_not_wake_the_thread_that_it_cuts_off) {
    assert_idle("100 lock wait\n at 200\n 50 lock wait\n 2 user main\n"
                "thread 2 timer\n 100 sleep nap\n at 200\n 150 sleep nap",
                "|0-252 |");
}

TEST(a_quiet_moment_is_found_among_very_many_samples) {
    assert_idle("100x1 user main\n 5 pipe read\n 100x1 user main\n 50 pipe read\n 45x1 user main\n"
                "thread 2 other\n 200 user work\n 10 lock wait\n"
                "thread 3 helper\n 230 sleep nap\n 70 lock wait",
                "||0-210 230-300 |");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parked_threads_and_a_joining_main_are_idle_but_the_workers_sleep_is_not),
        cmocka_unit_test(a_lone_thread_is_never_idle_however_little_it_runs),
        cmocka_unit_test(terminal_input_is_idle_and_so_is_whoever_waits_behind_it),
        cmocka_unit_test(a_shell_is_idle_while_its_child_sleeps_even_if_it_seems_to_wake_first),
        cmocka_unit_test(make_is_idle_while_compilers_run),
        cmocka_unit_test(a_busy_thread_keeps_its_waits_while_others_run),
        cmocka_unit_test(a_main_that_sets_up_and_then_only_joins_is_idle),
        cmocka_unit_test(a_wait_is_active_only_while_nothing_runs_and_it_ends_next),
        cmocka_unit_test(the_pieces_of_a_long_wait_are_one_wait),
        cmocka_unit_test(a_heartbeat_does_not_hide_the_commands_wait_for_a_server),
        cmocka_unit_test(
            threads_that_contend_for_a_mutex_are_not_idle_but_those_on_a_condition_are),
        cmocka_unit_test(a_join_is_one_wait_across_pauses),
        cmocka_unit_test(pauses_do_not_make_one_wait_for_a_mutex_contention),
        cmocka_unit_test(a_pause_does_not_wake_the_thread_that_it_cuts_off),
        cmocka_unit_test(a_quiet_moment_is_found_among_very_many_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

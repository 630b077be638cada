#include "sampler/call_choice.h"
#include "support/unit.h"

enum { SITES = 300, FIRST = 1000 };

static struct call_choice new_choice(void) {
    struct call_choice choice = {0};
    for (uint64_t i = 0; i < SITES; i++) VECTOR_PUSH(&choice.untried, FIRST + i);
    return choice;
}

TEST(every_site_gets_a_turn_and_the_usual_ones_more) {
    struct call_choice choice = new_choice();
    unsigned turns[SITES] = {0};
    for (int i = 0; i < 2 * SITES; i++) turns[call_choice_next(&choice, 0) - FIRST]++;
    for (int i = 0; i < SITES; i++) assert_true(turns[i] >= (i < 64 ? 4 : 1));
    VECTOR_FREE(&choice.untried);
}

TEST(a_search_tries_one_site_for_each_long_call_and_stays_where_it_finds) {
    struct call_choice choice = new_choice();
    assert_int_equal(call_choice_awaited(&choice, 0, 0), 0);
    for (uint64_t i = 0; i < 3; i++) {
        call_choice_note_gap(&choice, 100 * i, 50, false);
        assert_int_equal(call_choice_awaited(&choice, 100 * i + 1, 0), FIRST + i);
        assert_int_equal(call_choice_awaited(&choice, 100 * i + 99, 0), FIRST + i);
    }
    call_choice_note_long(call_choice_learn(&choice, FIRST + 2, 300), 300, 50);
    assert_int_equal(call_choice_awaited(&choice, 1500, 0), FIRST + 2);
    /* The other probe has it, which frees this one to search on. */
    assert_int_equal(call_choice_awaited(&choice, 301, FIRST + 2), FIRST + 3);
    assert_int_equal(call_choice_awaited(&choice, 5000, 0), 0);
    VECTOR_FREE(&choice.untried);
}

TEST(a_search_can_leave_every_other_gap_to_short_calls) {
    struct call_choice choice = new_choice();
    for (uint64_t i = 0; i < 6; i++) {
        call_choice_note_gap(&choice, 100 * i, 50, true);
        assert_int_equal(call_choice_awaited(&choice, 100 * i, 0), i % 2 ? 0 : FIRST + i / 2);
    }
    VECTOR_FREE(&choice.untried);
}

TEST(gaps_that_are_found_late_skip_no_site) {
    struct call_choice choice = new_choice();
    for (uint64_t i = 0; i < 3; i++) call_choice_note_gap(&choice, 100 * i, 50, false);
    assert_int_equal(call_choice_awaited(&choice, 300, 0), FIRST);
    VECTOR_FREE(&choice.untried);
}

TEST(a_fruitless_search_ends) {
    struct call_choice choice = new_choice();
    unsigned tries = 0;
    for (uint64_t now_ns = 0; now_ns < 100000; now_ns += 100) {
        call_choice_note_gap(&choice, now_ns, 50, false);
        tries += call_choice_awaited(&choice, now_ns, 0) != 0;
    }
    assert_int_equal(tries, 128);
    VECTOR_FREE(&choice.untried);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_site_gets_a_turn_and_the_usual_ones_more),
        cmocka_unit_test(a_search_tries_one_site_for_each_long_call_and_stays_where_it_finds),
        cmocka_unit_test(a_search_can_leave_every_other_gap_to_short_calls),
        cmocka_unit_test(gaps_that_are_found_late_skip_no_site),
        cmocka_unit_test(a_fruitless_search_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

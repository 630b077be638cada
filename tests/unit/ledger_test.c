/* Replays what a sampler might say about one thread, and checks the samples exactly. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "record/ledger.h"
#include "store/reader.h"
#include "support/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#define US MICROSECOND_NS
#define MS MILLISECOND_NS

struct books {
    int descriptor;
    struct stack_table stacks;
    struct ledger_book book;
    struct ledger ledger;
    uint32_t main_line[2], first, second; /* Stacks: two lines of main, and a callee under each. */
    VECTOR(struct store_sample) samples;
};

static uint32_t call(struct books *books, uint32_t parent, uint64_t function, uint64_t offset) {
    struct store_location location = {STORE_LOCATION_CODE, 0, function + offset, function};
    return stack_table_intern(&books->stacks, parent,
                              stack_table_intern_location(&books->stacks, location));
}

static int open_books(void **state) {
    struct books *books = *state = memory_allocate(1, sizeof *books);
    struct store_writer *writer;
    books->descriptor = memfd_create("profile", 0);
    assert_succeeds(store_writer_open(books->descriptor, &writer));
    store_write_run(writer, &(struct store_run){NULL, 0, "", "", "", "perf", 1000});
    store_write_process(writer, &(struct store_process){0, ID_NONE, 1});
    store_write_thread(writer, &(struct store_thread){0, 1});
    store_write_image(writer, &(struct store_image){STORE_IMAGE_ELF, "/program", ""});
    books->stacks.writer = writer;
    books->book = (struct ledger_book){&books->stacks, MS, true};
    for (unsigned i = 0; i < 2; i++) books->main_line[i] = call(books, ID_NONE, 0x1000, 10 + i);
    books->first = call(books, books->main_line[0], 0x2000, 1);
    books->second = call(books, books->main_line[1], 0x3000, 1);
    ledger_open(&books->ledger, &books->book, 0, 0, ACTIVITY_RUNNING, true);
    return 0;
}

static int free_books(void **state) {
    struct books *books = *state;
    close(books->descriptor);
    stack_table_free(&books->stacks);
    VECTOR_FREE(&books->book.samples);
    VECTOR_FREE(&books->samples);
    free(books);
    return 0;
}

static void keep(void *context, uint32_t thread, const struct store_sample *samples, size_t count) {
    (void)thread;
    for (size_t i = 0; i < count; i++) VECTOR_PUSH(&((struct books *)context)->samples, samples[i]);
}

/* Closes the ledger, and reads the samples back. They must tile the thread's life. */
static void close_at(struct books *books, uint64_t end_ns) {
    struct store_summary summary;
    ledger_close(&books->ledger, end_ns);
    assert_succeeds(store_writer_flush(books->stacks.writer));
    assert_succeeds(store_writer_close(books->stacks.writer));
    lseek(books->descriptor, 0, SEEK_SET);
    static const struct store_visitor visitor = {.samples = keep};
    struct store_reader *reader = store_reader_new(books->descriptor, &visitor, books);
    assert_succeeds(store_reader_read(reader, &summary));
    store_reader_free(reader);
    assert_int_equal(summary.ending, STORE_ENDING_UNFINISHED);
    uint64_t at_ns = 0;
    VECTOR_FOR_EACH (sample, &books->samples) {
        assert_int_equal(sample->start_ns, at_ns);
        at_ns += sample->weight_ns;
    }
    assert_int_equal(at_ns, end_ns / US * US);
}

static uint64_t weight_ns(const struct books *books, uint32_t stack, enum store_state state) {
    uint64_t total_ns = 0;
    VECTOR_FOR_EACH (sample, &books->samples)
        if (sample->stack == stack && sample->state == state) total_ns += sample->weight_ns;
    return total_ns;
}

static void tick(struct books *books, uint64_t time_ns, uint32_t stack) {
    ledger_tick(&books->ledger, time_ns, 0,
                stack == ID_NONE ? STORE_STATE_SYSTEM : STORE_STATE_USER, stack, 0);
}

/* `seen` is ID_NONE for a wait that no look falls in. */
static void block(struct books *books, uint64_t from_ns, uint64_t length_ns, uint32_t seen) {
    ledger_switch(&books->ledger, from_ns, ACTIVITY_BLOCKED);
    if (seen != ID_NONE) ledger_look(&books->ledger, STORE_WAIT_SLEEP, seen);
    ledger_switch(&books->ledger, from_ns + length_ns, ACTIVITY_RUNNING);
}

static void a_tick_stands_for_the_running_time_nearest_to_it(void **state) {
    struct books *books = *state;
    tick(books, 1 * MS, books->first);
    block(books, 2 * MS, 10 * MS, books->main_line[0]);
    tick(books, 14 * MS, books->second);
    close_at(books, 15 * MS);
    assert_int_equal(weight_ns(books, books->first, STORE_STATE_USER), 2500 * US);
    assert_int_equal(weight_ns(books, books->second, STORE_STATE_USER), 2500 * US);
    assert_int_equal(weight_ns(books, books->main_line[0], STORE_STATE_BLOCKED), 10 * MS);
    assert_true(books->samples.items[1].flags & STORE_SAMPLE_EXACT);
}

static void waits_of_like_length_go_to_the_few_that_were_seen(void **state) {
    struct books *books = *state;
    for (uint64_t round = 0; round < 100; round++) {
        block(books, round * MS, 100 * US, round == 40 ? books->first : ID_NONE);
        block(books, round * MS + 200 * US, 700 * US, round % 2 ? books->second : ID_NONE);
    }
    close_at(books, 100 * MS);
    assert_int_equal(weight_ns(books, books->first, STORE_STATE_BLOCKED), 10 * MS);
    assert_int_equal(weight_ns(books, books->second, STORE_STATE_BLOCKED), 70 * MS);
}

static void waits_while_the_recorder_was_away_are_lost(void **state) {
    struct books *books = *state;
    uint32_t lost = stack_table_mark(&books->stacks, ID_NONE, STORE_MARKER_LOST);
    for (uint64_t round = 0; round < 500; round++)
        block(books, round * 10 * MS, 10 * MS, round == 0 || round == 499 ? books->first : ID_NONE);
    close_at(books, 5000 * MS);
    assert_int_equal(weight_ns(books, books->first, STORE_STATE_BLOCKED), 610 * MS);
    assert_int_equal(weight_ns(books, lost, STORE_STATE_BLOCKED), 4390 * MS);
}

static void a_wait_unlike_any_that_was_seen_goes_to_nobody(void **state) {
    struct books *books = *state;
    uint32_t unsampled = stack_table_mark(&books->stacks, ID_NONE, STORE_MARKER_UNSAMPLED);
    block(books, 0, 20 * MS, books->first);
    block(books, 20 * MS, 1 * MS, ID_NONE);
    close_at(books, 24 * MS);
    assert_int_equal(weight_ns(books, books->first, STORE_STATE_BLOCKED), 20 * MS);
    assert_int_equal(weight_ns(books, unsampled, STORE_STATE_BLOCKED), 1 * MS);
    assert_int_equal(weight_ns(books, unsampled, STORE_STATE_USER), 3 * MS);
}

static void a_long_wait_is_written_as_it_goes_and_counts_once(void **state) {
    struct books *books = *state;
    ledger_switch(&books->ledger, 0, ACTIVITY_BLOCKED);
    ledger_look(&books->ledger, STORE_WAIT_LOCK, books->first);
    ledger_settle(&books->ledger, 400 * MS, false);
    assert_int_equal(books->ledger.written_ns, 400 * MS);
    ledger_switch(&books->ledger, 500 * MS, ACTIVITY_RUNNING);
    close_at(books, 500 * MS);
    assert_int_equal(books->samples.count, 2);
    assert_int_equal(books->samples.items[0].flags, STORE_SAMPLE_EXACT | STORE_SAMPLE_OPEN);
    assert_int_equal(books->samples.items[1].flags, STORE_SAMPLE_EXACT | STORE_SAMPLE_DERIVED);
}

static void kernel_time_between_two_lines_blames_neither(void **state) {
    struct books *books = *state;
    uint32_t somewhere = stack_table_blur(&books->stacks, books->main_line[0]);
    uint32_t system = stack_table_mark(&books->stacks, somewhere, STORE_MARKER_SYSTEM);
    const uint32_t stacks[] = {books->first, ID_NONE, ID_NONE, books->second};
    for (uint64_t i = 0; i < ARRAY_LENGTH(stacks); i++) tick(books, i * MS + 500 * US, stacks[i]);
    close_at(books, 4 * MS);
    assert_int_equal(weight_ns(books, system, STORE_STATE_SYSTEM), 2 * MS);
}

static void a_long_call_is_not_blamed_on_the_function_that_ran_around_it(void **state) {
    struct books *books = *state;
    uint32_t unknown = stack_table_mark(&books->stacks, ID_NONE, STORE_MARKER_SYSTEM);
    uint32_t in_first = stack_table_blur(&books->stacks, books->first);
    for (uint64_t i = 0; i < 34; i++)
        tick(books, i * MS + 500 * US, i == 0 || i == 2 || i == 33 ? books->first : ID_NONE);
    close_at(books, 34 * MS);
    in_first = stack_table_mark(&books->stacks, in_first, STORE_MARKER_SYSTEM);
    assert_int_equal(weight_ns(books, in_first, STORE_STATE_SYSTEM), 1 * MS);
    assert_int_equal(weight_ns(books, unknown, STORE_STATE_SYSTEM), 30 * MS);
}

static void a_cause_takes_no_more_kernel_time_than_it_claims(void **state) {
    struct books *books = *state;
    uint32_t caused = stack_table_mark(&books->stacks, books->second, STORE_MARKER_SYSTEM);
    uint32_t unknown = stack_table_mark(&books->stacks, ID_NONE, STORE_MARKER_SYSTEM);
    for (uint64_t i = 0; i < 10; i++) tick(books, i * MS + 500 * US, ID_NONE);
    ledger_cause(&books->ledger, 10 * MS, books->second, 3 * MS);
    close_at(books, 10 * MS);
    assert_int_equal(weight_ns(books, caused, STORE_STATE_SYSTEM), 3 * MS);
    assert_int_equal(weight_ns(books, unknown, STORE_STATE_SYSTEM), 7 * MS);
}

static void a_stall_across_a_settlement_goes_to_the_tick_that_ends_it(void **state) {
    struct books *books = *state;
    tick(books, 1 * MS, books->first);
    ledger_settle(&books->ledger, 40 * MS, false);
    ledger_tick(&books->ledger, 60 * MS, 58 * MS, STORE_STATE_USER, books->second, 0);
    close_at(books, 60 * MS);
    assert_int_equal(weight_ns(books, books->first, STORE_STATE_USER), 1 * MS);
    assert_int_equal(weight_ns(books, books->second, STORE_STATE_USER), 59 * MS);
}

static void ticks_that_come_late_each_keep_their_share(void **state) {
    struct books *books = *state;
    for (uint64_t ms = 1; ms <= 50; ms++) {
        ledger_tick(&books->ledger, (100 + ms) * MS, 100 * MS, STORE_STATE_SYSTEM, ID_NONE, 0);
        if (ms == 25) ledger_settle(&books->ledger, 125 * MS, false);
    }
    assert_int_equal(books->ledger.written_ns, 25 * MS);
    close_at(books, 150 * MS);
    assert_int_equal(books->samples.count, 50);
}

static void waiting_for_a_cpu_is_told_from_being_blocked(void **state) {
    struct books *books = *state;
    tick(books, 1 * MS, books->first);
    ledger_switch(&books->ledger, 1 * MS, ACTIVITY_RUNNABLE);
    ledger_switch(&books->ledger, 5 * MS, ACTIVITY_RUNNING);
    block(books, 5 * MS, 10 * MS, books->second);
    ledger_run_delay(&books->ledger, 7 * MS);
    close_at(books, 15 * MS);
    assert_int_equal(weight_ns(books, books->first, STORE_STATE_RUNNABLE), 4 * MS);
    assert_int_equal(weight_ns(books, books->second, STORE_STATE_RUNNABLE), 3 * MS);
    assert_int_equal(weight_ns(books, books->second, STORE_STATE_BLOCKED), 7 * MS);
}

static void any_history_tiles_the_life(void **state) {
    struct books *books = *state;
    struct random random = {7};
    uint64_t now_ns = 0;
    for (int step = 0; step < 50000; step++) {
        now_ns += random_between(&random, 0, UINT64_C(1) << random_between(&random, 1, 25));
        uint64_t choice = random_between(&random, 0, 100);
        uint32_t stack = choice % 2 ? books->first : books->second;
        if (choice < 40) ledger_switch(&books->ledger, now_ns, (enum activity)(choice % 5));
        else if (choice < 60) tick(books, now_ns, stack);
        else if (choice < 70)
            ledger_tick(&books->ledger, now_ns, MS, STORE_STATE_SYSTEM, ID_NONE, 0);
        else if (choice < 88) ledger_look(&books->ledger, STORE_WAIT_PIPE, stack);
        else if (choice < 92) ledger_cause(&books->ledger, now_ns, stack, MS);
        else if (choice < 96) ledger_run_delay(&books->ledger, now_ns / 3);
        else ledger_settle(&books->ledger, now_ns, choice == 99);
    }
    close_at(books, now_ns);
}

/* The thread is preempted at `from_ns`, and a stop finds it so. */
static void find_waiting(struct books *books, uint64_t from_ns, uint64_t length_ns,
                         enum store_state state, uint32_t stack) {
    ledger_switch(&books->ledger, from_ns, ACTIVITY_RUNNABLE);
    ledger_switch(&books->ledger, from_ns + length_ns, ACTIVITY_RUNNING);
    ledger_waiting_tick(&books->ledger, from_ns + length_ns, state, stack);
}

static void a_stop_at_a_preempted_call_stands_for_the_wait_alone(void **state) {
    struct books *books = *state;
    tick(books, 1 * MS, books->first);
    find_waiting(books, 2 * MS, 10 * MS, STORE_STATE_SYSTEM, books->main_line[0]);
    tick(books, 15 * MS, books->second);
    find_waiting(books, 16 * MS, 5 * MS, STORE_STATE_SYSTEM, books->main_line[0]);
    close_at(books, 22 * MS);
    assert_int_equal(weight_ns(books, books->main_line[0], STORE_STATE_SYSTEM), 0);
    assert_int_equal(weight_ns(books, books->main_line[0], STORE_STATE_RUNNABLE), 15 * MS);
    assert_int_equal(weight_ns(books, books->first, STORE_STATE_USER), 3 * MS);
    assert_int_equal(weight_ns(books, books->second, STORE_STATE_USER), 4 * MS);
}

static void stops_of_a_waiting_thread_divide_user_time_but_add_none(void **state) {
    struct books *books = *state;
    tick(books, 1 * MS, books->first);
    find_waiting(books, 3 * MS, 10 * MS, STORE_STATE_USER, books->second);
    find_waiting(books, 17 * MS, 10 * MS, STORE_STATE_USER, books->second);
    ledger_tick(&books->ledger, 29 * MS, 0, STORE_STATE_SYSTEM, books->main_line[0], 0);
    close_at(books, 30 * MS);
    assert_int_equal(weight_ns(books, books->first, STORE_STATE_USER), 2 * MS);
    assert_int_equal(weight_ns(books, books->second, STORE_STATE_USER), 3 * MS);
    assert_int_equal(weight_ns(books, books->second, STORE_STATE_RUNNABLE), 20 * MS);
    assert_int_equal(weight_ns(books, books->main_line[0], STORE_STATE_SYSTEM), 5 * MS);
}

static void a_thread_that_is_only_found_waiting_keeps_its_stacks(void **state) {
    struct books *books = *state;
    find_waiting(books, 1 * MS, 10 * MS, STORE_STATE_SYSTEM, books->first);
    find_waiting(books, 13 * MS, 10 * MS, STORE_STATE_USER, books->second);
    close_at(books, 25 * MS);
    assert_int_equal(weight_ns(books, books->first, STORE_STATE_SYSTEM), 2 * MS);
    assert_int_equal(weight_ns(books, books->second, STORE_STATE_USER), 3 * MS);
}

static void a_finished_call_has_its_time_and_none_of_what_follows(void **state) {
    struct books *books = *state;
    tick(books, 1 * MS, books->first);
    ledger_leave(&books->ledger, 11 * MS, STORE_STATE_USER, books->first);
    tick(books, 15 * MS, books->second);
    close_at(books, 16 * MS);
    assert_int_equal(weight_ns(books, books->first, STORE_STATE_USER), 11 * MS);
    assert_int_equal(weight_ns(books, books->second, STORE_STATE_USER), 5 * MS);
}

#define WITH_BOOKS(test) cmocka_unit_test_setup_teardown(test, open_books, free_books)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_BOOKS(a_tick_stands_for_the_running_time_nearest_to_it),
        WITH_BOOKS(a_finished_call_has_its_time_and_none_of_what_follows),
        WITH_BOOKS(a_stop_at_a_preempted_call_stands_for_the_wait_alone),
        WITH_BOOKS(stops_of_a_waiting_thread_divide_user_time_but_add_none),
        WITH_BOOKS(a_thread_that_is_only_found_waiting_keeps_its_stacks),
        WITH_BOOKS(waits_of_like_length_go_to_the_few_that_were_seen),
        WITH_BOOKS(waits_while_the_recorder_was_away_are_lost),
        WITH_BOOKS(a_wait_unlike_any_that_was_seen_goes_to_nobody),
        WITH_BOOKS(a_long_wait_is_written_as_it_goes_and_counts_once),
        WITH_BOOKS(kernel_time_between_two_lines_blames_neither),
        WITH_BOOKS(a_long_call_is_not_blamed_on_the_function_that_ran_around_it),
        WITH_BOOKS(a_stall_across_a_settlement_goes_to_the_tick_that_ends_it),
        WITH_BOOKS(ticks_that_come_late_each_keep_their_share),
        WITH_BOOKS(a_cause_takes_no_more_kernel_time_than_it_claims),
        WITH_BOOKS(waiting_for_a_cpu_is_told_from_being_blocked),
        WITH_BOOKS(any_history_tiles_the_life),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Writes a ring as the kernel would, and checks what is made of the ticks that did not come. */
#include "base/memory.h"
#include "sampler/perf_state.h"
#include "support/unit.h"

#define US MICROSECOND_NS
#define MS MILLISECOND_NS

enum { TID = 7, FIRST_ID = 100, RECORD_WORDS = 64 };

struct rig {
    struct perf_sampler perf;
    struct event_sink sink;
    struct perf_thread *thread;
    struct ring *ring;
    uint64_t words[16 * RECORD_WORDS];
    unsigned missing[TICK_LOST + 1];
};

static void count_tick(struct event_sink *sink, const struct event *event) {
    if (event->kind == EVENT_TICK)
        CONTAINER_OF(sink, struct rig, sink)->missing[event->tick.kind]++;
}

/* A thread begins to run at time 0, with timers of 2, 3 and 5 ms. */
static int open_rig(void **state) {
    struct rig *rig = *state = memory_allocate(1, sizeof *rig);
    struct perf_sampler *perf = &rig->perf;
    rig->sink.handle = count_tick;
    perf->sink = &rig->sink;
    perf->period_ns = perf->pace.period_ns = MS;
    perf->probes_refused = true;
    memcpy(perf->events.periods_ns, (uint64_t[]){2 * MS, 3 * MS, 5 * MS}, 3 * sizeof(uint64_t));
    for (uint32_t i = 0; i < PERF_TIMER_COUNT; i++)
        id_map_put(&perf->events.source_by_id, FIRST_ID + i, i);
    VECTOR_PUSH(&perf->events.cpus, {0});
    perf->cpus = memory_allocate(1, sizeof *perf->cpus);
    rig->ring = &perf->events.cpus.items[0].rings[PERF_RING_SAMPLES];
    rig->ring->data = (const uint8_t *)rig->words;
    rig->ring->size = sizeof rig->words;
    rig->thread = perf_thread_start(perf, TID, TID, NULL, ACTIVITY_RUNNABLE);
    perf_thread_set_activity(perf, rig->thread, ACTIVITY_RUNNING, 0);
    return 0;
}

static int free_rig(void **state) {
    struct rig *rig = *state;
    struct perf_sampler *perf = &rig->perf;
    perf_thread_free(rig->thread);
    VECTOR_FREE(&perf->threads);
    VECTOR_FREE(&perf->have_run);
    VECTOR_FREE(&perf->events.cpus);
    id_map_free(&perf->thread_by_tid);
    id_map_free(&perf->events.source_by_id);
    free(perf->cpus);
    free(rig);
    return 0;
}

static void write_sample(struct rig *rig, uint32_t timer, uint64_t time_ns, uint64_t place) {
    uint64_t *words = rig->words + rig->ring->head / sizeof *words;
    struct perf_event_header header = {PERF_RECORD_SAMPLE, 0, RECORD_WORDS * sizeof *words};
    memcpy(words, &header, sizeof header);
    words[1] = (uint64_t)TID << 32 | TID;
    words[2] = time_ns;
    words[3] = FIRST_ID + timer;
    words[9] = place;
    rig->ring->head += header.size;
}

static void write_burst(struct rig *rig, uint64_t time_ns) {
    for (uint32_t timer = 0; timer < PERF_TIMER_COUNT; timer++)
        write_sample(rig, timer, time_ns + timer * US, 1);
}

/* Returns the sum of the samples' lateness. */
static uint64_t read_samples(struct rig *rig) {
    struct ring *ring = rig->ring;
    uint64_t late_ns = 0;
    for (; ring->position < ring->head; ring->position += ring_header(ring, ring->position)->size) {
        rig->perf.now_ns = ring_time_ns(ring, ring->position);
        uint64_t timer = ring_word(ring, ring->position + RING_SAMPLE_ID) - FIRST_ID;
        late_ns += perf_timers_observe(&rig->perf, rig->thread, (uint32_t)timer);
    }
    return late_ns;
}

static void wake_at(struct rig *rig, uint64_t time_ns, bool wholly) {
    rig->perf.now_ns = time_ns;
    perf_timers_advance_all(&rig->perf, wholly);
}

static void a_stall_is_no_system_time_even_if_the_recorder_wakes_in_it(void **state) {
    struct rig *rig = *state;
    wake_at(rig, 20 * MS, false);
    write_burst(rig, 31500 * US);
    /* The timers keep their beat. */
    write_sample(rig, 0, 32 * MS, 2);
    write_sample(rig, 1, 33 * MS, 3);
    write_sample(rig, 0, 34 * MS, 4);
    write_sample(rig, 2, 35 * MS, 5);
    assert_int_equal(read_samples(rig), 29500 * US);
    assert_int_equal(rig->missing[TICK_SYSTEM], 0);
    for (int i = 0; i < PERF_TIMER_COUNT; i++)
        assert_int_equal(rig->thread->ticks[0][i].carry_ns, 0);
}

static void timers_that_only_coincide_after_a_call_leave_it_its_ticks(void **state) {
    struct rig *rig = *state;
    for (uint32_t timer = 0; timer < PERF_TIMER_COUNT; timer++)
        write_sample(rig, timer, 30 * MS + timer * US, timer);
    assert_int_equal(read_samples(rig), 0);
    assert_int_equal(rig->missing[TICK_SYSTEM], 14 + 9 + 5);
}

static void a_stall_begins_after_the_last_sign_of_life(void **state) {
    struct rig *rig = *state;
    write_sample(rig, 0, 14 * MS, 2);
    write_burst(rig, 41 * MS);
    assert_in_range(read_samples(rig), 25 * MS, 27 * MS);
    assert_int_equal(rig->missing[TICK_SYSTEM], 6 + 4 + 2);
}

static void a_stall_takes_little_from_a_long_call(void **state) {
    struct rig *rig = *state;
    write_burst(rig, EVENT_LONGEST_STALL_NS + 901 * MS);
    assert_in_range(read_samples(rig), EVENT_LONGEST_STALL_NS - 2 * MS, EVENT_LONGEST_STALL_NS);
    assert_int_equal(rig->missing[TICK_SYSTEM], 450 + 300 + 180);
}

static void a_stall_hides_no_loss(void **state) {
    struct rig *rig = *state;
    rig->perf.cpus[0].losing_until_ns = 31 * MS;
    write_burst(rig, 61 * MS);
    read_samples(rig);
    assert_int_equal(rig->missing[TICK_LOST], 15 + 10 + 6);
    assert_int_equal(rig->missing[TICK_SYSTEM], 0);
}

static void no_tick_is_kept_back_at_a_pause(void **state) {
    struct rig *rig = *state;
    wake_at(rig, 33 * MS, false);
    assert_int_equal(rig->missing[TICK_SYSTEM], 0);
    wake_at(rig, 33 * MS, true);
    assert_int_equal(rig->missing[TICK_SYSTEM], 15 + 10 + 6);
}

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, open_rig, free_rig)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_RIG(a_stall_is_no_system_time_even_if_the_recorder_wakes_in_it),
        WITH_RIG(timers_that_only_coincide_after_a_call_leave_it_its_ticks),
        WITH_RIG(a_stall_begins_after_the_last_sign_of_life),
        WITH_RIG(a_stall_takes_little_from_a_long_call),
        WITH_RIG(a_stall_hides_no_loss),
        WITH_RIG(no_tick_is_kept_back_at_a_pause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

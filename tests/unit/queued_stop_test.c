/* Which stops of a thread that was off the CPU are still fair samples of its running time. */
#include "base/clock.h"
#include "sampler/queued_stop.h"
#include "support/unit.h"

#include <sys/syscall.h>

#define SOON_NS (20 * MICROSECOND_NS)
#define LONG_NS (2 * MILLISECOND_NS)
enum { NO_CALL = -1 };

static bool was_waiting(long call, uint64_t waited_ns, uint64_t late_ns) {
    struct stop stop = {.call.number = call};
    return queued_stop_was_waiting(&stop, waited_ns, late_ns);
}

static void a_thread_that_lost_the_cpu_before_the_recorder_woke_was_waiting(void **state) {
    (void)state;
    assert_true(was_waiting(NO_CALL, LONG_NS, SOON_NS));
    assert_true(was_waiting(SYS_write, LONG_NS, SOON_NS));
}

static void a_thread_that_gave_way_to_the_recorder_was_running(void **state) {
    (void)state;
    assert_false(was_waiting(NO_CALL, SOON_NS, LONG_NS));
    assert_false(was_waiting(SYS_getrusage, SOON_NS, SOON_NS));
    assert_false(was_waiting(SYS_read, SOON_NS, LONG_NS));
}

static void a_brief_call_that_let_a_late_recorder_in_is_no_sample(void **state) {
    (void)state;
    assert_true(was_waiting(SYS_getrusage, SOON_NS, LONG_NS));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_that_lost_the_cpu_before_the_recorder_woke_was_waiting),
        cmocka_unit_test(a_thread_that_gave_way_to_the_recorder_was_running),
        cmocka_unit_test(a_brief_call_that_let_a_late_recorder_in_is_no_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

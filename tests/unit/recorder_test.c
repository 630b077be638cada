/* The recorder on replayed events. */
#include "base/cleanup.h"
#include "record/calls/call_reader_state.h"
#include "record/recorder.h"
#include "support/unit.h"

#include <sys/mman.h>

/* No process can have these ids. */
enum { PARENT = 1 << 23, CHILD, GRANDCHILD, STRANGER };

static void start(struct event_sink *sink, pid_t pid, pid_t parent, const char *name) {
    event_send(sink, (struct event){EVENT_START, 0, pid, pid, .start = {.parent_tid = parent}});
    event_send(sink, (struct event){EVENT_NAME, 0, pid, pid, .name = name});
}

static void map_unpatched(struct event_sink *sink, pid_t pid) {
    event_send(sink, (struct event){EVENT_UNMAP_ALL, 0, pid, pid});
    event_send(sink, (struct event){EVENT_MAP, 0, pid, pid, .map = {0x1000, 0x2000, .path = ""}});
}

TEST(a_child_that_ends_unread_is_not_taken_for_unpatched) {
    AUTO_CLOSE int file = memfd_create("profile", 0);
    struct store_writer *writer = NULL;
    assert_succeeds(store_writer_open(file, &writer));
    store_write_run(writer, &(struct store_run){NULL, 0, "", "", "", "ptrace", 1000});
    struct call_reader *calls = call_reader_new((const char *[]){"leaf"}, 1, NULL);
    struct recorder *recorder = recorder_new();
    recorder_begin(recorder, &(struct recorder_options){writer, .calls = calls});
    recorder_begin_run(recorder, &(struct recorder_run){.frequency_hz = 1000});
    call_reader_begin_run(calls, 0, 0, false);

    struct event_sink *sink = recorder_sink(recorder);
    start(sink, PARENT, 0, "parent");
    map_unpatched(sink, PARENT);
    id_map_put(&calls->counting->tried, PARENT, 0);
    start(sink, CHILD, PARENT, "child");
    start(sink, GRANDCHILD, CHILD, "grandchild");
    start(sink, STRANGER, PARENT, "stranger");
    map_unpatched(sink, STRANGER);
    recorder_end_run(recorder, 0);

    struct store_call_remark remark;
    assert_true(count_remarks_take(&calls->counting->plans.remarks, &remark));
    assert_string_equal(remark.name, "stranger");
    assert_false(count_remarks_take(&calls->counting->plans.remarks, &remark));
    recorder_free(recorder);
    call_reader_free(calls);
    assert_succeeds(store_writer_close(writer));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_that_ends_unread_is_not_taken_for_unpatched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

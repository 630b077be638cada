/* What /proc says of a thread, on a child of the test's own. */
#include "base/clock.h"
#include "sampler/proc.h"
#include "sampler/stop.h"
#include "sampler/thread_files.h"
#include "support/unit.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STOPS = 50, IDLING_MICROSECONDS = 300 };

static pid_t start_spinning(void) {
    int ready[2];
    char byte;
    assert_int_equal(pipe(ready), 0);
    pid_t pid = fork();
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(ready[1]);
        for (;;) continue;
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &byte, 1), 0);
    close(ready[0]);
    return pid;
}

TEST(a_thread_that_was_just_let_go_is_not_blocked) {
    long spare_descriptors = 3;
    pid_t pid = start_spinning();
    struct thread_files files = thread_files_for(pid, pid, &spare_descriptors);
    int stops = 0, blocked = 0;
    for (struct stop stop; stops < STOPS && !stop_request(&stop, pid, pid, false); stops++) {
        assert_int_equal(stop_check(&stop, 60 * SECOND_NS), STOP_HELD);
        /* Its CPU goes idle, and then has to be woken too. */
        usleep(IDLING_MICROSECONDS);
        stop_release(&stop);
        struct thread_call call;
        assert_int_equal(thread_files_read_call(&files, &call), 0);
        blocked += !call.running && call.number < 0;
        usleep(IDLING_MICROSECONDS);
    }
    thread_files_close(&files);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    if (!stops) {
        print_message("this host refuses ptrace\n");
        skip();
    }
    assert_int_equal(blocked, 0);
}

TEST(the_mappings_of_a_process_that_ends_are_read_whole_or_not_at_all) {
    enum { PAGES = 2000, CHILDREN = 20 };
    size_t page_size = (size_t)getpagesize();
    char *pages = mmap(NULL, PAGES * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    for (size_t i = 0; i < PAGES; i += 2) mprotect(pages + i * page_size, page_size, PROT_READ);
    struct proc_maps maps = {0};
    for (int i = 0; i < CHILDREN; i++) {
        pid_t pid = fork();
        if (!pid) _exit(usleep(IDLING_MICROSECONDS));
        while (!proc_read_maps(pid, pid, &maps)) {
            assert_true(maps.mappings.count > PAGES - 2);
            assert_true(VECTOR_LAST(&maps.mappings).map.end >
                        (uintptr_t)__builtin_frame_address(0));
        }
        assert_int_equal(maps.mappings.count, 0);
        waitpid(pid, NULL, 0);
    }
    proc_maps_free(&maps);
    munmap(pages, PAGES * page_size);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_that_was_just_let_go_is_not_blocked),
        cmocka_unit_test(the_mappings_of_a_process_that_ends_are_read_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

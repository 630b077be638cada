/* Patches and unpatches a running process, holding all its threads for as long as the writing
 * takes. The plans are made beforehand. */
#include "base/clock.h"
#include "base/memory.h"
#include "count/server.h"
#include "sampler/proc.h"
#include "sampler/stop.h"

#include <errno.h>
#include <sys/ptrace.h>

enum { ATTEMPTS = 20, STACK_WORDS = 8192 };

#define PATIENCE_NS (2 * SECOND_NS)

struct hold {
    pid_t pid;
    VECTOR(struct stop) held;
    VECTOR(uint64_t) busy;
};

static bool is_held(const struct hold *hold, pid_t tid) {
    VECTOR_FOR_EACH (stop, &hold->held)
        if (stop->tid == tid) return true;
    return false;
}

/* Returns 0, also if the thread has ended, or an errno. */
static int hold_thread(struct hold *hold, pid_t tid, uint64_t deadline_ns) {
    struct stop stop;
    enum stop_state state;
    if (!proc_is_alive(hold->pid, tid)) return 0;
    int code = stop_request(&stop, hold->pid, tid, hold->held.count);
    if (code) return code == ESRCH || !proc_is_alive(hold->pid, tid) ? 0 : code;
    while ((state = stop_check(&stop, 0)) == STOP_PENDING && clock_now_ns() < deadline_ns)
        usleep(50);
    if (state == STOP_HELD) VECTOR_PUSH(&hold->held, stop);
    if (state != STOP_PENDING) return 0;
    stop_abandon(&stop);
    return ETIMEDOUT;
}

/* A thread may start another before it is held, so the list is read until it has no news. */
static int hold_all(struct hold *hold) {
    struct pid_list tids = {0};
    uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    int code = 0;
    for (size_t before = SIZE_MAX; !code && before != hold->held.count;) {
        before = hold->held.count;
        proc_list_threads(hold->pid, &tids);
        VECTOR_FOR_EACH (tid, &tids)
            if (!code && !is_held(hold, *tid)) code = hold_thread(hold, *tid, deadline_ns);
    }
    VECTOR_FREE(&tids);
    return code ? code : hold->held.count ? 0 : ESRCH;
}

static void release_all(struct hold *hold) {
    VECTOR_FOR_EACH (stop, &hold->held) stop_release(stop);
    VECTOR_FREE(&hold->held);
    VECTOR_FREE(&hold->busy);
}

static int compare_addresses(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* A signal handler goes back to an address that is kept on the stack. */
static void list_busy_addresses(struct hold *hold) {
    VECTOR_FOR_EACH (stop, &hold->held) {
        VECTOR_PUSH(&hold->busy, tracee_program_counter(&stop->registers));
        VECTOR_PUSH(&hold->busy, tracee_restart_address(&stop->registers));
        VECTOR_RESERVE(&hold->busy, hold->busy.count + STACK_WORDS);
        ssize_t size =
            proc_read_memory(stop->tid, tracee_stack_pointer(&stop->registers) & ~UINT64_C(7),
                             hold->busy.items + hold->busy.count, STACK_WORDS * sizeof(uint64_t));
        hold->busy.count += size > 0 ? (size_t)size / sizeof(uint64_t) : 0;
    }
    if (hold->busy.count)
        qsort(hold->busy.items, hold->busy.count, sizeof(uint64_t), compare_addresses);
}

static bool is_in_the_way(const struct hold *hold, const loaded_plans *plans) {
    struct count_process process = {.busy = hold->busy.items, .busy_count = hold->busy.count};
    VECTOR_FOR_EACH (loaded, plans)
        VECTOR_FOR_EACH (site, &loaded->plan->sites) {
            uint64_t entry = site->address + loaded->bias;
            if (count_process_is_busy(&process, entry, entry + site->window_bytes)) return true;
        }
    return false;
}

/* One that has no signal to be given, and is not on its way out. */
static struct stop *choose_thread(const struct hold *hold) {
    VECTOR_FOR_EACH (stop, &hold->held)
        if (!stop->signal && !stop->after_exec && proc_is_alive(hold->pid, stop->tid)) return stop;
    return NULL;
}

static void patch(struct server *server, struct hold *hold, struct stop *stop) {
    server->tid = stop->tid;
    if (stop->is_narrow) return server_leave_out(server, "it is a 32-bit program");
    ptrace(PTRACE_SETOPTIONS, stop->tid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXIT);
    server_patch_held(server, hold->busy.items, hold->busy.count);
    /* Back to the kind of stop from which the kernel restarts an interrupted call. */
    if (!ptrace(PTRACE_INTERRUPT, stop->tid, 0, 0) && !ptrace(PTRACE_CONT, stop->tid, 0, 0)) {
        int status = tracee_wait(&stop->tid, true);
        stop->signal = status < 0 || status >> 8 ? 0 : status;
    }
}

void server_attach(struct server *server) {
    CLEANUP(proc_maps_free) struct proc_maps maps = {0};
    loaded_plans plans = {0};
    struct hold hold = {server->pid};
    proc_read_maps(server->pid, server->tid, &maps);
    count_plans_find(&server->counting->plans, server->tid, &maps, &plans);
    bool is_done = false;
    for (int attempt = 1; !is_done && attempt <= ATTEMPTS; attempt++) {
        uint64_t since_ns = clock_now_ns();
        struct stop *stop = hold_all(&hold) ? NULL : choose_thread(&hold);
        list_busy_addresses(&hold);
        if (stop && (attempt == ATTEMPTS || !is_in_the_way(&hold, &plans))) {
            patch(server, &hold, stop);
            is_done = true;
        }
        release_all(&hold);
        server_add_held_time(server->counting, since_ns);
        if (!is_done) usleep(1000);
        if (clock_now_ns() - since_ns > PATIENCE_NS) break;
    }
    if (!is_done) server_leave_out(server, "its threads could not all be stopped");
    VECTOR_FREE(&plans);
}

void server_detach(struct count_program *program) {
    struct hold hold = {program->pid};
    struct count_process process = {program->pid, program->pid, -1};
    /* Only forks may be left, and the pid have gone to some other process. */
    if (!count_program_is_in(program, &process)) return;
    if (!hold_all(&hold)) {
        process.tid = hold.held.items[0].tid;
        if (!count_process_open(&process)) count_unpatch(program, &process);
        count_process_close(&process);
    }
    release_all(&hold);
}

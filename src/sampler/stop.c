#include "sampler/stop.h"

#include "base/clock.h"
#include "sampler/exec_again.h"
#include "sampler/seize.h"
#include "sampler/short_call.h"
#include "sampler/stop_cpu.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int stop_request(struct stop *stop, pid_t pid, pid_t tid, bool others_pending) {
    *stop = (struct stop){.pid = pid, .tid = tid};
    int code = seize_thread(tid, PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT, others_pending);
    if (code) return code;
    /* A traced thread cannot vanish, but one that was in exec has taken the id of its process. */
    if (ptrace(PTRACE_INTERRUPT, tid, 0, 0)) ptrace(PTRACE_INTERRUPT, stop->tid = pid, 0, 0);
    return 0;
}

/* Asking again for a stop changes nothing, and fails for a thread that is not ours. */
static bool is_traced(pid_t tid) {
    return !ptrace(PTRACE_INTERRUPT, tid, 0, 0);
}

static enum stop_state check_once(struct stop *stop) {
    siginfo_t status = {0};
    /* An exit is left for whoever collects the children: it may be the command's own. */
    if (waitid(P_PID, (id_t)stop->tid, &status, WEXITED | WNOHANG | WNOWAIT | __WALL)) {
        /* A thread that calls exec takes the id of its process. */
        if (errno != ECHILD || stop->tid == stop->pid) return STOP_GONE;
        status.si_pid = 0;
        if (waitid(P_PID, (id_t)stop->pid, &status, WEXITED | WNOHANG | WNOWAIT | __WALL) ||
            status.si_code != CLD_TRAPPED || status.si_status >> 8 != PTRACE_EVENT_EXEC)
            return is_traced(stop->pid) ? STOP_PENDING : STOP_GONE;
        stop->tid = stop->pid;
    }
    if (!status.si_pid) return STOP_PENDING;
    if (status.si_code != CLD_TRAPPED) return STOP_GONE;
    int event = status.si_status >> 8;
    /* After a change of id, the kernel refuses every request until the news has been collected. */
    if (event == PTRACE_EVENT_EXEC)
        waitid(P_PID, (id_t)stop->tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
    stop->after_exec = event == PTRACE_EVENT_EXEC;
    /* This fails if it has just been killed, and then it may stop once more, at its exit. */
    if (!stop_cpu_read(stop)) return STOP_PENDING;
    stop->signal = event ? 0 : status.si_status;
    return STOP_HELD;
}

enum stop_state stop_check(struct stop *stop, uint64_t patience_ns) {
    /* Being woken would keep the thread stopped for longer than asking again does. */
    for (uint64_t deadline_ns = clock_now_ns() + patience_ns;; sched_yield()) {
        enum stop_state state = check_once(stop);
        if (state != STOP_PENDING) return state;
        if (clock_now_ns() < deadline_ns) continue;
        /* A main thread is replaced without a word when another thread calls exec. */
        return patience_ns || stop->tid != stop->pid || is_traced(stop->tid) ? STOP_PENDING
                                                                             : STOP_GONE;
    }
}

bool stop_in_system_call(const struct stop *stop) {
    return stop->call.number >= 0;
}

void stop_call(const struct stop *stop, struct thread_call *call) {
    *call = stop->call;
}

/* The kernel restarts most interrupted calls, but not epoll_wait, sigtimedwait, semop or a socket
 * with a timeout. Such a call had only just begun, so starting it again loses next to no time. */
static void repair_interrupted_call(struct stop *stop) {
    if (stop_in_system_call(stop) && stop->result == -EINTR) stop_cpu_restart_call(stop);
}

static void repair_short_call(struct stop *stop) {
    int64_t result = stop->result;
    if (stop->is_narrow || !stop_in_system_call(stop)) return;
    uint64_t before_ns = clock_now_ns();
    stop->cut_a_call = short_call_mend(stop->tid, &stop->call, &result) == SHORT_CALL_CUT;
    if (result == stop->result) return;
    stop->finished_ns = clock_now_ns() - before_ns;
    stop_cpu_set_result(stop, result);
}

void stop_release(struct stop *stop) {
    repair_short_call(stop);
    if (stop->after_exec && !stop->is_narrow) stop->repeats_exec = exec_again_if_privileged(stop);
    else repair_interrupted_call(stop);
    /* A thread that was killed while held stops again on its way out. */
    uint64_t deadline_ns = clock_now_ns() + SECOND_NS;
    while (ptrace(PTRACE_DETACH, stop->tid, 0, stop->signal) && check_once(stop) != STOP_GONE &&
           is_traced(stop->tid) && clock_now_ns() < deadline_ns)
        sched_yield();
}

void stop_abandon(struct stop *stop) {
    enum stop_state state;
    uint64_t deadline_ns = clock_now_ns() + SECOND_NS;
    while ((state = stop_check(stop, 0)) == STOP_PENDING && clock_now_ns() < deadline_ns)
        usleep(200);
    if (state == STOP_HELD) stop_release(stop);
}

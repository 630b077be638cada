/* Traces a thread through one exec, and patches the new program before its first instruction. */
#include "base/clock.h"
#include "count/server.h"
#include "sampler/exec_again.h"
#include "sampler/own_tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>

/* A signal handler could lead the thread away from its exec for good. */
enum { MAX_STOPS = 10000, SYSTEM_CALL_STOP = SIGTRAP | 0x80 };
enum { SEIZE_ATTEMPTS = 5000, RACED_ATTEMPTS = 50 };

/* A sampler may be holding the thread for a moment. */
static bool seize(const struct server *server) {
    for (int i = 0; i < SEIZE_ATTEMPTS; i++) {
        if (!ptrace(PTRACE_SEIZE, server->tid, 0, PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD))
            return true;
        /* It may have been let go between the request and this look. */
        if (errno != EPERM || (i >= RACED_ATTEMPTS && !own_tracer_holds(server->tid))) return false;
        usleep(1000);
    }
    return false;
}

/* Leaves the thread held at the end of a successful exec, or else returns false. The command's own
 * launch may try several, so only a program's is given up at the first failure. */
static bool await_exec(struct server *server) {
    bool has_succeeded = false;
    for (int stops = 0, status; (status = tracee_wait(&server->tid, false)) >= 0; stops++) {
        struct user_regs_struct registers;
        bool is_call = status == SYSTEM_CALL_STOP, is_signal = !is_call && !(status >> 8);
        has_succeeded |= status >> 8 == PTRACE_EVENT_EXEC;
        if (is_call && has_succeeded) return true;
        bool has_failed = is_call && tracee_read_registers(server->tid, &registers) &&
                          tracee_has_ended_exec(&registers);
        if (has_failed || stops > MAX_STOPS) {
            ptrace(PTRACE_DETACH, server->tid, 0, is_signal ? status : 0);
            break;
        }
        ptrace(server->earlier || has_succeeded ? PTRACE_SYSCALL : PTRACE_CONT, server->tid, 0,
               is_signal ? status : 0);
    }
    return false;
}

static void note_leaver(struct count_program *program, struct program_leaver leaver) {
    pthread_mutex_lock(&program->lock);
    if (!program->ended_ns) VECTOR_PUSH(&program->leavers, leaver);
    pthread_mutex_unlock(&program->lock);
}

void server_follow_exec(struct server *server) {
    if (!seize(server))
        return server_leave_out(server, "ptrace is refused, or another program traces it");
    if (server->earlier) ptrace(PTRACE_INTERRUPT, server->tid, 0, 0);
    server_set_ready(server);
    if (!await_exec(server)) return;
    uint64_t since_ns = clock_now_ns();
    if (server->earlier)
        note_leaver(server->earlier, (struct program_leaver){server->pid, since_ns});
    struct user_regs_struct registers;
    if (!tracee_read_registers(server->tid, &registers))
        server_leave_out(server, "it is a 32-bit program");
    else if (exec_again_if_privileged(&(struct stop){.tid = server->tid}))
        server_leave_out(server, "it is setuid or has capabilities");
    else server_patch_held(server, NULL, 0);
    ptrace(PTRACE_DETACH, server->tid, 0, 0);
    server_add_held_time(server->counting, since_ns);
}

/* steal PERCENT LONGEST_US COMMAND...: runs COMMAND as on a virtual machine whose host keeps taking
 * the CPU away. For PERCENT of its running time, each of its threads stands still in a timer's
 * interrupt, for up to LONGEST_US at once. No other process is affected, and nothing outlasts it.
 *
 * Needs root and Linux 6.9. Exits with 77 without them. */
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PERIOD_NS = 1370011, ODDS = 1 << 20, MAY_GOTO = 0xe0, SKIPPED = 77 };

#define CALL(helper) {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_##helper}
#define WITH_NUMBER(operation, to, number) {BPF_ALU64 | operation | BPF_K, to, .imm = number}
#define WITH_REGISTER(operation, to, from) {BPF_ALU64 | operation | BPF_X, to, from}

static int load(int chance, int longest_ns) {
    struct bpf_insn code[] = {
        CALL(get_prandom_u32),
        WITH_NUMBER(BPF_AND, 0, ODDS - 1),
        {BPF_JMP | BPF_JGE | BPF_K, .off = 8, .imm = chance},
        CALL(get_prandom_u32),
        WITH_NUMBER(BPF_MOD, 0, longest_ns),
        WITH_REGISTER(BPF_MOV, 6, 0),
        CALL(ktime_get_ns),
        WITH_REGISTER(BPF_ADD, 6, 0),
        {BPF_JMP | MAY_GOTO, .off = 2},
        CALL(ktime_get_ns),
        {BPF_JMP | BPF_JLT | BPF_X, 0, 6, .off = -3},
        WITH_NUMBER(BPF_MOV, 0, 0),
        {BPF_JMP | BPF_EXIT},
    };
    union bpf_attr program = {.prog_type = BPF_PROG_TYPE_PERF_EVENT,
                              .insn_cnt = sizeof code / sizeof *code,
                              .insns = (uintptr_t)code,
                              .license = (uintptr_t) ""};
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof program);
}

int main(int argc, char **argv) {
    if (argc < 4) return fputs("usage: steal PERCENT LONGEST_US COMMAND...\n", stderr), 2;
    double percent = atof(argv[1]), longest_ns = atof(argv[2]) * 1000;
    double chance = percent / (100 - percent) * PERIOD_NS / (longest_ns / 2);
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof timer,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = PERIOD_NS,
                                    .inherit = 1};
    int program = load((int)(chance * ODDS), (int)longest_ns), event = -1;
    if (program >= 0)
        event = (int)syscall(SYS_perf_event_open, &timer, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
        return perror("steal: cannot set a BPF program on a timer"), SKIPPED;
    pid_t child = fork();
    if (!child) {
        execvp(argv[3], argv + 3);
        return perror(argv[3]), 127;
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0) return perror("steal"), 1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

#include "sampler/exec_again.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "sampler/proc.h"
#include "sampler/stop_cpu.h"
#include "sampler/system_calls.h"

#include <elf.h>
#include <limits.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

enum { VDSO_BYTES = 8192 };

/* Whether the path at `address`, as the process would resolve it, is its own program. */
static bool names_program(pid_t pid, uint64_t address, const struct stat *program) {
    char name[PATH_MAX] = "";
    struct stat named;
    if (proc_read_memory(pid, address, name, sizeof name - 1) <= 0) return false;
    AUTO_FREE char *path =
        memory_format("/proc/%d/%s/%s", pid, *name == '/' ? "root" : "cwd", name);
    return !stat(path, &named) && named.st_dev == program->st_dev &&
           named.st_ino == program->st_ino;
}

static uint64_t find_system_call_instruction(pid_t pid, uint64_t vdso) {
    uint8_t code[VDSO_BYTES];
    ssize_t size = proc_read_memory(pid, vdso, code, sizeof code);
    for (ssize_t at = 0; at + SYSTEM_CALL_BYTES <= size; at += SYSTEM_CALL_ALIGNMENT)
        if (!memcmp(code + at, SYSTEM_CALL_INSTRUCTION, SYSTEM_CALL_BYTES))
            return vdso + (uint64_t)at;
    return 0;
}

bool exec_again_if_privileged(struct stop *stop) {
    pid_t pid = stop->tid;
    AUTO_FREE char *program_path = memory_format("/proc/%d/exe", pid);
    struct stat program;
    /* Under root's tracing a program keeps its privileges. */
    if (!geteuid() || !stop_cpu_read(stop)) return false;
    uint64_t top = stop->call.stack_pointer;
    if (stat(program_path, &program) ||
        (!(program.st_mode & (S_ISUID | S_ISGID)) &&
         getxattr(program_path, "security.capability", NULL, 0) <= 0))
        return false;
    uint64_t name = proc_read_auxiliary_value(pid, AT_EXECFN), argument_count;
    uint64_t instruction =
        find_system_call_instruction(pid, proc_read_auxiliary_value(pid, AT_SYSINFO_EHDR));
    if (!instruction || !names_program(pid, name, &program) ||
        proc_read_memory(pid, top, &argument_count, sizeof argument_count) < 0)
        return false;
    /* The first exec has yet to store its result, so let it come to its end. */
    siginfo_t status;
    if (ptrace(PTRACE_SYSCALL, pid, 0, 0) ||
        waitid(P_PID, (id_t)pid, &status, WEXITED | WNOWAIT | __WALL) ||
        status.si_code != CLD_TRAPPED)
        return false;
    /* A new program's stack starts with the count, the arguments, a null and the environment. */
    uint64_t arguments = top + sizeof(uint64_t);
    uint64_t environment = arguments + (argument_count + 1) * sizeof(uint64_t);
    return stop_cpu_begin_call(stop,
                               &(struct thread_call){.number = SYS_execve,
                                                     .arguments = {name, arguments, environment},
                                                     .program_counter = instruction});
}

#include "record/heap/step_aside.h"

#include "sampler/proc.h"

#include <sched.h>

void step_aside_for(pid_t pid, pid_t tid) {
    struct proc_stat stat;
    cpu_set_t allowed;
    if (!proc_read_stat(pid, tid, &stat) || stat.state != 'R' || stat.cpu != sched_getcpu() ||
        sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < 2)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(stat.cpu, &others);
    if (!sched_setaffinity(0, sizeof others, &others))
        sched_setaffinity(0, sizeof allowed, &allowed);
}

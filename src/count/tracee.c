/* The part of count/tracee.h that is the same for each CPU. */
#include "count/tracee.h"

#include "sampler/proc.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

int tracee_wait(pid_t *tid, bool only) {
    idtype_t type = only ? P_PID : P_ALL;
    siginfo_t status = {0};
    /* An exit is left for whoever collects the children: it may be the command's own. */
    while (waitid(type, (id_t)*tid, &status, WEXITED | WNOWAIT | __WALL | __WNOTHREAD))
        if (errno != EINTR) return -1;
    if (status.si_code != CLD_TRAPPED) return -1;
    *tid = status.si_pid;
    waitid(P_PID, (id_t)*tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
    return status.si_status;
}

uint64_t tracee_find_room(const struct count_process *process) {
    static const uint8_t zeroes[2 * TRACEE_MAX_GADGET_BYTES];
    CLEANUP(proc_maps_free) struct proc_maps maps = {0};
    uint64_t room = 0;
    proc_read_maps(process->pid, process->tid, &maps);
    VECTOR_FOR_EACH (mapping, &maps.mappings) {
        uint8_t tail[sizeof zeroes];
        bool is_vdso = !strcmp(mapping->map.path, "[vdso]");
        if (mapping->executable && !mapping->shared && !mapping->writable &&
            (is_vdso || (!room && *mapping->map.path == '/')) &&
            count_process_read(process, mapping->map.end - sizeof tail, tail, sizeof tail) &&
            !memcmp(tail, zeroes, sizeof tail) &&
            count_process_write(process, mapping->map.end - sizeof tail, tail, sizeof tail))
            room = mapping->map.end - TRACEE_MAX_GADGET_BYTES;
    }
    return room;
}

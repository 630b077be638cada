#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "sampler/ptrace_state.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#define TRUST_FOR_NS (20 * MILLISECOND_NS)
#define UNSTEADY_AFTER_CHANGE_NS (100 * MILLISECOND_NS)
#define UNSTEADY_AFTER_UNMAPPING_NS SECOND_NS

static uint64_t digest_of(const struct proc_maps *maps) {
    struct random mixer = {1};
    VECTOR_FOR_EACH (mapping, &maps->mappings) {
        const uint64_t parts[] = {mapping->map.start, mapping->map.end, mapping->map.file_offset,
                                  mapping->map.inode};
        for (size_t i = 0; mapping->executable && i < ARRAY_LENGTH(parts); i++)
            mixer.state = random_next(&mixer) ^ parts[i];
    }
    return mixer.state;
}

bool ptrace_maps_read(struct ptrace_sampler *sampler, struct polled_thread *thread) {
    struct polled_process *process = thread->process;
    if (proc_read_maps(process->pid, thread->tid, &process->maps)) return false;
    uint64_t digest = digest_of(&process->maps);
    bool changed = digest != process->maps_digest;
    process->maps_digest = digest;
    process->maps_trusted_until_ns = changed ? 0 : sampler->now_ns + TRUST_FOR_NS;
    if (changed)
        process->maps_unsteady_until_ns =
            MAX(process->maps_unsteady_until_ns, sampler->now_ns + UNSTEADY_AFTER_CHANGE_NS);
    return changed;
}

void ptrace_maps_send(struct ptrace_sampler *sampler, struct polled_thread *thread) {
    struct polled_process *process = thread->process;
    proc_maps_send(&process->maps, polled_event(thread, EVENT_MAP, sampler->now_ns), sampler->sink);
    proc_send_name(process->pid, thread->tid, sampler->now_ns, sampler->sink);
}

void ptrace_maps_refresh(struct ptrace_sampler *sampler, struct polled_thread *thread) {
    if (ptrace_maps_read(sampler, thread)) ptrace_maps_send(sampler, thread);
}

static bool still_holds(pid_t tid, const struct event_map *map) {
    char link[96], path[PATH_MAX + 32];
    struct stat status;
    if (*map->path != '/') return true;
    snprintf(link, sizeof link, "/proc/%d/map_files/%lx-%lx", tid, map->start, map->end);
    int prefix = snprintf(path, sizeof path, "/proc/%d/root", tid);
    ssize_t size = readlink(link, path + prefix, sizeof path - (size_t)prefix - 1);
    if (size < 0) return errno != ENOENT;
    path[prefix + size] = 0;
    /* A rebuilt library may be loaded again under the same name, at the same place. */
    return !strcmp(path + prefix, map->path) &&
           (stat(path, &status) || (uint32_t)status.st_ino == (uint32_t)map->inode);
}

bool ptrace_maps_are_in_doubt(const struct ptrace_sampler *sampler,
                              const struct polled_thread *thread, const struct stack_walk *walk) {
    struct polled_process *process = thread->process;
    bool is_unsteady = ptrace_maps_are_unsteady(sampler, process);
    if (!walk->complete && (is_unsteady || clock_now_ns() > process->maps_trusted_until_ns))
        return true;
    VECTOR_FOR_EACH (mapping, &process->maps.mappings) {
        bool used = false;
        for (size_t i = 0; mapping->executable && i < walk->count && !used; i++)
            used = walk->code_addresses[i] - mapping->map.start <
                   mapping->map.end - mapping->map.start;
        if (!used || (mapping->checked_ns == sampler->now_ns && !is_unsteady)) continue;
        if (!still_holds(thread->tid, &mapping->map)) {
            process->maps_unsteady_until_ns = sampler->now_ns + UNSTEADY_AFTER_UNMAPPING_NS;
            return true;
        }
        mapping->checked_ns = sampler->now_ns;
    }
    return false;
}

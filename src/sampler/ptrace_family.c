/* Following forks with ptrace would mean staying attached, which disables setuid programs and
 * debuggers. So /proc is scanned instead, whenever the kernel has given out a new id. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "sampler/ptrace_state.h"
#include "sampler/self_tracer.h"

#include <fcntl.h>
#include <sys/stat.h>

#define FULL_SCAN_INTERVAL_NS (250 * MILLISECOND_NS)
#define RECENTLY_ACTIVE_NS (20 * MILLISECOND_NS)

static struct polled_thread *find_thread(const struct ptrace_sampler *sampler, pid_t tid) {
    uint32_t index = id_map_get(&sampler->thread_by_tid, (uint64_t)tid);
    return index == ID_NONE ? NULL : sampler->threads.items[index];
}

static struct polled_thread *add_thread(struct ptrace_sampler *sampler,
                                        struct polled_process *process, pid_t tid,
                                        const struct polled_thread *parent) {
    struct proc_stat stat;
    struct schedstat schedstat;
    struct thread_files files = thread_files_for(process->pid, tid, &sampler->spare_descriptors);
    if (!proc_read_live_stat(process->pid, tid, &stat) ||
        thread_files_read_schedstat(&files, &schedstat))
        return NULL;
    /* One that was there before the start has a past that is none of the recording's. */
    bool is_new = !sampler->attached || sampler->now_ns > sampler->started_ns;
    uint64_t age_ns =
        MIN(schedstat.run_ns + schedstat.delay_ns, sampler->now_ns - sampler->started_ns);
    struct polled_thread *thread = memory_allocate(1, sizeof *thread);
    *thread = (struct polled_thread){.process = process,
                                     .tid = tid,
                                     .activity = ACTIVITY_RUNNING,
                                     .last_reason = WAIT_OTHER,
                                     .visited_ns = sampler->now_ns,
                                     .counted_busy_ns = schedstat.run_ns + schedstat.delay_ns,
                                     .counted_run_ns = schedstat.run_ns,
                                     .active_ns = sampler->now_ns,
                                     .schedstat = schedstat,
                                     .first_run_ns = is_new ? 0 : schedstat.run_ns,
                                     .files = files};
    if (!process->thread_count++) process->is_helper = parent && self_tracer_is(&stat);
    id_map_put(&sampler->thread_by_tid, (uint64_t)tid, (uint32_t)sampler->threads.count);
    VECTOR_PUSH(&sampler->threads, thread);
    struct event event = polled_event(thread, EVENT_START, sampler->now_ns - age_ns);
    event.start.parent_tid = parent ? parent->tid : 0;
    event.start.activity = ACTIVITY_RUNNING;
    event_send(sampler->sink, event);
    event.kind = EVENT_NAME;
    event.name = stat.name;
    event_send(sampler->sink, event);
    event.kind = EVENT_RUN_DELAY;
    /* All of a new thread's waiting for a CPU counts, whether or not its parent is known. */
    event.run_delay_ns = 0;
    if (is_new && !parent && sampler->threads.count > 1) event_send(sampler->sink, event);
    event.run_delay_ns = schedstat.delay_ns;
    event_send(sampler->sink, event);
    if (stat.state == 'R') return thread;
    event.kind = EVENT_ACTIVITY;
    event.time_ns = sampler->now_ns;
    event.activity = thread->activity = ACTIVITY_BLOCKED;
    event_send(sampler->sink, event);
    return thread;
}

static void scan_threads(struct ptrace_sampler *sampler, struct polled_process *process,
                         const struct polled_thread *parent) {
    proc_list_threads(process->pid, &sampler->tids);
    VECTOR_FOR_EACH (tid, &sampler->tids) {
        if (find_thread(sampler, *tid)) continue;
        struct polled_thread *thread = add_thread(sampler, process, *tid, parent);
        if (!thread || process->thread_count > 1) continue;
        parent = thread;
        ptrace_maps_refresh(sampler, thread);
    }
}

/* The children of a process that is ending are about to be the recorder's. Those of a zombie
 * already are, which the rest of a scan will find. Under a parent, a zombie may stay for good. */
static void await_orphans(struct ptrace_sampler *sampler, pid_t pid, bool has_parent) {
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat) || !stat.exiting || (has_parent && stat.state == 'Z'))
        return;
    sampler->awaits_orphans = true;
    ptrace_family_expect(sampler);
}

static void add_process(struct ptrace_sampler *sampler, pid_t pid,
                        const struct polled_thread *parent) {
    if (find_thread(sampler, pid) || pid == getpid()) return;
    VECTOR_FOR_EACH (known, &sampler->processes)
        if ((*known)->pid == pid) return;
    struct polled_process *process = memory_allocate(1, sizeof *process);
    process->pid = pid;
    process->parent_pid = parent ? parent->process->pid : 0;
    scan_threads(sampler, process, parent);
    if (!process->thread_count) {
        free(process);
        return await_orphans(sampler, pid, parent);
    }
    VECTOR_PUSH(&sampler->processes, process);
    sampler->helper_count += process->is_helper;
    if (parent && process->is_helper && parent->process->thread_count > 1)
        event_send(sampler->sink,
                   (struct event){EVENT_NOTE, sampler->now_ns, .note = SELF_TRACER_NOTE});
}

/* A task folder has a link for each thread, which is quicker to ask for than its entries. */
static bool has_unknown_threads(const struct polled_process *process) {
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/task", process->pid);
    return !stat(path, &status) && status.st_nlink != 2 + process->thread_count;
}

/* The recorder's own helper is its child too, and runs the same program. */
static bool is_own_helper(pid_t pid) {
    char path[64];
    struct stat theirs, ours;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return !stat(path, &theirs) && !stat("/proc/self/exe", &ours) && theirs.st_dev == ours.st_dev &&
           theirs.st_ino == ours.st_ino;
}

static void scan_orphans(struct ptrace_sampler *sampler) {
    if (sampler->attached) return;
    proc_list_children(getpid(), getpid(), &sampler->children);
    VECTOR_FOR_EACH (child, &sampler->children)
        if (!find_thread(sampler, *child) && !is_own_helper(*child))
            add_process(sampler, *child, NULL);
}

void ptrace_family_expect(struct ptrace_sampler *sampler) {
    /* An id is given out a moment before its thread shows in /proc. */
    sampler->scans_owed = 2;
}

static void watch_ids(struct ptrace_sampler *sampler) {
    char text[128] = "";
    bool is_known = pread(sampler->load_average, text, sizeof text - 1, 0) > 0;
    const char *last = strrchr(text, ' ');
    long before = sampler->newest_id;
    sampler->newest_id = last ? strtol(last, NULL, 10) : 0;
    if (!is_known || sampler->newest_id != before) ptrace_family_expect(sampler);
}

void ptrace_family_scan(struct ptrace_sampler *sampler, bool thoroughly) {
    watch_ids(sampler);
    sampler->awaits_orphans = false;
    thoroughly |= sampler->now_ns - sampler->full_scan_ns > FULL_SCAN_INTERVAL_NS;
    if (!thoroughly && !sampler->scans_owed) return;
    if (sampler->scans_owed) sampler->scans_owed--;
    uint64_t since_ns = (thoroughly ? sampler->full_scan_ns : sampler->now_ns) - RECENTLY_ACTIVE_NS;
    if (thoroughly) sampler->full_scan_ns = sampler->now_ns;
    for (size_t i = 0; i < sampler->processes.count; i++)
        if (thoroughly || has_unknown_threads(sampler->processes.items[i]))
            scan_threads(sampler, sampler->processes.items[i], NULL);
    for (size_t i = 0; i < sampler->threads.count; i++) {
        struct polled_thread *thread = sampler->threads.items[i];
        /* A main thread that is parked in wait, as make's is, may fork between two visits. */
        if (thread->active_ns < since_ns && thread->tid != thread->process->pid) continue;
        proc_list_children(thread->process->pid, thread->tid, &sampler->children);
        VECTOR_FOR_EACH (child, &sampler->children) add_process(sampler, *child, thread);
    }
    scan_orphans(sampler);
}

void ptrace_family_begin(struct ptrace_sampler *sampler) {
    sampler->load_average = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    sampler->full_scan_ns = sampler->now_ns;
    add_process(sampler, sampler->first_pid, NULL);
    ptrace_family_scan(sampler, true);
}

static void bury_thread(struct ptrace_sampler *sampler, size_t index) {
    struct polled_thread *thread = sampler->threads.items[index];
    struct polled_thread *last = sampler->threads.items[--sampler->threads.count];
    sampler->threads.items[index] = last;
    id_map_put(&sampler->thread_by_tid, (uint64_t)last->tid, (uint32_t)index);
    id_map_remove(&sampler->thread_by_tid, (uint64_t)thread->tid);
    sampler->seen_run_ns +=
        thread->schedstat.run_ns - MIN(thread->first_run_ns, thread->schedstat.run_ns);
    thread->process->thread_count--;
    thread_files_close(&thread->files);
    free(thread);
}

void ptrace_family_bury(struct ptrace_sampler *sampler) {
    size_t before = sampler->threads.count;
    for (size_t i = before; i-- > 0;)
        if (sampler->threads.items[i]->gone) bury_thread(sampler, i);
    for (size_t i = sampler->processes.count; i-- > 0;) {
        struct polled_process *process = sampler->processes.items[i];
        /* Its last known thread may have left one that is not known yet. */
        if (!process->thread_count && !sampler->closing) scan_threads(sampler, process, NULL);
        if (process->thread_count) continue;
        sampler->processes.items[i] = sampler->processes.items[--sampler->processes.count];
        sampler->helper_count -= process->is_helper;
        proc_maps_free(&process->maps);
        free(process);
    }
    if (sampler->threads.count < before && !sampler->closing) scan_orphans(sampler);
}

/* A helper is let loose some microseconds after it is made, so the last scan is too old to go by.
 */
static bool has_new_helper(struct ptrace_sampler *sampler, const struct polled_thread *thread) {
    watch_ids(sampler);
    if (!sampler->scans_owed) return false;
    proc_list_children(thread->process->pid, thread->tid, &sampler->children);
    if (!sampler->children.count) return false;
    pid_t youngest = VECTOR_LAST(&sampler->children);
    struct proc_stat stat;
    return !find_thread(sampler, youngest) && proc_read_live_stat(youngest, youngest, &stat) &&
           self_tracer_is(&stat);
}

bool ptrace_family_forbids_stop(struct ptrace_sampler *sampler,
                                const struct polled_thread *thread) {
    for (size_t i = 0; sampler->helper_count && i < sampler->processes.count; i++) {
        const struct polled_process *other = sampler->processes.items[i];
        if (other->is_helper &&
            (other == thread->process || other->parent_pid == thread->process->pid))
            return true;
    }
    return !ptrace_is_parked(sampler, thread) && has_new_helper(sampler, thread);
}

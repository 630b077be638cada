#include "record/regions/regions.h"

#include "base/clock.h"
#include "base/memory.h"
#include "record/regions/region_anchors.h"
#include "record/regions/region_door.h"
#include "record/regions/region_notes.h"
#include "sampler/proc.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* A thread remembers only so many changes of region for its samples to be placed by. */
#define LONGEST_SLEEP_NS (12 * MILLISECOND_NS)
#define DRAIN_INTERVAL_NS (20 * MILLISECOND_NS)
#define INVITE_INTERVAL_NS (100 * MILLISECOND_NS)
/* How long another user's call waits for the sampler to find that its process is one of ours. */
#define STRANGER_PATIENCE_NS (1500 * MILLISECOND_NS)
#define REOPEN_PATIENCE_NS (2 * SECOND_NS)
enum { MAX_WAITING_CALLS = 256, MAX_DEPARTED = 32, REOPEN_INTERVAL_US = 500 };

struct member {
    pid_t pid, tid;
    struct region_block *block;
    uint64_t ended_ns; /* Once it has departed. */
};

struct waiting_call {
    struct region_call call;
    uint64_t deadline_ns;
};

struct regions {
    struct regions_target target;
    struct region_book book;
    struct region_notes notes;
    struct region_door door;
    int door_failure; /* An errno. */
    struct region_anchors anchors;
    bool has_come_late; /* Some process had given up looking for the door. */
    uint32_t run;
    /* Ids in the file, of those that have ended too: a block may come after its thread's end. */
    struct id_map process_by_pid, thread_by_key, running_threads;
    VECTOR(struct member) members;
    struct id_map member_by_key;
    /* The latest to be retired. Samples of memory come some time after their thread's end. */
    struct member departed[MAX_DEPARTED];
    size_t departures;
    VECTOR(struct waiting_call) waiting;
    uint64_t next_drain_ns, next_invitation_ns;
};

static uint64_t key_of(pid_t pid, pid_t tid) {
    return id_pair((uint32_t)pid, (uint32_t)tid);
}

static struct member *find_member(const struct regions *regions, pid_t pid, pid_t tid) {
    uint32_t index = id_map_get(&regions->member_by_key, key_of(pid, tid));
    return index == ID_NONE ? NULL : &regions->members.items[index];
}

static const struct member *find_departed(const struct regions *regions, pid_t pid, pid_t tid,
                                          uint64_t time_ns) {
    for (const struct member *member = regions->departed; member < regions->departed + MAX_DEPARTED;
         member++)
        if (member->block && member->pid == pid && member->tid == tid && time_ns < member->ended_ns)
            return member;
    return NULL;
}

static bool is_attached(const struct regions *regions) {
    return regions->target.pid || regions->target.whole_system || regions->target.cgroup;
}

struct regions *regions_new(struct store_writer *writer, struct regions_target target) {
    struct regions *regions = memory_allocate(1, sizeof *regions);
    *regions = (struct regions){target, {writer}, {&regions->book}, {-1}};
    region_clock_start(&regions->book.clock);
    return regions;
}

void regions_open(struct regions *regions) {
    if (!regions || regions->door.listener >= 0) return;
    /* Every process descends from the first. */
    pid_t pid = regions->target.whole_system ? 1 : regions->target.pid;
    /* A helper that was forked in the last run keeps its name taken, until it gets a CPU. */
    bool was_ours = regions->door.number && !regions->door_failure;
    uint64_t deadline_ns = clock_now_ns() + (was_ours ? REOPEN_PATIENCE_NS : 0);
    while ((regions->door_failure = region_door_open(&regions->door, pid ? pid : getpid())) ==
               EADDRINUSE &&
           clock_now_ns() < deadline_ns)
        usleep(REOPEN_INTERVAL_US);
    regions->anchors.door = regions->door.number;
    regions->anchors.invites_all = regions->target.cgroup;
}

void regions_begin_run(struct regions *regions, uint32_t run, uint64_t started_ns) {
    if (!regions) return;
    regions->run = run;
    regions->book.started_ns = started_ns;
    regions->book.paused = false;
}

void regions_start_thread(struct regions *regions, pid_t pid, pid_t tid, uint32_t process,
                          uint32_t thread) {
    if (!regions) return;
    id_map_put(&regions->process_by_pid, (uint64_t)pid, process);
    id_map_put(&regions->thread_by_key, key_of(pid, tid), thread);
    id_map_put(&regions->running_threads, key_of(pid, tid), thread);
}

/* The ptrace sampler misses threads that are short, and their counts must not be missed. */
static uint32_t thread_of(struct regions *regions, const struct member *member) {
    uint32_t thread = id_map_get(&regions->thread_by_key, key_of(member->pid, member->tid));
    if (thread != ID_NONE) return thread;
    uint32_t process = id_map_get(&regions->process_by_pid, (uint64_t)member->pid);
    if (process == ID_NONE)
        process = store_write_process(
            regions->book.writer,
            &(struct store_process){regions->run, ID_NONE, (uint32_t)member->pid});
    thread = store_write_thread(regions->book.writer,
                                &(struct store_thread){process, (uint32_t)member->tid});
    id_map_put(&regions->process_by_pid, (uint64_t)member->pid, process);
    id_map_put(&regions->thread_by_key, key_of(member->pid, member->tid), thread);
    return thread;
}

/* Where only the recording ends, how long they would have lasted is not known. */
static void end_open_regions(struct regions *regions, const struct member *member, uint64_t time_ns,
                             bool has_ended) {
    struct region_notes *notes = &regions->notes;
    uint64_t end_ns = MAX(time_ns, regions->book.started_ns) - regions->book.started_ns;
    for (struct region_opening open = {0}; region_block_next_open(member->block, &open);) {
        struct store_visit visit = {open.start_ns, end_ns - MIN(end_ns, open.start_ns)};
        struct store_region_record record = {STORE_REGION_VISITS,
                                             .visits = {thread_of(regions, member), open.region,
                                                        end_ns, end_ns, .listed = &visit, 1}};
        if (has_ended) {
            histogram_add(&record.visits.durations, visit.length_ns, 1);
            if (!notes->unclosed++) notes->first_unclosed = open.region;
            notes->unclosed_within += MAX(open.times, 1) - 1;
        }
        store_write_region(regions->book.writer, &record);
        histogram_free(&record.visits.durations);
    }
}

static void retire(struct regions *regions, struct member *member, uint64_t time_ns,
                   bool has_ended) {
    struct region_notes *notes = &regions->notes;
    region_block_settle(member->block, thread_of(regions, member));
    if (!regions->book.paused) end_open_regions(regions, member, time_ns, has_ended);
    struct region_faults faults = region_block_faults(member->block);
    *(is_attached(regions) || regions->has_come_late ? &notes->exits_of_earlier
                                                     : &notes->faults.stray_exits) +=
        faults.stray_exits;
    notes->faults.dropped += faults.dropped;
    region_block_close(member->block);
    struct member *oldest = &regions->departed[regions->departures++ % MAX_DEPARTED];
    region_block_free(oldest->block);
    *oldest = *member;
    oldest->ended_ns = time_ns;
    if (find_member(regions, member->pid, member->tid) == member)
        id_map_remove(&regions->member_by_key, key_of(member->pid, member->tid));
    const struct member *last = &regions->members.items[--regions->members.count];
    if (find_member(regions, last->pid, last->tid) == last)
        id_map_put(&regions->member_by_key, key_of(last->pid, last->tid),
                   (uint32_t)(member - regions->members.items));
    *member = *last;
}

static void tell_of_failed_call(struct regions *regions) {
    region_notes_tell(&regions->notes,
                      "The regions of a thread are missing: it could not share memory with dwell. "
                      "It was killed, had changed its user, or had reached a limit on memory, "
                      "open files or file size (ulimit -v, -n or -f).");
}

static void join(struct regions *regions, const struct region_call *call) {
    struct region_block *block = region_block_open(&regions->book, call->file);
    if (!block) return tell_of_failed_call(regions);
    struct member *earlier = find_member(regions, call->pid, call->tid);
    /* It has called exec, or else two of its libraries did not find each other's list. Then both
     * blocks are counted, and the later one places the samples. */
    if (earlier && !region_block_is_mapped(earlier->block, call->tid))
        retire(regions, earlier, clock_now_ns(), true);
    id_map_put(&regions->member_by_key, key_of(call->pid, call->tid),
               (uint32_t)regions->members.count);
    VECTOR_PUSH(&regions->members, {call->pid, call->tid, block});
}

static bool is_trusted(const struct regions *regions, const struct region_call *call) {
    return call->user == geteuid() || !call->user ||
           id_map_get(&regions->process_by_pid, (uint64_t)call->pid) != ID_NONE;
}

static bool steers(const struct region_call *call) {
    return call->kind == REGION_CALL_PAUSE || call->kind == REGION_CALL_RESUME;
}

static void answer(struct regions *regions, struct region_call *call) {
    if (call->kind == REGION_CALL_FAILED) tell_of_failed_call(regions);
    else if (call->kind == REGION_CALL_OTHER_VERSION)
        region_notes_tell_version(&regions->notes, call->version);
    else if (call->file >= 0) join(regions, call);
    region_call_close(call);
}

/* This happens within a poll too, where the sampler cannot be paused. */
static void take_calls(struct regions *regions) {
    struct region_call call;
    while (regions->waiting.count < MAX_WAITING_CALLS && region_door_take(&regions->door, &call)) {
        if (is_trusted(regions, &call) && !steers(&call)) answer(regions, &call);
        else VECTOR_PUSH(&regions->waiting, {call, clock_now_ns() + STRANGER_PATIENCE_NS});
    }
}

/* With no `steer`, this is the last chance. */
static void serve_waiting(struct regions *regions, void (*steer)(void *, bool), void *context) {
    /* One program is not to pause the recording of all the others. */
    bool may_steer = steer && !regions->target.whole_system && !regions->target.cgroup;
    size_t kept = 0;
    for (size_t i = 0; i < regions->waiting.count; i++) {
        struct waiting_call waiting = regions->waiting.items[i];
        struct region_call *call = &waiting.call;
        if (is_trusted(regions, call)) {
            if (may_steer && steers(call)) steer(context, call->kind == REGION_CALL_PAUSE);
            answer(regions, call);
        } else if (steer && clock_now_ns() < waiting.deadline_ns) {
            regions->waiting.items[kept++] = waiting;
        } else {
            region_notes_tell(&regions->notes,
                              "The regions of a process of user %u are left out, since the "
                              "sampler never saw it.",
                              call->user);
            region_call_close(call);
        }
    }
    regions->waiting.count = kept;
}

void regions_end_thread(struct regions *regions, pid_t pid, pid_t tid, uint64_t time_ns) {
    if (!regions) return;
    id_map_remove(&regions->running_threads, key_of(pid, tid));
    if (regions->anchors.all.count) take_calls(regions);
    struct member *member = find_member(regions, pid, tid);
    /* The sampler also lets go of threads that live on, such as one that turns setuid. */
    if (member && !proc_is_alive(pid, tid)) retire(regions, member, time_ns, true);
}

void regions_end_process(struct regions *regions, pid_t pid) {
    if (regions) region_anchors_forget(&regions->anchors, pid);
}

static void invite(struct regions *regions, struct region_anchor *anchor) {
    uint32_t version = 0;
    enum region_invitation outcome =
        regions->door_failure ? REGION_TAKEN
                              : region_anchors_invite(&regions->anchors, anchor, &version);
    regions->has_come_late |= outcome == REGION_INVITED;
    if (outcome == REGION_OTHER_VERSION) region_notes_tell_version(&regions->notes, version);
    else if (regions->door_failure && regions->door_failure != EADDRINUSE)
        region_notes_tell(&regions->notes, "Regions are missing: cannot open a socket (%s).",
                          strerror(regions->door_failure));
    else if (outcome == REGION_TAKEN)
        region_notes_tell(&regions->notes, "Regions are missing: they go to another recording.");
    else if (outcome == REGION_UNREACHABLE || (outcome == REGION_INVITED && !is_attached(regions)))
        region_notes_tell(&regions->notes,
                          "%s of a process are missing: it could not reach dwell's socket, as "
                          "happens in a container or a sandbox.",
                          outcome == REGION_INVITED ? "The first regions" : "The regions");
}

void regions_map(struct regions *regions, pid_t pid, const struct image *image, uint64_t bias) {
    if (!regions || !image) return;
    size_t known = regions->anchors.all.count;
    region_anchors_add(&regions->anchors, pid, image, bias);
    while (known < regions->anchors.all.count)
        invite(regions, &regions->anchors.all.items[known++]);
}

void regions_unmap_all(struct regions *regions, pid_t pid, uint64_t time_ns) {
    for (size_t i = regions ? regions->members.count : 0; i-- > 0;) {
        struct member *member = &regions->members.items[i];
        if (member->pid == pid && !region_block_is_mapped(member->block, pid))
            retire(regions, member, time_ns, true);
    }
}

uint32_t regions_find(struct regions *regions, pid_t pid, pid_t tid, uint64_t time_ns,
                      bool was_held) {
    if (!regions || !(regions->anchors.all.count + regions->members.count + regions->departures))
        return ID_NONE;
    if (!find_member(regions, pid, tid)) take_calls(regions);
    const struct member *member = find_departed(regions, pid, tid, time_ns);
    if (!member) member = find_member(regions, pid, tid);
    if (!member) return ID_NONE;
    uint32_t region;
    regions->notes.samples++;
    regions->notes.unplaced_samples +=
        !region_block_find(member->block, time_ns, was_held, &region);
    return region;
}

static void drain(struct regions *regions, uint64_t now_ns) {
    for (size_t i = regions->members.count; i-- > 0;) {
        struct member *member = &regions->members.items[i];
        bool is_watched =
            id_map_get(&regions->running_threads, key_of(member->pid, member->tid)) != ID_NONE;
        if (!is_watched && !proc_is_alive(member->pid, member->tid))
            retire(regions, member, now_ns, true);
        else if (!regions->book.paused) region_block_drain(member->block);
    }
    regions->next_drain_ns = now_ns + DRAIN_INTERVAL_NS;
    if (now_ns < regions->next_invitation_ns) return;
    VECTOR_FOR_EACH (anchor, &regions->anchors.all) invite(regions, anchor);
    regions->next_invitation_ns = now_ns + INVITE_INTERVAL_NS;
}

void regions_tend(struct regions *regions, bool was_called, void (*steer)(void *, bool paused),
                  void *context) {
    if (!regions) return;
    if (was_called || regions->waiting.count) take_calls(regions);
    serve_waiting(regions, steer, context);
    if (!regions->members.count && !regions->anchors.all.count) return;
    uint64_t now_ns = clock_now_ns();
    if (now_ns >= regions->next_drain_ns) drain(regions, now_ns);
}

bool regions_are_waiting(const struct regions *regions) {
    return regions && regions->waiting.count;
}

uint64_t regions_deadline_ns(const struct regions *regions, uint64_t now_ns) {
    bool is_used = regions && (regions->members.count || regions->anchors.all.count);
    return is_used && !regions->book.paused ? now_ns + LONGEST_SLEEP_NS : UINT64_MAX;
}

static void settle_members(struct regions *regions) {
    VECTOR_FOR_EACH (member, &regions->members)
        region_block_settle(member->block, regions->book.paused ? 0 : thread_of(regions, member));
}

void regions_settle(struct regions *regions) {
    if (regions && !regions->book.paused) settle_members(regions);
}

void regions_set_paused(struct regions *regions, bool paused) {
    if (!regions) return;
    take_calls(regions);
    settle_members(regions);
    regions->book.paused = paused;
}

void regions_end_run(struct regions *regions, uint64_t time_ns) {
    if (!regions) return;
    serve_waiting(regions, NULL, NULL);
    take_calls(regions);
    serve_waiting(regions, NULL, NULL);
    region_door_close(&regions->door);
    while (regions->members.count) {
        struct member *member = &VECTOR_LAST(&regions->members);
        retire(regions, member, time_ns, !proc_is_alive(member->pid, member->tid));
    }
    region_notes_flush(&regions->notes);
    regions->anchors.all.count = 0;
    id_map_free(&regions->process_by_pid);
    id_map_free(&regions->thread_by_key);
    id_map_free(&regions->running_threads);
}

void regions_free(struct regions *regions) {
    if (!regions) return;
    region_door_close(&regions->door);
    for (size_t i = 0; i < MAX_DEPARTED; i++) region_block_free(regions->departed[i].block);
    VECTOR_FREE(&regions->anchors.all);
    VECTOR_FREE(&regions->members);
    VECTOR_FREE(&regions->waiting);
    id_map_free(&regions->member_by_key);
    string_table_free(&regions->book.regions);
    string_table_free(&regions->notes.told);
    free(regions);
}

/* Merges the rings by time, and turns their records into events.
 *
 * The present is read before the rings are. A record from before it may not be published yet, but
 * then nothing that depends on it has happened either, so causes always come before effects. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "sampler/perf_state.h"
#include "sampler/proc.h"

/* The kernel lifts a throttle at its next tick, which is at most this far away. */
#define THROTTLE_NS (10 * MILLISECOND_NS)

struct record {
    const struct perf_event_header *header;
    struct cursor body;
    uint32_t cpu;
    pid_t pid, tid; /* The thread that was running. */
};

static struct perf_thread *thread_of(struct perf_sampler *perf, const struct record *record) {
    struct perf_thread *thread = perf_thread_find(perf, record->tid);
    return thread ? thread : perf_thread_adopt(perf, record->pid, record->tid);
}

static bool is_blind(const struct perf_sampler *perf) {
    return perf->blind_until_ns || perf->events.paused;
}

static void handle_switch(struct perf_sampler *perf, const struct record *record) {
    if (is_blind(perf)) return;
    perf->cpus[record->cpu].switch_count++;
    struct perf_thread *thread = perf_thread_find(perf, record->tid);
    /* Events on CPUs outlast a thread's exit record, by its last switches. */
    if (!thread && !proc_is_alive(record->pid, record->tid)) return;
    if (!thread) thread = thread_of(perf, record);
    uint16_t misc = record->header->misc;
    bool held =
        perf->now_ns >= thread->deep.held_from_ns && perf->now_ns < thread->deep.held_until_ns;
    enum activity activity = !(misc & PERF_RECORD_MISC_SWITCH_OUT) ? ACTIVITY_RUNNING
                             : misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT || held
                                 ? ACTIVITY_RUNNABLE
                                 : ACTIVITY_BLOCKED;
    perf_thread_set_activity(perf, thread, activity, record->cpu);
}

static void handle_fork(struct perf_sampler *perf, struct record *record) {
    pid_t pid = (pid_t)cursor_u32(&record->body);
    cursor_u32(&record->body);
    pid_t tid = (pid_t)cursor_u32(&record->body);
    struct perf_thread *known = perf_thread_find(perf, tid);
    /* An attach may have found it in /proc first. */
    if (known && known->activity == ACTIVITY_LOST && known->pid == pid) return;
    if (pid != record->pid) perf_deep_note_child(perf, record->pid, pid);
    perf_thread_start(perf, pid, tid, thread_of(perf, record),
                      is_blind(perf) ? ACTIVITY_LOST : ACTIVITY_RUNNABLE);
}

static void handle_exit(struct perf_sampler *perf, const struct record *record) {
    struct perf_thread *thread = perf_thread_find(perf, record->tid);
    if (!thread) return;
    /* The kernel also takes the events off a process that runs a setuid program. */
    if (thread->tid == thread->pid && !perf->events.per_cpu &&
        proc_is_alive(thread->pid, thread->tid))
        perf_thread_set_activity(perf, thread, ACTIVITY_HIDDEN, ID_NONE);
    else perf_thread_end(perf, thread);
}

static struct perf_thread *handle_exec(struct perf_sampler *perf, const struct record *record) {
    struct perf_thread *thread = perf_thread_find(perf, record->tid);
    if (!thread) thread = perf_thread_start(perf, record->pid, record->tid, NULL, ACTIVITY_LOST);
    perf_thread_set_activity(perf, thread, is_blind(perf) ? ACTIVITY_LOST : ACTIVITY_RUNNING,
                             record->cpu);
    /* Another thread that called exec lives on under the id of the process. */
    for (size_t i = perf->threads.count; i-- > 0;)
        if (perf->threads.items[i]->pid == thread->pid && perf->threads.items[i] != thread)
            perf_thread_end(perf, perf->threads.items[i]);
    thread_files_close(&thread->files);
    perf_probe_forget(perf, thread);
    thread->prepared_stack = 0;
    thread->is_kernel = false;
    event_send(perf->sink, perf_event_of(perf, thread, EVENT_UNMAP_ALL));
    return thread;
}

static void handle_name(struct perf_sampler *perf, struct record *record) {
    cursor_u32(&record->body);
    pid_t tid = (pid_t)cursor_u32(&record->body);
    struct perf_thread *thread = record->header->misc & PERF_RECORD_MISC_COMM_EXEC
                                     ? handle_exec(perf, record)
                                     : perf_thread_find(perf, tid);
    if (!thread) return;
    struct event event = perf_event_of(perf, thread, EVENT_NAME);
    event.name = cursor_string(&record->body);
    event_send(perf->sink, event);
}

static void handle_map(struct perf_sampler *perf, struct record *record) {
    enum { IDENTITY_BYTES = 24, BUILD_ID_BYTES = 20 };
    struct cursor *body = &record->body;
    struct event event = perf_event_of(perf, thread_of(perf, record), EVENT_MAP);
    struct event_map map = {0};
    cursor_u64(body); /* The process and the thread again. */
    map.start = cursor_u64(body);
    map.end = map.start + cursor_u64(body);
    map.file_offset = cursor_u64(body);
    struct cursor identity = cursor_slice(body, IDENTITY_BYTES);
    if (record->header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = (uint8_t)cursor_u32(&identity);
        map.build_id_size = MIN(size, BUILD_ID_BYTES);
        map.build_id = identity.next;
    } else {
        cursor_u64(&identity); /* The device, which stat reports otherwise on some file systems. */
        map.inode = cursor_u64(&identity);
    }
    cursor_u64(body); /* Protection and flags. */
    map.path = cursor_string(body);
    if (!strcmp(map.path, "//anon")) map.path = "";
    event.map = map;
    if (!body->failed) event_send(perf->sink, event);
}

static void open_gap(struct perf_sampler *perf, uint32_t cpu, enum perf_ring_kind kind,
                     uint64_t until_ns) {
    perf_pace_stir(&perf->pace, until_ns, PERF_STIR_LOSS);
    perf->dropped[kind].has_overflowed = true;
    if (kind == PERF_RING_COUNTS) return;
    if (kind == PERF_RING_SAMPLES) {
        perf->cpus[cpu].losing_until_ns = MAX(perf->cpus[cpu].losing_until_ns, until_ns);
        return;
    }
    if (!perf->blind_until_ns)
        VECTOR_FOR_EACH (thread, &perf->threads)
            if ((*thread)->activity != ACTIVITY_HIDDEN)
                perf_thread_set_activity(perf, *thread, ACTIVITY_LOST, ID_NONE);
    perf->blind_until_ns = MAX(perf->blind_until_ns, until_ns);
    perf->mappings_stale |= kind == PERF_RING_TASKS;
}

static void regain_sight(struct perf_sampler *perf) {
    perf->blind_until_ns = 0;
    if (!perf->mappings_stale) return;
    perf->mappings_stale = false;
    perf->may_lack_threads = !perf->events.per_cpu;
    CLEANUP(id_map_free) struct id_map listed = {0};
    VECTOR_FOR_EACH (each, &perf->threads) {
        const struct perf_thread *thread = *each;
        proc_send_name(thread->pid, thread->tid, perf->now_ns, perf->sink);
        if (id_map_get(&listed, (uint64_t)thread->pid) != ID_NONE) continue;
        event_send(perf->sink, perf_event_of(perf, thread, EVENT_UNMAP_ALL));
        if (!proc_send_maps(thread->pid, thread->tid, perf->now_ns, perf->sink))
            id_map_put(&listed, (uint64_t)thread->pid, 0);
    }
}

static void move_to(struct perf_sampler *perf, uint64_t time_ns) {
    perf->now_ns = MAX(perf->now_ns, time_ns);
    if (perf->blind_until_ns && perf->now_ns > perf->blind_until_ns) regain_sight(perf);
}

static void handle_record(struct perf_sampler *perf, uint32_t cpu, enum perf_ring_kind kind,
                          const uint8_t *bytes) {
    size_t trailer_bytes = perf->events.cpus.items[cpu].rings[kind].trailer_bytes;
    struct record record = {.header = (const void *)bytes, .cpu = cpu};
    if (record.header->type == PERF_RECORD_SAMPLE) return perf_handle_sample(perf, cpu, bytes);
    struct cursor rest = cursor_over(bytes, record.header->size);
    cursor_bytes(&rest, sizeof *record.header);
    record.body = cursor_slice(&rest, cursor_left(&rest) - trailer_bytes);
    record.pid = (pid_t)cursor_u32(&rest);
    record.tid = (pid_t)cursor_u32(&rest);
    if (rest.failed) return;
    bool is_about_ring =
        record.header->type == PERF_RECORD_LOST || record.header->type == PERF_RECORD_THROTTLE;
    if (!is_about_ring && !perf_is_watched(perf, record.pid, record.tid)) return;
    switch (record.header->type) {
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_SWITCH: handle_switch(perf, &record); break;
    case PERF_RECORD_FORK: handle_fork(perf, &record); break;
    case PERF_RECORD_EXIT: handle_exit(perf, &record); break;
    case PERF_RECORD_COMM: handle_name(perf, &record); break;
    case PERF_RECORD_MMAP2: handle_map(perf, &record); break;
    case PERF_RECORD_THROTTLE: open_gap(perf, cpu, kind, perf->now_ns + THROTTLE_NS); break;
    case PERF_RECORD_LOST:
        cursor_u64(&record.body);
        perf->dropped[kind].announced += cursor_u64(&record.body);
        /* A record with a long path is dropped before the ring counts as full. */
        if (kind == PERF_RING_TASKS) open_gap(perf, cpu, kind, perf->now_ns);
        break;
    default: break;
    }
}

static struct ring *ring_at(struct perf_sampler *perf, size_t index) {
    return &perf->events.cpus.items[index / PERF_RING_COUNT].rings[index % PERF_RING_COUNT];
}

static void open_gap_if_reached(struct perf_sampler *perf, size_t index) {
    struct ring *ring = ring_at(perf, index);
    if (!ring->control || ring->position < ring->gap_position) return;
    ring->gap_position = UINT64_MAX;
    open_gap(perf, (uint32_t)(index / PERF_RING_COUNT), index % PERF_RING_COUNT,
             ring->gap_until_ns);
}

static uint64_t next_time_ns(const struct ring *ring) {
    return ring->position < ring->head ? ring_time_ns(ring, ring->position) : UINT64_MAX;
}

static void take_record(struct perf_sampler *perf, size_t index, uint64_t time_ns) {
    struct ring *ring = ring_at(perf, index);
    enum perf_ring_kind kind = index % PERF_RING_COUNT;
    move_to(perf, time_ns);
    handle_record(perf, (uint32_t)(index / PERF_RING_COUNT), kind,
                  ring_record(ring, perf->scratch));
    ring->position += ring_header(ring, ring->position)->size;
    if (kind >= PERF_RING_SAMPLES) ring_release(ring);
    open_gap_if_reached(perf, index);
}

bool perf_has_unread_fork(struct perf_sampler *perf, pid_t pid) {
    VECTOR_FOR_EACH (cpu, &perf->events.cpus) {
        struct ring *ring = &cpu->rings[PERF_RING_TASKS];
        ring_refresh(ring);
        for (uint64_t at = ring->position; at < ring->head; at += ring_header(ring, at)->size) {
            pid_t child_and_parent[2];
            if (ring_header(ring, at)->type != PERF_RECORD_FORK) continue;
            ring_copy(ring, at + sizeof(struct perf_event_header), child_and_parent,
                      sizeof child_and_parent);
            if (child_and_parent[1] == pid && child_and_parent[0] != pid) return true;
        }
    }
    return false;
}

void perf_drain(struct perf_sampler *perf) {
    uint64_t present_ns = clock_now_ns();
    size_t ring_count = perf->events.cpus.count * PERF_RING_COUNT;
    perf->busy_rings.count = 0;
    for (size_t i = 0; i < ring_count; i++) {
        ring_refresh(ring_at(perf, i));
        uint64_t time_ns = next_time_ns(ring_at(perf, i));
        if (time_ns <= present_ns) VECTOR_PUSH(&perf->busy_rings, {time_ns, i});
    }
    while (perf->busy_rings.count) {
        struct perf_busy_ring *first = perf->busy_rings.items;
        VECTOR_FOR_EACH (busy, &perf->busy_rings)
            if (busy->next_ns < first->next_ns) first = busy;
        take_record(perf, first->index, first->next_ns);
        first->next_ns = next_time_ns(ring_at(perf, first->index));
        if (first->next_ns > present_ns) *first = perf->busy_rings.items[--perf->busy_rings.count];
    }
    for (size_t i = 0; i < ring_count; i++) {
        ring_release(ring_at(perf, i));
        open_gap_if_reached(perf, i);
    }
    move_to(perf, present_ns);
    perf_timers_advance_all(perf, false);
}

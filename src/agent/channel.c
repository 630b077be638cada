#include "agent/channel.h"

#include "agent/agent.h"
#include "base/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE_NS (2 * SECOND_NS)
#define NAP_NS (500 * MICROSECOND_NS)
enum { LINK_BYTES = 96, PAGE_BYTES = 4096, NAPS_BETWEEN_CHECKS = 64 };
enum { BACKLOG_BYTES = AGENT_LANE_COUNT * AGENT_LANE_BYTES / 2 };

static struct agent_shared *_Atomic shared;
static struct channel_program *program;
static _Atomic bool was_tried, has_left;
static char link_path[LINK_BYTES];
/* One more than the heartbeat at which the recorder was given up on. */
static _Atomic uint64_t silent_heartbeat;
static AGENT_THREAD_LOCAL struct {
    uint64_t identity;
    uint32_t tid;
    bool is_behind;
} thread;

/* Once the recorder has gone its pid may be another's, whose files must not be touched. */
static long open_memory(const char *variable) {
    char target[LINK_BYTES] = "";
    const char *name = strchr(variable, ' ');
    if (!name || name - variable >= LINK_BYTES) return -1;
    memcpy(link_path, variable, (size_t)(name - variable));
    if (syscall(SYS_readlinkat, AT_FDCWD, link_path, target, sizeof target - 1) < 0 ||
        !strstr(target, name + 1))
        return -1;
    return syscall(SYS_openat, AT_FDCWD, link_path, O_RDWR | O_CLOEXEC);
}

static bool is_missing(const char *link) {
    char first;
    return syscall(SYS_readlinkat, AT_FDCWD, link, &first, 1L) < 0 && errno == ENOENT;
}

bool channel_open(void) {
    if (was_tried) return true;
    if (!environ) return false;
    if (atomic_exchange(&was_tried, true)) return true;
    AGENT_KEEP_ERRNO;
    const char *variable = getenv(AGENT_VARIABLE);
    long descriptor = variable ? open_memory(variable) : -1;
    if (descriptor < 0) return true;
    struct agent_shared *memory = agent_map(sizeof *memory, MAP_SHARED, descriptor);
    syscall(SYS_close, descriptor);
    program = agent_map_zeros(PAGE_BYTES);
    /* Unlike a fork handler, this sees a bare clone too, and rightly does not see vfork. */
    if (memory && memory->version == AGENT_VERSION && program &&
        !syscall(SYS_madvise, program, PAGE_BYTES, MADV_WIPEONFORK))
        shared = memory;
    return true;
}

struct agent_shared *channel_get(enum agent_feature feature) {
    struct agent_shared *memory = shared;
    return memory && memory->features & feature && !memory->is_closed && !has_left ? memory : NULL;
}

struct channel_program *channel_program(void) {
    return program;
}

bool channel_is_behind(void) {
    return thread.is_behind;
}

void channel_leave(void) {
    struct channel_slot slot;
    if (channel_begin(&slot, AGENT_CONFINED, 0)) channel_commit(&slot, 0);
    has_left = true;
    char *variable = getenv(AGENT_VARIABLE);
    /* In place, since setenv allocates. Whatever is left of it names no memory. */
    char *space = variable ? strchr(variable, ' ') : NULL;
    if (space) *space = '-';
}

static void identify_thread(void) {
    uint64_t identity = program->identity;
    if (!identity) {
        uint64_t fresh = (uint64_t)syscall(SYS_getpid) << 32 | ++shared->program_count;
        if (atomic_compare_exchange_strong(&program->identity, &identity, fresh)) identity = fresh;
    }
    if (thread.identity == identity) return;
    thread.tid = (uint32_t)syscall(SYS_gettid);
    thread.identity = identity;
}

void channel_sign(struct agent_record *record, enum agent_record_kind kind) {
    identify_thread();
    *record = (struct agent_record){.kind = kind,
                                    .time_ns = clock_now_ns(),
                                    .pid = (uint32_t)(thread.identity >> 32),
                                    .tid = thread.tid,
                                    .program = (uint32_t)thread.identity};
}

/* The link is /proc/PID/fd/N, and the state in /proc/PID/stat follows the name's last bracket. */
static bool recorder_is_stopped(void) {
    char text[LINK_BYTES] = "";
    const char *end = strstr(link_path, "/fd/");
    if (!end) return false;
    memcpy(text, link_path, (size_t)(end - link_path));
    memcpy(text + (end - link_path), "/stat", sizeof "/stat");
    long descriptor = syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    long size = syscall(SYS_read, descriptor, text, sizeof text - 1);
    syscall(SYS_close, descriptor);
    text[size > 0 ? size : 0] = 0;
    end = strrchr(text, ')');
    return end && !strncmp(end, ") T", strlen(") T"));
}

struct patience {
    uint64_t until_ns;
    unsigned nap_count;
};

/* False when it is time to give up. Nobody then waits again until the recorder stirs. */
static bool nap(struct patience *patience) {
    uint64_t heartbeat = shared->heartbeat, now_ns = clock_now_ns();
    if (shared->is_closed || silent_heartbeat == heartbeat + 1) return false;
    if (!patience->until_ns) patience->until_ns = now_ns + PATIENCE_NS;
    /* Under a /proc of its own, a process cannot tell. It then gives up only for itself. */
    bool is_away = ++patience->nap_count % NAPS_BETWEEN_CHECKS == 0 &&
                   (is_missing(link_path) ? !is_missing("/proc/self") : recorder_is_stopped());
    if (is_away || now_ns > patience->until_ns) {
        silent_heartbeat = heartbeat + 1;
        return false;
    }
    struct timespec span = clock_timespec(NAP_NS);
    syscall(SYS_clock_nanosleep, (long)CLOCK_MONOTONIC, 0L, &span, NULL);
    return true;
}

static struct agent_record *record_at(const struct agent_lane *lane, uint64_t position) {
    return (struct agent_record *)&shared->bytes[lane - shared->lanes][position % AGENT_LANE_BYTES];
}

/* A record never wraps, so the end of the lane may have to be padded first. */
static uint64_t padding_before(uint64_t head, uint64_t size) {
    uint64_t to_end = AGENT_LANE_BYTES - head % AGENT_LANE_BYTES;
    return size > to_end ? to_end : 0;
}

static bool has_room(const struct agent_lane *lane, uint64_t size) {
    uint64_t head = lane->head;
    return head + padding_before(head, size) + size - lane->tail <= AGENT_LANE_BYTES;
}

static bool take_lane(struct agent_lane *lane, uint64_t size) {
    uint32_t nobody = 0;
    if (lane->writer || !has_room(lane, size) ||
        !atomic_compare_exchange_strong(&lane->writer, &nobody, thread.tid))
        return false;
    if (!has_room(lane, size)) {
        atomic_store_explicit(&lane->writer, 0, memory_order_release);
        return false;
    }
    uint64_t head = lane->head, padding = padding_before(head, size);
    if (padding) {
        *record_at(lane, head) =
            (struct agent_record){AGENT_PADDING, (uint32_t)(padding - sizeof(struct agent_record))};
        lane->head = head + padding;
    }
    return true;
}

bool channel_begin(struct channel_slot *slot, enum agent_record_kind kind, size_t payload_room) {
    struct patience patience = {0};
    identify_thread();
    do {
        uint64_t backlog = 0;
        /* The first that will do, so that few pages are touched. */
        for (struct agent_lane *lane = shared->lanes; lane < shared->lanes + AGENT_LANE_COUNT;
             lane++) {
            if (!take_lane(lane, agent_record_bytes(payload_room))) {
                uint64_t tail = lane->tail;
                backlog += lane->head - tail;
                continue;
            }
            /* A small record fits where a large one would not, and tells nothing. */
            if (payload_room) thread.is_behind = backlog > BACKLOG_BYTES;
            *slot =
                (struct channel_slot){record_at(lane, lane->head), lane,
                                      shared->last_stacks[lane - shared->lanes], lane->known_lines};
            channel_sign(slot->record, kind);
            return true;
        }
    } while (nap(&patience));
    shared->dropped_count++;
    return false;
}

void channel_commit(struct channel_slot *slot, size_t payload_size) {
    slot->record->payload_size = (uint32_t)payload_size;
    slot->end = slot->lane->head + agent_record_bytes(payload_size);
    atomic_store_explicit(&slot->lane->head, slot->end, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    slot->lane->known_lines = slot->known_lines;
    atomic_store_explicit(&slot->lane->writer, 0, memory_order_release);
}

bool channel_await(const struct channel_slot *slot) {
    struct patience patience = {0};
    while (slot->lane->tail < slot->end)
        if (!nap(&patience)) return false;
    return true;
}

#include "agent/snapshot.h"

#include "agent/allocator.h"
#include "agent/channel.h"
#include "agent/registers.h"
#include "agent/stack_bounds.h"
#include "base/clock.h"

#include <fcntl.h>
#include <string.h>

#pragma weak _r_debug

/* Waiting for the recorder costs about as much as copying this much. */
enum { WAITING_COST_BYTES = 2 << 20 };
enum { FIBER_BYTES = 32 << 10, PAGE_BYTES = 4096 };

static const struct r_debug idle_loader = {.r_state = RT_CONSISTENT};
const struct r_debug *snapshot_loader = &idle_loader;
_Atomic uint32_t snapshot_maps_version = 1;

void snapshot_find_loader(void) {
    if (&_r_debug) snapshot_loader = &_r_debug;
}

/* Keeps the executable ones of the whole lines from `*next` up to `end`, by moving them to `kept`.
 */
static char *keep_code_lines(char *kept, char **next, const char *end) {
    for (char *newline; (newline = memchr(*next, '\n', (size_t)(end - *next)));) {
        size_t size = (size_t)(newline + 1 - *next);
        const char *modes = memchr(*next, ' ', size);
        if (modes && modes + 3 < newline && modes[3] == 'x')
            kept = (char *)memmove(kept, *next, size) + size;
        *next = newline + 1;
    }
    return kept;
}

static size_t read_code_maps(char *text, size_t room) {
    long descriptor = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return 0;
    char *kept = text, *end = text;
    for (long got; (got = syscall(SYS_read, descriptor, end, text + room - end)) > 0;) {
        char *next = kept;
        end += got;
        kept = keep_code_lines(kept, &next, end);
        end = (char *)memmove(kept, next, (size_t)(end - next)) + (end - next);
    }
    syscall(SYS_close, descriptor);
    return (size_t)(kept - text);
}

static size_t read_file(const char *path, void *bytes, size_t size, uint64_t offset) {
    long descriptor = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return 0;
    long got = syscall(SYS_pread64, descriptor, bytes, size, offset);
    syscall(SYS_close, descriptor);
    return (size_t)MAX(got, 0);
}

AGENT_WORK static void send_maps(void) {
    uint32_t version = snapshot_maps_version;
    struct channel_slot slot;
    if (!channel_begin(&slot, AGENT_MAPS, AGENT_MAX_MAPS_BYTES)) return;
    struct agent_program *program = (struct agent_program *)(slot.record + 1);
    *program = (struct agent_program){.has_own_malloc = allocator.is_bypassed};
    read_file("/proc/self/comm", program->name, sizeof program->name - 1, 0);
    *strchrnul(program->name, '\n') = 0;
    size_t size = read_code_maps((char *)(program + 1), AGENT_MAX_MAPS_BYTES - sizeof *program);
    channel_commit(&slot, sizeof *program + size);
    /* Only now, or another thread's stack might get there first. */
    channel_program()->maps_version = version;
}

void snapshot_update_maps(void) {
    if (channel_program()->maps_version != snapshot_maps_version) send_maps();
}

typedef uint64_t line_part __attribute__((vector_size(16), may_alias));
enum { LINE_PARTS = AGENT_LINE_BYTES / sizeof(line_part) };

struct line {
    line_part parts[LINE_PARTS];
} __attribute__((may_alias));

void snapshot_copy_lines(void *to, const void *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ((struct line *)to)[i] = ((const struct line *)from)[i];
        __asm__ volatile("" : : : "memory");
    }
}

AGENT_INLINE bool lines_differ(const struct line *a, const struct line *b) {
    __auto_type bits = (a->parts[0] ^ b->parts[0]) | (a->parts[1] ^ b->parts[1]) |
                       (a->parts[2] ^ b->parts[2]) | (a->parts[3] ^ b->parts[3]);
    return bits[0] | bits[1];
}

static size_t room_for(size_t line_count) {
    return sizeof(struct agent_stack) + line_count * AGENT_LINE_BYTES +
           (line_count / AGENT_GROUP_LINES + 1) * sizeof(uint64_t);
}

/* Of the `count` lines below `top`, writes those that are not among the `known` of the lane's last
 * stack. Returns the end of what it wrote. */
static uint8_t *write_lines(uint8_t *next, const struct channel_slot *slot, const struct line *top,
                            size_t count, size_t known) {
    struct line *last_top = (struct line *)(slot->last_stack + AGENT_MAX_STACK_BYTES);
    for (size_t first = 0; first < count; first += AGENT_GROUP_LINES) {
        const struct line *now = top - first - 1;
        struct line *last = last_top - first - 1;
        size_t size = MIN(count - first, AGENT_GROUP_LINES);
        size_t compared = MIN(size, known - MIN(known, first));
        uint64_t changes = size > compared ? UINT64_MAX >> (64 - (size - compared)) : 0;
        for (size_t i = compared; i-- > 0;) changes = 2 * changes + lines_differ(now - i, last - i);
        memcpy(next, &changes, sizeof changes);
        next += sizeof changes;
        for (; changes; changes &= changes - 1, next += AGENT_LINE_BYTES) {
            int i = __builtin_ctzll(changes);
#pragma GCC unroll 4
            for (size_t j = 0; j < LINE_PARTS; j++) {
                /* Read once, since another thread may be writing there. */
                line_part part = *(const volatile line_part *)&now[-i].parts[j];
                last[-i].parts[j] = part;
                __builtin_memcpy(next + j * sizeof part, &part, sizeof part);
            }
        }
    }
    return next;
}

/* Stops at memory that cannot be read, where a plain copy would crash. */
static size_t copy_fiber(void *to, uintptr_t from) {
    size_t size = read_file("/proc/thread-self/mem", to, FIBER_BYTES, from);
    if (size) return size;
    size = PAGE_BYTES - from % PAGE_BYTES;
    snapshot_copy_lines(to, (const void *)from, size / AGENT_LINE_BYTES);
    return size;
}

/* Follows the slot's agent_stack with the `count` lines at `lines`, and commits the record. */
static void commit_stack(struct channel_slot *slot, const struct line *lines, size_t count,
                         size_t known) {
    /* In case this thread is killed before the record is whole. */
    slot->lane->known_lines = 0;
    struct agent_stack *stack = (struct agent_stack *)(slot->record + 1);
    uint8_t *end = write_lines((uint8_t *)(stack + 1), slot, lines + count, count, known);
    slot->known_lines = (uint32_t)MAX(known, count);
    channel_commit(slot, (size_t)(end - (uint8_t *)stack));
}

AGENT_WORK struct snapshot_receipt snapshot_send(const struct agent_record *about) {
    struct registers registers = {0};
    struct channel_slot slot;
    snapshot_update_maps();
    uintptr_t pointer = registers_capture(&registers), own_top = stack_bounds_top(pointer);
    uintptr_t bottom = pointer & -(uintptr_t)AGENT_LINE_BYTES;
    if (!bottom) __builtin_unreachable();
    size_t size = own_top ? own_top + AGENT_LINE_BYTES - 1 - bottom : FIBER_BYTES;
    bool waits = size > AGENT_MAX_STACK_BYTES;
    size_t count = waits ? 0 : size / AGENT_LINE_BYTES;
    if (!channel_begin(&slot, about->kind, room_for(count)))
        return (struct snapshot_receipt){clock_now_ns(), size};
    struct snapshot_receipt receipt = {slot.record->time_ns, waits ? WAITING_COST_BYTES : size};
    slot.record->address = about->address;
    slot.record->size = about->size;
    slot.record->old = about->old;

    size_t known = own_top ? slot.known_lines : 0;
    const struct line *lines = (const struct line *)(own_top ? (void *)bottom : slot.last_stack);
    if (!own_top) {
        slot.lane->known_lines = 0;
        count = copy_fiber(slot.last_stack, bottom) / AGENT_LINE_BYTES;
    }
    struct agent_stack *stack = (struct agent_stack *)(slot.record + 1);
    *stack =
        (struct agent_stack){registers, bottom + count * AGENT_LINE_BYTES, (uint32_t)count, waits};
    commit_stack(&slot, lines, count, known);
    if (waits && !channel_await(&slot)) stack->is_waiting = false;
    return receipt;
}

void snapshot_send_held(const struct agent_record *record, const struct agent_stack *stack,
                        const void *lines) {
    struct channel_slot slot;
    if (!channel_begin(&slot, record->kind, room_for(stack->line_count))) return;
    *slot.record = *record;
    *(struct agent_stack *)(slot.record + 1) = *stack;
    commit_stack(&slot, lines, stack->line_count, slot.known_lines);
}

/* The memory that the recorder shares with the agent in every recorded process.
 *
 * It is a few rings, called lanes. A thread holds a lane only while it writes one record, and the
 * record becomes visible all at once, so a writer that is killed or stopped holds up nobody. The
 * recorder merges the lanes by time. The program can overwrite any of this, so the recorder checks
 * what it reads.
 *
 * Beside them are slots for blocks that are watched: see agent/heap_watch.h. */
#pragma once

#include "agent/pace.h"
#include "base/cpu.h"

#include <stdatomic.h>
#include <stdbool.h>

#define AGENT_LIBRARY_NAME "libdwell-agent.so"
/* Holds "/proc/PID/fd/N NAME": where to open the memory, and what that link must lead to. */
#define AGENT_VARIABLE "DWELL_AGENT"

enum {
    AGENT_VERSION = 3,
    AGENT_LANE_COUNT = 32,
    AGENT_LANE_BYTES = 1 << 20,
    AGENT_MAX_MAPS_BYTES = 256 << 10,
    AGENT_MAX_STACK_BYTES = 256 << 10,
    AGENT_LINE_BYTES = 64,
    AGENT_GROUP_LINES = 64,
    AGENT_RECORD_ALIGNMENT = 64,
    AGENT_NAME_BYTES = 16,
    AGENT_WATCH_SETS = 512,
    AGENT_WATCH_WAYS = 8,
    AGENT_WATCH_COUNT = AGENT_WATCH_SETS * AGENT_WATCH_WAYS,
    AGENT_WATCH_STACK_BYTES = (12 << 10) - 512,
};

/* The library is built for dwell's own CPU alone. */
#define AGENT_CPU CPU_NATIVE
#define AGENT_AUDIT_ARCH (CPU_NATIVE == CPU_ARM64 ? AUDIT_ARCH_AARCH64 : AUDIT_ARCH_X86_64)

enum agent_feature { AGENT_FEATURE_HEAP = 1 << 0 };

enum agent_record_kind {
    AGENT_PADDING,   /* Fills the end of a lane. */
    AGENT_MAPS,      /* An agent_program, then the executable lines of /proc/self/maps. */
    AGENT_ALLOCATED, /* An agent_stack, then its lines. */
    AGENT_FREED,
    AGENT_MAPPED, /* As AGENT_ALLOCATED. */
    AGENT_UNMAPPED,
    AGENT_REMAPPED,    /* As AGENT_MAPPED, if `old.address` was in a mapping that was reported. */
    AGENT_TRANSFERRED, /* As AGENT_ALLOCATED, for a send or a recv. */
    AGENT_CONFINED,    /* The program's last, ahead of a seccomp filter. */
};

struct agent_record {
    uint32_t kind : 8, payload_size : 24;
    uint32_t program; /* Differs after each fork and exec. */
    uint32_t pid, tid;
    uint64_t time_ns;
    uint64_t address, size;
    union {
        uint64_t weight; /* The bytes that a sampled block stands for. */
        struct {
            uint64_t address, size, time_ns;
        } old;
    };
};
_Static_assert(sizeof(struct agent_record) == AGENT_RECORD_ALIGNMENT, "padding always fits");

struct agent_program {
    char name[AGENT_NAME_BYTES];
    uint32_t has_own_malloc; /* Which no preloaded library can take the place of. */
};

/* A stack is cut into lines, from the top down, and is mostly as it was in the lane's last. So each
 * group of lines is sent as a word, with a bit for each line that differs, and then those lines. */
struct agent_stack {
    struct registers registers;
    uint64_t top;
    uint32_t line_count;
    /* The stack is too large to copy, and the thread waits for as long as this is set. */
    _Atomic uint32_t is_waiting;
};

struct agent_watched {
    struct agent_record record;
    uint64_t brief_weight, freed_ns;
    uint32_t maps_version;
    _Atomic uint64_t *returned; /* In the program. */
    struct agent_stack stack;
    _Alignas(512) uint8_t lines[AGENT_WATCH_STACK_BYTES];
};

/* A slot's key is 0, or has one of these in its lowest bits. Whoever makes it busy has the slot. */
enum agent_watch_state { AGENT_WATCH_BUSY = 1, AGENT_WATCH_HELD, AGENT_WATCH_FREED };

static inline uint64_t agent_watch_key(uint64_t address, uint32_t program,
                                       enum agent_watch_state state) {
    return address << 16 | (uint16_t)(program << 2) | state;
}

static inline enum agent_watch_state agent_watch_state(uint64_t key) {
    return key & 3;
}

static inline bool agent_watch_is_of(uint64_t key, uint32_t program) {
    return (uint16_t)key == agent_watch_key(0, program, agent_watch_state(key));
}

struct agent_lane {
    _Alignas(64) _Atomic uint32_t writer; /* A tid, or 0. */
    _Atomic uint64_t head;                /* These two count bytes, and never wrap. */
    uint32_t known_lines;                 /* Of its last stack, which the recorder has too. */
    _Alignas(64) _Atomic uint64_t tail;
};

struct agent_shared {
    uint32_t version, features;
    _Atomic uint32_t is_closed, is_paused, has_watched;
    _Atomic uint32_t program_count;
    _Atomic uint64_t dropped_count;
    _Alignas(64) _Atomic uint64_t heartbeat; /* Changes for as long as the recorder reads. */
    _Alignas(64) struct pace heap_pace;      /* Of all processes together. */
    struct agent_lane lanes[AGENT_LANE_COUNT];
    _Alignas(4096) uint8_t bytes[AGENT_LANE_COUNT][AGENT_LANE_BYTES];
    uint8_t last_stacks[AGENT_LANE_COUNT][AGENT_MAX_STACK_BYTES]; /* Each ends at its top. */
    _Atomic uint64_t watch_keys[AGENT_WATCH_COUNT];
    struct agent_watched watched[AGENT_WATCH_COUNT];
};

static inline uint64_t agent_record_bytes(uint64_t payload_size) {
    return (sizeof(struct agent_record) + payload_size + AGENT_RECORD_ALIGNMENT - 1) &
           ~(uint64_t)(AGENT_RECORD_ALIGNMENT - 1);
}

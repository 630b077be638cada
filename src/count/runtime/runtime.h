/* The code that dwell copies into a counted program. It has no C library, no relocations and no
 * variables of its own: all its memory is at fixed distances from its code.
 *
 * Where a call returns to depends only on its stub, which never changes. The frames kept here
 * serve only to time calls, so whatever upsets them costs durations, never counts or the program.
 * Any of this can be entered again from a signal handler. */
#pragma once

#ifdef __aarch64__
#include "count/runtime/arm64.h"
#else
#include "count/runtime/x86_64.h"
#endif

#include <elf.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#pragma GCC visibility push(hidden)

// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier): the linker's name.
extern const char __ehdr_start[];

#define SYSTEM_CALL(...) cpu_system_call((const uint64_t[7]){__VA_ARGS__})

static inline uint64_t runtime_base(void) {
    uint64_t base = (uint64_t)__ehdr_start;
    /* Keeps the compiler from taking what lies beyond for part of a constant. */
    __asm__("" : "+r"(base));
    return base;
}

static inline struct count_shared *runtime_shared(void) {
    return (void *)(runtime_base() + COUNT_VIEW_OFFSET + COUNT_SHARED_OFFSET);
}

static inline bool runtime_is_served(void) {
    return __atomic_load_n(&runtime_shared()->server, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
}

static inline bool runtime_is_stub(uint64_t address) {
    return address - (runtime_base() + COUNT_STUBS_OFFSET) <
           COUNT_DETOURS_OFFSET - COUNT_STUBS_OFFSET;
}

/* The address itself, unless it is in a stub. */
static inline uint64_t runtime_real_return(uint64_t address) {
    if (!runtime_is_stub(address)) return address;
    return *(const uint64_t *)((address & -(uint64_t)COUNT_STUB_BYTES) + COUNT_STUB_TARGET);
}

/* counters.c */
uint64_t dwell_count_call(struct entry_frame *entry);
uint64_t dwell_count_return(struct entry_frame *entry);
int dwell_count_unwind(int version, int actions);
void dwell_count_profile_enter(struct entry_frame *entry, uint32_t probe);
void dwell_count_profile_exit(struct entry_frame *entry);
void dwell_count_agent_entry(struct entry_frame *entry);
void dwell_count_long_jump(struct entry_frame *entry);

/* hooks.c */
void dwell_count_hook(struct entry_frame *entry, uint32_t probe);

#pragma GCC visibility pop

/* What the runtime needs of ARM64, beside arm64.S. */
#pragma once

#include "count/layout.h"

#include <linux/prctl.h>
#include <sys/syscall.h>

/* What dwell_count_entry has on the stack. It ends where the caller's stack does. */
struct entry_frame {
    uint64_t arguments[4];
    uint64_t other_registers[16];
    uint64_t target; /* On the way in the probe's number, and on the way out where to go. */
    uint64_t return_address;
};

#pragma GCC visibility push(hidden)
void dwell_count_exit(void);
long dwell_count_system_call(const uint64_t call[7], bool has_scalable_vectors);
#pragma GCC visibility pop

static inline struct count_shared *runtime_shared(void);

static inline uint64_t cpu_ticks(void) {
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline long cpu_system_call(const uint64_t call[7]) {
    return dwell_count_system_call(call, runtime_shared()->has_scalable_vectors);
}

static inline uint64_t cpu_thread_pointer(void) {
    uint64_t pointer;
    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* The C library's record of a thread lies below the thread pointer, so offsets count down. */
static inline uint64_t cpu_thread_word(uint64_t offset) {
    return *(const volatile uint64_t *)(cpu_thread_pointer() - offset);
}

enum { MUSL_THREAD_BYTES = 200, MUSL_TID_OFFSET = 168, MOST_THREAD_BYTES = 4096 };

/* Where from the thread pointer the C library keeps the thread's id, or 0. The size of glibc's
 * record changes from version to version, but it has told the kernel where the id is. */
static inline uint32_t cpu_find_tid_offset(uint32_t tid) {
    uint64_t pointer = cpu_thread_pointer(), place = 0;
    if (!pointer) return 0;
    if (cpu_thread_word(MUSL_THREAD_BYTES) == pointer - MUSL_THREAD_BYTES)
        return (uint32_t)cpu_thread_word(MUSL_TID_OFFSET) == tid ? MUSL_TID_OFFSET : 0;
    cpu_system_call((const uint64_t[7]){SYS_prctl, PR_GET_TID_ADDRESS, (uint64_t)&place});
    uint64_t offset = pointer - place;
    return offset < MOST_THREAD_BYTES && (uint32_t)cpu_thread_word(offset) == tid ? offset : 0;
}

/* The stack pointer in a jmp_buf, which glibc disguises with random bytes from the kernel. 0 if
 * those have been wiped. */
static inline uint64_t cpu_long_jump_target(const uint64_t *buffer, uint32_t tid_offset) {
    enum { ADDRESS_BITS = 48 };
    const uint64_t *random = (const uint64_t *)runtime_shared()->random_bytes;
    uint64_t saved = buffer[13];
    if (tid_offset != MUSL_TID_OFFSET && random) saved ^= random[1];
    return saved >> ADDRESS_BITS ? 0 : saved;
}

/* A stub calls the function in the caller's stead, which keeps the processor's prediction of
 * returns right, and then leaves through dwell_count_exit. It uses only the link register:
 *
 *    0  ldr x30, [sp], #16
 *    4  blr x30
 *    8  adr x30, .            for code that returns by another register
 *   12  b dwell_count_exit
 *   24  target */
static inline void cpu_write_stub(uint64_t *view, uint64_t address, uint64_t target) {
    uint64_t words = ((uint64_t)dwell_count_exit - (address + 12)) >> 2 & 0x3ffffff;
    view[0] = 0xd63f03c0f84107fe;
    view[1] = 0x140000001000001e | words << 32;
    view[3] = target;
    /* Instructions are fetched past the cache of data, whose lines have at least these 16 bytes. */
    __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %1; dsb ish; isb"
                     :
                     : "r"(view), "r"(address)
                     : "memory");
}

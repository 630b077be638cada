#include "sampler/call_sites.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "sampler/proc.h"
#include "sampler/system_calls.h"

enum { MAX_SCANNED_BYTES = 8 << 20, PIECE_BYTES = 32 << 10 };
enum { RANK_OTHER_CALL = 100, RANK_UNKNOWN_CALL };

#ifdef __aarch64__
enum { LOOK_BACK_BYTES = 32, EPOLL_CALL = SYS_epoll_pwait, POLL_CALL = SYS_ppoll };

/* One of the last few instructions of a wrapper moves the call's number to x8. */
static bool find_number(const uint8_t *call, int32_t *number) {
    for (const uint8_t *at = call; (at -= sizeof(uint32_t)) >= call - LOOK_BACK_BYTES;) {
        uint32_t word;
        memcpy(&word, at, sizeof word);
        *number = (uint16_t)(word >> 5);
        if ((word & 0x7fe0001f) == 0x52800008) return true;
    }
    return false;
}
#else
enum { LOOK_BACK_BYTES = 5, EPOLL_CALL = SYS_epoll_wait, POLL_CALL = SYS_poll };

/* Goes by the instruction before, which in a wrapper puts the call's number in eax. */
static bool find_number(const uint8_t *call, int32_t *number) {
    *number = 0;
    if (call[-5] == 0xb8) memcpy(number, call - 4, sizeof *number);
    return call[-5] == 0xb8 || (call[-2] == 0x31 && call[-1] == 0xc0);
}
#endif

static unsigned rank_of(const uint8_t *call) {
    static const int32_t usual[] = {
        SYS_read,    SYS_write,   SYS_pread64,    SYS_pwrite64,  SYS_munmap,      SYS_mmap,
        SYS_openat,  SYS_close,   SYS_newfstatat, SYS_writev,    SYS_readv,       SYS_recvfrom,
        SYS_sendto,  SYS_recvmsg, SYS_sendmsg,    EPOLL_CALL,    POLL_CALL,       SYS_brk,
        SYS_madvise, SYS_clone,   SYS_getdents64, SYS_getrandom, SYS_sched_yield, SYS_mremap,
        SYS_fsync,   SYS_unlink,  SYS_statx,      SYS_ioctl,     SYS_sendfile,    SYS_lseek};
    int32_t number;
    if (!find_number(call, &number)) return RANK_UNKNOWN_CALL;
    for (unsigned i = 0; i < ARRAY_LENGTH(usual); i++)
        if (usual[i] == number) return i;
    return RANK_OTHER_CALL;
}

static const struct event_map *find_library(const struct proc_maps *maps) {
    const struct event_map *program = NULL;
    VECTOR_FOR_EACH (mapping, &maps->mappings) {
        const char *name = file_base_name(mapping->map.path);
        if (!mapping->executable) continue;
        if (!strncmp(name, "libc.so", strlen("libc.so")) ||
            !strncmp(name, "libc-", strlen("libc-")) ||
            !strncmp(name, "ld-musl", strlen("ld-musl")))
            return &mapping->map;
        if (!program) program = &mapping->map;
    }
    return program;
}

static int compare_keys(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Adds the keys of the instructions that begin in `code` after its first LOOK_BACK_BYTES. */
static void scan(const uint8_t *code, size_t size, uint64_t offset, struct call_site_list *sites) {
    const uint8_t *pattern = (const uint8_t *)SYSTEM_CALL_INSTRUCTION;
    /* memmem is several times slower on so short a pattern, and the last byte is the rarest. */
    for (const uint8_t *last = code + LOOK_BACK_BYTES + SYSTEM_CALL_BYTES - 1;
         last < code + size &&
         (last = memchr(last, pattern[SYSTEM_CALL_BYTES - 1], (size_t)(code + size - last)));
         last++) {
        const uint8_t *at = last + 1 - SYSTEM_CALL_BYTES;
        if ((at - code) % SYSTEM_CALL_ALIGNMENT == 0 && !memcmp(at, pattern, SYSTEM_CALL_BYTES))
            VECTOR_PUSH(sites, (uint64_t)rank_of(at) << 32 | (offset + (uint64_t)(at - code)));
    }
}

void call_sites_find(pid_t pid, pid_t tid, struct call_site_list *sites) {
    CLEANUP(proc_maps_free) struct proc_maps maps = {0};
    const struct event_map *library = proc_read_maps(pid, tid, &maps) ? NULL : find_library(&maps);
    if (!library) return;
    size_t size = MIN(library->end - library->start, MAX_SCANNED_BYTES), first = sites->count;
    /* In pieces, since faulting in room for it all would take longer than reading it. */
    uint8_t code[LOOK_BACK_BYTES + PIECE_BYTES + SYSTEM_CALL_BYTES - 1];
    for (size_t offset = 0; offset < size; offset += PIECE_BYTES) {
        ssize_t got =
            proc_read_memory(tid, library->start + offset, code, MIN(size - offset, sizeof code));
        if (got <= 0) break;
        scan(code, (size_t)got, offset, sites);
    }
    if (sites->count == first) return;
    qsort(sites->items + first, sites->count - first, sizeof *sites->items, compare_keys);
    for (size_t i = first; i < sites->count; i++)
        sites->items[i] = library->start + (uint32_t)sites->items[i] + SYSTEM_CALL_BYTES;
}

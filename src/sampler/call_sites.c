#include "sampler/call_sites.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "sampler/proc.h"
#include "sampler/system_calls.h"

#include <inttypes.h>

enum { MAX_SCANNED_BYTES = 8 << 20 };
enum { RANK_ANY_CALL = 8, RANK_OTHER_CALL = 100, RANK_UNKNOWN_CALL };

/* Goes by the instruction before, which in a wrapper puts the call's number in eax. */
static unsigned rank_of(const uint8_t *call) {
    static const int32_t usual[] = {
        SYS_read,    SYS_write,   SYS_pread64,    SYS_pwrite64,   SYS_munmap,      SYS_mmap,
        SYS_openat,  SYS_close,   SYS_newfstatat, SYS_writev,     SYS_readv,       SYS_recvfrom,
        SYS_sendto,  SYS_recvmsg, SYS_sendmsg,    SYS_epoll_wait, SYS_poll,        SYS_brk,
        SYS_madvise, SYS_clone,   SYS_getdents64, SYS_getrandom,  SYS_sched_yield, SYS_mremap,
        SYS_fsync,   SYS_unlink,  SYS_statx,      SYS_ioctl,      SYS_sendfile,    SYS_lseek};
    /* In syscall(), it loads the last argument from the stack. */
    if (!memcmp(call - 5, "\x4c\x8b\x4c\x24\x08", 5)) return RANK_ANY_CALL;
    int32_t number = 0;
    if (call[-5] == 0xb8) memcpy(&number, call - 4, sizeof number);
    else if (call[-2] != 0x31 || call[-1] != 0xc0) return RANK_UNKNOWN_CALL;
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

/* In parts, since a fresh buffer for it all would cost more than the search. */
static bool search(pid_t tid, const struct event_map *library, struct call_site_list *offsets) {
    enum { PART_BYTES = 32 << 10, LOOK_BACK_BYTES = 5, OVERLAP = LOOK_BACK_BYTES + 1 };
    uint8_t code[PART_BYTES + OVERLAP];
    size_t size = MIN(library->end - library->start, MAX_SCANNED_BYTES);
    for (size_t start = 0; start + OVERLAP < size; start += PART_BYTES) {
        size_t length = MIN(sizeof code, size - start);
        if (proc_read_memory(tid, library->start + start, code, length) != (ssize_t)length)
            return false;
        /* The instruction's second byte is the rarer. */
        for (const uint8_t *at = code + OVERLAP;
             (at = memchr(at, SYSTEM_CALL_INSTRUCTION[1], length - (size_t)(at - code))); at++)
            if (at[-1] == (uint8_t)SYSTEM_CALL_INSTRUCTION[0])
                VECTOR_PUSH(offsets,
                            (uint64_t)rank_of(at - 1) << 32 | (start + (size_t)(at + 1 - code)));
    }
    if (offsets->count) qsort(offsets->items, offsets->count, sizeof *offsets->items, compare_keys);
    return true;
}

void call_sites_find(struct call_site_cache *cache, pid_t pid, pid_t tid,
                     struct call_site_list *sites) {
    CLEANUP(proc_maps_free) struct proc_maps maps = {0};
    const struct event_map *library = proc_read_maps(pid, tid, &maps) ? NULL : find_library(&maps);
    if (!library) return;
    AUTO_FREE char *identity =
        memory_format("%" PRIx64 " %" PRIx64 " %" PRIx64 " %s", library->inode,
                      library->file_offset, library->end - library->start, library->path);
    if (!cache->identity || strcmp(identity, cache->identity) != 0) {
        call_site_cache_free(cache);
        if (!search(tid, library, &cache->offsets)) return;
        cache->identity = TAKE(identity);
    }
    VECTOR_FOR_EACH (offset, &cache->offsets)
        VECTOR_PUSH(sites, library->start + (uint32_t)*offset);
}

void call_site_cache_free(struct call_site_cache *cache) {
    free(TAKE(cache->identity));
    VECTOR_FREE(&cache->offsets);
}

#include "agent/allocator.h"

#include "agent/channel.h"
#include "agent/extra_hooks.h"
#include "agent/redirect.h"
#include "agent/snapshot.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>

/* Some versions of dlsym allocate. They get this memory, which is never given back. */
static _Alignas(16) char early_bytes[4096];
static size_t early_size;
static enum { NOT_FOUND, FINDING, FOUND } progress;
static void (*next_free)(void *block);

static void *first_malloc(size_t size) {
    allocator_find();
    if (progress == FOUND) return allocator.malloc(size);
    size = (size + 15) & ~(size_t)15;
    if (size > sizeof early_bytes - early_size) return NULL;
    early_size += size;
    return early_bytes + early_size - size;
}

static void *first_calloc(size_t count, size_t size) {
    allocator_find();
    return progress == FOUND ? allocator.calloc(count, size) : first_malloc(count * size);
}

static void *first_realloc(void *block, size_t size) {
    allocator_find();
    return progress == FOUND ? allocator.realloc(block, size) : NULL;
}

static void free_unless_early(void *block) {
    if ((uintptr_t)block - (uintptr_t)early_bytes < sizeof early_bytes) return;
    allocator_find();
    if (next_free) next_free(block);
}

static void *first_mmap(void *address, size_t size, int protection, int flags, int file,
                        off_t offset) {
    return (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags, (long)file,
                           offset);
}

static int first_munmap(void *address, size_t size) {
    return (int)syscall(SYS_munmap, address, size);
}

static void *first_mremap(void *address, size_t old_size, size_t size, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    void *target = va_arg(arguments, void *);
    va_end(arguments);
    return (void *)syscall(SYS_mremap, address, old_size, size, (long)flags, target);
}

struct allocator allocator = {.malloc = first_malloc,
                              .calloc = first_calloc,
                              .realloc = first_realloc,
                              .free = free_unless_early,
                              .mmap = first_mmap,
                              .munmap = first_munmap,
                              .mremap = first_mremap};

static void find_functions(void) {
    struct allocator found = {0};
#define FIND(name) found.name = (__typeof__(found.name))dlsym(RTLD_NEXT, #name)
    FIND(malloc), FIND(calloc), FIND(realloc), FIND(free);
    FIND(posix_memalign), FIND(aligned_alloc), FIND(memalign), FIND(valloc), FIND(pvalloc);
    FIND(mmap), FIND(munmap), FIND(mremap);
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    struct loaded_object own, library, program, loader;
    redirect_find_object((void *)find_functions, &own);
    /* A program that is not position-independent may only stand in for malloc, to take its address.
     */
    found.is_bypassed = redirect_find_object(first, &program) && program.start != own.start &&
                        redirect_defines(&program, "malloc");
    if (redirect_find_object((void *)found.malloc, &library) &&
        !redirect_defines(&library, "__libc_start_main")) {
        found.start = library.start;
        found.size = library.size;
    }
    snapshot_find_loader();
    /* A malloc that stands before this library's may pass the loader's calls on. */
    if (program.start != own.start ||
        !redirect_find_object((void *)snapshot_loader->r_ldbase, &loader))
        loader = (struct loaded_object){.size = UINTPTR_MAX};
    found.loader_start = loader.start;
    found.loader_size = loader.size;
    next_free = found.free;
    if (early_size) found.free = free_unless_early;
    allocator = found;
}

void allocator_find(void) {
    if (progress == FINDING) return;
    if (progress == NOT_FOUND) {
        AGENT_KEEP_ERRNO;
        progress = FINDING;
        find_functions();
        progress = FOUND;
    }
    channel_open();
}

__attribute__((constructor)) static void start(void) {
    AGENT_KEEP_ERRNO;
    allocator_find();
    if (!channel_get(AGENT_FEATURE_HEAP)) return;
    if (allocator.size) extra_hooks_install();
    snapshot_update_maps();
}

/* AddressSanitizer otherwise refuses to start unless its library is the first. */
AGENT_EXPORT const char *__asan_default_options(void); /* NOLINT: its name for this. */
const char *__asan_default_options(void) {             /* NOLINT */
    return "verify_asan_link_order=0";
}

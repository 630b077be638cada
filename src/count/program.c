#include "count/program.h"

#include "base/memory.h"
#include "sampler/proc.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Returns from the calling function if the process's system call fails. */
#define TRY_CALL(process, what, ...)                                                               \
    ({                                                                                             \
        int64_t result_ = PROCESS_CALL(process, __VA_ARGS__);                                      \
        if (result_ < 0) return error_from_errno((int)-result_, "it cannot " what);                \
        (uint64_t) result_;                                                                        \
    })

static bool find_mark(struct count_program *program, uint64_t offset, struct code_mark *mark) {
    pthread_mutex_lock(&program->lock);
    size_t low = 0, high = program->marks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (program->marks.items[middle].offset < offset) low = middle + 1;
        else high = middle;
    }
    bool found = low < program->marks.count && program->marks.items[low].offset == offset;
    if (found) *mark = program->marks.items[low];
    pthread_mutex_unlock(&program->lock);
    return found;
}

static bool undo_detour(struct unwind_detour *detour, uint64_t offset, struct frame *frame) {
    struct count_program *program = CONTAINER_OF(detour, struct count_program, detour);
    struct code_mark mark;
    if (!count_program_is_live(program) || offset < COUNT_STUBS_OFFSET) return false;
    if (offset < COUNT_DETOURS_OFFSET) {
        uint32_t within = offset % COUNT_STUB_BYTES;
        memcpy(&mark.original, program->arena + offset - within + COUNT_STUB_TARGET,
               sizeof mark.original);
        mark.pushed = frame->interrupted ? code_stub_pushed(within) : 0;
        frame->interrupted = false;
    } else if (!frame->interrupted || !find_mark(program, offset, &mark)) return false;
    frame_set_register(frame, frame->cpu->stack_pointer, frame_stack_pointer(frame) + mark.pushed);
    frame_set_register(frame, frame->cpu->program_counter, mark.original);
    return true;
}

static struct error *map_here(struct count_program *program, const struct count_process *process,
                              uint64_t descriptor) {
    AUTO_FREE char *path = memory_format("/proc/%d/fd/%d", process->tid, (int)descriptor);
    program->descriptor = open(path, O_RDWR | O_CLOEXEC);
    /* The seal keeps the program from taking the memory from under the recorder. */
    if (program->descriptor < 0 || ftruncate(program->descriptor, COUNT_ARENA_BYTES) ||
        fcntl(program->descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL))
        return error_from_errno(errno, "memory cannot be shared with it");
    void *arena =
        mmap(NULL, COUNT_ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, program->descriptor, 0);
    if (arena == MAP_FAILED) return error_from_errno(errno, "memory cannot be shared with it");
    /* A child of the recorder has no use for it. */
    madvise(arena, COUNT_ARENA_BYTES, MADV_DONTFORK);
    program->arena = arena;
    program->shared = (void *)(program->arena + COUNT_SHARED_OFFSET);
    size_t size;
    const uint8_t *runtime = count_runtime_file(&size);
    memcpy(arena, runtime, MIN(size, COUNT_STUBS_OFFSET));
    code_adapt_runtime(arena, program->base, process->tid);
    __builtin___clear_cache(arena, (char *)arena + MIN(size, COUNT_STUBS_OFFSET));
    return NULL;
}

static struct error *map_there(struct count_program *program, struct count_process *process,
                               uint64_t descriptor) {
    uint64_t base = program->base;
    TRY(map_here(program, process, descriptor));
    /* The lock lasts as long as any process has the arena mapped. */
    TRY_CALL(process, "lock a file", SYS_flock, descriptor, LOCK_SH);
    TRY_CALL(process, "map new code", SYS_mmap, base, COUNT_DETOURS_OFFSET, PROT_READ | PROT_EXEC,
             MAP_SHARED | MAP_FIXED, descriptor, 0);
    TRY_CALL(process, "map memory", SYS_mmap, base + COUNT_VIEW_OFFSET, COUNT_ARENA_BYTES,
             PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0);
    TRY_CALL(process, "keep memory from its forks", SYS_madvise, base + COUNT_THREADS_OFFSET,
             COUNT_THREADS_BYTES, MADV_WIPEONFORK);
    /* Failure only costs room: in a core file, and where huge pages are the rule. */
    PROCESS_CALL(process, SYS_madvise, base, COUNT_SPAN_BYTES, MADV_DONTDUMP);
    PROCESS_CALL(process, SYS_madvise, base, COUNT_SPAN_BYTES, MADV_NOHUGEPAGE);
    return NULL;
}

static struct error *share_arena(struct count_program *program, struct count_process *process) {
    AUTO_FREE char *name =
        memory_format("%s%d-%u", strchr(COUNT_ARENA_PATH, ':') + 1, getpid(), program->id);
    if (!count_process_write(process, program->base, name, strlen(name) + 1))
        return error_from_errno(errno, "its memory cannot be written");
    uint64_t descriptor = TRY_CALL(process, "make a memory file", SYS_memfd_create, program->base,
                                   MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct error *error = map_there(program, process, descriptor);
    PROCESS_CALL(process, SYS_close, descriptor);
    return error;
}

struct count_program *count_program_new(uint32_t id, pid_t pid) {
    struct count_program *program = memory_allocate(1, sizeof *program);
    *program = (struct count_program){.detour.undo = undo_detour,
                                      .id = id,
                                      .pid = pid,
                                      .descriptor = -1,
                                      .detours_end = COUNT_DETOURS_OFFSET,
                                      .lock = PTHREAD_MUTEX_INITIALIZER};
    return program;
}

struct error *count_program_install(struct count_program *program, struct count_process *process) {
    program->base =
        TRY_CALL(process, "map memory", SYS_mmap, 0, COUNT_SPAN_BYTES, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, (uint64_t)-1, 0);
    struct error *error = share_arena(program, process);
    if (error) PROCESS_CALL(process, SYS_munmap, program->base, COUNT_SPAN_BYTES);
    else __atomic_store_n(&program->is_installed, true, __ATOMIC_RELEASE);
    return error;
}

uint64_t count_program_runtime_entry(const struct count_program *program) {
    Elf64_Ehdr header;
    memcpy(&header, count_runtime_file(&(size_t){0}), sizeof header);
    return program->base + header.e_entry;
}

struct error *count_program_map_detours(struct count_program *program,
                                        struct count_process *process,
                                        const struct code_detours *detours) {
    uint64_t offset = program->detours_end, size = COUNT_WHOLE_PAGES(detours->bytes.size);
    if (offset + size > COUNT_SHARED_OFFSET)
        return error_new("too many functions have been patched in this process");
    program->detours_end += size;
    char *copy = memcpy(program->arena + offset, detours->bytes.data, detours->bytes.size);
    __builtin___clear_cache(copy, copy + detours->bytes.size);
    pthread_mutex_lock(&program->lock);
    VECTOR_FOR_EACH (mark, &detours->marks)
        VECTOR_PUSH(&program->marks,
                    {mark->original, mark->offset + (uint32_t)offset, mark->pushed});
    pthread_mutex_unlock(&program->lock);
    /* With an old size of 0, this maps the same pages again. It needs no descriptor. */
    TRY_CALL(process, "map memory", SYS_mremap, program->base + COUNT_VIEW_OFFSET + offset, 0, size,
             MREMAP_MAYMOVE | MREMAP_FIXED, detours->address);
    TRY_CALL(process, "map new code", SYS_mprotect, detours->address, size, PROT_READ | PROT_EXEC);
    return NULL;
}

uint32_t count_program_id_of(const char *path) {
    char prefix[64];
    int length = snprintf(prefix, sizeof prefix, COUNT_ARENA_PATH "%d-", getpid());
    return strncmp(path, prefix, (size_t)length) ? ID_NONE
                                                 : (uint32_t)strtoul(path + length, NULL, 10);
}

bool count_program_is_in(const struct count_program *program, const struct count_process *process) {
    CLEANUP(proc_maps_free) struct proc_maps maps = {0};
    proc_read_maps(process->pid, process->tid, &maps);
    VECTOR_FOR_EACH (mapping, &maps.mappings)
        if (mapping->map.start == program->base)
            return count_program_id_of(mapping->map.path) == program->id;
    return false;
}

bool count_program_is_in_use(const struct count_program *program) {
    return flock(program->descriptor, LOCK_EX | LOCK_NB);
}

void count_program_let_go(struct count_program *program) {
    __atomic_store_n(&program->is_installed, false, __ATOMIC_RELEASE);
    if (program->arena) munmap(TAKE(program->arena), COUNT_ARENA_BYTES);
    program->shared = NULL;
    cleanup_close(&program->descriptor);
    program->descriptor = -1;
    VECTOR_FREE(&program->patches);
    VECTOR_FREE(&program->probes);
    VECTOR_FREE(&program->marks);
    VECTOR_FREE(&program->leavers);
}

void count_program_free(struct count_program *program) {
    count_program_let_go(program);
    free(program);
}

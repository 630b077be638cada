#include "base/cleanup.h"
#include "base/memory.h"
#include "record/replay/replay_state.h"

#include <inttypes.h>
#include <sys/resource.h>

enum { MAX_FRAMES = 1 << 16 };

/* A recording of a whole host maps more files than the usual soft limit lets be open. */
static void allow_many_files(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit)) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

struct replay *replay_new(struct stack_table *stacks, const struct replay_host *host) {
    struct replay *replay = memory_allocate(1, sizeof *replay);
    replay->host = *host;
    if (host->naming) replay->folders = symbol_folders_new(host->naming->symbol_paths, NULL, NULL);
    replay->stacks = stacks;
    replay->images.writer = stacks->writer;
    replay->walker = (struct stack_walker){&replay->images, stacks, MAX_FRAMES};
    allow_many_files();
    return replay;
}

static struct replay_process *process_of(struct replay *replay, uint32_t pid) {
    uint32_t place = id_map_intern(&replay->process_by_pid, pid, (uint32_t)replay->processes.count);
    if (place == replay->processes.count) VECTOR_PUSH(&replay->processes, {0});
    return &replay->processes.items[place];
}

void replay_fork(struct replay *replay, uint32_t pid, uint32_t parent_pid) {
    if (pid == parent_pid) return;
    struct address_space inherited = process_of(replay, parent_pid)->space;
    struct replay_process *process = process_of(replay, pid);
    address_space_copy(&process->space, &inherited);
    process->jit = NULL;
}

void replay_exec(struct replay *replay, uint32_t pid) {
    struct replay_process *process = process_of(replay, pid);
    process->space.count = 0;
    process->is_between_programs = true;
}

/* Without a file there is nothing to tell the CPU by, and only an unwinder would care. */
static const struct cpu *likely_cpu(const struct address_space *space) {
    return space->count ? space->items[0].module->cpu : cpu_get(CPU_X86_64);
}

static struct recorded_image *image_of(struct replay *replay, const struct replay_map *map,
                                       const struct cpu *cpu, bool is_in_kernel) {
    AUTO_FREE char *key =
        memory_format("%s %" PRIu64 " %" PRIu64 " %d %s", map->build_id.hex, map->inode,
                      map->generation, *map->path == '[' && map->start > UINT32_MAX, map->path);
    uint32_t place = string_table_intern(&replay->file_keys, key);
    if (place < replay->files.count) return replay->files.items[place].image;
    struct image *file = NULL;
    enum replay_proof proof = is_in_kernel ? REPLAY_MISSING : replay_find_file(replay, map, &file);
    struct recorded_image *image =
        images_add_found(&replay->images, mapped_file_path(&(struct event_map){.path = map->path}),
                         &map->build_id, file, cpu);
    if (is_in_kernel) image->kind = STORE_IMAGE_KERNEL;
    VECTOR_PUSH(&replay->files, {image, proof});
    return image;
}

static bool is_file_path(const char *path) {
    return !strcmp(path, "[vdso]") || (path[0] == '/' && path[1] != '/');
}

void replay_map(struct replay *replay, uint32_t pid, const struct replay_map *map) {
    struct replay_process *process = process_of(replay, pid);
    const struct cpu *cpu = likely_cpu(&process->space);
    struct unwind_mapping mapping = {map->start, map->end, map->start - map->file_offset};
    if (is_file_path(map->path)) {
        struct recorded_image *image = image_of(replay, map, cpu, false);
        mapping.module = &image->module;
        if (image->file && !image_find_bias(image->file, map->start, map->end - map->start,
                                            map->file_offset, &mapping.bias))
            return;
    } else {
        if (!process->jit)
            process->jit = images_add_fileless(&replay->images, STORE_IMAGE_JIT, cpu, (pid_t)pid);
        mapping = (struct unwind_mapping){map->start, map->end, 0, &process->jit->module};
    }
    address_space_map(&process->space, mapping);
}

void replay_map_kernel(struct replay *replay, const struct replay_map *map) {
    bool is_module = strncmp(map->path, "[kernel", strlen("[kernel")) != 0;
    struct replay_map named = *map;
    if (!is_module) named.path = "[kernel]";
    struct recorded_image *image = image_of(replay, &named, NULL, true);
    if (!is_module && !replay->kernel &&
        replay_find_kernel(&replay->host, map, &replay->kernel_shift))
        replay->kernel = image;
    struct unwind_mapping mapping = {map->start, map->end, is_module ? map->start : 0,
                                     &image->module};
    if (image == replay->kernel) mapping.bias = -replay->kernel_shift;
    else if (replay->kernel && !replay->kernel_shift && replay_has_module(map))
        mapping = (struct unwind_mapping){map->start, map->end, 0, &replay->kernel->module};
    address_space_map(&replay->kernel_space, mapping);
}

void replay_map_program(struct replay *replay, uint32_t pid, const char *path, struct image *file) {
    struct recorded_image *image = images_add_found(&replay->images, memory_copy_string(path),
                                                    &file->build_id, file, file->cpu);
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->executable)
            address_space_map(&process_of(replay, pid)->space,
                              (struct unwind_mapping){segment->address,
                                                      segment->address + segment->file_size, 0,
                                                      &image->module});
}

static uint32_t locate(struct replay *replay, const struct address_space *space, uint64_t address,
                       bool is_return) {
    const struct unwind_mapping *mapping =
        unwind_find_mapping(space->items, space->count, address - is_return);
    struct store_location location = {STORE_LOCATION_MARKER, ID_NONE, STORE_MARKER_UNKNOWN_CODE,
                                      STORE_MARKER_UNKNOWN_CODE};
    if (mapping) {
        struct module *module = mapping->module;
        address -= mapping->bias;
        location = (struct store_location){STORE_LOCATION_CODE,
                                           images_define(&replay->images, module->owner, 0),
                                           address - is_return, address - is_return};
        if (module->source) {
            uint32_t site = module_site(module, address, is_return);
            location.function_address = module->sites.items[site].function_address;
        }
    }
    return stack_table_intern_location(replay->stacks, location);
}

uint32_t replay_location(struct replay *replay, uint32_t pid, uint64_t address, bool is_return) {
    return locate(replay, &process_of(replay, pid)->space, address, is_return);
}

uint32_t replay_call_near(struct replay *replay, uint32_t pid, uint64_t start, size_t size,
                          uint64_t callee) {
    const struct address_space *space = &process_of(replay, pid)->space;
    const struct unwind_mapping *mapping = unwind_find_mapping(space->items, space->count, start);
    if (!mapping || !mapping->module->source) return locate(replay, space, start, false);
    struct module *module = mapping->module;
    uint32_t called = module_site(module, callee - mapping->bias, true);
    uint64_t function = module->sites.items[called].function_address, found = start;
    size_t direct = 0, indirect = 0;
    for (uint64_t address = start; address < start + size; address++) {
        uint32_t index = module_site(module, address - mapping->bias, true);
        struct site site = module->sites.items[index];
        uint64_t target = 0;
        if (site.call != SITE_AFTER_CALL) continue;
        bool is_indirect = module_callee(module, &site, &target) == MODULE_CALLEE_ANY;
        if (is_indirect ? !direct && !indirect++ : target == function && !direct++) found = address;
    }
    uint32_t id = locate(replay, space, found, direct || indirect);
    struct store_location location = replay->stacks->locations.items[id];
    if ((direct ? direct : indirect) == 1 || location.kind != STORE_LOCATION_CODE) return id;
    location.kind = STORE_LOCATION_FUNCTION;
    location.address = location.function_address;
    return stack_table_intern_location(replay->stacks, location);
}

static uint32_t add_frames(struct replay *replay, const struct address_space *space, uint32_t id,
                           const uint64_t *frames, size_t count) {
    for (size_t i = count; i-- > 0;)
        id = stack_table_intern(replay->stacks, id, locate(replay, space, frames[i], i > 0));
    return id;
}

/* A chain of frame records lacks the caller of a function that has made no record, which on ARM64
 * is any that calls no other. The unwinder finds a caller without a stack only in that case. */
static bool lacks_first_caller(struct replay *replay, const struct address_space *space,
                               const struct replay_stack *stack) {
    enum { ANY_STACK = 1 << 20 };
    size_t count = stack->user_frame_count;
    if (!stack->link || !count || (count > 1 && stack->user_frames[1] == stack->link)) return false;
    struct registers registers = {0};
    registers_set(&registers, ARM64_PC, stack->user_frames[0]);
    registers_set(&registers, ARM64_LR, stack->link);
    registers_set(&registers, ARM64_SP, ANY_STACK);
    struct stack_view nothing = {ANY_STACK};
    unwind_stack(&(struct unwind_request){cpu_get(CPU_ARM64), space->items, space->count,
                                          &registers, &nothing, 2},
                 &replay->walker.frames);
    /* A signed address is that of a function which is about to make its record. */
    return replay->walker.frames.count == 2 &&
           unwind_find_mapping(space->items, space->count, stack->link - 1);
}

static uint32_t add_chain(struct replay *replay, const struct address_space *space, uint32_t id,
                          const struct replay_stack *stack) {
    const uint64_t *frames = stack->user_frames;
    if (!lacks_first_caller(replay, space, stack))
        return add_frames(replay, space, id, frames, stack->user_frame_count);
    for (size_t i = stack->user_frame_count; i-- > 1;)
        id = stack_table_intern(replay->stacks, id, locate(replay, space, frames[i], true));
    return add_frames(replay, space, id, (const uint64_t[]){frames[0], stack->link}, 2);
}

uint32_t replay_stack(struct replay *replay, uint32_t pid, const struct replay_stack *stack) {
    struct replay_process *process = process_of(replay, pid);
    uint32_t id = ID_NONE;
    process->is_between_programs &= stack->kernel_frame_count > 0;
    if (stack->lacks_callers)
        id = stack_table_mark(replay->stacks, id, STORE_MARKER_NO_UNWIND_DATA);
    /* During exec, the registers are still those of the old program. */
    if (stack->copy && !process->is_between_programs)
        id = stack_walker_walk(&replay->walker, &process->space, 0, stack->copy, false).id;
    else if (!stack->copy) id = add_chain(replay, &process->space, id, stack);
    id = add_frames(replay, &replay->kernel_space, id, stack->kernel_frames,
                    stack->kernel_frame_count);
    return id == ID_NONE ? stack_table_mark(replay->stacks, id, STORE_MARKER_UNKNOWN_CODE) : id;
}

void replay_weigh(struct replay *replay, uint32_t stack, uint64_t weight) {
    hot_code_weigh(&replay->stacks->hot, &(struct store_sample){0, weight, stack}, 1);
}

void replay_free(struct replay *replay) {
    if (!replay) return;
    VECTOR_FOR_EACH (process, &replay->processes) VECTOR_FREE(&process->space);
    VECTOR_FREE(&replay->processes);
    VECTOR_FREE(&replay->files);
    VECTOR_FREE(&replay->kernel_space);
    id_map_free(&replay->process_by_pid);
    string_table_free(&replay->file_keys);
    stack_walker_free(&replay->walker);
    images_free(&replay->images);
    symbol_folders_free(replay->folders);
    free(replay);
}

#include "count/patcher.h"

#include "base/file.h"
#include "base/memory.h"
#include "sampler/proc.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { LOWEST_ADDRESS = 1 << 16, PLACING_ATTEMPTS = 4 };

/* A counted ifunc that has just been patched. */
struct resolver {
    struct loaded_plan loaded;
    uint32_t site, probe;
};

struct pending_patch {
    struct code_patch patch;
    uint8_t hook;
    bool is_entry;
};

struct patcher {
    struct count_plans *plans;
    struct count_program *program;
    struct count_process *process;
    struct proc_maps maps;
    loaded_plans loaded;
    VECTOR(struct count_module) modules;
    VECTOR(struct pending_patch) patches;
    VECTOR(struct resolver) resolvers;
};

static bool is_needed_by_stubs(uint8_t hook) {
    return hook >= COUNT_HOOK_FIND_OBJECT;
}

/* The nearest free place below the code, since a heap grows up from a program and a stack down
 * towards the libraries. Failing that, the furthest above. Last, where a jump does not reach
 * far, the far end of the room that the stack could grow into. */
static uint64_t choose_place(const struct proc_maps *maps, uint64_t code, uint64_t size) {
    uint64_t below = 0, above = 0, under_stack = 0, start = LOWEST_ADDRESS;
    VECTOR_FOR_EACH (mapping, &maps->mappings) {
        uint64_t end = MIN(mapping->map.start, COUNT_WHOLE_PAGES(code + CODE_REACH_BYTES));
        if (end >= start + size && end + CODE_REACH_BYTES > code) {
            if (!strcmp(mapping->map.path, "[stack]")) under_stack = start;
            else *(end <= code ? &below : &above) = end - size;
        }
        start = MAX(start, mapping->map.end);
    }
    return below ?: above ?: under_stack;
}

/* Other threads may be mapping memory too. Returns 0 if there is no room. */
static uint64_t reserve_near(struct patcher *patcher, uint64_t code, uint64_t size) {
    struct count_process *process = patcher->process;
    for (int i = 0; i < PLACING_ATTEMPTS; i++) {
        proc_read_maps(process->pid, process->tid, &patcher->maps);
        uint64_t wanted = choose_place(&patcher->maps, code, size);
        if (!wanted) break;
        int64_t got = PROCESS_CALL(process, SYS_mmap, wanted, size, PROT_NONE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, (uint64_t)-1, 0);
        if ((uint64_t)got == wanted) return wanted;
        if (got > 0) PROCESS_CALL(process, SYS_munmap, (uint64_t)got, size);
    }
    return 0;
}

static uint32_t add_probe(struct count_program *program, const struct plan *plan,
                          const struct plan_site *site) {
    uint32_t number = (uint32_t)program->probes.count;
    program->shared->probes[number] = (struct count_probe){
        .function = program->function_count + site->function, site->flags, site->hook};
    pthread_mutex_lock(&program->lock);
    VECTOR_PUSH(&program->probes, {plan, site});
    pthread_mutex_unlock(&program->lock);
    return number;
}

static struct code_span window_of(struct loaded_plan loaded, const struct plan_site *site) {
    return (struct code_span){loaded.plan->windows.data + site->window, site->address + loaded.bias,
                              site->window_bytes};
}

/* Sets where the function goes on after its probe, or says why it cannot have one. */
static const char *add_body(struct patcher *patcher, struct code_span window,
                            struct code_detours *detours, uint64_t *body) {
    uint8_t present[2 * CODE_MAX_WINDOW_BYTES];
    *body = window.address;
    if (!window.size) return NULL;
    if (!count_process_read(patcher->process, window.address, present, window.size))
        return "its code cannot be read";
    /* An earlier recording leaves some jumps behind. */
    if (memcmp(present, window.bytes, window.size) != 0)
        return (*body =
                    code_patched_target((struct code_span){present, window.address, window.size}))
                   ? NULL
                   : "its code is not as in the file; a debugger or a tracer may have changed it";
    if (count_process_is_busy(patcher->process, window.address, window.address + window.size))
        return "a thread was in its first instructions at each try";
    return (*body = code_add_window(detours, window)) ? NULL : "there is no free memory near it";
}

static void add_reference_patches(struct patcher *patcher, struct loaded_plan loaded,
                                  const struct plan_site *site, uint64_t detour) {
    for (uint32_t i = 0; i < site->reference_count; i++) {
        uint64_t end = loaded.plan->references.items[site->first_reference + i] + loaded.bias;
        VECTOR_PUSH(&patcher->patches, {code_patch_reference(end, detour), site->hook});
    }
}

static void add_site(struct patcher *patcher, struct loaded_plan loaded,
                     const struct plan_site *site, struct code_detours *detours) {
    struct count_program *program = patcher->program;
    uint64_t entry = site->address + loaded.bias, body = 0;
    const char *obstacle = program->probes.count + 2 > COUNT_MAX_PROBES
                               ? "too many functions have been patched in this process"
                               : add_body(patcher, window_of(loaded, site), detours, &body);
    if (obstacle) {
        if (site->name)
            count_remark(&patcher->plans->remarks,
                         plan_about(loaded.plan, site, STORE_CALL_UNCOUNTED), "%s", obstacle);
        return;
    }
    uint32_t number = add_probe(program, loaded.plan, site);
    struct count_probe *probe = &program->shared->probes[number];
    uint64_t detour = code_add_probe(detours, number, entry);
    probe->entry = entry;
    probe->body = body;
    if (site->hook == COUNT_HOOK_RESOLVER) {
        probe->thunk = code_add_probe(detours, add_probe(program, loaded.plan, site), entry);
        probe[0].flags = 0;
        probe[1].entry = probe->thunk;
        probe[1].hook = COUNT_HOOK_NONE;
        VECTOR_PUSH(&patcher->resolvers,
                    {loaded, (uint32_t)(site - loaded.plan->sites.items), number});
    }
    if (site->window_bytes)
        VECTOR_PUSH(&patcher->patches,
                    {code_patch_entry(window_of(loaded, site), detour), site->hook, true});
    add_reference_patches(patcher, loaded, site, detour);
    if (!site->window_bytes)
        id_map_put(&detours->redirected, entry, (uint32_t)(detour - detours->address));
}

static struct error *add_detours(struct patcher *patcher, struct loaded_plan loaded,
                                 struct count_module *module) {
    const struct plan *plan = loaded.plan;
    struct count_program *program = patcher->program;
    module->detour_bytes =
        COUNT_WHOLE_PAGES(code_detour_bound(plan->sites.count, plan->windows.size));
    module->detours = reserve_near(patcher, module->start, module->detour_bytes);
    if (!module->detours) return error_new("there is no free memory near it");
    CLEANUP(code_detours_free) struct code_detours detours = {module->detours};
    code_begin_detours(&detours, count_program_runtime_entry(program));
    uint32_t function_count = 0;
    /* Those without a window come first, as a call to one may be in another's window. */
    for (int has_window = 0; has_window < 2; has_window++)
        VECTOR_FOR_EACH (site, &plan->sites) {
            if ((site->window_bytes > 0) == has_window) add_site(patcher, loaded, site, &detours);
            function_count = MAX(function_count, site->function + 1);
        }
    program->function_count += function_count;
    return count_program_map_detours(program, patcher->process, &detours);
}

static uint64_t table_address(const struct patcher *patcher) {
    return patcher->program->base + COUNT_MODULES_OFFSET;
}

static void write_module(struct patcher *patcher, size_t index) {
    const struct count_module *module = &patcher->modules.items[index];
    uint64_t address =
        table_address(patcher) + offsetof(struct count_modules, items) + index * sizeof *module;
    uint32_t count = (uint32_t)patcher->modules.count;
    count_process_write(patcher->process, address + sizeof module->end,
                        (const char *)module + sizeof module->end,
                        sizeof *module - sizeof module->end);
    count_process_write(patcher->process, address, &module->end, sizeof module->end);
    count_process_write(patcher->process, table_address(patcher), &count, sizeof count);
}

static void write_agent(struct patcher *patcher, const struct plan *plan,
                        const struct count_module *module) {
    struct count_agent agent = {UINT64_MAX, 0, module->start, module->end - module->start};
    VECTOR_FOR_EACH (slot, &plan->slots.all) {
        agent.imports = MIN(agent.imports, slot->address + module->bias);
        agent.imports_end = MAX(agent.imports_end, slot->address + module->bias + sizeof(uint64_t));
    }
    count_process_write(patcher->process,
                        table_address(patcher) + offsetof(struct count_modules, agent), &agent,
                        sizeof agent);
}

static bool is_module(const struct count_module *module, struct loaded_plan loaded) {
    return module->end && module->plan == loaded.plan->id && module->bias == loaded.bias;
}

static void add_module(struct patcher *patcher, struct loaded_plan loaded) {
    const struct plan *plan = loaded.plan;
    size_t index = patcher->modules.count;
    VECTOR_FOR_EACH (module, &patcher->modules) {
        if (is_module(module, loaded)) return;
        if (!module->end) index = (size_t)(module - patcher->modules.items);
    }
    uint64_t start = plan->text.address + loaded.bias;
    struct count_module module = {start + plan->text.file_size, start, loaded.bias,
                                  .plan = plan->id};
    size_t patch_count = patcher->patches.count, resolver_count = patcher->resolvers.count;
    struct error *error = index == COUNT_MAX_MODULES ? error_new("too many files are loaded")
                          : plan->sites.count        ? add_detours(patcher, loaded, &module)
                                                     : NULL;
    if (error) {
        patcher->patches.count = patch_count;
        patcher->resolvers.count = resolver_count;
        /* A process that was killed meanwhile has no more calls to count. */
        if (proc_is_alive(patcher->process->pid, patcher->process->tid))
            count_remark(
                &patcher->plans->remarks,
                (struct store_call_remark){STORE_CALL_LEFT_OUT, file_base_name(plan->path)}, "%s",
                error->message);
        error_free(error);
    }
    if (index == COUNT_MAX_MODULES) return;
    if (index == patcher->modules.count) VECTOR_PUSH(&patcher->modules, module);
    patcher->modules.items[index] = module;
    if (plan->is_agent) write_agent(patcher, plan, &module);
    write_module(patcher, index);
}

static void remove_unloaded(struct patcher *patcher, uint32_t generation) {
    VECTOR_FOR_EACH (module, &patcher->modules) {
        bool is_loaded = !module->end;
        /* By the mapping and not by its file, which may have been deleted or replaced. */
        VECTOR_FOR_EACH (mapping, &patcher->maps.mappings)
            is_loaded |= module->start >= mapping->map.start && module->start < mapping->map.end;
        if (is_loaded) continue;
        if (module->detours)
            PROCESS_CALL(patcher->process, SYS_munmap, module->detours, module->detour_bytes);
        module->end = 0;
        write_module(patcher, (size_t)(module - patcher->modules.items));
        generation++;
        count_process_write(patcher->process,
                            table_address(patcher) + offsetof(struct count_modules, generation),
                            &generation, sizeof generation);
    }
}

/* Leaves in `maps` only what is not known yet. */
static void hide_known(struct patcher *patcher) {
    VECTOR_FOR_EACH (mapping, &patcher->maps.mappings)
        VECTOR_FOR_EACH (module, &patcher->modules)
            if (mapping->map.start < module->end && mapping->map.end > module->start)
                mapping->executable = false;
}

static void apply(struct patcher *patcher, const struct pending_patch *pending) {
    struct program_patch patch = {pending->patch, pending->patch};
    struct count_process *process = patcher->process;
    if (!count_process_read(process, patch.now.address, patch.before.bytes, patch.now.size) ||
        !count_process_write(process, patch.now.address, patch.now.bytes, patch.now.size)) {
        AUTO_FREE char *name = count_process_name(process->pid);
        if (proc_is_alive(process->pid, process->tid))
            count_remark(&patcher->plans->remarks,
                         (struct store_call_remark){STORE_CALL_LEFT_OUT, name},
                         "the kernel does not let its code be changed");
    } else if (process->pid == patcher->program->pid && !is_needed_by_stubs(pending->hook))
        VECTOR_PUSH(&patcher->program->patches, patch);
}

static bool may_hold(const struct resolver *resolver, const struct plan *holder,
                     const struct binary_slot *slot) {
    const struct plan *plan = resolver->loaded.plan;
    if (slot->name == ID_NONE)
        return holder == plan && slot->resolver == plan->sites.items[resolver->site].address;
    const char *name = string_table_get(&holder->slots.names, slot->name);
    if (holder->imports_old_memcpy && !strcmp(name, "memcpy")) return false;
    VECTOR_FOR_EACH (alias, &plan->aliases)
        if (alias->site == resolver->site && !strcmp(alias->text, name)) return true;
    return false;
}

/* Whether a slot's value is what the resolver chose, and not a stub or another file's namesake. */
static bool is_resolved(const struct patcher *patcher, const struct resolver *resolver,
                        const struct count_module *holder, const struct binary_slot *slot,
                        uint64_t value) {
    const struct plan *plan = resolver->loaded.plan;
    if (value - resolver->loaded.bias - plan->text.address < plan->text.file_size)
        return !slot->is_lazy || holder->plan != plan->id;
    VECTOR_FOR_EACH (mapping, &patcher->maps.mappings)
        if (value >= mapping->map.start && value < mapping->map.end)
            return !strcmp(mapping->map.path, "[vdso]");
    return false;
}

/* The dynamic linker may have asked the resolver before it was patched. */
static void redirect_slots(struct patcher *patcher, const struct resolver *resolver) {
    struct count_probe *probe = &patcher->program->shared->probes[resolver->probe];
    VECTOR_FOR_EACH (module, &patcher->modules) {
        const struct plan *holder = count_plans_get(patcher->plans, module->plan);
        if (!module->end || !holder) continue;
        VECTOR_FOR_EACH (slot, &holder->slots.all) {
            uint64_t value, address = slot->address + module->bias;
            if (!may_hold(resolver, holder, slot) ||
                !count_process_read(patcher->process, address, &value, sizeof value) ||
                !is_resolved(patcher, resolver, module, slot, value))
                continue;
            if (probe[1].body && probe[1].body != value) {
                const struct plan *plan = resolver->loaded.plan;
                count_remark(
                    &patcher->plans->remarks,
                    plan_about(plan, &plan->sites.items[resolver->site], STORE_CALL_PARTIAL),
                    "%s is bound to another version of it", file_base_name(holder->path));
                continue;
            }
            probe[1].body = value;
            struct pending_patch pending = {{address, sizeof probe->thunk}};
            memcpy(pending.patch.bytes, &probe->thunk, sizeof probe->thunk);
            apply(patcher, &pending);
        }
    }
}

static bool read_modules(struct patcher *patcher, uint32_t *generation) {
    uint32_t header[2];
    if (!count_process_read(patcher->process, table_address(patcher), header, sizeof header))
        return false;
    patcher->modules.count = MIN(header[0], COUNT_MAX_MODULES);
    *generation = header[1];
    VECTOR_RESERVE(&patcher->modules, patcher->modules.count + 1);
    return count_process_read(
        patcher->process, table_address(patcher) + offsetof(struct count_modules, items),
        patcher->modules.items, patcher->modules.count * sizeof(struct count_module));
}

void count_patch(struct count_plans *plans, struct count_program *program,
                 struct count_process *process) {
    struct patcher patcher = {plans, program, process};
    uint32_t generation;
    if (read_modules(&patcher, &generation) &&
        !proc_read_maps(process->pid, process->tid, &patcher.maps) && patcher.maps.mappings.count) {
        remove_unloaded(&patcher, generation);
        hide_known(&patcher);
        count_plans_find(plans, process->tid, &patcher.maps, &patcher.loaded);
    }
    VECTOR_FOR_EACH (loaded, &patcher.loaded) add_module(&patcher, *loaded);
    /* First what exceptions need to pass a stub. Last the jumps at entries, which may cover a call.
     */
    for (int round = 0; round < 3; round++)
        VECTOR_FOR_EACH (pending, &patcher.patches)
            if (round == (is_needed_by_stubs(pending->hook) ? 0 : 1 + pending->is_entry))
                apply(&patcher, pending);
    VECTOR_FOR_EACH (resolver, &patcher.resolvers) redirect_slots(&patcher, resolver);
    proc_maps_free(&patcher.maps);
    VECTOR_FREE(&patcher.loaded);
    VECTOR_FREE(&patcher.modules);
    VECTOR_FREE(&patcher.patches);
    VECTOR_FREE(&patcher.resolvers);
}

void count_unpatch(const struct count_program *program, const struct count_process *process) {
    for (size_t i = program->patches.count; i-- > 0;) {
        const struct program_patch *patch = &program->patches.items[i];
        uint8_t present[sizeof patch->now.bytes];
        /* Its library may have gone, or the process have called exec. */
        if (count_process_read(process, patch->now.address, present, patch->now.size) &&
            !memcmp(present, patch->now.bytes, patch->now.size))
            count_process_write(process, patch->now.address, patch->before.bytes, patch->now.size);
    }
}

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "count/planner.h"
#include "symbols/demangle.h"

#include <fcntl.h>
#include <string.h>

static const char *const enter_names[] = {"__cyg_profile_func_enter", NULL};
static const char *const exit_names[] = {"__cyg_profile_func_exit", NULL};
static const char *const mcount_names[] = {"mcount", "_mcount", "__fentry__", NULL};

/* The names of one function, which are neighbours in the table. */
struct names {
    const struct binary_symbol *first, *end;
};

static struct candidate *add_candidate(struct planner *planner, struct code_span code) {
    uint32_t index = id_map_intern(&planner->candidate_by_address, code.address,
                                   (uint32_t)planner->candidates.count);
    if (index == planner->candidates.count)
        VECTOR_PUSH(
            &planner->candidates,
            {.site = {code.address, .window_bytes = planner->survey.window},
             .code = code,
             .obstacle = planner->survey.obstacle ?: planner_why_tables_forbid(planner, code),
             .landings = planner->survey.has_computed_jump ? planner->survey.starts : 0});
    return &planner->candidates.items[index];
}

static bool survey_at(struct planner *planner, uint64_t address, struct code_span *code) {
    if (!binary_function_at(&planner->binary, address, code) || code->address != address)
        return false;
    code_survey(*code, binary_slack_after(&planner->binary, *code), &planner->survey);
    return true;
}

/* The first call or jump of the surveyed function to one of `names`, or NULL. */
static const struct code_exit *find_exit(const struct planner *planner, const char *const *names) {
    VECTOR_FOR_EACH (way, &planner->survey.exits)
        if (binary_leads_to(&planner->binary, *way, names)) return way;
    return NULL;
}

/* A C library has these functions whether or not anything calls them, and its own code does not. */
static bool uses(const struct binary *binary, const char *const *names) {
    bool is_shared_libc = binary_find(binary, "__libc_start_main") && !binary_find(binary, "main");
    for (; *names && !is_shared_libc; names++)
        if (binary_imports(binary, *names) || binary_find(binary, *names)) return true;
    return false;
}

static void add_hook(struct planner *planner, uint64_t address, enum count_hook hook) {
    struct code_span code;
    if (!survey_at(planner, address, &code)) return;
    /* Whatever only passes the call on would be heard of twice. */
    if (hook == COUNT_HOOK_EXEC && !planner->survey.makes_system_call) return;
    add_candidate(planner, code)->site.hook = hook;
}

static void add_library_hooks(struct planner *planner) {
    static const struct {
        const char *name;
        enum count_hook hook;
    } hooks[] = {{"_dl_debug_state", COUNT_HOOK_LIBRARIES},
                 {"execve", COUNT_HOOK_EXEC},
                 {"execveat", COUNT_HOOK_EXEC},
                 {"fexecve", COUNT_HOOK_EXEC},
                 {"longjmp", COUNT_HOOK_LONG_JUMP},
                 {"__longjmp_chk", COUNT_HOOK_LONG_JUMP},
                 {"_dl_find_object", COUNT_HOOK_FIND_OBJECT},
                 {"dl_iterate_phdr", COUNT_HOOK_LIST_OBJECTS},
                 {"__backtrace", COUNT_HOOK_BACKTRACE}};
    const struct binary *binary = &planner->binary;
    if (!binary_find(binary, "__libc_start_main") && !binary_find(binary, "_dl_debug_state"))
        return;
    const struct binary_symbol *symbol;
    for (size_t i = 0; i < ARRAY_LENGTH(hooks); i++)
        if ((symbol = binary_find(binary, hooks[i].name)))
            add_hook(planner, symbol->address, hooks[i].hook);
    if (!(symbol = binary_find(binary, "_mcount"))) return;
    /* On ARM64, mcount is given its caller's return address. On x86 it hands that to a function
     * that has no exported name. */
    struct code_span code;
    if (code_cpu == CPU_ARM64) add_hook(planner, symbol->address, COUNT_HOOK_GMON_ARC);
    else if (survey_at(planner, symbol->address, &code) && planner->survey.exits.count &&
             !planner->survey.exits.items[0].through_slot)
        add_hook(planner, planner->survey.exits.items[0].target, COUNT_HOOK_GMON_ARC);
}

/* Those that agent/extra_hooks.c puts in place are not exported. */
static void add_agent_hooks(struct planner *planner) {
    VECTOR_FOR_EACH (symbol, &planner->binary.symbols)
        if ((symbol->is_dynamic || !strncmp(symbol->text, "hook", 4)) &&
            !symbol->text[demangle_base_length(symbol->text)])
            add_hook(planner, symbol->address, COUNT_HOOK_AGENT);
}

/* `address` is a function, or a stub that leads to one in another file. */
static bool add_compiler_hook(struct planner *planner, uint64_t address, enum count_hook hook) {
    enum { STUB_BYTES = 16 };
    const struct code_span *text = &planner->binary.text;
    struct code_span code;
    if (!survey_at(planner, address, &code)) {
        if (address - text->address + STUB_BYTES > text->size) return false;
        code = (struct code_span){text->bytes + (address - text->address), address, STUB_BYTES};
        code_survey(code, 0, &planner->survey);
    }
    add_candidate(planner, code)->site.hook = hook;
    return true;
}

/* glibc's two hooks are one function, so they are told apart by the stubs that lead to them. */
static bool add_compiler_hooks(struct planner *planner) {
    struct code_span code;
    VECTOR_FOR_EACH (symbol, &planner->binary.symbols) {
        if (!symbol->size || !survey_at(planner, symbol->address, &code)) continue;
        const struct code_exit *in = find_exit(planner, enter_names),
                               *out = find_exit(planner, exit_names);
        if (!in || !out) continue;
        uint64_t enter = in->target, leave = out->target;
        return !in->through_slot && !out->through_slot && enter != leave &&
               add_compiler_hook(planner, leave, COUNT_HOOK_PROFILE_EXIT) &&
               add_compiler_hook(planner, enter, COUNT_HOOK_PROFILE_ENTER);
    }
    return false;
}

static void name_site(struct arena *strings, const char *text, struct plan_site *site) {
    site->symbol = arena_copy(strings, text, demangle_base_length(text));
    site->name = demangle_symbol(strings, site->symbol);
}

static bool has_suffix(const char *text, const char *suffix) {
    return strstr(text + demangle_base_length(text), suffix);
}

/* Of the names that match, or of all if `any`, the best known. NULL if there is none. */
static const struct binary_symbol *choose_name(struct planner *planner, struct names names,
                                               bool any) {
    const struct binary_symbol *best = NULL;
    CLEANUP(arena_free) struct arena scratch = {0};
    for (const struct binary_symbol *symbol = names.first; symbol < names.end; symbol++) {
        struct plan_site site;
        name_site(&scratch, symbol->text, &site);
        if ((count_patterns_match(planner->patterns, planner->plan->path, site.symbol, site.name) ||
             any) &&
            (!best || demangle_compare_aliases(symbol->text, best->text) < 0))
            best = symbol;
    }
    return best;
}

/* A linker merges functions whose code is the same. "__libc_read" is only a name for "read". */
static void remark_on_namesakes(struct planner *planner, struct names names,
                                const struct plan_site *site) {
    struct plan *plan = planner->plan;
    for (const struct binary_symbol *symbol = names.first; symbol < names.end; symbol++) {
        struct plan_site other;
        name_site(&plan->strings, symbol->text, &other);
        string_table_intern(&plan->counted, other.symbol);
        if (*other.name != '_' && *site->name != '_' && !strstr(other.name, site->name) &&
            !strstr(site->name, other.name))
            count_remark(planner->remarks, plan_about(plan, site, STORE_CALL_SHARED),
                         "it is the same code as %s", other.name);
    }
}

/* These are jumped to with no return address, or by a signal's end. */
static bool is_no_function(const char *text) {
    return !strcmp(text, "_start") || !strcmp(text, "__restore_rt") ||
           !strcmp(text, "__start_context") || !strcmp(text, "__startcontext") ||
           !strncmp(text, "_dl_runtime_", 12) || !strncmp(text, "_dl_tlsdesc_", 12);
}

static const char *why_untimed(struct planner *planner, const struct candidate *candidate,
                               bool walks_own_stack) {
    if (walks_own_stack) return "its language's runtime reads the stack";
    if (candidate->site.hook == COUNT_HOOK_EXEC) return "it does not return";
    /* What a -pg build passes to mcount is put right there. */
    if (planner->survey.link_reads && find_exit(planner, mcount_names))
        planner->survey.link_reads--;
    return planner_why_untimed(planner, candidate->code);
}

/* A compiler's copy of a function is local even where the function itself is not. */
static uint32_t unit_of(const struct planner *planner, const struct binary_symbol *symbol,
                        const struct plan_site *site) {
    bool is_global = string_table_find(&planner->binary.exported, site->symbol) != ID_NONE;
    return is_global && strcmp(site->symbol, symbol->text) != 0 ? 0 : symbol->unit;
}

/* It cannot be patched, which matters only where a file imports it. */
static bool is_old_memcpy(const struct binary *binary, const struct binary_symbol *symbol) {
    if (symbol->is_resolver ||
        strncmp(symbol->text, "memcpy@GLIBC_2.2.5", strlen(symbol->text)) != 0)
        return false;
    VECTOR_FOR_EACH (other, &binary->symbols)
        if (other->is_resolver && !strcmp(other->text, "memcpy")) return true;
    return false;
}

static void remark_on_old_memcpy(struct planner *planner) {
    if (!planner->binary.imports_old_memcpy ||
        !count_patterns_match(planner->patterns, "libc.so.6", "memcpy", "memcpy"))
        return;
    AUTO_FREE char *name = memory_format("memcpy from %s", file_base_name(planner->plan->path));
    count_remark(planner->remarks, (struct store_call_remark){STORE_CALL_LEFT_OUT, name},
                 "it calls the version for glibc before 2.14, which cannot be patched");
}

static void consider(struct planner *planner, struct names names, bool walks_own_stack,
                     struct string_table *functions) {
    struct plan *plan = planner->plan;
    if (has_suffix(names.first->text, ".cold")) return;
    const struct binary_symbol *symbol = choose_name(planner, names, false);
    if (!symbol && !plan->counts_all) return;
    if (symbol && is_old_memcpy(&planner->binary, symbol)) return;
    struct code_span code = {NULL, names.first->address};
    if (!survey_at(planner, code.address, &code)) {
        code = (struct code_span){NULL, names.first->address};
        code_survey_clear(&planner->survey);
        planner->survey.obstacle = "its size is not known";
    }
    bool is_hooked = plan->counts_all && names.first->size && find_exit(planner, enter_names);
    if (is_hooked && plan->counts_inlined) return;
    if (!symbol && !is_hooked && !(names.first->size && find_exit(planner, mcount_names))) return;
    if (!symbol) symbol = choose_name(planner, names, true);

    struct candidate *candidate = add_candidate(planner, code);
    struct plan_site *site = &candidate->site;
    name_site(&plan->strings, symbol->text, site);
    if (is_no_function(site->symbol)) {
        candidate->obstacle = "it is jumped to, not called";
        candidate->is_hopeless = true;
    }
    AUTO_FREE char *key = memory_format("%s %u", site->symbol, unit_of(planner, symbol, site));
    site->function = string_table_intern(functions, key);
    site->flags = COUNT_PROBE_COUNTS | COUNT_PROBE_TIMES |
                  (has_suffix(symbol->text, ".part") ? COUNT_PROBE_PART : 0);
    remark_on_namesakes(planner, names, site);
    if (symbol->is_resolver) {
        site->hook = COUNT_HOOK_RESOLVER;
        candidate->is_hopeless = true;
        return;
    }
    candidate->why_untimed = why_untimed(planner, candidate, walks_own_stack);
    if (candidate->why_untimed) site->flags &= (uint8_t)~COUNT_PROBE_TIMES;
}

static struct names names_at(const struct binary *binary, uint64_t address) {
    return (struct names){binary->symbols.items + binary_first_from(binary, address),
                          binary->symbols.items + binary_first_from(binary, address + 1)};
}

static bool is_exported(struct names names) {
    for (; names.first < names.end; names.first++)
        if (names.first->is_dynamic) return true;
    return false;
}

static void choose_functions(struct planner *planner) {
    const struct binary *binary = &planner->binary;
    CLEANUP(string_table_free) struct string_table functions = {0};
    bool walks_own_stack = binary_find(binary, "caml_start_program") ||
                           binary_find(binary, "Builtins_JSEntry") || binary_find(binary, "StgRun");
    /* The dynamic linker has private copies of strlen and the like, which no glob is meant for. */
    bool is_linker =
        binary_find(binary, "_dl_debug_state") && !binary_find(binary, "__libc_start_main");
    for (size_t i = 0; i < binary->symbols.count;) {
        struct names names = names_at(binary, binary->symbols.items[i].address);
        if (!is_linker || is_exported(names)) consider(planner, names, walks_own_stack, &functions);
        i += (size_t)(names.end - names.first);
    }
}

static void remark_on_obstacle(struct planner *planner, const struct candidate *candidate) {
    const struct plan *plan = planner->plan;
    const struct plan_site *site = &candidate->site;
    bool has_calls = candidate->references.count;
    if (site->name && candidate->has_other_ways_in && has_calls)
        count_remark(planner->remarks, plan_about(plan, site, STORE_CALL_PARTIAL),
                     "%s, so calls through a pointer or from another file are left out",
                     candidate->obstacle);
    else if (site->name && !has_calls)
        count_remark(planner->remarks, plan_about(plan, site, STORE_CALL_UNCOUNTED), "%s",
                     candidate->obstacle);
    else if (site->hook == COUNT_HOOK_LIBRARIES && !has_calls)
        count_remark(planner->remarks, (struct store_call_remark){STORE_CALL_LEFT_OUT, "Libraries"},
                     "the dynamic linker's _dl_debug_state cannot be patched");
}

static void add_site(struct planner *planner, const struct candidate *candidate) {
    struct plan *plan = planner->plan;
    struct plan_site site = candidate->site;
    if (candidate->obstacle) {
        remark_on_obstacle(planner, candidate);
        if (!candidate->references.count) return;
        site.window_bytes = 0;
    }
    if (candidate->why_untimed)
        count_remark(planner->remarks, plan_about(plan, &site, STORE_CALL_UNTIMED), "%s",
                     candidate->why_untimed);
    site.window = (uint32_t)plan->windows.size;
    buffer_append(&plan->windows, candidate->code.bytes, site.window_bytes);
    site.first_reference = (uint32_t)plan->references.count;
    site.reference_count = (uint32_t)candidate->references.count;
    VECTOR_FOR_EACH (end, &candidate->references) VECTOR_PUSH(&plan->references, *end);
    struct names names = names_at(&planner->binary, site.address);
    for (; site.hook == COUNT_HOOK_RESOLVER && names.first < names.end; names.first++)
        VECTOR_PUSH(&plan->aliases, {(uint32_t)plan->sites.count,
                                     arena_copy_string(&plan->strings, names.first->text)});
    VECTOR_PUSH(&plan->sites, site);
}

/* Why nothing in the file may be patched, or NULL. */
static const char *why_off_limits(const struct binary *binary) {
    if (section_find(binary->image->elf, ".go.buildinfo"))
        return "Go's runtime allows no foreign code on its stacks";
    return binary->has_text_relocations ? "the dynamic linker rewrites its file's code" : NULL;
}

static void make_plan(struct planner *planner) {
    struct plan *plan = planner->plan;
    const struct binary *binary = &planner->binary;
    bool has_hooks = uses(binary, enter_names);
    plan->counts_all = has_hooks || uses(binary, mcount_names);
    plan->counts_inlined = has_hooks && add_compiler_hooks(planner);
    if (plan->counts_all && !binary->has_symbol_table)
        count_remark(planner->remarks,
                     (struct store_call_remark){STORE_CALL_LEFT_OUT, file_base_name(plan->path)},
                     "it is stripped, so its functions cannot all be found");
    remark_on_old_memcpy(planner);
    add_library_hooks(planner);
    if (plan->is_agent) add_agent_hooks(planner);
    else if (plan->counts_all || count_patterns_cover(planner->patterns, plan->path))
        choose_functions(planner);
    const char *obstacle = why_off_limits(binary);
    VECTOR_FOR_EACH (candidate, &planner->candidates) {
        if (obstacle) candidate->obstacle = obstacle;
        candidate->is_hopeless |= obstacle != NULL;
    }
    planner_find_references(planner);
    VECTOR_FOR_EACH (candidate, &planner->candidates) {
        add_site(planner, candidate);
        VECTOR_FREE(&candidate->references);
    }
}

struct plan *plan_new(int descriptor, const char *path, int root, count_patterns *patterns,
                      struct count_remarks *remarks) {
    struct image *image = image_open(descriptor);
    if (!image || image->cpu->kind != code_cpu) {
        image_close(image);
        return NULL;
    }
    struct plan *plan = memory_allocate(1, sizeof *plan);
    plan->path = memory_copy_string(path);
    plan->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    fstat(descriptor, &plan->status);
    plan->is_agent = strstr(file_base_name(path), "dwell-agent");
    plan->has_own_dwarf = debug_file_has_dwarf(image->elf);
    plan->has_own_symbols = section_find(image->elf, ".symtab");

    struct planner planner = {plan, .patterns = patterns, .remarks = remarks};
    binary_open(&planner.binary, image,
                count_patterns_cover(patterns, path) ? &(struct debug_search){path, root} : NULL);
    VECTOR_FOR_EACH (segment, &image->segments)
        if (segment->executable && segment->address == planner.binary.text.address)
            plan->text = *segment;
    make_plan(&planner);
    plan->imports_old_memcpy = planner.binary.imports_old_memcpy;
    plan->slots = planner.binary.slots;
    planner.binary.slots = (struct binary_slots){0};

    VECTOR_FREE(&planner.candidates);
    id_map_free(&planner.candidate_by_address);
    code_survey_free(&planner.survey);
    binary_close(&planner.binary);
    image_close(image);
    return plan;
}

void plan_free(struct plan *plan) {
    close(plan->descriptor);
    free(plan->path);
    VECTOR_FREE(&plan->sites);
    buffer_free(&plan->windows);
    VECTOR_FREE(&plan->references);
    VECTOR_FREE(&plan->aliases);
    binary_slots_free(&plan->slots);
    string_table_free(&plan->counted);
    arena_free(&plan->strings);
    free(plan);
}

/* Every recording asks this, so it only looks for the names among the file's strings. */
bool plan_is_instrumented(const char *path) {
    static const char *const tables[] = {".dynstr", ".strtab"};
    static const char names[][32] = {"mcount", "__fentry__", "__cyg_profile_func_enter"};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct image *image = descriptor < 0 ? NULL : image_open(descriptor);
    bool is_mentioned = false, is_used = false;
    for (size_t i = 0; image && i < ARRAY_LENGTH(tables); i++) {
        CLEANUP(section_free) struct section strings = {0};
        if (!section_read(image->elf, tables[i], &strings)) continue;
        for (size_t n = 0; n < ARRAY_LENGTH(names); n++)
            is_mentioned |=
                memmem(strings.bytes, strings.size, names[n], strlen(names[n]) + 1) != 0;
    }
    if (is_mentioned && image->cpu->kind == code_cpu) {
        struct binary binary;
        binary_open(&binary, image, NULL);
        is_used = uses(&binary, enter_names) || uses(&binary, mcount_names);
        binary_close(&binary);
    }
    image_close(image);
    return is_used;
}

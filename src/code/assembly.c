#include "code/assembly.h"

#include "base/cursor.h"
#include "base/id_array.h"
#include "base/memory.h"
#include "profile/origin.h"

#include <inttypes.h>

static bool holds_site(const struct profile *profile, uint32_t id, uint32_t function,
                       uint32_t file) {
    const struct profile_location *location = &profile->locations.items[id];
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct profile_site *site =
            &profile->sites.items[profile_location_site(profile, location, i)];
        if (function == ID_NONE ? site->file == file : site->function == function) return true;
    }
    return false;
}

static int compare_parts(const void *first, const void *second) {
    const struct assembly_part *a = first, *b = second;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? 1 : -1;
    return a->code > b->code ? 1 : -1;
}

struct assembly assembly_find(const struct atlas *atlas, uint32_t function, uint32_t file) {
    const struct profile *profile = atlas->profile;
    struct assembly assembly = {.missing = ID_NONE};
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        uint64_t time_ns = atlas->by_location[id].time_ns;
        if (!time_ns || !holds_site(profile, id, function, file)) continue;
        uint32_t code = atlas->code_of_location[id];
        if (code == ID_NONE) {
            if (assembly.missing == ID_NONE ||
                time_ns > atlas->by_location[assembly.missing].time_ns)
                assembly.missing = id;
            continue;
        }
        size_t at = 0;
        while (at < assembly.parts.count && assembly.parts.items[at].code != code) at++;
        uint32_t site = profile_location_site(profile, &profile->locations.items[id], 0);
        if (at == assembly.parts.count)
            VECTOR_PUSH(&assembly.parts, {code, profile->sites.items[site].function});
        assembly.parts.items[at].time_ns += time_ns;
    }
    if (assembly.parts.count)
        qsort(assembly.parts.items, assembly.parts.count, sizeof(struct assembly_part),
              compare_parts);
    return assembly;
}

void assembly_free(struct assembly *assembly) {
    VECTOR_FREE(&assembly->parts);
}

static const char *why_missing(const struct profile *profile, uint32_t location) {
    if (location == ID_NONE) return "it has no time in this selection";
    uint32_t image = profile->locations.items[location].code.image;
    if (image == ID_NONE) return "it stands for time with no stack";
    if (profile->images.items[image].file.kind != STORE_IMAGE_ELF)
        return "only code from readable ELF files is stored, not a JIT's or the kernel's";
    if (!profile->code.count)
        return "the profile holds no code at all; record for longer, and without --no-sources";
    return "only the code of hot functions is stored; record the phase in which it is hot, with "
           "--delay and -d, or dwell ctl";
}

char *assembly_caveat(const struct atlas *atlas, const struct assembly *assembly) {
    const struct profile *profile = atlas->profile;
    if (!assembly->parts.count)
        return memory_format("There are no instructions to list: %s.",
                             why_missing(profile, assembly->missing));
    const char *architecture =
        profile->code.items[assembly->parts.items[0].code].stored.architecture;
    const struct instruction_set *set = instruction_set_named(architecture);
    if (!set)
        return memory_format("This dwell cannot decode %s code; use a later one.", architecture);
    const char *reason = set->why_no_text ? set->why_no_text() : NULL;
    return reason ? memory_copy_string(reason) : NULL;
}

uint32_t *assembly_call_locations(struct atlas *atlas, uint32_t code) {
    uint32_t *locations = id_array_new(atlas_routine(atlas, code)->instructions.count);
    for (uint32_t id = 0; id < atlas->profile->locations.count; id++) {
        if (atlas->code_of_location[id] != code) continue;
        struct atlas_point point = atlas_point(atlas, id);
        const struct routine_instruction *instruction = atlas_instruction(point);
        if (instruction && instruction->facts.flow == FLOW_CALL &&
            atlas->profile->locations.items[id].code.address != instruction->address)
            locations[point.instruction] = id;
    }
    return locations;
}

bool *assembly_sampled_instructions(struct atlas *atlas, uint32_t code, uint32_t function,
                                    uint32_t file) {
    bool *sampled = memory_allocate(atlas_routine(atlas, code)->instructions.count, sizeof(bool));
    for (uint32_t id = 0; id < atlas->profile->locations.count; id++) {
        if (atlas->code_of_location[id] != code || !holds_site(atlas->profile, id, function, file))
            continue;
        struct atlas_point point = atlas_point(atlas, id);
        if (atlas_instruction(point)) sampled[point.instruction] = true;
    }
    return sampled;
}

uint32_t assembly_shown_place(const struct routine *routine, uint32_t place) {
    const struct store_code_place *places = routine->stored->places.items;
    for (uint32_t at = place; at != ID_NONE; at = places[at].caller)
        if (places[at].line && !origin_is_toolchain_source(places[at].file)) return at;
    return place;
}

uint32_t assembly_find_file(const struct profile *profile, const char *path) {
    uint32_t string = string_table_find(&profile->strings, path);
    for (uint32_t file = 0; string != ID_NONE && file < profile->files.count; file++)
        if (profile->files.items[file].path == string_table_get(&profile->strings, string))
            return file;
    return ID_NONE;
}

void assembly_write(const struct routine *routine, uint32_t instruction, struct buffer *text) {
    const struct routine_instruction *at = &routine->instructions.items[instruction];
    const uint8_t *bytes = routine->stored->bytes + (at->address - routine->stored->address);
    if (at->is_valid && routine->set->write(bytes, at->facts.size, at->address, text)) return;
    struct cursor word = cursor_over(bytes, at->facts.size);
    if (at->facts.size == sizeof(uint32_t))
        return buffer_printf(text, ".word 0x%08" PRIx32, cursor_u32(&word));
    for (size_t i = 0; i < at->facts.size; i++)
        buffer_printf(text, "%s0x%02x", i ? ", " : ".byte ", bytes[i]);
}

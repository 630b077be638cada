#include "query/regions.h"

#include "base/cleanup.h"
#include "base/id_array.h"
#include "query/region_durations.h"

#define MARK_PREFIX "M."
enum { MARK_PREFIX_BYTES = sizeof MARK_PREFIX - 1 };

bool function_is_code_mark(const struct profile_function *function) {
    if (strncmp(function->name, MARK_PREFIX, MARK_PREFIX_BYTES) != 0) return false;
    size_t length = strlen(function->name);
    return !strncmp(function->symbol, function->name, length) && function->symbol[length] == '@';
}

static uint32_t function_at(const struct profile *profile, const struct profile_location *location,
                            uint32_t frame) {
    return profile->sites.items[profile_location_site(profile, location, frame)].function;
}

uint32_t code_mark_owner(const struct profile *profile, uint32_t mark) {
    VECTOR_FOR_EACH (location, &profile->locations)
        for (uint32_t frame = 1; frame < location->frame_count; frame++)
            if (function_at(profile, location, frame) == mark)
                return function_at(profile, location, frame - 1);
    return mark;
}

uint32_t *regions_of_stacks(const struct profile *profile) {
    uint32_t *regions = id_array_new(profile->stacks.count);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        regions[stack] =
            parent == ID_NONE ? id_map_get(&profile->regions.by_root, stack) : regions[parent];
    }
    return regions;
}

bool regions_exist(const struct profile *profile) {
    VECTOR_FOR_EACH (function, &profile->functions)
        if (function_is_code_mark(function)) return true;
    return profile->regions.all.count;
}

static bool any_matches(struct patterns patterns, const char *name) {
    for (size_t i = 0; i < patterns.count; i++)
        if (pattern_matches(patterns.items[i], name)) return true;
    return false;
}

static bool *match_regions(const struct profile_regions *regions, struct patterns patterns) {
    bool *matches = memory_allocate(regions->all.count, sizeof *matches);
    for (size_t i = 0; i < regions->all.count; i++) {
        struct profile_region region = regions->all.items[i];
        matches[i] = (region.parent != ID_NONE && matches[region.parent]) ||
                     any_matches(patterns, string_table_get(&regions->names, region.name));
    }
    return matches;
}

static bool *match_code_marks(const struct profile *profile, struct patterns patterns) {
    bool *matches = memory_allocate(profile->functions.count, sizeof *matches);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        matches[i] = function_is_code_mark(function) &&
                     (any_matches(patterns, function->name + MARK_PREFIX_BYTES) ||
                      any_matches(patterns, function->name));
    }
    return matches;
}

void regions_select(struct selection *selection, struct patterns patterns) {
    if (!patterns.count) return;
    const struct profile *profile = selection->profile;
    selection->regions = match_regions(&profile->regions, patterns);
    AUTO_FREE bool *marks = match_code_marks(profile, patterns);
    AUTO_FREE uint32_t *regions = regions_of_stacks(profile);
    bool *within = memory_allocate(profile->stacks.count, sizeof *within);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        const struct profile_location *leaf = profile_stack_leaf(profile, stack);
        within[stack] = parent != ID_NONE
                            ? within[parent]
                            : regions[stack] != ID_NONE && selection->regions[regions[stack]];
        for (uint32_t frame = 0; frame < leaf->frame_count; frame++)
            within[stack] |= marks[function_at(profile, leaf, frame)];
    }
    for (uint32_t stack = 0; selection->stacks && stack < profile->stacks.count; stack++)
        within[stack] &= selection->stacks[stack];
    free(selection->stacks);
    selection->stacks = within;
}

uint32_t regions_key_count(const struct profile *profile) {
    return region_subject(
        MAX(profile_region_name_count(&profile->regions), (uint32_t)profile->functions.count), 0);
}

struct label regions_label(const struct profile *profile, uint32_t subject) {
    uint32_t id = region_subject_id(subject);
    if (!region_subject_is_code_mark(subject))
        return (struct label){.name = string_table_get(&profile->regions.names, id)};
    const struct profile_function *mark = &profile->functions.items[id];
    return (struct label){.name = mark->name + MARK_PREFIX_BYTES,
                          .symbol = mark->symbol,
                          .module = profile->modules.items[mark->module].name,
                          .file = profile_file_path(profile, mark->file),
                          .line = mark->line};
}

struct counter {
    struct table *table;
    const struct profile *profile;
    uint32_t *row_of_subject;
    uint32_t *last_stack; /* That each subject has counted, so that recursion counts once. */
};

static struct row *row_of(struct counter *counter, uint32_t subject, uint32_t outer) {
    uint32_t *at = &counter->row_of_subject[subject];
    if (*at == ID_NONE) {
        *at = (uint32_t)counter->table->rows.count;
        VECTOR_PUSH(&counter->table->rows, {subject, outer});
    }
    struct row *row = &counter->table->rows.items[*at];
    if (row->sole_caller != outer) row->sole_caller = ID_NONE;
    return row;
}

static uint32_t subject_of_region(const struct profile *profile, uint32_t region) {
    return region == ID_NONE ? ID_NONE
                             : region_subject(profile->regions.all.items[region].name, false);
}

static struct row *row_of_region(struct counter *counter, uint32_t region) {
    const struct profile *profile = counter->profile;
    return row_of(counter, subject_of_region(profile, region),
                  subject_of_region(profile, profile->regions.all.items[region].parent));
}

static void count_once(struct counter *counter, struct row *row, uint32_t stack,
                       bool is_innermost) {
    const struct tally *tally = weights_of_stack(counter->table->weights, stack);
    if (is_innermost) row->self_ns += tally->total_ns;
    if (counter->last_stack[row->subject] != stack) tally_add(&row->tally, tally);
    counter->last_stack[row->subject] = stack;
}

static void count_regions(struct counter *counter) {
    const struct profile *profile = counter->profile;
    AUTO_FREE uint32_t *regions = regions_of_stacks(profile);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        if (!weights_of_stack(counter->table->weights, stack)) continue;
        for (uint32_t at = regions[stack]; at != ID_NONE;
             at = profile->regions.all.items[at].parent)
            count_once(counter, row_of_region(counter, at), stack, at == regions[stack]);
    }
    VECTOR_FOR_EACH (visits, &profile->regions.visits)
        if (region_visits_are_selected(counter->table->weights->selection, visits))
            row_of_region(counter, visits->region);
}

static bool is_code_mark_at(const struct profile *profile, const struct profile_location *location,
                            uint32_t frame) {
    return function_is_code_mark(&profile->functions.items[function_at(profile, location, frame)]);
}

static void count_code_marks(struct counter *counter) {
    const struct profile *profile = counter->profile;
    /* For each stack, the nearest at or above it whose leaf has a mark. */
    AUTO_FREE uint32_t *marked = id_array_new(profile->stacks.count);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        const struct profile_location *leaf = profile_stack_leaf(profile, stack);
        uint32_t parent = profile->stacks.items[stack].parent;
        if (parent != ID_NONE) marked[stack] = marked[parent];
        for (uint32_t frame = 0; frame < leaf->frame_count; frame++)
            if (is_code_mark_at(profile, leaf, frame)) marked[stack] = stack;
        if (!weights_of_stack(counter->table->weights, stack)) continue;
        bool is_innermost = true;
        for (uint32_t at = marked[stack]; at != ID_NONE;) {
            leaf = profile_stack_leaf(profile, at);
            for (uint32_t frame = leaf->frame_count; frame-- > 0;) {
                if (!is_code_mark_at(profile, leaf, frame)) continue;
                uint32_t subject = region_subject(function_at(profile, leaf, frame), true);
                count_once(counter, row_of(counter, subject, ID_NONE), stack, is_innermost);
                is_innermost = false;
            }
            parent = profile->stacks.items[at].parent;
            at = parent == ID_NONE ? ID_NONE : marked[parent];
        }
    }
}

void regions_add_rows(struct table *table) {
    const struct profile *profile = table_profile(table);
    AUTO_FREE uint32_t *row_of_subject = id_array_new(regions_key_count(profile));
    AUTO_FREE uint32_t *last_stack = id_array_new(regions_key_count(profile));
    struct counter counter = {table, profile, row_of_subject, last_stack};
    table->durations = region_durations_new(table->weights->selection);
    count_regions(&counter);
    count_code_marks(&counter);
}

#include "code/survey.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "code/atomic_helpers.h"
#include "profile/origin.h"

#define NOTABLE_PERCENT 0.4
/* With so many, a share is known to within about half of itself. */
enum { LEAST_SAMPLES = 16 };
enum { TIGHT_INSTRUCTIONS = 40, NEIGHBOURHOOD_BYTES = 1024 };

static const struct frame no_frame = {ID_NONE};

uint32_t survey_site(const struct survey *survey, struct frame frame) {
    const struct profile *profile = survey->profile;
    return profile_location_site(profile, profile_stack_leaf(profile, frame.stack), frame.index);
}

struct frame survey_own_caller(const struct survey *survey, uint32_t stack) {
    uint32_t parent = survey_parent(survey, stack);
    return parent == ID_NONE ? no_frame : survey->own_frames[parent];
}

struct frame survey_own_near(const struct survey *survey, uint32_t stack) {
    struct frame own = survey->own_frames[stack];
    return own.stack == stack || own.stack == survey_parent(survey, stack) ? own : no_frame;
}

struct frame survey_own_outer(const struct survey *survey, struct frame frame) {
    while (frame.index-- > 0)
        if (origin_is_own(survey->profile, survey_site(survey, frame))) return frame;
    return survey_own_caller(survey, frame.stack);
}

static uint64_t neighbourhood_of(const struct survey *survey, uint32_t location, int offset) {
    uint64_t address = survey->profile->locations.items[location].code.address;
    return id_pair(survey->atlas.code_of_location[location],
                   (uint32_t)(address / NEIGHBOURHOOD_BYTES) + (uint32_t)offset);
}

/* A neighbourhood counts with the heavier of the two beside it. */
static void find_dense(struct survey *survey) {
    size_t count = survey->profile->locations.count;
    CLEANUP(id_map_free) struct id_map places = {0};
    AUTO_FREE struct cost *sums = memory_allocate(count, sizeof *sums);
    for (uint32_t id = 0; id < count; id++)
        if (survey->atlas.code_of_location[id] != ID_NONE)
            cost_add(&sums[id_map_intern(&places, neighbourhood_of(survey, id, 0), id)],
                     survey->atlas.near_by_location[id]);
    for (uint32_t id = 0; id < count; id++)
        for (int side = -1; side <= 1 && survey->atlas.code_of_location[id] != ID_NONE; side += 2) {
            struct cost sum = sums[id_map_get(&places, neighbourhood_of(survey, id, 0))];
            uint32_t beside = id_map_get(&places, neighbourhood_of(survey, id, side));
            if (beside != ID_NONE) cost_add(&sum, sums[beside]);
            survey->is_dense[id] |= survey_is_enough(survey, sum);
        }
}

bool survey_is_dense(const struct survey *survey, uint32_t location) {
    return survey->is_dense[location];
}

static bool is_in_helper(const struct survey *survey, uint32_t stack) {
    uint32_t code = survey->atlas.code_of_location[survey_location(survey, stack)];
    return code != ID_NONE && survey->is_helper[code];
}

struct cost survey_instruction_cost(const struct survey *survey, uint32_t stack) {
    const struct atlas *atlas = &survey->atlas;
    if (is_in_helper(survey, stack)) return (struct cost){0};
    struct cost cost = atlas_self(atlas, stack);
    for (uint32_t at = atlas->first_child[stack]; at != ID_NONE; at = atlas->next_sibling[at])
        if (is_in_helper(survey, at)) cost_add(&cost, atlas_self(atlas, at));
    return cost;
}

static void weigh_instructions(struct survey *survey) {
    for (uint32_t code = 0; code < survey->profile->code.count; code++)
        survey->is_helper[code] = atomic_helpers_include(&survey->profile->code.items[code].stored);
    SURVEY_FOR_EACH_STACK (stack, survey)
        cost_add(&survey->instruction_costs[survey_location(survey, stack)],
                 survey_instruction_cost(survey, stack));
}

struct survey survey_new(const struct weights *context, const struct weights *selected) {
    const struct profile *profile = weights_profile(context);
    struct survey survey = {
        .atlas = atlas_new(context),
        .selected = selected,
        .profile = profile,
        .whole_ns = context->whole.total_ns,
        .own_frames = memory_allocate(profile->stacks.count, sizeof(struct frame)),
        .is_helper = memory_allocate(profile->code.count, sizeof(bool)),
        .instruction_costs = memory_allocate(profile->locations.count, sizeof(struct cost)),
        .is_dense = memory_allocate(profile->locations.count, sizeof(bool)),
        .is_spin = memory_allocate(profile->locations.count, sizeof(bool)),
    };
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++)
        survey.own_frames[stack] = survey_own_outer(
            &survey, (struct frame){stack, profile_stack_leaf(profile, stack)->frame_count});
    find_dense(&survey);
    weigh_instructions(&survey);
    return survey;
}

void survey_free(struct survey *survey) {
    atlas_free(&survey->atlas);
    free(survey->own_frames);
    free(survey->is_helper);
    free(survey->instruction_costs);
    free(survey->is_dense);
    free(survey->is_spin);
    VECTOR_FREE(&survey->proposed);
}

double survey_percent(const struct survey *survey, struct cost cost) {
    return percent_of(cost.time_ns, survey->whole_ns);
}

bool survey_is_enough(const struct survey *survey, struct cost cost) {
    return percent_of(cost.time_ns, survey->selected->whole.total_ns) > SURVEY_LEAST_PERCENT &&
           cost.samples >= LEAST_SAMPLES;
}

bool survey_is_notable(const struct survey *survey, struct cost cost) {
    return percent_of(cost.time_ns, survey->selected->whole.total_ns) >= NOTABLE_PERCENT;
}

struct spot survey_spot(const struct survey *survey, uint32_t site) {
    const struct profile *profile = survey->profile;
    const struct profile_site *at = &profile->sites.items[site];
    return (struct spot){profile_site_function(profile, site)->name,
                         profile_site_module(profile, site)->name,
                         at->line ? profile_file_path(profile, at->file) : NULL, at->line};
}

struct spot survey_spot_of_instruction(const struct survey *survey, uint32_t location,
                                       struct atlas_point point) {
    const struct profile *profile = survey->profile;
    uint32_t site = profile_location_site(profile, &profile->locations.items[location], 0);
    if (origin_is_in_system_module(profile, site)) return (struct spot){0};
    struct spot spot = survey_spot(survey, site);
    const struct store_code_place *places = point.routine->stored->places.items;
    for (uint32_t at = atlas_instruction(point)->place; at != ID_NONE; at = places[at].caller)
        if (places[at].line && !origin_is_toolchain_source(places[at].file))
            return (struct spot){places[at].name, spot.module, places[at].file, places[at].line};
    return origin_is_own(survey->profile, site) ? spot : (struct spot){0};
}

const char *survey_entry_name(struct survey *survey, struct frame own, uint32_t stack) {
    const struct profile *profile = survey->profile;
    if (++own.index < profile_stack_leaf(profile, own.stack)->frame_count)
        return profile_site_function(profile, survey_site(survey, own))->name;
    if (stack == own.stack) return NULL;
    struct atlas_point call = atlas_point(&survey->atlas, survey_location(survey, own.stack));
    const char *name =
        atlas_instruction(call) ? routine_target_name(call.routine, call.instruction) : NULL;
    if (name && *name != '@') return name;
    while (survey_parent(survey, stack) != own.stack) stack = survey_parent(survey, stack);
    return survey_function(survey, stack)->name;
}

static bool is_at(const struct survey *survey, uint32_t site, const struct spot *spot) {
    if (survey->profile->sites.items[site].line != spot->line) return false;
    struct spot other = survey_spot(survey, site);
    if (other.file) return !strcmp(other.file, spot->file);
    return !strcmp(other.name, spot->name) && !strcmp(other.module, spot->module);
}

void survey_mark_line(const struct survey *survey, const struct spot *spot, bool *locations) {
    const struct profile *profile = survey->profile;
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        const struct profile_location *location = &profile->locations.items[id];
        for (uint32_t i = 0; i < location->frame_count && !locations[id]; i++)
            locations[id] = is_at(survey, profile_location_site(profile, location, i), spot);
    }
}

static bool *find_stacks(const struct survey *survey, const struct spot *spot,
                         const bool *locations) {
    const struct profile *profile = survey->profile;
    AUTO_FREE bool *is_held = memory_allocate(profile->locations.count, sizeof *is_held);
    if (locations) memcpy(is_held, locations, profile->locations.count * sizeof *is_held);
    survey_mark_line(survey, spot, is_held);
    bool *holds = memory_allocate(profile->stacks.count, sizeof *holds);
    for (uint32_t id = 0; id < profile->stacks.count; id++) {
        const struct store_stack *stack = &profile->stacks.items[id];
        holds[id] = is_held[stack->location] || (stack->parent != ID_NONE && holds[stack->parent]);
    }
    return holds;
}

static struct cost cost_of_stacks(const struct survey *survey, const bool *holds) {
    struct cost cost = {0};
    for (uint32_t stack = 0; stack < survey->profile->stacks.count; stack++)
        if (holds[stack]) cost_add(&cost, atlas_self(&survey->atlas, stack));
    return cost;
}

static struct tally selected_of_stacks(const struct survey *survey, const bool *holds) {
    struct tally sum = {0};
    for (uint32_t stack = 0; stack < survey->profile->stacks.count; stack++) {
        const struct tally *tally = holds[stack] ? weights_of_stack(survey->selected, stack) : NULL;
        if (tally) tally_add(&sum, tally);
    }
    return sum;
}

struct cost survey_cost(const struct survey *survey, const struct spot *spot,
                        const bool *locations) {
    AUTO_FREE bool *holds = find_stacks(survey, spot, locations);
    return cost_of_stacks(survey, holds);
}

struct loop_point survey_loop(struct survey *survey, uint32_t stack, size_t frame_count) {
    for (; stack != ID_NONE && frame_count--; stack = survey_parent(survey, stack)) {
        struct atlas_point point = atlas_point(&survey->atlas, survey_location(survey, stack));
        const struct routine_instruction *instruction = atlas_instruction(point);
        if (instruction && instruction->loop != ID_NONE)
            return (struct loop_point){point.routine, instruction->loop, point.instruction};
    }
    return (struct loop_point){0};
}

bool *survey_mark_loop(struct survey *survey, struct loop_point point) {
    struct atlas *atlas = &survey->atlas;
    bool *locations = memory_allocate(survey->profile->locations.count, sizeof *locations);
    for (uint32_t id = 0; id < survey->profile->locations.count; id++) {
        uint32_t code = atlas->code_of_location[id];
        if (code == ID_NONE || atlas->routines[code] != point.routine) continue;
        uint32_t at = atlas_point(atlas, id).instruction;
        locations[id] = at != ID_NONE && routine_loop_holds(point.routine, point.loop, at);
    }
    return locations;
}

bool survey_is_tight(struct loop_point point) {
    return point.routine && !survey_loop_of(point)->has_inner_loop &&
           survey_loop_of(point)->instruction_count <= TIGHT_INSTRUCTIONS;
}

static uint32_t find_site(const struct survey *survey, const struct spot *spot) {
    uint32_t found = ID_NONE;
    for (uint32_t site = 0; site < survey->profile->sites.count; site++)
        if (is_at(survey, site, spot) &&
            (found == ID_NONE || !strcmp(survey_spot(survey, site).name, spot->name)))
            found = site;
    return found;
}

/* Adds to `locations`, and returns the wider scope. It is zeroed if there is none. */
static struct scope mark_surroundings(struct survey *survey, const struct proposal *proposal,
                                      bool *locations) {
    struct atlas *atlas = &survey->atlas;
    struct atlas_point call = atlas_point(atlas, survey_location(survey, proposal->call->stack));
    if (!atlas_instruction(call)) return (struct scope){0};
    uint32_t loop = atlas_instruction(call)->loop;
    struct cost rest = loop == ID_NONE ? call.routine->self : call.routine->loops.items[loop].self;
    if (rest.samples > proposal->evidence.samples) return (struct scope){0};
    for (uint32_t id = 0; id < survey->profile->locations.count; id++) {
        uint32_t code = atlas->code_of_location[id];
        if (code == ID_NONE || atlas->routines[code] != call.routine) continue;
        struct atlas_point point = atlas_point(atlas, id);
        locations[id] |=
            atlas_instruction(point) && atlas_instruction(point)->facts.flow != FLOW_CALL &&
            (loop == ID_NONE || routine_loop_holds(call.routine, loop, point.instruction));
    }
    if (loop == ID_NONE)
        return (struct scope){"function", "those calls and their function's own instructions"};
    return (struct scope){"loop", "those calls and their loop's own instructions"};
}

static uint64_t function_key(const struct survey *survey, uint32_t stack) {
    const struct store_location *at = &profile_stack_leaf(survey->profile, stack)->code;
    return at->function_address ^ (uint64_t)at->image << 40;
}

/* Without root, kernel time is often known only to be somewhere under a function, which may be any
 * of the scope's callers. Returns whether there is any. */
static bool hold_unplaced(const struct survey *survey, bool *holds) {
    CLEANUP(id_map_free) struct id_map callers = {0};
    SURVEY_FOR_EACH_STACK (stack, survey) {
        uint32_t parent = survey_parent(survey, stack);
        if (!holds[stack] || (parent != ID_NONE && holds[parent])) continue;
        for (uint32_t at = stack; at != ID_NONE; at = survey_parent(survey, at))
            id_map_put(&callers, function_key(survey, at), 0);
    }
    bool is_any = false;
    SURVEY_FOR_EACH_STACK (stack, survey) {
        uint32_t parent = survey_parent(survey, stack);
        const struct store_location *at = &profile_stack_leaf(survey->profile, stack)->code;
        if (holds[stack] || parent == ID_NONE || at->image != ID_NONE ||
            at->address != STORE_MARKER_SYSTEM ||
            profile_stack_leaf(survey->profile, parent)->code.kind != STORE_LOCATION_FUNCTION ||
            id_map_get(&callers, function_key(survey, parent)) == ID_NONE)
            continue;
        holds[stack] = is_any = true;
    }
    return is_any;
}

static bool *find_scope(struct survey *survey, const struct proposal *proposal,
                        struct scope *scope) {
    size_t count = survey->profile->locations.count;
    AUTO_FREE bool *locations = memory_allocate(count, sizeof *locations);
    if (proposal->locations) memcpy(locations, proposal->locations, count * sizeof *locations);
    *scope = proposal->call ? mark_surroundings(survey, proposal, locations) : proposal->scope;
    if (!scope->name) *scope = proposal->scope;
    bool *holds = find_stacks(survey, &proposal->spot, locations);
    if (proposal->enters_kernel && hold_unplaced(survey, holds)) {
        if (!scope->name) *scope = (struct scope){"lines", "this line"};
        scope->has_unplaced = true;
    }
    return holds;
}

void survey_propose(struct survey *survey, const struct proposal *proposal, char *evidence,
                    char *remedy) {
    const struct spot *spot = &proposal->spot;
    struct scope scope;
    AUTO_FREE bool *holds = find_scope(survey, proposal, &scope);
    AUTO_FREE bool *line_holds = find_stacks(survey, spot, NULL);
    struct tally total = selected_of_stacks(survey, holds);
    uint64_t line_ns = selected_of_stacks(survey, line_holds).total_ns;
    /* With its calls left out of the selection, a line is not what was asked about. */
    AUTO_FREE bool *calls = proposal->call ? find_stacks(survey, spot, proposal->locations) : NULL;
    struct tally concerned = calls ? selected_of_stacks(survey, calls) : total;
    if (!survey_is_enough(survey, proposal->evidence) ||
        !survey_is_enough(survey, (struct cost){concerned.total_ns, concerned.samples})) {
        free(evidence);
        free(remedy);
        return;
    }
    struct advice advice = {
        .rule = survey->rule,
        .spot = *spot,
        .site = find_site(survey, spot),
        .scope = total.total_ns > line_ns ? scope : (struct scope){"line", "this line"},
        .total_ns = total.total_ns,
        .line_ns = line_ns,
        .whole_ns = survey->selected->whole.total_ns,
        .margin_percent = tally_margin_percent(&total, &survey->selected->whole),
        .is_narrowed = survey->selected != survey->atlas.weights,
        .gain = gain_of_stacks(survey->atlas.weights, holds),
        .evidence = evidence,
        .remedy = remedy,
    };
    VECTOR_PUSH(&survey->proposed,
                {advice, proposal->evidence, proposal->loop, survey->rule_order});
}

#include "query/lanes.h"

#include "base/cleanup.h"
#include "base/id_array.h"
#include "base/pair.h"
#include "query/plain_samples.h"
#include "query/timeline.h"

#include <inttypes.h>
#include <string.h>

enum { PARKED_ONE_IN = 100, EVENT_REACH_ONE_IN = 1000, LOOK_AHEAD = 96 };

static const char kind_letters[] = "tkp";

/* Of an imported thread, only when it was sampled is known. */
static struct span span_of_events(const struct profile_thread *thread) {
    struct span span = {UINT64_MAX, 0};
    VECTOR_FOR_EACH (series, &thread->series) {
        if (!series->events.count) continue;
        span.start_ns = MIN(span.start_ns, series->events.items[0].start_ns);
        span.end_ns = MAX(span.end_ns, VECTOR_LAST(&series->events).start_ns + 1);
    }
    return span.end_ns ? span : (struct span){0};
}

struct lanes lanes_new(const struct weights *active) {
    const struct profile *profile = weights_profile(active);
    struct lanes lanes = {profile, memory_allocate(profile->threads.count, sizeof *lanes.threads)};
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        const struct tally *tally = &active->thread_tallies[i];
        if (!thread->samples.count) {
            lanes.threads[i].life = span_of_events(thread);
            continue;
        }
        struct span life = {thread->samples.items[0].start_ns,
                            profile_sample_end_ns(&VECTOR_LAST(&thread->samples))};
        uint64_t least_ns =
            MIN(life.end_ns - life.start_ns, active->whole.total_ns) / PARKED_ONE_IN;
        lanes.threads[i] = (struct lane_thread){life, tally->total_ns,
                                                tally->activity_ns[ACTIVITY_USER] +
                                                    tally->activity_ns[ACTIVITY_SYSTEM],
                                                thread->idle.count && tally->total_ns <= least_ns};
    }
    return lanes;
}

void lanes_free(struct lanes *lanes) {
    free(TAKE(lanes->threads));
}

struct lane lanes_of_thread(const struct lanes *lanes, uint32_t thread, enum lane_kind kind) {
    uint32_t process = lanes->profile->threads.items[thread].process;
    switch (kind) {
    case LANE_THREAD: return (struct lane){kind, thread};
    case LANE_PARKED:
        return (struct lane){kind, lanes->threads && lanes->threads[thread].is_parked ? process
                                                                                      : ID_NONE};
    case LANE_PROCESS: return (struct lane){kind, process};
    default: return (struct lane){kind, 0};
    }
}

struct lane_name lane_name(struct lane lane) {
    struct lane_name name = {"all"};
    if (lane.kind < LANE_ALL)
        snprintf(name.text, sizeof name.text, "%c%" PRIu32, kind_letters[lane.kind], lane.id);
    return name;
}

bool lane_parse(const struct profile *profile, const char *name, struct lane *lane) {
    const char *letter = *name ? strchr(kind_letters, *name) : NULL;
    *lane = (struct lane){LANE_ALL};
    if (letter) *lane = (struct lane){letter - kind_letters, (uint32_t)strtoul(name + 1, NULL, 10)};
    if (strcmp(name, lane_name(*lane).text) != 0) return false;
    return lane->kind == LANE_ALL ||
           lane->id <
               (lane->kind == LANE_THREAD ? profile->threads.count : profile->processes.count);
}

/* Adds one thread's time to steps, in order. */
struct painter {
    struct lane_step *steps;
    const uint64_t *ends_ns; /* Of each step. */
    const struct activity_table *activities;
    size_t step;
};

static inline void paint(struct painter *painter, struct span span, int state) {
    while (span.start_ns < span.end_ns) {
        while (painter->ends_ns[painter->step] <= span.start_ns) painter->step++;
        uint64_t end_ns = MIN(span.end_ns, painter->ends_ns[painter->step]);
        painter->steps[painter->step].state_ns[state] += end_ns - span.start_ns;
        span.start_ns = end_ns;
    }
}

static void paint_partly_idle(struct painter *painter, const struct slice_cursor *cursor,
                              struct span span, int state) {
    const struct span *idle = cursor->thread->idle.items;
    size_t next = cursor->next_idle, count = cursor->thread->idle.count;
    for (; next < count && idle[next].start_ns < span.end_ns; next++) {
        struct span part = {MAX(idle[next].start_ns, span.start_ns),
                            MIN(idle[next].end_ns, span.end_ns)};
        paint(painter, (struct span){span.start_ns, part.start_ns}, state);
        paint(painter, part, LANE_IDLE);
        span.start_ns = part.end_ns;
    }
    paint(painter, span, state);
}

static void paint_plain_samples(struct painter *shared, struct slice_cursor *cursor) {
    const uint64_t until_ns = plain_samples_end_ns(cursor);
    const struct store_sample *samples = cursor->samples;
    const bool *stacks = cursor->selection->stacks;
    const size_t count = cursor->sample_count;
    struct painter painter = *shared;
    size_t next = cursor->next_sample;
    for (; until_ns && next < count; next++) {
        const struct store_sample *sample = &samples[next];
        struct span span = {sample->start_ns, profile_sample_end_ns(sample)};
        if (span.end_ns > until_ns) break;
        if (next + LOOK_AHEAD < count) __builtin_prefetch(sample + LOOK_AHEAD, 0, 0);
        if (stacks && !stacks[sample->stack]) continue;
        int activity = painter.activities->of[sample->state][sample->wait];
        /* It starts no earlier than the step that was painted last. */
        if (span.end_ns <= painter.ends_ns[painter.step])
            painter.steps[painter.step].state_ns[activity] += sample->weight_ns;
        else paint(&painter, span, activity);
    }
    cursor->next_sample = next;
    shared->step = painter.step;
}

static void paint_events(struct painter painter, struct slice_cursor cursor) {
    for (struct slice slice; slice_next(&cursor, &slice);) {
        while (painter.ends_ns[painter.step] <= slice.sample->start_ns) painter.step++;
        painter.steps[painter.step].state_ns[activity_of(slice.sample)] += slice.weight_ns;
    }
}

static void paint_thread(struct painter painter, struct slice_cursor cursor) {
    if (cursor.selection->metric) return paint_events(painter, cursor);
    for (struct slice slice; paint_plain_samples(&painter, &cursor), slice_next(&cursor, &slice);) {
        struct span span = {MAX(slice.sample->start_ns, cursor.range.start_ns),
                            MIN(profile_sample_end_ns(slice.sample), cursor.range.end_ns)};
        if (slice.idle_ns) paint_partly_idle(&painter, &cursor, span, activity_of(slice.sample));
        else paint(&painter, span, activity_of(slice.sample));
    }
}

static uint64_t key_of(struct lane lane) {
    return (uint64_t)lane.id * LANE_KIND_COUNT + lane.kind;
}

/* The place of the finest wanted lane that holds the thread, from `kind` on. Or ID_NONE. */
static uint32_t finest_wanted(const struct lanes *lanes, const struct id_map *places,
                              uint32_t thread, enum lane_kind kind) {
    uint32_t place = ID_NONE;
    for (; kind < LANE_KIND_COUNT && place == ID_NONE; kind++)
        place = id_map_get(places, key_of(lanes_of_thread(lanes, thread, kind)));
    return place;
}

static void add_steps(struct lane_step *sum, const struct lane_step *steps, size_t count) {
    for (size_t step = 0; step < count; step++)
        for (int state = 0; state < LANE_STATE_COUNT; state++)
            sum[step].state_ns[state] += steps[step].state_ns[state];
}

/* A part of the range. Two that meet where steps do can be painted at once. */
struct canvas {
    struct selection selection;
    const uint32_t *places; /* Of each thread's lane, or ID_NONE. */
    struct painter painter; /* For the first lane. */
    size_t step_count;
};

static void *paint_canvas(void *context) {
    const struct canvas *canvas = context;
    for (uint32_t thread = 0; thread < canvas->selection.profile->threads.count; thread++) {
        if (canvas->places[thread] == ID_NONE) continue;
        struct painter painter = canvas->painter;
        painter.steps += canvas->places[thread] * canvas->step_count;
        paint_thread(painter, selection_slices(&canvas->selection, thread));
    }
    return NULL;
}

static void paint_lanes(struct canvas first) {
    size_t sample_count = 0, middle = first.step_count / 2;
    for (size_t thread = 0; thread < first.selection.profile->threads.count; thread++)
        if (first.places[thread] != ID_NONE)
            sample_count += selection_guess_samples(&first.selection, thread);
    if (sample_count < PAIR_LEAST_ITEMS || !middle) {
        paint_canvas(&first);
        return;
    }
    struct canvas second = first;
    second.painter.step = middle;
    first.selection.range.end_ns = second.selection.range.start_ns =
        first.painter.ends_ns[middle - 1];
    pair_run(paint_canvas, &first, &second);
}

struct lane_step *lanes_fill(const struct lanes *lanes, const struct selection *selection,
                             const struct lane *wanted, size_t count, size_t step_count) {
    struct lane_step *steps = memory_allocate(count * step_count, sizeof *steps);
    AUTO_FREE uint64_t *ends_ns = memory_allocate(step_count, sizeof *ends_ns);
    for (size_t i = 0; i < step_count; i++)
        ends_ns[i] = timeline_step(selection->range, i, step_count).end_ns;
    const struct activity_table activities = activity_table_new();
    CLEANUP(id_map_free) struct id_map places = {0};
    for (uint32_t i = 0; i < count; i++) id_map_put(&places, key_of(wanted[i]), i);
    /* A thread goes into its finest lane, and each lane then into the next that holds it. */
    AUTO_FREE uint32_t *holders = id_array_new(count);
    AUTO_FREE uint32_t *finest = id_array_new(lanes->profile->threads.count);
    for (uint32_t thread = 0; thread < lanes->profile->threads.count; thread++) {
        finest[thread] = finest_wanted(lanes, &places, thread, LANE_THREAD);
        for (uint32_t place = finest[thread]; place != ID_NONE; place = holders[place])
            holders[place] = finest_wanted(lanes, &places, thread, wanted[place].kind + 1);
    }
    paint_lanes((struct canvas){*selection, finest, {steps, ends_ns, &activities}, step_count});
    for (enum lane_kind kind = LANE_THREAD; kind < LANE_ALL; kind++)
        for (size_t i = 0; i < count; i++)
            if (wanted[i].kind == kind && holders[i] != ID_NONE)
                add_steps(steps + holders[i] * step_count, steps + i * step_count, step_count);
    return steps;
}

/* The states are in order of how busy they are. */
static int idleness(struct lane_instant instant) {
    if (!instant.sample) return STORE_STATE_COUNT + 1;
    return instant.is_idle ? STORE_STATE_COUNT : instant.sample->state;
}

struct lane_instant lanes_at(const struct lanes *lanes, const struct selection *selection,
                             struct lane lane, uint64_t time_ns) {
    struct selection instant = *selection;
    /* An event is a point, which nobody could hit. */
    uint64_t reach_ns = selection->metric ? (selection->range.end_ns - selection->range.start_ns) /
                                                EVENT_REACH_ONE_IN
                                          : 0;
    instant.range = (struct span){time_ns - MIN(time_ns, reach_ns), time_ns + 1 + reach_ns};
    instant.run_ranges = NULL;
    struct lane_instant busiest = {0};
    for (uint32_t thread = 0; thread < lanes->profile->threads.count; thread++) {
        if (!lanes_hold(lanes, lane, thread)) continue;
        struct slice_cursor cursor = selection_slices(&instant, thread);
        struct slice slice;
        if (!slice_next(&cursor, &slice)) continue;
        struct lane_instant found = {thread, slice.sample, slice.idle_ns};
        if (idleness(found) < idleness(busiest)) busiest = found;
    }
    return busiest;
}

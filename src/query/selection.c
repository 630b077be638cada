#include "query/selection.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "profile/origin.h"
#include "query/coverage.h"
#include "query/heap.h"
#include "query/imported.h"
#include "query/regions.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

bool pattern_matches(const char *pattern, const char *name) {
    return !strcmp(pattern, name) || !fnmatch(pattern, name, 0);
}

static bool any_matches(struct patterns patterns, const char *name) {
    for (size_t i = 0; i < patterns.count; i++)
        if (pattern_matches(patterns.items[i], name)) return true;
    return false;
}

static bool admits_task(struct patterns patterns, const char *name, uint32_t id) {
    if (!patterns.count) return true;
    char digits[16];
    snprintf(digits, sizeof digits, "%" PRIu32, id);
    for (size_t i = 0; i < patterns.count; i++)
        if (!strcmp(patterns.items[i], digits)) return true;
    return any_matches(patterns, name);
}

static bool *select_threads(const struct profile *profile, const struct selector *selector) {
    bool *selected = memory_allocate(profile->threads.count, sizeof *selected);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        const struct profile_process *process = &profile->processes.items[thread->process];
        selected[i] = admits_task(selector->threads, thread->name, thread->tid) &&
                      admits_task(selector->processes, process->name, process->pid);
    }
    return selected;
}

static bool function_matches(struct patterns patterns, const struct profile_function *function) {
    return any_matches(patterns, function->name) || any_matches(patterns, function->symbol);
}

static bool *select_stacks(const struct profile *profile, const struct selector *selector) {
    enum { FOCUSED = 1, IGNORED = 2 };
    AUTO_FREE uint8_t *of_function = memory_allocate(profile->functions.count, 1);
    bool has_focus = selector->focus.count || selector->focus_function_count;
    for (size_t i = 0; i < selector->focus_function_count; i++)
        of_function[selector->focus_functions[i]] = FOCUSED;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        if (!has_focus || function_matches(selector->focus, function)) of_function[i] |= FOCUSED;
        if (function_matches(selector->ignore, function)) of_function[i] |= IGNORED;
    }
    AUTO_FREE uint8_t *of_stack = memory_allocate(profile->stacks.count, 1);
    bool *selected = memory_allocate(profile->stacks.count, sizeof *selected);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        const struct profile_location *leaf = profile_stack_leaf(profile, stack);
        if (parent != ID_NONE) of_stack[stack] = of_stack[parent];
        for (uint32_t i = 0; i < leaf->frame_count; i++) {
            uint32_t site = profile_location_site(profile, leaf, i);
            of_stack[stack] |= of_function[profile->sites.items[site].function];
        }
        selected[stack] = of_stack[stack] == FOCUSED;
    }
    return selected;
}

static bool *find_system_sites(const struct profile *profile) {
    bool *is_system = memory_allocate(profile->sites.count, sizeof *is_system);
    for (uint32_t site = 0; site < profile->sites.count; site++)
        is_system[site] = origin_is_system(profile, site);
    return is_system;
}

static bool wants_time(const struct selector *selector) {
    return !selector->metric || !strcmp(selector->metric, "time");
}

static const struct profile_metric *find_metric(const struct profile *profile, const char *name) {
    VECTOR_FOR_EACH (metric, &profile->metrics)
        if (!strcmp(metric->name, name)) return metric;
    return NULL;
}

struct error *selector_check_metric(const struct profile *profile,
                                    const struct selector *selector) {
    if (wants_time(selector) || find_metric(profile, selector->metric)) return NULL;
    if (heap_has_metric(&(struct profile_metric){selector->metric}))
        return error_new("there is no metric '%s'; record with --memory", selector->metric);
    if (!strcmp(selector->metric, METRIC_IO_BYTES) || !strcmp(selector->metric, METRIC_IO_CALLS))
        return error_new("there is no metric '%s', since next to no reads or writes were seen; "
                         "send and recv count only if you record with --memory",
                         selector->metric);
    if (!profile->metrics.count)
        return error_new(
            "there is no metric '%s', only time; leave out --metric, or record an event with -e",
            selector->metric);
    CLEANUP(buffer_free) struct buffer list = {0};
    VECTOR_FOR_EACH (metric, &profile->metrics) buffer_printf(&list, ", %s", metric->name);
    return error_new("there is no metric '%s'; --metric takes time%s", selector->metric,
                     buffer_string(&list));
}

/* The whole range is the least that holds every run's. */
static void select_run_ranges(struct selection *selection, const struct selector *selector) {
    const struct profile *profile = selection->profile;
    struct span *whole = &selection->range;
    selection->run_ranges = memory_allocate(profile->runs.count, sizeof(struct span));
    for (uint32_t run = 0; run < profile->runs.count; run++) {
        struct span range = moment_range(profile, run, selector->from, selector->to);
        selection->run_ranges[run] = range;
        if (range.start_ns == range.end_ns) continue;
        whole->start_ns = whole->end_ns ? MIN(whole->start_ns, range.start_ns) : range.start_ns;
        whole->end_ns = MAX(whole->end_ns, range.end_ns);
    }
}

struct selection selection_new(const struct profile *profile, const struct selector *selector) {
    bool filters_stacks =
        selector->focus.count || selector->focus_function_count || selector->ignore.count;
    struct selection selection = {
        .profile = profile,
        .state = selector->state,
        .threads = select_threads(profile, selector),
        .stacks = filters_stacks ? select_stacks(profile, selector) : NULL,
        .metric = wants_time(selector) ? imported_default_metric(profile)
                                       : find_metric(profile, selector->metric),
        .hidden_sites = selector->hides_system ? find_system_sites(profile) : NULL,
    };
    regions_select(&selection, selector->regions);
    if (!wants_time(selector) && !selection.metric) return selection;
    if (selector->from.kind == MOMENT_MARK || selector->to.kind == MOMENT_MARK)
        select_run_ranges(&selection, selector);
    else selection.range = moment_range(profile, 0, selector->from, selector->to);
    if (!imported_format(profile)) selection.survivors = heap_survivors_new(&selection);
    selection.survivor_count = profile->threads.count;
    return selection;
}

void selection_free(struct selection *selection) {
    free(selection->threads);
    free(selection->stacks);
    free(selection->regions);
    free(selection->run_ranges);
    heap_survivors_free(selection->survivors, selection->survivor_count);
    free(selection->hidden_sites);
}

size_t selection_guess_samples(const struct selection *selection, size_t thread) {
    const struct profile *profile = selection->profile;
    double part =
        percent_of(selection->range.end_ns - selection->range.start_ns, profile->duration_ns) / 100;
    return selection->threads[thread] && !selection->metric
               ? (size_t)(part * (double)profile->threads.items[thread].samples.count)
               : 0;
}

size_t selection_guess_all_samples(const struct selection *selection) {
    size_t count = 0;
    for (size_t thread = 0; thread < selection->profile->threads.count; thread++)
        count += selection_guess_samples(selection, thread);
    return count;
}

/* A cursor past the end of all that the thread has of the metric. */
static struct slice_cursor cursor_of(const struct selection *selection, uint32_t thread_id) {
    const struct profile *profile = selection->profile;
    const struct profile_thread *thread = &profile->threads.items[thread_id];
    struct slice_cursor cursor = {selection, thread, thread->samples.items, selection->range,
                                  selection->metric ? 0 : thread->samples.count};
    VECTOR_FOR_EACH (series, &thread->series) {
        if (&profile->metrics.items[series->metric] != selection->metric) continue;
        cursor.samples = series->events.items;
        cursor.sample_count = series->events.count;
    }
    if (selection->run_ranges) {
        struct span own = selection->run_ranges[profile_thread_run(profile, thread_id)];
        cursor.range.start_ns = MAX(cursor.range.start_ns, own.start_ns);
        cursor.range.end_ns = MIN(cursor.range.end_ns, own.end_ns);
    }
    if (heap_metric_is_level(selection->metric) && thread_id < selection->survivor_count) {
        cursor.samples = selection->survivors[thread_id].items;
        cursor.sample_count = selection->survivors[thread_id].count;
        /* A level counts blocks from before the range too. */
        cursor.range.start_ns = 0;
    }
    cursor.next_sample = cursor.sample_count;
    return cursor;
}

struct slice_cursor selection_slices(const struct selection *selection, uint32_t thread_id) {
    struct slice_cursor cursor = cursor_of(selection, thread_id);
    const struct profile_thread *thread = cursor.thread;
    struct span range = cursor.range;
    if (!selection->threads[thread_id] || range.start_ns >= range.end_ns) return cursor;
    for (size_t low = 0; low < cursor.next_sample;) {
        size_t middle = low + (cursor.next_sample - low) / 2;
        const struct store_sample *sample = &cursor.samples[middle];
        if (sample->start_ns >= range.start_ns ||
            (!selection->metric && profile_sample_end_ns(sample) > range.start_ns))
            cursor.next_sample = middle;
        else low = middle + 1;
    }
    for (size_t high = thread->idle.count; cursor.next_idle < high;) {
        size_t middle = cursor.next_idle + (high - cursor.next_idle) / 2;
        if (thread->idle.items[middle].end_ns > range.start_ns) high = middle;
        else cursor.next_idle = middle + 1;
    }
    return cursor;
}

/* Calls must come in the order of their spans' starts. */
static uint64_t idle_within(struct slice_cursor *cursor, struct span span) {
    const struct span *idle = cursor->thread->idle.items;
    size_t count = cursor->thread->idle.count;
    while (cursor->next_idle < count && idle[cursor->next_idle].end_ns <= span.start_ns)
        cursor->next_idle++;
    uint64_t idle_ns = 0;
    for (size_t i = cursor->next_idle; i < count && idle[i].start_ns < span.end_ns; i++)
        idle_ns += MIN(idle[i].end_ns, span.end_ns) - MAX(idle[i].start_ns, span.start_ns);
    return idle_ns;
}

static bool state_admits(enum selection_state selected, enum store_state state) {
    switch (selected) {
    case SELECTION_RUNNING: return state == STORE_STATE_USER || state == STORE_STATE_SYSTEM;
    case SELECTION_RUNNABLE: return state == STORE_STATE_RUNNABLE;
    case SELECTION_BLOCKED: return state == STORE_STATE_BLOCKED;
    default: return true;
    }
}

static void slice_sample(struct slice_cursor *cursor, const struct store_sample *sample,
                         struct slice *slice) {
    const struct selection *selection = cursor->selection;
    struct span whole = {sample->start_ns, profile_sample_end_ns(sample)};
    struct span clipped = {MAX(whole.start_ns, cursor->range.start_ns),
                           MIN(whole.end_ns, cursor->range.end_ns)};
    *slice = (struct slice){.sample = sample};
    if (sample->state == STORE_STATE_BLOCKED) slice->idle_ns = idle_within(cursor, clipped);
    if (!state_admits(selection->state, sample->state)) return;
    slice->weight_ns = clipped.end_ns - clipped.start_ns;
    slice->counted = !(sample->flags & STORE_SAMPLE_DERIVED) && whole.start_ns == clipped.start_ns;
    if (selection->state != SELECTION_ACTIVE || !slice->idle_ns) return;
    slice->weight_ns -= slice->idle_ns;
    /* Judged on the whole sample, so that the count does not depend on where ranges meet. */
    if (slice->counted && !slice->weight_ns)
        slice->counted = idle_within(cursor, whole) < sample->weight_ns;
}

static struct slice slice_event(const struct selection *selection,
                                const struct store_sample *event) {
    bool admitted = state_admits(selection->state, event->state);
    return (struct slice){event, admitted ? event->weight_ns : 0, 0, admitted,
                          selection->survivors != NULL};
}

bool slice_next(struct slice_cursor *cursor, struct slice *slice) {
    const struct selection *selection = cursor->selection;
    while (cursor->next_sample < cursor->sample_count) {
        const struct store_sample *sample = &cursor->samples[cursor->next_sample++];
        if (sample->start_ns >= cursor->range.end_ns) break;
        if (selection->stacks && !selection->stacks[sample->stack]) continue;
        if (selection->metric) *slice = slice_event(selection, sample);
        else slice_sample(cursor, sample, slice);
        return true;
    }
    return false;
}

static bool holds_time(const struct selection *selection) {
    struct slice slice;
    for (uint32_t thread = 0; thread < selection->profile->threads.count; thread++)
        for (struct slice_cursor at = selection_slices(selection, thread); slice_next(&at, &slice);)
            if (slice.weight_ns) return true;
    return false;
}

static bool selects_nothing(const struct profile *profile, const struct selector *selector) {
    CLEANUP(selection_free) struct selection selection = selection_new(profile, selector);
    return !holds_time(&selection);
}

/* Adds the selectors one at a time, and blames the one that leaves nothing. */
struct error *selection_explain_empty(const struct selection *selection,
                                      const struct selector *selector) {
    const struct profile *profile = selection->profile;
    struct selector tried = {.state = SELECTION_ALL};
    struct coverage coverage = coverage_of(profile, (struct span){0, UINT64_MAX});
    if (coverage.paused_ns && !coverage.sampled_ns)
        return error_new("sampling was paused for the whole run; start it with `dwell ctl resume`, "
                         "or give a shorter --delay");
    if (selects_nothing(profile, &tried))
        return error_new("the profile holds no samples; record a longer run");
    tried.metric = selector->metric;
    if (heap_has_metric(selection->metric) && selects_nothing(profile, &tried))
        return error_new("%s is 0 for the whole run", selector->metric);
    if (selects_nothing(profile, &tried))
        return error_new(
            "the profile holds no samples of %s; record with a shorter period, as in -e %s:1",
            selector->metric, selector->metric);
    tried.processes = selector->processes;
    if (selects_nothing(profile, &tried))
        return error_new("no process matches --process %s; `dwell report --by process --state all` "
                         "lists them",
                         selector->processes.items[0]);
    tried.threads = selector->threads;
    if (selects_nothing(profile, &tried))
        return error_new("no thread matches --thread %s; `dwell report --by thread --state all` "
                         "lists them",
                         selector->threads.items[0]);
    tried.regions = selector->regions;
    if (selects_nothing(profile, &tried))
        return error_new(
            "no sample is in --region %s; `dwell report --by region` lists the regions and marks",
            selector->regions.items[0]);
    tried.focus = selector->focus;
    if (selects_nothing(profile, &tried))
        return error_new("no stack matches --focus %s; try a glob such as '*%s*', or see `dwell "
                         "report --by function`",
                         selector->focus.items[0], selector->focus.items[0]);
    tried.ignore = selector->ignore;
    if (selects_nothing(profile, &tried))
        return error_new("--ignore leaves no samples; ignore fewer functions");
    coverage = coverage_of(profile, selection->range);
    if (coverage.paused_ns && !coverage.sampled_ns)
        return error_new(
            "sampling was paused between --from and --to; `dwell info` says when it was on");
    tried.from = selector->from;
    tried.to = selector->to;
    if (selects_nothing(profile, &tried))
        return error_new("no samples lie between --from and --to; widen the range (the run lasted "
                         "%.3f s)",
                         (double)profile->duration_ns / (double)SECOND_NS);
    if (selector->state == SELECTION_ACTIVE)
        return error_new(
            "no samples are left, as all of the selected time is idle; add --state all "
            "to see it");
    return error_new("no samples of the selection are in that state; try --state all");
}

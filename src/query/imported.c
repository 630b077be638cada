#include "query/imported.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/memory.h"

#include <string.h>

static const struct {
    uint32_t lack;
    const char *name, *text;
} parts[] = {
    {STORE_LACKS_WALL_TIME, NULL, "does not say what threads waited for; `dwell record` does"},
    {STORE_LACKS_TIMELINE, "timeline",
     "has no timeline: it does not say when its samples were taken, so only the whole can be "
     "shown"},
    {STORE_LACKS_DURATION, "duration", "does not say how long the run was"},
    {STORE_LACKS_STATES, "states",
     "has no states: it does not say whether threads ran or waited; leave out --state"},
    {STORE_LACKS_MARGINS, "margins", "does not say how many samples were taken"},
    {STORE_LACKS_THREADS, "threads", "has no threads; use --by function, or --focus"},
    {STORE_LACKS_PROCESSES, "processes",
     "has no processes; use --by function, or --focus (`perf script -F +pid` prints them)"},
    {STORE_LACKS_CALLERS, "callers", "has no callers"},
};

const char *imported_format(const struct profile *profile) {
    VECTOR_FOR_EACH (run, &profile->runs)
        if (!(run->start.lacks & STORE_LACKS_WALL_TIME)) return NULL;
    return profile->runs.count ? profile->runs.items[0].start.sampler : NULL;
}

const struct profile_metric *imported_default_metric(const struct profile *profile) {
    return profile->metrics.count && imported_format(profile) ? profile->metrics.items : NULL;
}

bool imported_has_wall_metric(const struct profile *profile) {
    VECTOR_FOR_EACH (metric, &profile->metrics)
        if (!strcmp(metric->name, "wall") && !strcmp(metric->unit, "ns")) return true;
    return false;
}

static uint32_t lacks_of_runs(const struct profile *profile) {
    uint32_t lacks = 0;
    VECTOR_FOR_EACH (run, &profile->runs) lacks |= run->start.lacks;
    return lacks;
}

uint32_t imported_lacks(const struct selection *selection) {
    return selection->metric ? lacks_of_runs(selection->profile) : 0;
}

const char *imported_lack_name(uint32_t lack) {
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        if (parts[i].lack == lack) return parts[i].name;
    return NULL;
}

static struct error *refuse(const struct profile *profile, uint32_t needed) {
    VECTOR_FOR_EACH (run, &profile->runs)
        for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
            if (run->start.lacks & needed & parts[i].lack)
                return error_new("this profile, from %s, %s", run->start.sampler, parts[i].text);
    return NULL;
}

struct error *imported_require(const struct selection *selection, uint32_t needed) {
    return imported_lacks(selection) & needed ? refuse(selection->profile, needed) : NULL;
}

static struct error *check_metric(const struct profile *profile, const char *name) {
    CLEANUP(buffer_free) struct buffer list = {0};
    VECTOR_FOR_EACH (metric, &profile->metrics) {
        if (!strcmp(metric->name, name)) return NULL;
        buffer_printf(&list, "%s%s", list.size ? ", " : "", metric->name);
    }
    bool lacks_time = !strcmp(name, "time") && !imported_has_wall_metric(profile);
    return error_new("this profile, from %s, has no %s%s; --metric takes %s",
                     imported_format(profile), lacks_time ? "wall-clock " : "metric ", name,
                     buffer_string(&list));
}

static bool has_waits(const struct profile *profile) {
    VECTOR_FOR_EACH (thread, &profile->threads)
        VECTOR_FOR_EACH (series, &thread->series)
            VECTOR_FOR_EACH (event, &series->events)
                if (event->state == STORE_STATE_RUNNABLE || event->state == STORE_STATE_BLOCKED)
                    return true;
    return false;
}

struct error *imported_check_selector(const struct profile *profile,
                                      const struct selector *selector) {
    bool names_metric = selector->metric && strcmp(selector->metric, "time") != 0;
    if (!imported_format(profile) && !names_metric) return NULL;
    if (imported_format(profile) && selector->metric) TRY(check_metric(profile, selector->metric));
    bool has_range = selector->from.kind != MOMENT_UNSET || selector->to.kind != MOMENT_UNSET;
    TRY(refuse(profile, (has_range ? STORE_LACKS_TIMELINE : 0) |
                            (selector->state > SELECTION_ALL ? STORE_LACKS_STATES : 0) |
                            (selector->threads.count ? STORE_LACKS_THREADS : 0) |
                            (selector->processes.count ? STORE_LACKS_PROCESSES : 0)));
    if (selector->state > SELECTION_RUNNING && imported_format(profile) && !has_waits(profile))
        return refuse(profile, STORE_LACKS_WALL_TIME);
    return NULL;
}

struct error *imported_check_grouping(const struct selection *selection, enum grouping by) {
    if (by == GROUP_THREAD) return imported_require(selection, STORE_LACKS_THREADS);
    if (by == GROUP_PROCESS) return imported_require(selection, STORE_LACKS_PROCESSES);
    if (by != GROUP_WAIT || !imported_format(selection->profile) || has_waits(selection->profile))
        return NULL;
    return imported_require(selection, STORE_LACKS_WALL_TIME);
}
